"""Scoring detections in continuous video against labels."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from swallow_core.detection.events import Detection
from swallow_core.labels.tables import UNSCORED, Label

TOLERANCE_S = 0.75
"""A detection matches a swallow, one to one, if their midpoints are this close."""


@dataclass(frozen=True)
class Matches:
    hits: list[tuple[Label, Detection]]
    misses: list[Label]
    false_alarms: list[Detection]
    unscored: list[Label]
    """Swallows that were partly out of view. To find one is neither right nor wrong."""


def match(labels: Sequence[Label], detections: Sequence[Detection]) -> Matches:
    swallows = sorted((label for label in labels if label.is_swallow), key=lambda label: label.middle_s)
    detections = sorted(detections, key=lambda detection: detection.middle_s)
    paired = _pair([swallow.middle_s for swallow in swallows], [found.middle_s for found in detections])
    unseen = Spans([label for label in labels if label.name in UNSCORED])
    unsure = Spans([label for label in labels if label.name == "unsure"])
    matches = Matches([], [], [], [])
    for index, swallow in enumerate(swallows):
        if unseen.touch(swallow.start_s, swallow.end_s):
            matches.unscored.append(swallow)
        elif index in paired:
            matches.hits.append((swallow, detections[paired[index]]))
        else:
            matches.misses.append(swallow)
    used = set(paired.values())
    matches.false_alarms.extend(
        found
        for index, found in enumerate(detections)
        if index not in used and not unsure.touch(found.middle_s, found.middle_s)
    )
    return matches


class Spans:
    """Labels that do not overlap each other, for quick look-up."""

    def __init__(self, labels: Sequence[Label]) -> None:
        self._labels = sorted(labels)
        self._starts = [label.start_s for label in self._labels]
        self._ends = [label.end_s for label in self._labels]

    def touch(self, start_s: float, end_s: float) -> list[Label]:
        return self._labels[bisect_right(self._ends, start_s) : bisect_right(self._starts, end_s)]


def _pair(truths_s: list[float], found_s: list[float]) -> dict[int, int]:
    """As many pairs as there can be: on a line, giving each truth the earliest free match achieves that."""
    pairs, free = {}, 0
    for index, truth_s in enumerate(truths_s):
        free = max(free, bisect_left(found_s, truth_s - TOLERANCE_S))
        if free < len(found_s) and found_s[free] <= truth_s + TOLERANCE_S:
            pairs[index] = free
            free += 1
    return pairs


def f1_score(hits: int, misses: int, false_alarms: int) -> float | None:
    """None when there was nothing to find and nothing was found."""
    return 2 * hits / (2 * hits + misses + false_alarms) if hits + misses + false_alarms else None
