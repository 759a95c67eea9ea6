"""Raising an alert when nothing was monitored, and moving records to their true time when the clock is set."""

from functools import partial

from swallow_daemon import hardware
from swallow_daemon.care.alerts import raise_alert
from swallow_daemon.care.ledger import Ledger
from swallow_daemon.care.local_time import LocalTime
from swallow_daemon.care.store import TIMED_TABLES, Store
from swallow_daemon.clock import EARLIEST_S, Clock, from_rfc3339, seconds_between
from swallow_daemon.messages import Message

DOWN_S = 120.0

_TRUSTED_AFTER_S = 3600.0


class Outages:
    def __init__(self, ledger: Ledger, clock: Clock) -> None:
        self._ledger = ledger
        self._clock = clock
        self._started_s = clock.now().clock_s
        self._doubtful_from_s = self._started_s
        """From here on, records were dated by a wall clock that may yet prove wrong."""
        self._last_run_ended_s: float | None = None
        """By the wall clock, until an alert has been raised for the time between the two runs."""
        self._faulty_since_s: float | None = None
        self._fault_alerted = False
        self._earlier_rows: dict[str, set[object]] = {}
        ledger.must(self._note_earlier_rows)

    @property
    def faulty_for_s(self) -> float:
        return 0 if self._faulty_since_s is None else self._clock.now().clock_s - self._faulty_since_s

    def on_status(self, status: Message, local: LocalTime) -> None:
        if status["state"] != "camera_fault":
            self._faulty_since_s, self._fault_alerted = None, False
        elif self._faulty_since_s is None:
            self._faulty_since_s = status["clock_s"]
        elif self.faulty_for_s >= DOWN_S and not (self._fault_alerted or "gap" in status):
            self._fault_alerted = True
            self._alert(f"Nothing has been monitored for {DOWN_S / 60:.0f} minutes. {status['detail']}")
        self.on_gap(status, local)

    def on_gap(self, status: Message, local: LocalTime) -> None:
        if (gap := status.get("gap")) and status["state"] == "starting":
            self._last_run_ended_s = from_rfc3339(gap["time"])
            self._alert_if_down_before_the_start(local)
        elif gap and status["state"] == "camera_fault":
            self._alert_if_long(from_rfc3339(gap["time"]), from_rfc3339(status["time"]), local)

    def tick(self) -> None:
        """A clock that a time server has been keeping was right, whatever it is stepped to later."""
        now_s = self._clock.now().clock_s
        if now_s - self._started_s > _TRUSTED_AFTER_S and hardware.clock_is_synchronised():
            self._doubtful_from_s = now_s

    def on_clock_step(self, step_s: float, local: LocalTime) -> None:
        now = self._clock.now()
        if now.wall_s < EARLIEST_S:
            return
        until_s = now.wall_s - step_s
        from_s = until_s - (now.clock_s - self._doubtful_from_s)
        self._ledger.must(partial(self._move_records, from_s - 1, until_s + 1, step_s))
        self._alert_if_down_before_the_start(local)

    def _alert_if_down_before_the_start(self, local: LocalTime) -> None:
        """A machine without a clock battery boots on its last saved time, so this may only show after a step."""
        now = self._clock.now()
        started_s = now.wall_s - (now.clock_s - self._started_s)
        if self._last_run_ended_s and self._alert_if_long(self._last_run_ended_s, started_s, local):
            self._last_run_ended_s = None

    def _alert_if_long(self, from_s: float, until_s: float, local: LocalTime) -> bool:
        if long := (seconds_between(from_s, until_s) or 0) > DOWN_S:
            self._alert(f"Nothing was monitored from {local.words(from_s)} until {local.words(until_s)}.")
        return long

    def _alert(self, text: str) -> None:
        wall_s = self._clock.now().wall_s
        self._ledger.must(lambda store: raise_alert(store, "monitoring_down", None, text, wall_s))

    def _note_earlier_rows(self, store: Store) -> None:
        """A clock that starts behind gives this run the same dates as the end of the last."""
        for table in TIMED_TABLES:
            self._earlier_rows[table] = {row[0] for row in store.rows(f"SELECT id FROM {table}")}

    def _move_records(self, from_s: float, until_s: float, step_s: float, store: Store) -> None:
        with store.db:
            for table in TIMED_TABLES:
                rows = store.rows(f"SELECT id FROM {table} WHERE start_s BETWEEN ? AND ?", from_s, until_s)
                ours = [(row[0],) for row in rows if row[0] not in self._earlier_rows[table]]
                store.db.executemany(f"UPDATE {table} SET start_s = start_s + {step_s:f} WHERE id = ?", ours)
                if table == "meals":
                    store.db.executemany("UPDATE meals SET stage = 'ended' WHERE id = ? AND stage = 'published'", ours)
