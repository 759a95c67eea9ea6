"""What was seen during a meal, and the figures that follow from it. Time that was not seen counts for nothing."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import NamedTuple

TEXTURES = {
    0: "Thin",
    1: "Slightly thick",
    2: "Mildly thick",
    3: "Liquidised or moderately thick",
    4: "Pureed or extremely thick",
    5: "Minced and moist",
    6: "Soft and bite-sized",
    7: "Regular or easy to chew",
}
"""The levels of IDDSI, the International Dysphagia Diet Standardisation Initiative."""

FOOD_LEVELS = {3: "Liquidised", 4: "Pureed", **{level: TEXTURES[level] for level in (5, 6, 7)}}
DRINK_LEVELS = {0: "Thin", 1: "Slightly thick", 2: "Mildly thick", 3: "Moderately thick", 4: "Extremely thick"}

_USUAL_LENGTH_S = 1.25
_REPEAT_PAUSE_S = 2.75  # From one swallow's end to the next one's start. Usual ones are then 4 s apart.
_GULP_S = 1.8  # Gulps of a drink come 1 to 1.5 s apart.
CHEWING_PAUSE_S = 2.5
_FEWEST_CHEWS = _FEWEST_MEASURED = 3
_ENOUGH_SEEN_S = 10.0


class Swallow(NamedTuple):
    time_s: float
    """Its middle."""
    kind: str
    length_s: float | None = None
    rise_mm: float | None = None

    @property
    def start_s(self) -> float:
        return self.time_s - (self.length_s or _USUAL_LENGTH_S) / 2

    @property
    def end_s(self) -> float:
        return self.time_s + (self.length_s or _USUAL_LENGTH_S) / 2

    def repeats(self, earlier: "Swallow") -> bool:
        """Whether it comes so soon after `earlier` that it is for the same mouthful."""
        return round(self.start_s - earlier.end_s, 3) <= _REPEAT_PAUSE_S


@dataclass(frozen=True)
class Figures:
    """None means that too little was seen to say."""

    duration_s: float
    visible_share: float
    swallows: int
    swallows_per_minute: float | None
    longest_gap_s: float | None
    repeated_swallows: int
    chews_per_swallow: float | None
    first_third_per_minute: float | None
    last_third_per_minute: float | None
    length_s: float | None = None
    rise_mm: float | None = None
    """The medians over its swallows."""

    @property
    def repeated_share(self) -> float | None:
        return self.repeated_swallows / self.swallows if self.swallows else None


NOTHING_SEEN = Figures(0, 0, 0, None, None, 0, None, None, None)


@dataclass(frozen=True)
class Record:
    """Times rise, and start from the record's own start."""

    seconds: float
    swallows: list[Swallow]
    seen: list[tuple[float, float]]
    chews: list[float]

    def between(self, start_s: float, end_s: float) -> "Record":
        def moved(time_s: float) -> float:
            return round(time_s - start_s, 2)

        return Record(
            moved(end_s),
            [one._replace(time_s=moved(one.time_s)) for one in self.swallows if start_s <= one.time_s < end_s],
            [(moved(max(a, start_s)), moved(min(b, end_s))) for a, b in self.seen if a < end_s and b > start_s],
            [moved(time_s) for time_s in self.chews if start_s <= time_s < end_s],
        )

    def followed_by(self, later: "Record", after_s: float) -> "Record":
        """With another that starts `after_s` into this one's time. What lies between them was not seen."""
        moved = later.between(-after_s, later.seconds)
        seen = [*self.seen]
        for start_s, end_s in moved.seen:
            touches = seen and start_s - seen[-1][1] < 0.02
            seen.append((seen.pop()[0] if touches else start_s, end_s))
        return Record(moved.seconds, self.swallows + moved.swallows, seen, self.chews + moved.chews)

    def between_mouthfuls(self, time_s: float) -> float:
        """The nearest time that parts neither the swallows of one mouthful, nor those from their chews."""
        for run in _runs(self.swallows):
            start_s = min([run[0].start_s, *bout_before(self.chews, run[0])[:1]]) - 0.1
            if start_s < time_s < run[-1].end_s:
                return start_s if time_s - start_s < run[-1].end_s - time_s else run[-1].end_s
        return time_s

    @property
    def seen_s(self) -> float:
        return sum(b - a for a, b in self.seen)

    @property
    def per_minute(self) -> float | None:
        return round(60 * len(self.swallows) / self.seen_s, 2) if self.seen_s >= _ENOUGH_SEEN_S else None

    def figures(self) -> Figures:
        gaps_s, chews, repeats = [], [], 0
        for start_s, end_s, swallows in self._stretches():
            times_s = [swallow.time_s for swallow in swallows]
            gaps_s += [b - a for a, b in pairwise([start_s, *times_s, end_s])]
            repeats += sum(len(run) - 1 for run in repeated_runs(swallows))
            for last_s, swallow in zip([start_s, *times_s], swallows, strict=False):
                bout = bout_before(self.chews, swallow, since_s=last_s)
                # Chewing that was under way when the view came back began at some unknown time.
                if len(bout) >= _FEWEST_CHEWS and (start_s == 0 or bout[0] - start_s > CHEWING_PAUSE_S):
                    chews.append(len(bout))
        return Figures(
            duration_s=self.seconds,
            visible_share=round(min(self.seen_s / self.seconds, 1), 3) if self.seconds else 0,
            swallows=len(self.swallows),
            swallows_per_minute=self.per_minute,
            longest_gap_s=round(max(gaps_s), 1) if self.seen_s >= _ENOUGH_SEEN_S else None,
            repeated_swallows=repeats,
            chews_per_swallow=round(sum(chews) / len(chews), 1) if len(chews) >= 2 else None,
            first_third_per_minute=self.between(0, self.seconds / 3).per_minute,
            last_third_per_minute=self.between(2 * self.seconds / 3, self.seconds).per_minute,
            length_s=_typical([swallow.length_s for swallow in self.swallows]),
            rise_mm=_typical([swallow.rise_mm for swallow in self.swallows]),
        )

    def _stretches(self) -> Iterator[tuple[float, float, list[Swallow]]]:
        """Each unbroken view, with its swallows."""
        times_s = [swallow.time_s for swallow in self.swallows]
        for start_s, end_s in self.seen:
            yield start_s, end_s, self.swallows[bisect_left(times_s, start_s) : bisect_left(times_s, end_s)]


