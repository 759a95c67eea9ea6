"""Frames in, messages out. `run` and `analyze` both speak through here."""

import math
import uuid
from collections import deque
from contextlib import suppress
from pathlib import Path

from swallow_core.detection.events import Detection, Scores
from swallow_core.frames import Frame, Input
from swallow_core.preprocessing.crops import MAX_GAP_S, Crop
from swallow_core.preprocessing.preprocessor import LOOK_EVERY_S
from swallow_core.stopwatch import Stopwatch
from swallow_daemon.capture.live import Demand
from swallow_daemon.chewing import ChewCounter
from swallow_daemon.clock import Clock, Moment
from swallow_daemon.messages import CHEWS, EMPTY_SEAT_S, SCHEMA, Message, State
from swallow_daemon.passes import Passes
from swallow_export.pipeline.checked import GAP, CheckedPipeline
from swallow_export.pipeline.detector import WindowWatcher
from swallow_export.pipeline.engine import Engine
from swallow_kernels.jit import F32

INTERRUPTED = "The monitor was stopped, or the computer slept."

PAUSE_S = 3600.0
"""A pause ends by itself, because a forgotten one would look like care."""

_CHEWS_EVERY_S = 5.0
_WINDOWS_KEPT = 300


class Run:
    """One life of the daemon's process, on the journal's clock."""

    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.id = uuid.uuid4().hex[:12]
        self.boot: str | None = None
        with suppress(OSError):
            self.boot = Path("/proc/sys/kernel/random/boot_id").read_text()[:8]


