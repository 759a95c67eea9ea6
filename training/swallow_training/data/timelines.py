"""What a track's labels say about each moment, in the form that both networks are taught from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swallow_core.detection.sequence import ACTIVITIES, CLASSES
from swallow_core.labels.matching import Spans
from swallow_core.labels.tables import ACTIVITY_OF, UNSCORED, Label
from swallow_core.preprocessing.windows import Floats
from swallow_training.data.tracks import Track

ANY_SWALLOW, ANY_OTHER = -1, -2
"""Classes that are only partly known."""

_LONGEST_SWALLOW_S = 5.0
_SHORTEST_SWALLOW_S, _USUAL_SWALLOW_S = 0.6, 1.3
_MARK_RANGE_S = (-1.1, 1.5)  # Where a swallow's middle lies around a key press.
_MARK_DELAY_S = 0.15


@dataclass
class Swallow:
    """A key press or a long clip says only roughly where a swallow is. The network places it as it learns."""

    label: Label
    start_s: float
    end_s: float
    rough_s: tuple[float, float] | None
    """Where its middle may lie, unless it is known."""
    in_view: bool

    @classmethod
    def of(cls, label: Label, *, trimmed: bool, in_view: bool) -> "Swallow":
        length_s = label.end_s - label.start_s
        if length_s and not trimmed and length_s <= _LONGEST_SWALLOW_S:
            return cls(label, label.start_s, label.end_s, None, in_view)
        middle_s, rough_s = label.middle_s, (label.start_s, label.end_s)
        if not length_s:
            middle_s = label.start_s - _MARK_DELAY_S
            rough_s = (label.start_s + _MARK_RANGE_S[0], label.start_s + _MARK_RANGE_S[1])
        return cls(label, middle_s - _USUAL_SWALLOW_S / 2, middle_s + _USUAL_SWALLOW_S / 2, rough_s, in_view)

    @property
    def class_index(self) -> int:
        return CLASSES.index(self.label.name) if self.label.name in CLASSES else ANY_SWALLOW

    def place(self, times_s: Floats, scores: Floats) -> None:
        """Move it onto the run of high `scores` that is nearest to its label."""
        assert self.rough_s
        possible = (times_s >= self.rough_s[0]) & (times_s <= self.rough_s[1])
        merit = scores * possible / (1 + 0.2 * abs(times_s - self.label.middle_s))
        peak = int(merit.argmax())
        if merit[peak] < 0.3:
            return
        low = np.flatnonzero(scores < scores[peak] / 2)
        first, last = low[low < peak].max(initial=-1) + 1, low[low > peak].min(initial=len(scores)) - 1
        if _SHORTEST_SWALLOW_S <= times_s[last] - times_s[first] <= _LONGEST_SWALLOW_S:
            self.start_s, self.end_s = float(times_s[first]), float(times_s[last])


class Timeline:
    """Its arrays have a value for each of the track's frames."""

    def __init__(self, track: Track) -> None:
        self.track = track
        unscored = [label for label in track.labels if label.name in UNSCORED]
        out_of_view = Spans(unscored)
        self.swallows = [
            Swallow.of(label, trimmed=track.take.trimmed, in_view=not out_of_view.touch(label.start_s, label.end_s))
            for label in track.labels
            if label.is_swallow
        ]
        # A table that lists activities leaves rest unlabelled. One that lists only swallows does not say.
        activities = [label for label in track.labels if label.name in ACTIVITY_OF]
        self.activity = np.full(len(track.times_s), 0 if activities else ANY_OTHER)
        for label in activities:
            self.activity[self.span(label.start_s, label.end_s)] = ACTIVITIES.index(ACTIVITY_OF[label.name])
        self.unseen, self.unsure = np.zeros((2, len(track.times_s)), bool)
        for label in unscored:
            (self.unsure if label.name == "unsure" else self.unseen)[self.span(label.start_s, label.end_s)] = True
        self.activity[self.unseen] = ANY_OTHER
        self.paint()

    def span(self, start_s: float, end_s: float) -> slice:
        return slice(*np.searchsorted(self.track.times_s, [start_s, end_s]))

    def paint(self) -> None:
        """Call it again once swallows have been placed."""
        self.classes: NDArray[Any] = self.activity.copy()
        self.doubtful = self.unsure.copy()
        """Where nobody can say whether a swallow shows."""
        for swallow in self.swallows:
            during = self.span(swallow.start_s, swallow.end_s)
            self.classes[during] = swallow.class_index
            self.doubtful[during] |= not swallow.in_view


def is_swallow(classes: Any) -> Any:
    """Of an array or a tensor."""
    return (classes >= len(ACTIVITIES)) | (classes == ANY_SWALLOW)
