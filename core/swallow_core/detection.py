"""From the scores of overlapping windows to one event for each swallow."""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

from swallow_core.labels import ACTIVITY_OF, KINDS, SWALLOWS
from swallow_core.settings import Detector

REACH_S = 0.35
"""A window is taught to score a swallow whose midpoint is this close to its own."""

_ACTIVITY_SPAN_S = 1.5


@dataclass(frozen=True)
class Scores:
    """What the network made of one window."""

    time_s: float
    """The window's middle."""
    classes: Mapping[str, float]
    middle_s: float
    duration_s: float
    """With `middle_s`, where the swallow lies if there is one."""

    @property
    def swallow(self) -> float:
        return sum(self.classes.get(name, 0.0) for name in SWALLOWS)


@dataclass(frozen=True)
class Detection:
    start_s: float
    end_s: float
    kind: str
    confidence: float

    @property
    def middle_s(self) -> float:
        return (self.start_s + self.end_s) / 2


class EventDetector:
    """Each window that scores votes for a midpoint, and votes that agree become an event.

    In a run of gulps the score may never fall, but the votes still gather around separate midpoints.
    """

    def __init__(self, settings: Detector) -> None:
        self._settings = settings
        self._votes: list[Scores] = []
        self._last_middle_s = -math.inf

    def step(self, scores: Scores) -> list[Detection]:
        settings, events = self._settings, []
        votes = scores.swallow >= settings.vote_threshold
        if self._votes and (
            abs(scores.middle_s - self._mean("middle_s")) >= settings.min_gap_s
            if votes
            else scores.time_s > self._mean("middle_s")
        ):
            events += self.flush()
        if votes and scores.middle_s - self._last_middle_s >= settings.min_gap_s:
            self._votes.append(scores)
            # Once it is certain and the windows have passed its midpoint, waiting would only delay it.
            if self._strong_votes() and scores.time_s >= self._mean("middle_s") + 0.05:
                events += self.flush()
        return events

    def flush(self) -> list[Detection]:
        """Settle the open votes now, because no window will follow them."""
        events = []
        if strong := self._strong_votes():
            middle_s, half_s = self._mean("middle_s"), self._mean("duration_s") / 2
            total = sum(vote.swallow for vote in self._votes)
            shares = {kind: sum(vote.classes.get(kind, 0) for vote in self._votes) / total for kind in KINDS}
            kind = max(shares, key=shares.__getitem__)
            kind = kind if shares[kind] >= self._settings.kind_threshold else "unknown"
            confidence = min(sum(strong) / len(strong), 1.0)
            events.append(Detection(max(middle_s - half_s, 0.0), middle_s + half_s, kind, confidence))
            self._last_middle_s = middle_s
        self._votes = []
        return events

    def _strong_votes(self) -> list[float]:
        """The best scores, if enough of them reach the threshold."""
        best = sorted((vote.swallow for vote in self._votes), reverse=True)[: self._settings.min_votes]
        return best if len(best) == self._settings.min_votes and best[-1] >= self._settings.threshold else []

    def _mean(self, field: str) -> float:
        weighted = sum(float(getattr(vote, field)) * vote.swallow for vote in self._votes)
        return weighted / sum(vote.swallow for vote in self._votes)


class ActivityTracker:
    """What the person has mostly been doing: rest, chewing, talking or moving."""

    def __init__(self) -> None:
        self._recent: deque[Scores] = deque()

    def step(self, scores: Scores) -> None:
        self._recent.append(scores)
        while scores.time_s - self._recent[0].time_s > _ACTIVITY_SPAN_S:
            self._recent.popleft()

    def clear(self) -> None:
        self._recent.clear()

    @property
    def activity(self) -> str | None:
        totals: dict[str, float] = {}
        for scores in self._recent:
            for name, share in scores.classes.items():
                if name in ACTIVITY_OF:
                    totals[ACTIVITY_OF[name]] = totals.get(ACTIVITY_OF[name], 0) + share
        return max(totals, key=totals.__getitem__, default=None)
