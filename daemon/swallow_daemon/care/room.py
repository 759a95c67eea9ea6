"""The room as it is now: who is in the seat, what is being tested, and whether staff have paused the monitor.

Only the daemon's loop calls its methods. Pages read its fields, and ask for changes through `order`.
"""

import math
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from swallow_core.crops import MAX_GAP_S, Crop
from swallow_core.detection import Scores
from swallow_core.errors import UserError
from swallow_core.frames import Frame
from swallow_daemon.care import upkeep
from swallow_daemon.care.bedside import LEAD_IN_S, Trial
from swallow_daemon.care.bookkeeping import Bookkeeping
from swallow_daemon.care.chewing import ChewCounter
from swallow_daemon.care.clips import ClipRecorder, Wish
from swallow_daemon.care.ledger import Ledger
from swallow_daemon.care.local_time import LocalTime
from swallow_daemon.care.outages import Outages
from swallow_daemon.care.records import Swallow
from swallow_daemon.care.seat import Seat
from swallow_daemon.care.sitting import Sitting
from swallow_daemon.care.store import Resident, Store
from swallow_daemon.care.viewfinder import Viewfinder
from swallow_daemon.clock import Clock
from swallow_daemon.config import Config
from swallow_daemon.journal.outbox import MOST_HELD
from swallow_daemon.messages import EVENTS, Message
from swallow_daemon.monitor import Monitor
from swallow_kernels.jit import F32

_Result = TypeVar("_Result")

PAUSE_S = 3600.0
"""A pause ends by itself, because a forgotten one would look like care."""
TRACE_S = 30.0

_FAULT_S = 10.0  # After a longer fault, someone else may be in the seat.
_CLOSE_WITHIN_S = 2.0
_NEAR_MISS = 0.5


