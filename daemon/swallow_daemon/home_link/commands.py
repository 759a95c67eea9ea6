"""What a monitor does for its home. Commands come in on other threads, and those that need the loop queue for it."""

import io
import json
import math
import time
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future
from concurrent.futures import TimeoutError as FutureTimeoutError
from itertools import islice
from queue import SimpleQueue
from typing import Any, TypeVar

from swallow_core.errors import UserError
from swallow_core.frames import Frame
from swallow_core.preprocessing.throat_trace import RecentTrace
from swallow_daemon.home_link.clips import ClipRecorder, ClipRequest
from swallow_daemon.home_link.outgoing import OutgoingClips
from swallow_daemon.home_link.protocol import CLIPS_LEASE_S, PIECE_BYTES, ClockReading, Preview
from swallow_daemon.home_link.set_up import SetUpCommands
from swallow_daemon.home_link.viewfinder import Viewfinder
from swallow_daemon.home_link.volunteers import VolunteerRecordings
from swallow_daemon.journal import database, erasing
from swallow_daemon.journal.file import PAGE
from swallow_daemon.journal.keeper import Journal
from swallow_daemon.journal.outbox import Outbox, Receipt
from swallow_daemon.messages import CHEWS, EVENTS, Message
from swallow_daemon.monitor import Monitor, Run

_Result = TypeVar("_Result")

_TRACE_S = 30.0
_TRACE_WANTED_S = 5.0
_NEAR_MISS = 0.5
_PATIENCE_S = 2.0
_RECEIPTS_KEPT = 1000
_FOUND_AT_ONCE = 10_000


