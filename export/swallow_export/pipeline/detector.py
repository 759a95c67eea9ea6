"""Frames in, detections out. It owns no clock, thread or socket, so a replay gives what the live run gave."""

import math
from collections.abc import Callable

import numpy as np

from swallow_core.detection.events import ActivityTracker, Detection, EventDetector, Scores
from swallow_core.detection.sequence import EndDetector, SequenceReader
from swallow_core.frames import Frame
from swallow_core.preprocessing.crops import MAX_GAP_S, Crop
from swallow_core.preprocessing.finder import Network, softmax
from swallow_core.preprocessing.framing import View
from swallow_core.preprocessing.preprocessor import Preprocessor
from swallow_core.preprocessing.windows import assemble, nearest, offsets_s
from swallow_core.stopwatch import Stopwatch
from swallow_export.model.folder import Model
from swallow_kernels.jit import F32

WindowWatcher = Callable[[Scores, F32, Crop], object]
"""Is shown each window's scores, its input, and the crop at its time. The arrays are reused afterwards."""

_EARLY_S = 0.01  # A frame this much before a window is due is as good as one on time.


class Pipeline:
    def __init__(
        self,
        model: Model,
        network: Network,
        finder: Network,
        sequence: Network | None,
        *,
        stopwatch: Stopwatch | None = None,
        on_window: WindowWatcher | None = None,
    ) -> None:
        self._model, self._network, self._finder = model, network, finder
        self._stopwatch, self._on_window = stopwatch or Stopwatch(), on_window
        settings = model.settings
        self._offsets_s = offsets_s(settings.window)
        self._input = np.zeros(settings.input_shape, np.float32)
        self._sequence: SequenceReader | None = None
        self._detector: EventDetector | EndDetector
        if spec := model.card.network.sequence:
            assert sequence
            self._sequence = SequenceReader(sequence, spec.frames, settings.window.hop_s, measures=spec.measures)
            self._detector = EndDetector(settings.detector)
            self._activities = ActivityTracker(span_s=0)
        else:
            self._detector = EventDetector(settings.detector)
            self._activities = ActivityTracker()
        self.preprocessor: Preprocessor | None = None
        self._last_s: float | None = None
        self._next_window = 0
        self.windows_shed = 0

    @property
    def view(self) -> View | None:
        """None until a frame has been seen, and again after `finish`."""
        return self.preprocessor.view if self.preprocessor else None

    @property
    def activity(self) -> str | None:
        return self._activities.activity if self.view == "watching" else None

    @property
    def windows_due_s(self) -> tuple[float, float]:
        """How often a window is scored, and a time from which a frame would complete one."""
        return self._model.settings.window.hop_s, float(self._offsets_s[-1]) - _EARLY_S + 1e-4

    def step(self, frame: Frame, *, shed: bool = False) -> list[Detection]:
        """With `shed`, the frame is taken in but a window that falls due is skipped, to catch up."""
        events = []
        if self._last_s is not None and not 0 <= frame.time_s - self._last_s <= MAX_GAP_S:
            events += self.finish()
        if self.preprocessor is None or self.preprocessor.camera != frame.camera:
            events += self.finish()
            self.preprocessor = Preprocessor(frame.camera, self._model.settings, self._finder, self._stopwatch)
        if self._last_s is None:
            self._next_window = math.ceil(frame.time_s / self._model.settings.window.hop_s)
        self._last_s = frame.time_s
        self.preprocessor.step(frame)
        return events + self._score_until(frame.time_s - self._offsets_s[-1] + _EARLY_S, shed=shed)

    def finish(self) -> list[Detection]:
        """End a stretch of video: judge its last moments on the frames there are, and forget it."""
        if self.preprocessor is None or self._last_s is None:
            return []
        events = self._score_until(self._last_s, shed=False) + self._detector.flush()
        self.preprocessor.reset()
        self._activities.clear()
        if self._sequence:
            self._sequence.clear()
        self._last_s = None
        return events

    def _score_until(self, last_s: float, *, shed: bool) -> list[Detection]:
        events = []
        while (time_s := self._next_window * self._model.settings.window.hop_s) <= last_s:
            self._next_window += 1
            self.windows_shed += shed
            if not shed and (scores := self._score(time_s)):
                self._activities.step(scores)
                events += self._detector.step(scores)
                continue
            if self._sequence:
                self._sequence.skip()
            if not shed:
                events += self._detector.flush()
        return events

    def _score(self, time_s: float) -> Scores | None:
        """None if the throat was not being watched at the window's time.

        A sequence model also reads the windows just after that, in which it sees a cup come up or a swallow end.
        """
        assert self.preprocessor
        ring = self.preprocessor.ring
        if not ring.crops:
            return None
        self._stopwatch.start()
        times_s = np.array([crop.time_s for crop in ring.crops])
        *crops, anchor = (ring.crops[i] for i in nearest(times_s, np.append(time_s + self._offsets_s, time_s)))
        watched = any(crop.watched for crop in crops) if self._sequence else anchor.watched
        if not watched or abs(anchor.time_s - time_s) > MAX_GAP_S:
            return None
        frames, boxes = [crop.encoded for crop in crops], [crop.box for crop in crops]
        assemble(frames, boxes, anchor.box, self._model.settings.encoding, self._input[0, 0], anchor.turns)
        self._stopwatch.lap("window")
        outputs = self._network(self._input)
        scores = self._sequence.read(time_s, outputs) if self._sequence else self._scores_of(time_s, outputs)
        self._stopwatch.lap("network")
        if self._on_window:
            self._on_window(scores, self._input, anchor)
        return scores

    def _scores_of(self, middle_s: float, outputs: F32) -> Scores:
        card = self._model.card
        classes = dict(zip(card.network.classes, softmax(outputs[: len(card.network.classes)]), strict=True))
        offset_s, duration_s = 0.0, card.typical_swallow_s
        if card.network.timing:
            offset_s, duration_s = float(outputs[-2].clip(-0.6, 0.6)), math.exp(outputs[-1].clip(-1, 1.2))
        return Scores(middle_s, classes, middle_s + offset_s, duration_s)