class Room:
    monitor: Monitor
    sitting: Sitting

    def __init__(self, config: Config, clock: Clock) -> None:
        self.config, self.clock = config, clock
        self.viewfinder = Viewfinder()
        self.trial: Trial | None = None
        self.status: Message = {}
        self.status_s = self.paused_until_s = -math.inf
        self.trace: deque[tuple[float, float]] = deque(maxlen=1000)
        self.events: deque[tuple[float, Message]] = deque(maxlen=30)
        self._seat, self._clips = Seat(), ClipRecorder(config.state_dir)
        self._orders: SimpleQueue[tuple[Callable[[], object], Future[Any]]] = SimpleQueue()
        self.attached = False
        self._started = clock.now()
        self._frame_s = self._upkept_s = -math.inf
        self._unstored: dict[str, Sitting] = {}
        """By their ids, the events that went out with a null `seq`."""
        self.ledger = Ledger(config.state_dir, self._recover)
        self.books = Bookkeeping(self.ledger)
        self._outages = Outages(self.ledger, clock)

    # What the daemon tells it.

    def attach(self, monitor: Monitor, simulated_person: str | None) -> None:
        if self.attached:
            self.sitting.end(self.clock.now().clock_s)
        self.monitor, self._simulated_person = monitor, simulated_person
        self._chews, self._offset_s, self.trial = ChewCounter(monitor.engine.model.settings.window), math.inf, None
        self.sitting, self.attached = self._new_sitting(), True
        self._clips.clear()
        monitor.paused = self.clock.now().clock_s < self.paused_until_s

    def see(self, frame: Frame) -> None:
        """Before the monitor is given the frame."""
        # The promptest frame says best how the stream's time lies against the clock.
        self._offset_s = min(self._offset_s, self.clock.now().clock_s - frame.time_s)
        last_s, self._frame_s = self._frame_s, frame.time_s + self._offset_s
        if self._frame_s - last_s > MAX_GAP_S:
            self.sitting.see(False, last_s)
        preprocessor, watching = self.monitor.pipeline.preprocessor, self.monitor.state == "watching"
        if self.monitor.paused or not preprocessor:
            return
        if self._seat.may_have_changed(self._frame_s, watching=watching, empty=preprocessor.nobody_found):
            self._vacate()
        if self.trial and watching and self.trial.holds(self._frame_s):
            self.trial.seen_s += min(self._frame_s - last_s, 0.5)
        self.viewfinder.offer(frame, preprocessor, self.monitor.state, self.monitor.detail)
        if self._clip_owner and self.monitor.state != "no_subject":
            self._clips.add(frame, next(reversed(preprocessor.ring.crops), None), self._simulated_person)

    def window(self, scores: Scores, inputs: F32, crop: Crop) -> None:
        time_s = scores.time_s + self._offset_s
        self.trace.append((time_s, scores.swallow))
        if self._chews.step(scores, inputs):
            if self.trial and self.trial.holds(time_s):
                self.trial.chews.append(time_s)
            if self.monitor.commissioned and not self._testing(time_s):
                self.sitting.chew(time_s, proven=self.monitor.chewing_proven)
        if scores.swallow >= _NEAR_MISS:
            self._wish("near miss", scores.middle_s - scores.duration_s / 2, scores.middle_s + scores.duration_s / 2)

    def hear(self, message: Message) -> None:
        if not self.attached:
            return
        if message["journal"] != self.sitting.journal:
            self._vacate(keep=self.sitting.resident)
        if message["type"] == "status":
            self._hear_status(message)
        elif message["type"] in EVENTS:
            time_s = (message["start_s"] + message["end_s"]) / 2 + self._offset_s
            self.events.append((time_s, message))
            self._wish("detection", message["start_s"], message["end_s"])
            if message["seq"]:
                self.sitting.note_stored(message)
            elif len(self._unstored) < MOST_HELD:
                self._unstored[message["id"]] = self.sitting
            if self.trial and self.trial.holds(time_s):
                self.trial.swallows.append(time_s)
            if message["type"] == "swallow" and not self._testing(time_s):
                self.sitting.swallow(Swallow(time_s, message["kind"], message["seq"] or message["id"]))

    def stored_late(self, message: Message) -> None:
        if sitting := self._unstored.pop(message["id"], None):
            sitting.note_stored(message)
        elif message.get("state") == "starting":  # Only its stored form says when the last run ended.
            self._outages.on_gap(message, LocalTime(self.config.timezone))

    def clock_stepped(self, step_s: float) -> None:
        self._outages.on_clock_step(step_s, LocalTime(self.config.timezone))

    def beat(self) -> None:
        """Each second."""
        now = self.clock.now()
        self.monitor.paused = now.clock_s < self.paused_until_s
        self.sitting.step(now.clock_s)
        self._outages.tick()
        if not self._clip_owner:
            self._clips.clear()
        if now.clock_s - self._upkept_s >= upkeep.EVERY_S:
            self._upkept_s = now.clock_s
            self.ledger.attempt(partial(upkeep.keep_up, config=self.config, now_s=now.wall_s))
        self.books.start_round(self.sitting, self.monitor)

    def settle(self, within_s: float) -> None:
        """In place of the loop, wait until the books have `settled`."""
        settled, deadline_s = self.books.settled(), time.monotonic() + within_s
        while not settled.done() and time.monotonic() < deadline_s:
            self.monitor.outbox.deliver()
            self.carry_out_orders()
            time.sleep(0.001)

    def close(self) -> None:
        if self.attached:
            self.settle(_CLOSE_WITHIN_S / 2)  # The last events may still be on their way to the sitting.
            self.sitting.end(self.clock.now().clock_s)
            self.settle(_CLOSE_WITHIN_S / 2)
        self.ledger.close()

    # What staff ask of it.

    def order(self, action: Callable[[], _Result]) -> "Future[_Result]":
        """Any thread may call it. The loop carries it out."""
        self._orders.put((action, future := Future[_Result]()))
        return future

    def carry_out_orders(self) -> None:
        while not self._orders.empty():
            action, future = self._orders.get()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(action())
                except UserError as error:
                    future.set_exception(error)
        self.books.poll(self.sitting, self.monitor)

    def choose(self, resident: Resident | None) -> None:
        """A sitting that was nobody's becomes theirs from its start, since one person has sat there throughout."""
        if resident and not resident.accepts(self.monitor.input):
            raise UserError(f"This is {self.monitor.input} input, which cannot be credited to {resident.name}.")
        if resident and self.monitor.state not in ("watching", "obscured"):
            raise UserError("Nobody can be seen in the seat. Choose them once they are sitting there.")
        if self.sitting.resident and self.sitting.resident.id != (resident and resident.id):
            self._vacate()
        if resident:
            self._seat = Seat()
            self.sitting.assign(resident)

    def release(self, resident: Resident) -> None:
        """End their sitting. Once the books have `settled`, an erasure finds all that there is of them."""
        if self.sitting.resident and self.sitting.resident.id == resident.id:
            self._vacate()
        if self.trial and self.trial.resident.id == resident.id:
            self.trial = None

    def pause(self, on: bool) -> None:
        now = self.clock.now()
        self.paused_until_s, self.monitor.paused = now.clock_s + PAUSE_S * on, on
        self.ledger.must(lambda store: store.set_fact("paused_until_s", now.wall_s + PAUSE_S if on else None))

    def start_trial(self, kind: str) -> None:
        if not (resident := self.sitting.resident):
            raise UserError("First say who is in the seat, on the Now page.")
        start_s = self.clock.now().clock_s + LEAD_IN_S
        self.trial = Trial(kind, resident, self.sitting.model, self.monitor.commissioned, start_s)

    def stop_trial(self) -> None:
        if self.trial:
            self.trial.stop(self.clock.now().clock_s)

    def drop_trial(self) -> None:
        self.trial = None

    # The inside.

    def _recover(self, store: Store) -> None:
        # The first condition is there so that SQLite uses the index of unpublished meals.
        store.write("UPDATE meals SET stage = 'ended' WHERE stage != 'published' AND stage = 'open'")
        if until_s := store.fact("paused_until_s"):
            self.paused_until_s = self._started.clock_s + min(until_s - self._started.wall_s, PAUSE_S)

    def _hear_status(self, status: Message) -> None:
        state, changed = status["state"], status["state"] != self.status.get("state")
        self.status, self.status_s = status, self.clock.now().clock_s
        self._outages.on_status(status, LocalTime(self.config.timezone))
        unseen_s = status["clock_s"] - status["gap"]["clock_s"] if "gap" in status else self._outages.faulty_for_s
        if (changed and state == "paused") or (state == "camera_fault" and unseen_s >= _FAULT_S):
            self._vacate()
        if state == "paused" or self.status_s - self._frame_s > MAX_GAP_S:
            self.viewfinder.clear()
        self.sitting.see(state == "watching", self._frame_s)

    def _vacate(self, keep: Resident | None = None) -> None:
        self.sitting.end(self.clock.now().clock_s)
        self.sitting = self._new_sitting()
        self._clips.clear()
        if keep:
            self.sitting.assign(keep)
        else:
            self.events.clear()

    def _new_sitting(self) -> Sitting:
        monitor = self.monitor
        sitting = Sitting(
            self.ledger,
            self.clock,
            source=monitor.input,
            model=monitor.engine.model.id,
            journal=monitor.outbox.journal_id,
        )
        sitting.see(monitor.state == "watching", self._frame_s)
        return sitting

    def _testing(self, time_s: float) -> bool:
        """Swallows on command are no meal, and no cause for an alert."""
        return bool(self.trial and self.trial.kind != "check" and self.trial.holds(time_s))

    @property
    def _clip_owner(self) -> Resident | None:
        resident = self.sitting.resident
        return resident if self.config.care.clips and resident and resident.clips else None

    def _wish(self, why: str, start_s: float, end_s: float) -> None:
        if resident := self._clip_owner:
            self._clips.wish(Wish(why, start_s, end_s, self.clock.now().wall_s, resident))