class Monitor:
    """Each method returns the messages that follow from it. Whoever sends them adds `journal` and the numbers."""

    def __init__(
        self,
        engine: Engine,
        passes: Passes,
        *,
        device: str,
        source: Input,
        run: Run | None = None,
        stopwatch: Stopwatch | None = None,
        on_window: WindowWatcher | None = None,
    ) -> None:
        """With a `run` the frames come in real time, and the messages hold what a home needs.

        Without one, `on_window` may be given each window.
        """
        self.engine = engine
        self.passes = passes
        self.device = device
        self.input = source
        self.pipeline = engine.pipeline(stopwatch=stopwatch, on_window=on_window or self._on_window)
        self.checked = CheckedPipeline(self.pipeline)
        self.state: State = "starting"
        self.detail: str | None = None
        self.stream_s = 0.0
        self.origin_s = math.inf
        """Where second 0 of the stream lies on the clock."""
        self.not_recording = False
        """Whoever is in the seat must not be recorded. The state is `paused`, and frames only show when they leave."""
        self.recording_a_volunteer = False
        """With `not_recording`: the frames are being kept for commissioning."""
        self.windows: deque[Scores] = deque(maxlen=_WINDOWS_KEPT)
        self._run = run
        self._clock = run.clock if run else Clock()
        self._paused_until_s = -math.inf
        self._empty_since_s: float | None = None
        self._chew_counter = ChewCounter(engine.model.settings.window)
        self._chews_s: list[float] = []
        self._chews_sent_s = -math.inf

    @property
    def paused(self) -> bool:
        """Whether it looks at no frame at all."""
        return self.state == "paused" and not self.not_recording

    @property
    def demand(self) -> Demand:
        preprocessor = self.pipeline.preprocessor
        if self.paused or (self.state == "no_subject" and preprocessor and preprocessor.dozing):
            return Demand(LOOK_EVERY_S)
        return Demand(windows=self.pipeline.windows_due_s)

    def start(self, last_status: Message | None = None) -> list[Message]:
        """A pause that `last_status` shows goes on."""
        if last_status:
            with suppress(KeyError, TypeError):  # A damaged status must not stop every start.
                timed = last_status["state"] == "paused" and "not_recording" not in last_status
                pause_s = last_status.get("pause_s", PAUSE_S if timed else 0)
                self._paused_until_s = min(last_status["clock_s"], self._now_s) + min(pause_s, PAUSE_S)
            self.not_recording = bool(last_status.get("not_recording"))
        starting = self.status()
        return [starting, *self._change_to("paused")] if "pause_s" in starting or self.not_recording else [starting]

    def step(self, frame: Frame, *, shed: bool = False) -> list[Message]:
        if self.paused:
            return []
        # The promptest frame says best how the stream's time lies against the clock.
        self.origin_s = min(self.origin_s, self._now_s - frame.time_s)
        if self.not_recording:
            return self._wait_for_them_to_leave(frame)
        after_a_gap = self.state != "starting" and frame.time_s - self.stream_s > MAX_GAP_S
        messages = self.frame_overdue() if after_a_gap else []
        self.stream_s = frame.time_s
        messages += self._events(self.checked.step(frame, shed=shed))
        return messages + self._change_to(self.checked.state, self.checked.detail)

    def tick(self) -> list[Message]:
        """Call it each second."""
        if self.paused and self._now_s >= self._paused_until_s:
            return self.resume()
        if not self._chews_s or self._now_s - self._chews_sent_s < _CHEWS_EVERY_S:
            return []
        chews_s, self._chews_s = self._chews_s, []
        summary = self.message(CHEWS, chews_s=chews_s, **self._lag(chews_s[-1]))
        self._chews_sent_s = summary["clock_s"] + 0.001  # It was rounded.
        return [summary]

    def frame_overdue(self) -> list[Message]:
        """The status has the last frame's time, which is where the gap begins."""
        return [] if self.state in ("paused", "camera_fault") else self._change_to("camera_fault", GAP)

    def fault(self, detail: str) -> list[Message]:
        """The source has failed."""
        return [] if self.state == "paused" else self.finish() + self._change_to("camera_fault", detail)

    def interrupted(self, since: Moment) -> list[Message]:
        """The process has not run since then."""
        self.checked.delivery.interrupt()
        if self.state != "paused":
            self.state, self.detail = "camera_fault", INTERRUPTED
        return [self.status() | {"gap": since.fields()}]

    def stop_recording(self) -> list[Message]:
        """Until the seat has been empty for a while, or staff resume."""
        if self.not_recording:
            return []
        self.checked.finish()
        self.checked = CheckedPipeline(self.pipeline)
        self._chews_s = []
        self.windows.clear()
        self._paused_until_s = -math.inf
        self._empty_since_s = None
        self.not_recording = True
        self.state, self.detail = "paused", None
        return [self.status()]

    def pause(self) -> list[Message]:
        if self.state == "paused":
            return []
        events = self.finish()
        self._chews_s = []
        self._paused_until_s = self._now_s + PAUSE_S
        return events + self._change_to("paused")

    def resume(self) -> list[Message]:
        if self.state != "paused":
            return []
        self.checked.finish()
        self.checked = CheckedPipeline(self.pipeline)
        self.not_recording = False
        self._paused_until_s = -math.inf
        return self._change_to("starting")

    def finish(self) -> list[Message]:
        """Judge the last moments on the frames that there are."""
        found = self.checked.finish()
        return [] if self.not_recording else self._events(found)

    def status(self) -> Message:
        status = self.message(
            "status",
            state=self.state,
            commissioned=self.passes.swallows,
            activity=self.pipeline.activity if self.state == "watching" else None,
            detail=self.detail,
            journal_problem=None,
            stream_s=round(self.stream_s, 3),
            model=self.engine.model.id,
            runtime=self.engine.runtime.name,
        )
        if self._run:
            status |= {"chewing_proven": self.passes.chewing, "run": self._run.id, "boot": self._run.boot}
        if self.state not in ("starting", "paused"):
            status |= self._lag(self.stream_s)
        if self.not_recording:
            status["not_recording"] = True
            status["recording_a_volunteer"] = self.recording_a_volunteer
        elif (pause_s := self._paused_until_s - status["clock_s"]) > 0 or self.paused:
            status["pause_s"] = round(max(pause_s, 0), 1)
        return status

    def message(self, kind: str, /, **fields: object) -> Message:
        head = {"schema": SCHEMA, "type": kind, "device": self.device, "input": self.input}
        return head | self._clock.now().fields() | fields

    @property
    def _now_s(self) -> float:
        return self._clock.now().clock_s

    def _wait_for_them_to_leave(self, frame: Frame) -> list[Message]:
        after_a_gap = frame.time_s - self.stream_s > MAX_GAP_S
        self.stream_s = frame.time_s
        self.checked.step(frame, shed=False)
        if self.checked.state != "no_subject" or after_a_gap:
            self._empty_since_s = None
        elif self._empty_since_s is None:
            self._empty_since_s = frame.time_s
        elif frame.time_s - self._empty_since_s >= EMPTY_SEAT_S:
            return self.resume()
        return []

    def _lag(self, stream_s: float) -> dict[str, float]:
        if not self._run or self.origin_s == math.inf:
            return {}
        return {"lag_s": round(self._now_s - self.origin_s - stream_s, 3)}

    def _on_window(self, scores: Scores, inputs: F32, crop: Crop) -> None:
        if not self._run or self.not_recording:
            return
        self.windows.append(scores)
        if self._chew_counter.step(scores, inputs) and self.passes.swallows and self.state == "watching":
            self._chews_s.append(round(scores.time_s, 2))

    def _change_to(self, state: State, detail: str | None = None) -> list[Message]:
        if (state, detail) == (self.state, self.detail):
            return []
        self.state, self.detail = state, detail
        return [self.status()]

    def _events(self, detections: list[Detection]) -> list[Message]:
        return [
            self.message(
                "swallow" if self.passes.swallows else "candidate",
                start_s=round(found.start_s, 3),
                end_s=round(found.end_s, 3),
                kind=found.kind,
                confidence=round(found.confidence, 3),
                time_to_top_s=found.time_to_top_s and round(found.time_to_top_s, 2),
                rise_mm=found.rise_mm and round(found.rise_mm, 1),
                model=self.engine.model.id,
                **self._lag(found.end_s),
            )
            for found in detections
        ]
