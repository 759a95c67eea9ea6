"""The pipeline's results as messages. `run` and `analyze` both speak through here."""

from swallow_core.crops import MAX_GAP_S
from swallow_core.detection import Detection
from swallow_core.frames import Frame, Input
from swallow_core.stopwatch import Stopwatch
from swallow_daemon.clock import Moment
from swallow_daemon.engine import Engine
from swallow_daemon.health.checked_pipeline import GAP, CheckedPipeline
from swallow_daemon.journal.outbox import Outbox, Receipt
from swallow_daemon.messages import SCHEMA, Message, State
from swallow_daemon.pipeline import WindowWatcher

INTERRUPTED = "The monitor was stopped, or the computer slept."


class Monitor:
    def __init__(
        self,
        engine: Engine,
        outbox: Outbox,
        *,
        device: str,
        source: Input,
        stopwatch: Stopwatch | None = None,
        on_window: WindowWatcher | None = None,
    ) -> None:
        self.engine = engine
        self.outbox = outbox
        self.device = device
        self.input = source
        self.pipeline = engine.pipeline(stopwatch=stopwatch, on_window=on_window)
        self.checked = CheckedPipeline(self.pipeline)
        self.commissioned = engine.commissioned(source)
        self.chewing_proven = engine.has_chewing_pass(source)
        self.state: State = "starting"
        self.detail: str | None = None
        self.stream_s = 0.0
        outbox.store(self._status())

    @property
    def paused(self) -> bool:
        return self.state == "paused"

    @paused.setter
    def paused(self, paused: bool) -> None:
        if paused != self.paused:
            self.finish()
            self.checked = CheckedPipeline(self.pipeline)
            self._change_to("paused" if paused else "starting")

    @property
    def dozing(self) -> bool:
        preprocessor = self.pipeline.preprocessor
        return self.paused or bool(self.state == "no_subject" and preprocessor and preprocessor.dozing)

    def publish(self, kind: str, /, **fields: object) -> Receipt:
        return self.outbox.store(self._message(kind, **fields))

    def step(self, frame: Frame, *, shed: bool = False) -> None:
        if self.paused:
            return
        if self.state != "starting" and frame.time_s - self.stream_s > MAX_GAP_S:
            self.frame_overdue()
        self.stream_s = frame.time_s
        self._report(self.checked.step(frame, shed=shed))
        self._change_to(self.checked.state, self.checked.detail)

    def frame_overdue(self) -> None:
        """The status has the last frame's time, which is where the gap begins."""
        if self.state not in ("paused", "camera_fault"):
            self._change_to("camera_fault", GAP)

    def fault(self, detail: str) -> None:
        """The source has failed."""
        if not self.paused:
            self.finish()
            self._change_to("camera_fault", detail)

    def interrupted(self, since: Moment) -> None:
        """The process has not run since then."""
        self.checked.delivery.interrupt()
        if not self.paused:
            self.state, self.detail = "camera_fault", INTERRUPTED
        self.outbox.store(self._status() | {"gap": since.fields()})

    def clock_stepped(self, step_s: float) -> None:
        self.outbox.store(self._status() | {"clock_step_s": round(step_s, 3)})

    def finish(self) -> None:
        self._report(self.checked.finish())

    def heartbeat(self) -> None:
        self.outbox.beat(self._status())

    def _change_to(self, state: State, detail: str | None = None) -> None:
        if (state, detail) != (self.state, self.detail):
            self.state, self.detail = state, detail
            self.outbox.store(self._status())

    def _report(self, detections: list[Detection]) -> None:
        for found in detections:
            self.publish(
                "swallow" if self.commissioned else "candidate",
                start_s=round(found.start_s, 3),
                end_s=round(found.end_s, 3),
                kind=found.kind,
                confidence=round(found.confidence, 3),
                time_to_top_s=found.time_to_top_s and round(found.time_to_top_s, 2),
                rise_mm=found.rise_mm and round(found.rise_mm, 1),
                model=self.engine.model.id,
            )

    def _status(self) -> Message:
        return self._message(
            "status",
            state=self.state,
            commissioned=self.commissioned,
            last_seq=self.outbox.last_seq,
            activity=self.pipeline.activity if self.state == "watching" else None,
            detail=self.detail,
            journal_problem=None,
            stream_s=round(self.stream_s, 3),
            model=self.engine.model.id,
            runtime=self.engine.runtime.name,
        )

    def _message(self, kind: str, /, **fields: object) -> Message:
        return {
            "schema": SCHEMA,
            "type": kind,
            "device": self.device,
            "journal": self.outbox.journal_id,
            "input": self.input,
            **self.outbox.clock.now().fields(),
            **fields,
        }
