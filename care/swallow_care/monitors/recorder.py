"""The one thread that writes what the monitors say into the records, and tells their connections what to do."""

import logging
import math
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import zmq
from django.db import connection as db
from django.db import transaction

from swallow_care.monitors import inbox
from swallow_care.monitors.connection import Connection, Erased, Errands, Heard, Item
from swallow_care.policy.alerts import DOWN_S
from swallow_care.policy.local_time import LocalTime
from swallow_care.records import alerts, clips, database, publishing
from swallow_care.records.models import Alert, Monitor, Sitting
from swallow_care.records.rights import erasures
from swallow_care.records.seats import SeatRecords, seat_records
from swallow_core.errors import UserError
from swallow_daemon.home_link.pairing import Link
from swallow_daemon.journal import database as sqlite_files
from swallow_daemon.messages import Message
from swallow_daemon.site_config import SiteConfig

log = logging.getLogger(__name__)

_TURN_S, _RETRY_S = 0.25, 1.0
_LONGEST_TRANSACTION_S = 0.2
_SAVED_EVERY_S = 60.0
_STALLED_S = 30.0
_MOST_SOCKETS = 8192


@dataclass
class _Progress:
    due_s: float = -math.inf
    """On the monitor's clock. A heartbeat before this changes nothing."""
    state: tuple[object, ...] = ()
    caught_up: bool = False
    """Nothing is published before this, since the journal may show that it has been already."""
    ended: bool = False
    last_seq: int = 0
    silent: bool | None = None


