"""The sequence model: a small causal network that reads the last seconds of the window network's outputs.

One window shows how the larynx has just moved. Only a run of them shows a whole slow swallow, what led up to it,
and whether the jaw is chewing or talking. This module holds what its input and output mean.
"""

import math
from collections import deque

import numpy as np

from swallow_core.detection.events import Detection, Scores
from swallow_core.labels.tables import KINDS
from swallow_core.preprocessing.finder import Network, softmax
from swallow_core.settings import Detector
from swallow_kernels.jit import F32

ACTIVITIES = ("rest", "chewing", "talking", "moving")
CLASSES = (*ACTIVITIES, *KINDS)

STEPS, STEP_S = 63, 0.2
"""The model sees this many windows, this far apart."""

# The outputs: a logit for each of CLASSES, and then these.
ENDING, END_S, LOG_LENGTH, TOP_SHARE, LOG_RISE, LOG_RISE_ERROR, CHEW_HZ = range(len(CLASSES), len(CLASSES) + 7)
OUTPUTS = CHEW_HZ + 1
USUAL_RISE_MM, USUAL_LENGTH_S, USUAL_CHEW_HZ = 15.0, 2.0, 1.5
"""What an output of zero stands for."""

_LARGEST_RISE_ERROR = 0.26  # The model's own estimate, as a share of the rise. Above it, no rise is given.
_NEVER = Detection(-math.inf, -math.inf, "unknown", 0)


def window_outputs(frames: int) -> int:
    """How many values the window network gives for the sequence model.

    They are a logit for each of CLASSES; for each frame the larynx's height, then the jaw's opening, then the logit
    of a swallow; and the expected error of the heights, a cup, and a spoon.
    """
    return len(CLASSES) + 3 * frames + 3


def input_shape(frames: int) -> tuple[int, int, int]:
    """A column for each window, oldest first. Its last row is 1, and a window that was not scored is all zeros."""
    return 1, window_outputs(frames) + 1, STEPS


def scores_of(time_s: float, outputs: F32, *, measures: bool) -> Scores:
    """`measures` is whether the model was taught the larynx's height and the rate of chewing."""
    values = outputs.tolist()
    ending = 1 / (1 + math.exp(min(-values[ENDING], 50)))
    shares = [(1 - ending) * share for share in softmax(outputs[: len(ACTIVITIES)])]
    shares += [ending * share for share in softmax(outputs[len(ACTIVITIES) : ENDING])]
    length_s = USUAL_LENGTH_S * math.exp(min(max(values[LOG_LENGTH], -1.5), 1.2))
    end_s = time_s + min(max(values[END_S], -1), 1)
    classes = dict(zip(CLASSES, shares, strict=True))
    if not measures:
        return Scores(time_s, classes, end_s - length_s / 2, length_s)
    sure = values[LOG_RISE_ERROR] <= math.log(_LARGEST_RISE_ERROR)
    return Scores(
        time_s,
        classes,
        end_s - length_s / 2,
        length_s,
        time_to_top_s=length_s * min(max(values[TOP_SHARE], 0.05), 0.9),
        rise_mm=USUAL_RISE_MM * math.exp(min(max(values[LOG_RISE], -2), 1.2)) if sure else None,
        chew_hz=min(max(USUAL_CHEW_HZ + values[CHEW_HZ], 0.5), 2.5),
    )


class SequenceReader:
    """Keeps the window network's recent outputs, and scores each new window in their light."""

    def __init__(self, network: Network, frames: int, hop_s: float, *, measures: bool) -> None:
        self._network, self._measures = network, measures
        # With a shorter hop than the model was trained for, it is shown every second or third window.
        ages = np.rint(np.arange(STEPS)[::-1] * STEP_S / hop_s).astype(int)
        self._picks = -1 - ages
        self._history = np.zeros((input_shape(frames)[1], ages[0] + 1), np.float32)

    def clear(self) -> None:
        self._history[:] = 0

    def skip(self) -> None:
        self._history[:, :-1] = self._history[:, 1:]
        self._history[:, -1] = 0

    def read(self, time_s: float, window_outputs: F32) -> Scores:
        self.skip()
        self._history[:-1, -1], self._history[-1, -1] = window_outputs, 1
        return scores_of(time_s, self._network(self._history[None, :, self._picks]), measures=self._measures)


class EndDetector:
    """The sequence model scores a swallow as it ends. The windows that score one become a single event."""

    def __init__(self, settings: Detector) -> None:
        self._settings = settings
        self._votes: deque[Scores] = deque(maxlen=STEPS)
        self._last = _NEVER

    def step(self, scores: Scores) -> list[Detection]:
        if scores.time_s < self._last.start_s:  # The stream's time has started again.
            self._last = _NEVER
        settings, last = self._settings, self._last
        is_new = scores.middle_s > max(last.end_s, last.middle_s + settings.min_gap_s)
        if scores.swallow < settings.vote_threshold or not is_new:
            return self.flush()
        self._votes.append(scores)
        over = scores.time_s >= scores.middle_s + scores.duration_s / 2
        return self.flush() if over and self._strong_votes() else []

    def flush(self) -> list[Detection]:
        """Settle the open votes now. The latest strong one has seen the most."""
        strong = self._strong_votes()
        self._votes.clear()
        if not strong:
            return []
        latest = strong[-1]
        kind = max(KINDS, key=latest.classes.__getitem__)
        self._last = Detection(
            start_s=max(latest.middle_s - latest.duration_s / 2, 0.0),
            end_s=latest.middle_s + latest.duration_s / 2,
            kind=kind if latest.classes[kind] >= self._settings.kind_threshold * latest.swallow else "unknown",
            confidence=min(max(vote.swallow for vote in strong), 1.0),
            time_to_top_s=latest.time_to_top_s,
            rise_mm=latest.rise_mm,
        )
        return [self._last]

    def _strong_votes(self) -> list[Scores]:
        strong = [vote for vote in self._votes if vote.swallow >= self._settings.threshold]
        return strong if len(strong) >= self._settings.min_votes else []