class Commands:
    _monitor: Monitor

    def __init__(self, journal: Journal, outbox: Outbox, run: Run, wake: Callable[[], object]) -> None:
        self.open_alerts: list[str] | None = None
        """The rule of each, once the home has said."""
        self.heard_s = time.monotonic()
        self.outgoing = OutgoingClips(journal.path.parent)
        self.set_up = SetUpCommands(VolunteerRecordings(journal.path.parent), self._change_state)
        self._journal = journal
        self._outbox = outbox
        self._run = run
        self._wake = wake
        self._queue: SimpleQueue[tuple[Callable[[], object], Future[Any]]] = SimpleQueue()
        self._published: OrderedDict[str, Receipt] = OrderedDict()
        self._viewfinder = Viewfinder()
        self._trace = RecentTrace()
        self._trace_until_s = -math.inf
        self._clips = ClipRecorder(self.outgoing)
        self._clips_until_s = -math.inf
        self._simulated_person: str | None = None
        self.table: dict[str, Callable[..., object]] = {
            "clock": self.clock,
            "sync": self.sync,
            "pause": self.pause,
            "stop_recording": self.stop_recording,
            "preview": self.preview,
            "trace": self.trace,
            "picture": self.picture,
            "publish": self.publish,
            "find": self.find,
            "erase": self.erase,
            "read_clip": self.read_clip,
            "delete_clip": self.outgoing.delete,
            **self.set_up.table,
        }

    # What the loop calls.

    def attach(self, monitor: Monitor, simulated_person: str | None) -> None:
        self._monitor = self.set_up.monitor = monitor
        self._simulated_person = simulated_person
        self._trace = RecentTrace()
        self._clips.clear()

    def on_frame(self, frame: Frame, messages: list[Message]) -> None:
        """After the monitor has stepped, with what it returned."""
        monitor, preprocessor = self._monitor, self._monitor.pipeline.preprocessor
        if monitor.state not in ("watching", "obscured"):
            self._clips_until_s = -math.inf  # Someone else may come, and only the home knows who has consented.
        self.set_up.on_frame(frame)
        if self.set_up.recording_now and preprocessor:
            self._viewfinder.offer(frame, preprocessor, monitor.checked.state, monitor.checked.detail)
        if monitor.state == "paused" or not preprocessor:
            return
        self._viewfinder.offer(frame, preprocessor, monitor.state, monitor.detail)
        if time.monotonic() < self._trace_until_s:
            self._trace.step(preprocessor.ring)
        if self._taking_clips:
            if monitor.windows and (last := monitor.windows[-1]).swallow >= _NEAR_MISS:
                half_s = last.duration_s / 2
                self._request_clip("near miss", last.middle_s - half_s, last.middle_s + half_s)
            for event in (message for message in messages if message["type"] in EVENTS):
                self._request_clip("detection", event["start_s"], event["end_s"])
            self._clips.add(frame, next(reversed(preprocessor.ring.crops), None))

    def carry_out(self) -> None:
        """Call it at each turn."""
        if not self._taking_clips:
            self._clips.clear()
        for message in self.set_up.turn():
            self._outbox.store(message)
        while not self._queue.empty():
            action, future = self._queue.get()
            if future.set_running_or_notify_cancel():
                future.set_result(action())

    # The commands.

    def clock(self) -> ClockReading:
        now, outbox = self._run.clock.now(), self._outbox
        return ClockReading(journal=outbox.journal_id, last_seq=outbox.last_seq, run=self._run.id, **now._asdict())

    def sync(self, clips: bool, open_alerts: list[str]) -> object:
        """Returns the clips that are waiting."""
        self.heard_s = time.monotonic()
        self.open_alerts = open_alerts
        self._clips_until_s = self.heard_s + CLIPS_LEASE_S if clips else -math.inf
        return self.outgoing.waiting()

    def pause(self, on: bool) -> None:
        self._change_state(lambda: self._monitor.pause() if on else self._monitor.resume())

    def stop_recording(self) -> None:
        def stop() -> list[Message]:
            self.set_up.interrupt()
            return self._monitor.stop_recording()

        self._change_state(stop)

    def preview(self, aim: bool) -> Preview:
        monitor = self._monitor
        now_s = self._run.clock.now().clock_s - monitor.origin_s
        ages = ((now_s - scores.time_s, scores.swallow) for scores in list(monitor.windows))
        preview = Preview(trace=[(round(ago_s, 2), round(score, 2)) for ago_s, score in ages if ago_s < _TRACE_S])
        if aim and (snapshot := self._viewfinder.look()):
            preview.aim_good, preview.advice = snapshot.advice
        return preview

    def picture(self) -> bytes:
        snapshot = self._viewfinder.look()
        return snapshot.jpeg if snapshot else b""

    def trace(self) -> bytes:
        """The throat trace as a PNG. It is kept only while someone keeps asking."""
        from PIL import Image

        self._trace_until_s = time.monotonic() + _TRACE_WANTED_S
        trace = self._trace.until(self._run.clock.now().clock_s - self._monitor.origin_s)
        Image.fromarray(trace.colours()).save(file := io.BytesIO(), "PNG", compress_level=1)
        return file.getvalue()

    def publish(self, message: Message) -> None:
        """It answers once the message is in the journal. One with the same `id` is not stored again."""
        if message["type"] in ("status", CHEWS, *EVENTS):
            raise UserError(f"Only the monitor publishes a {message['type']}.")
        key = message["id"]
        if key not in self._published and self._stored_lately(key):
            return

        def store() -> Receipt:
            if key not in self._published:
                self._published[key] = self._outbox.store(self._monitor.message(message["type"], **message))
            if len(self._published) > _RECEIPTS_KEPT:
                self._published.popitem(last=False)
            return self._published[key]

        receipt = self._in_loop(store)
        if not _soon(lambda: receipt.stored):
            if receipt.dropped:
                del self._published[key]
            raise UserError("The journal has not stored it yet.")

    def find(self, selection: object, since: int) -> list[Message]:
        """Ask again from the last one's `seq`, until there are none."""
        found = erasing.find(self._journal.path, erasing.Selection.model_validate(selection), since)
        return list(islice(found, _FOUND_AT_ONCE))

    def erase(self, selection: object) -> str:
        """Returns the id of the journal that it was done to."""
        journal_id, chosen = self._journal.id, erasing.Selection.model_validate(selection)
        if not _soon(lambda: not self._outbox.held):
            raise UserError("Some messages are still waiting to be stored.")
        self.outgoing.erase(chosen)
        erasing.erase(self._journal.path, chosen)
        return journal_id

    def read_clip(self, name: str, offset: int) -> bytes:
        return self.outgoing.read(name, offset, PIECE_BYTES)

    @property
    def _taking_clips(self) -> bool:
        return time.monotonic() < self._clips_until_s

    def _change_state(self, change: Callable[[], list[Message]]) -> None:
        def in_loop() -> list[Receipt]:
            self._viewfinder.clear()
            self._trace = RecentTrace()
            return [self._outbox.store(message) for message in change()]

        receipts = self._in_loop(in_loop)
        if not _soon(lambda: all(receipt.stored for receipt in receipts)):
            raise UserError("It is done, but the monitor cannot store it, so a restart would undo it. Check its disk.")

    def _request_clip(self, why: str, start_s: float, end_s: float) -> None:
        journal_id, origin_s = self._outbox.journal_id, self._monitor.origin_s
        far_mm = self._monitor.engine.model.settings.crop.far_mm
        self._clips.request(ClipRequest(why, start_s, end_s, journal_id, origin_s, self._simulated_person, far_mm))

    def _stored_lately(self, key: str) -> bool:
        """By a run that ended before it could answer."""
        try:
            bodies = self._journal.page(max(self._journal.last_seq - PAGE, 0)).bodies
        except database.FAILURES:
            return False
        return any(key in body and json.loads(body).get("id") == key for body in bodies)

    def _in_loop(self, action: Callable[[], _Result]) -> _Result:
        self._queue.put((action, future := Future[_Result]()))
        self._wake()
        try:
            return future.result(_PATIENCE_S)
        except FutureTimeoutError:
            if future.cancel():
                raise UserError("The monitor is not responding, so nothing was changed.") from None
            return future.result()


def _soon(condition: Callable[[], object]) -> bool:
    deadline_s = time.monotonic() + _PATIENCE_S
    while not condition() and time.monotonic() < deadline_s:
        time.sleep(0.005)
    return bool(condition())