def bout_before(chews: Sequence[float], swallow: Swallow, since_s: float = -math.inf) -> Sequence[float]:
    """The chews that led up to a swallow without a pause."""
    first = end = bisect_right(chews, swallow.time_s)
    reach_s = min(swallow.time_s - 1, swallow.start_s)
    while first and chews[first - 1] >= since_s and reach_s - chews[first - 1] <= CHEWING_PAUSE_S:
        first -= 1
        reach_s = chews[first]
    return chews[first:end]


def repeated_runs(swallows: Sequence[Swallow]) -> list[list[Swallow]]:
    """Mouthfuls that took several swallows, within one unbroken view. Gulps of a drink are left out."""
    return [run for run in _runs(swallows) if len(run) > 1 and (run[0].kind == "eating" or not _is_drink(run))]


def _runs(swallows: Sequence[Swallow]) -> list[list[Swallow]]:
    runs: list[list[Swallow]] = []
    for swallow in swallows:
        if runs and swallow.repeats(runs[-1][-1]):
            runs[-1].append(swallow)
        else:
            runs.append([swallow])
    return runs


def _typical(measures: Sequence[float | None]) -> float | None:
    known = [measure for measure in measures if measure is not None]
    return round(median(known), 2) if len(known) >= max(_FEWEST_MEASURED, len(measures) / 2) else None


def _is_drink(run: Sequence[Swallow]) -> bool:
    quick = median(b.time_s - a.time_s for a, b in pairwise(run)) < _GULP_S
    return quick or any(swallow.kind == "drinking" for swallow in run)
