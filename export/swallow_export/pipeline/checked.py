"""The pipeline with the checks on its stream: the one place that decides whether the state is `watching`."""

import math
from typing import Literal

from swallow_core.detection.events import Detection
from swallow_core.frames import Frame
from swallow_core.preprocessing.framing import View
from swallow_export.pipeline.delivery import Delivery
from swallow_export.pipeline.detector import Pipeline
from swallow_export.pipeline.picture import Picture

GAP = "Frames are missing."
OVERLOADED = "The computer is overloaded and is skipping windows, so swallows may be missed."

_RECOVERED_AFTER_S = 2.0
_STARTING_S = 1.0


class CheckedPipeline:
    """Like the pipeline it owns no clock, so `analyze` and `evaluate` judge a recording as the daemon did."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self.delivery = Delivery()
        self.picture = Picture()
        self.state: View | Literal["starting", "camera_fault"] = "starting"
        self.detail: str | None = None
        self._first_s = math.inf
        self._shed_s = -math.inf
        self._unfit_from_s = self._unfit_until_s = -math.inf

    def step(self, frame: Frame, *, shed: bool = False) -> list[Detection]:
        now_s, pipeline, found = frame.time_s, self.pipeline, []
        self._first_s = min(self._first_s, now_s)
        if self.delivery.admit(frame):
            found = pipeline.step(frame, shed=shed)
            assert pipeline.preprocessor
            self.picture.update(pipeline.preprocessor)
        elif self.delivery.bad_for_a_gap:
            found = pipeline.finish()
        if shed:
            self._shed_s = now_s
        if cause := self.delivery.problem or self.picture.problem:
            if self._unfit_until_s < math.inf:
                self._unfit_from_s, self._unfit_until_s = now_s, math.inf
        else:
            self._unfit_until_s = min(self._unfit_until_s, now_s)
        self._judge(cause, now_s)
        return self._trusted(found)

    def finish(self) -> list[Detection]:
        return self._trusted(self.pipeline.finish())

    def _judge(self, cause: str | None, now_s: float) -> None:
        if now_s - self._shed_s < _RECOVERED_AFTER_S:
            cause = OVERLOADED  # It loses frames too, so it is the deeper cause.
        self.detail = cause or (GAP if self.delivery.settling else None)
        view = self.pipeline.view
        if self.detail:
            self.state = "camera_fault"
        elif view and (view != "watching" or self.picture.measured):
            self.state = view
        else:
            self.state = "starting" if now_s - self._first_s < _STARTING_S else "obscured"

    def _trusted(self, found: list[Detection]) -> list[Detection]:
        """What is found in an unfit stream would be counted against no watched time."""
        return [one for one in found if not self._unfit_from_s <= one.middle_s < self._unfit_until_s]