class Recorder:
    def __init__(self, config: SiteConfig, own: tuple[str, Link] | None) -> None:
        """`own` is the name of the monitor that has started this home, and the link to it."""
        self.config = config
        self.connections: dict[int, Connection] = {}
        self.stand_in: Connection | None = None
        """To its own monitor, while the records cannot be opened."""
        self.ready = threading.Event()
        self.tried = threading.Event()
        self.unsent = 0
        self._own = own
        self._problem: str | None = None
        self._progress: dict[int, _Progress] = defaultdict(_Progress)
        self._context = zmq.Context()
        self._context.set(zmq.MAX_SOCKETS, _MOST_SOCKETS)
        self._lock = threading.RLock()
        self._woken, self._closing = threading.Event(), threading.Event()
        self._turned_s = self._awake_since_s = time.monotonic()
        self._seen_version: object = None
        self._latest_erasures: dict[str, int] = {}
        self._check_wanted = False
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self._thread.start()

    @property
    def problem(self) -> str | None:
        """Why nothing is being recorded."""
        if self.ready.is_set() and time.monotonic() - self._turned_s > _STALLED_S:
            return "Care records are not being stored, because the disk is slow or they are locked."
        return self._problem

    @property
    def catching_up(self) -> bool:
        """Whether a monitor that answers has stored messages that are not in the records yet."""
        # The latest heartbeat always waits in the inbox.
        return any(one.state in ("starting", "behind") or one.waiting > 1 for one in self.connections.values())

    def finished_with(self, end_seq: int) -> bool:
        """Whether its own monitor's stream has ended at this message, and all that followed is published."""
        done = any(one.ended and one.caught_up and one.last_seq >= end_seq for one in list(self._progress.values()))
        with self._lock:
            return done and not self.unsent

    def wake(self) -> None:
        self._woken.set()

    def check_for_damage(self) -> None:
        self._check_wanted = True

    @contextmanager
    def at_seat(self, monitor_id: int) -> Iterator[SeatRecords]:
        """For what staff do, once the records hold all that the monitor has said."""
        with self._lock:
            connection = self.connections.get(monitor_id)
            items = connection.peek() if connection else []
            with seat_records(monitor_id, LocalTime(self.config.timezone), time.time()) as seat:
                inbox.record(seat, items, self.config.care)
                yield seat
            if connection:
                self._note_done(monitor_id, items, seat)
                self._seen_version = None
        self.wake()

    def close(self) -> None:
        self._closing.set()
        self.wake()
        self._thread.join(_RETRY_S)

    def _run(self) -> None:
        while not self._closing.is_set():
            self._woken.clear()
            try:
                with self._lock:
                    if self._check_wanted:
                        self._set_aside_if_damaged()
                    if not self.ready.is_set():
                        self._open()
                    self._turn()
                self._report(None)
            except Exception as error:  # Whatever it is, the page must say so, and the monitors keep their messages.
                self._failed(error)
                self._closing.wait(_RETRY_S)
            self.tried.set()
            time.sleep(0.02)  # Others get their turn at the database.
            self._woken.wait(_TURN_S)
        self._disconnect()

    def _open(self) -> None:
        database.open_records(self.config.state_dir, create=True)
        if self._own:
            Monitor.objects.get_or_create({"name": self._own[0]}, uid=Monitor.OWN)
        self._disconnect()
        self._seen_version = None
        self._latest_erasures = {}
        self._follow_the_list()
        self.ready.set()

    def _turn(self) -> None:
        now_s = time.monotonic()
        if now_s - self._turned_s > _RETRY_S + 2 * _TURN_S:
            self._awake_since_s = now_s  # A monitor is not to blame for the home's own absence.
        changed = self._record() | self._notice_silence()
        with db.cursor() as cursor:
            version = cursor.execute("PRAGMA data_version").fetchone()
        if version != self._seen_version:
            self._follow_the_list()
        if changed or version != self._seen_version:
            self._hand_out_errands()
        self._seen_version = version
        self._turned_s = time.monotonic()

    def _record(self) -> bool:
        """For as many monitors as fit in one short transaction, so that the disk is synced once for them all."""
        waiting = [(number, one.peek()) for number, one in self.connections.items() if one.waiting]
        due = [(number, items) for number, items in waiting if self._needs_recording(number, items)]
        due.sort(key=lambda pair: -len(pair[1]) if len(pair[1]) > 10 else -math.inf)
        done, local = [], LocalTime(self.config.timezone)
        try:
            if due:
                with transaction.atomic():
                    deadline_s = time.monotonic() + _LONGEST_TRANSACTION_S
                    for number, items in due:
                        with seat_records(number, local, time.time()) as seat:
                            inbox.record(seat, items, self.config.care)
                            self._end_silence(number, items, seat)
                        done.append((number, items, seat))
                        if time.monotonic() > deadline_s:
                            self.wake()
                            break
                for one in done:
                    self._note_done(*one)
        finally:
            for number, _ in waiting:
                self.connections[number].done([])
        return bool(done)

    def _needs_recording(self, number: int, items: list[Item]) -> bool:
        if not all(isinstance(item, Heard) and item.is_heartbeat for item in items):
            return True
        last = items[-1]
        assert isinstance(last, Heard)
        progress, status = self._progress[number], last.message
        same = progress.caught_up and progress.silent is False and progress.state == _state_of(status)
        return not same or status["clock_s"] >= progress.due_s

    def _note_done(self, number: int, items: list[Item], seat: SeatRecords) -> None:
        self.connections[number].done(items)
        progress = self._progress[number]
        progress.due_s = min(seat.timeline.due_s, seat.timeline.now_s + _SAVED_EVERY_S)
        progress.last_seq = seat.monitor.position.get(seat.timeline.journal, 0)
        for message in (item.message for item in items if isinstance(item, Heard)):
            progress.ended |= bool(message.get("ended"))
            if "seq" not in message:
                progress.caught_up = True
                progress.state = _state_of(message)

    def _notice_silence(self) -> bool:
        noticed = False
        for number, connection in self.connections.items():
            silent_s = min(connection.silent_s, time.monotonic() - self._awake_since_s)
            if silent_s > DOWN_S and not self._progress[number].silent:
                with transaction.atomic():
                    monitor, local = Monitor.objects.get(id=number), LocalTime(self.config.timezone)
                    alerts.monitor_silent(monitor, time.time() - silent_s, time.time(), local)
                self._progress[number].silent = noticed = True
        return noticed

    def _end_silence(self, number: int, items: list[Item], seat: SeatRecords) -> None:
        progress = self._progress[number]
        beating = any(isinstance(item, Heard) and item.is_heartbeat for item in items)
        if beating and progress.silent is not False and seat.timeline.outage_from_s is None:
            alerts.monitor_back(seat.monitor, seat.now_s, seat.local)
            transaction.on_commit(lambda: setattr(progress, "silent", False))

    def _follow_the_list(self) -> None:
        """Pairing and removing change it, from any process."""
        wanted = {}
        for number, uid, stored in Monitor.objects.values_list("id", "uid", "link"):
            if uid == Monitor.OWN and self._own:
                wanted[number] = self._own[1]
            elif stored:
                wanted[number] = Link.model_validate(stored)
        connections = dict(self.connections)
        for number in [number for number, one in connections.items() if one.link != wanted.get(number)]:
            connections.pop(number).close()
            self._progress.pop(number, None)
        for monitor in Monitor.objects.filter(id__in=wanted.keys() - connections.keys()):
            erased = Erased(monitor.erased_through, monitor.erased_journal)
            link = wanted[monitor.id]
            connections[monitor.id] = Connection(monitor.uid, link, monitor.position, erased, self._context, self.wake)
        self.connections = connections

    def _hand_out_errands(self) -> None:
        # The erasures are read first, so that a message that one of them names is published before it, or never.
        self._latest_erasures |= erasures.latest_numbers(max(self._latest_erasures.values(), default=0))
        messages: dict[int, list[Message]] = defaultdict(list)
        rules = defaultdict(list)
        for publication in publishing.unsent(self.connections):
            messages[publication.monitor_id].append(publication.unsent or {})
        for number, rule in Alert.objects.filter(raised=True, acknowledged_s=None).values_list("monitor", "rule"):
            rules[number].append(rule)
        consenting = set()
        if self.config.care.clips and clips.to_review().count() < clips.MOST_WAITING:
            consenting = set(Sitting.objects.filter(to_s=None, resident__clips=True).values_list("monitor", flat=True))
        seated = Sitting.objects.filter(to_s=None, resident__withdrawn_s__isnull=False)
        refusing = set(seated.values_list("monitor", flat=True))
        self.unsent = sum(map(len, messages.values()))
        for number, connection in self.connections.items():
            if self._progress[number].caught_up:
                latest = self._latest_erasures.get(connection.uid, 0)
                connection.give(
                    Errands(number in consenting, sorted(rules[number]), messages[number], latest, number in refusing)
                )

    def _failed(self, error: Exception) -> None:
        self._awake_since_s = self._turned_s = time.monotonic()
        db.close()
        if isinstance(error, UserError):
            self._report(str(error))
        elif isinstance(error, database.FAILURES):
            self._report(sqlite_files.cannot_store("Care records", error))
        else:
            if self._report(f"Care records cannot be stored, because of a fault in swallowd ({error!r})."):
                log.error("The fault:", exc_info=error)
        # A lock or a full disk is no reason to read every page.
        self._check_wanted |= not any(words in str(error) for words in ("locked", "full", "readonly", "I/O"))
        if self._own and not self.ready.is_set() and not self.stand_in:
            self.stand_in = Connection("", self._own[1], None, Erased(0, ""), self._context, lambda: None)

    def _set_aside_if_damaged(self) -> None:
        self._check_wanted = False
        if damage := database.damage(self.config.state_dir):
            self.ready.clear()
            self._disconnect()
            kept = sqlite_files.set_aside(self.config.state_dir / database.NAME, "damaged")
            log.error("The care records were damaged (%s), and are kept as %s. Restore a backup.", damage, kept.name)

    def _disconnect(self) -> None:
        for connection in filter(None, [*self.connections.values(), self.stand_in]):
            connection.close()
        self.connections = {}
        self.stand_in = None
        self._progress.clear()
        db.close()

    def _report(self, problem: str | None) -> bool:
        """Returns whether it is news."""
        news, self._problem = problem != self._problem, problem
        if news:
            log.error("%s", problem) if problem else log.warning("Care records are stored again.")
        return news


def _state_of(status: dict[str, object]) -> tuple[object, ...]:
    return tuple(status.get(name) for name in ("journal", "run", "state", "device", "model"))
