"""From the scores of overlapping windows to one event for each swallow."""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

from swallow_core.labels.tables import ACTIVITY_OF, KINDS, SWALLOWS
from swallow_core.settings import Detector

_ACTIVITY_SPAN_S = 0.7
_BEFORE_S = (0.6, 3.0)  # The time before a swallow's middle in which chewing makes it one of food.
_CHEWED_SHARE = 0.3
_RUN_S = 2.5  # A gulp or a clearing swallow this soon after another is of the same kind.


@dataclass(frozen=True)
class Scores:
    """What the network made of one window."""

    time_s: float
    """The window's, as `offsets_s` has it."""
    classes: Mapping[str, float]
    middle_s: float
    duration_s: float
    """With `middle_s`, where the swallow lies if there is one."""
    time_to_top_s: float | None = None
    rise_mm: float | None = None
    chew_hz: float | None = None
    """These three come only from a sequence model."""

    @property
    def swallow(self) -> float:
        return sum(self.classes.get(name, 0.0) for name in SWALLOWS)


@dataclass(frozen=True)
class Detection:
    start_s: float
    end_s: float
    kind: str
    confidence: float
    time_to_top_s: float | None = None
    rise_mm: float | None = None

    @property
    def middle_s(self) -> float:
        return (self.start_s + self.end_s) / 2


class EventDetector:
    """For a model with no sequence network: windows that score vote for a midpoint, and agreeing votes are an event.

    In a run of gulps the score may never fall, but the votes still gather around separate midpoints.
    """

    def __init__(self, settings: Detector) -> None:
        self._settings = settings
        self._votes: list[Scores] = []
        self._last_middle_s, self._last_kind = -math.inf, "unknown"
        self._recent: deque[Scores] = deque(maxlen=200)

    def step(self, scores: Scores) -> list[Detection]:
        settings, events = self._settings, []
        self._recent.append(scores)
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
            kind, confidence = self._kind(middle_s), min(sum(strong) / len(strong), 1.0)
            events.append(Detection(max(middle_s - half_s, 0.0), middle_s + half_s, kind, confidence))
            self._last_middle_s, self._last_kind = middle_s, kind
        self._votes = []
        return events

    def _kind(self, middle_s: float) -> str:
        """One swallow looks much like another, so what led up to it counts too."""
        total = sum(vote.swallow for vote in self._votes)
        for kind in KINDS:
            if sum(vote.classes.get(kind, 0) for vote in self._votes) >= self._settings.kind_threshold * total:
                return kind
        before = [scores for scores in self._recent if _BEFORE_S[0] < middle_s - scores.time_s < _BEFORE_S[1]]
        if sum(scores.classes.get("chewing", 0) for scores in before) > _CHEWED_SHARE * max(len(before), 5):
            return "eating"
        return self._last_kind if middle_s - self._last_middle_s < _RUN_S else "unknown"

    def _strong_votes(self) -> list[float]:
        """The best scores, if enough of them reach the threshold."""
        best = sorted((vote.swallow for vote in self._votes), reverse=True)[: self._settings.min_votes]
        return best if len(best) == self._settings.min_votes and best[-1] >= self._settings.threshold else []

    def _mean(self, field: str) -> float:
        weighted = sum(float(getattr(vote, field)) * vote.swallow for vote in self._votes)
        return weighted / sum(vote.swallow for vote in self._votes)


class ActivityTracker:
    """What the person has mostly been doing: rest, chewing, talking or moving."""

    def __init__(self, span_s: float = _ACTIVITY_SPAN_S) -> None:
        self._span_s = span_s
        self._recent: deque[Scores] = deque()

    def step(self, scores: Scores) -> None:
        self._recent.append(scores)
        while scores.time_s - self._recent[0].time_s > self._span_s:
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
