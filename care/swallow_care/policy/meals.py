"""Where eating begins and ends, and whether it was a meal, a snack or a drink."""

import math
from bisect import bisect_left, insort
from dataclasses import dataclass, field, replace
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from swallow_care.policy.figures import CHEWING_PAUSE_S, Record, Swallow, bout_before
from swallow_care.policy.seat import NO_FRAMES, NO_FRAMES_S

KINDS = {"meal": "Meal", "eating": "Eating, few swallows found", "snack": "Snack", "drink": "Drink"}
FEWEST_SWALLOWS = 8

_SHORTEST_S, _LONGEST_S = 60.0, 3 * 3600.0
_QUIET_S = 300.0  # Of monitored time. Without a sign of eating for this long, it has ended.
_QUIET_UNMONITORED_S = 900.0
_MARGIN_S = 1.0  # From a swallow's middle to beyond its end.
_MEMORY_S = 3600.0

# Older people at rest swallow about once in five minutes, so these chains are food even with no chewing.
_CHAINS = ((5, 35.0), (8, 60.0), (10, 90.0), (12, 120.0), (18, 180.0))  # Swallows, and their longest gap in view.

_BOUT = 8  # Chews in a row.
_MANY_CHEWS, _CHEWS_PER_S = 40, 0.25  # Talking may be mistaken for chewing, but only now and then.
_DRINK_SHARE = 0.75
_LONG_SNACK = (4, 300.0)  # So many swallows over so long a time are more likely a meal of which little was found.

_NEAR_S = 35.0  # An outage this near to the first or last swallow may hide more of them.
_UNSEEN_END_S = 60.0

Spans = list[tuple[float, float]]


class Found(NamedTuple):
    start_s: float
    record: Record
    kind: str
    meal_sized: bool
    """Whether it has the swallows and the length that a `meal` message promises."""
    cut_before: bool
    cut_after: bool
    """Whether more of it may lie on that side of the record."""


@dataclass
class Episode:
    """What was seen at a seat since eating last ended there. Times are on the journal's clock."""

    swallows: list[Swallow] = field(default_factory=list)
    signs_s: list[float] = field(default_factory=list)
    """The times of the swallows that are of food or drink."""
    chews: list[float] = field(default_factory=list)
    seen: Spans = field(default_factory=list)
    outages: Spans = field(default_factory=list)

    def parts(self, edges_s: list[float]) -> list[Found | None]:
        """One for each interval between the edges, which are where the seat may have changed hands."""
        whole = self._part(-math.inf, math.inf, of_a_meal=False)
        if len(edges_s) == 2:
            return [whole]
        of_a_meal = bool(whole and whole.kind == "meal")
        parts = [self._part(low_s, high_s, of_a_meal) for low_s, high_s in pairwise(edges_s)]
        # Parts reach as far as each other, so that nothing is lost if staff find them to be one person's.
        for index, part in enumerate(parts):
            before, after = any(parts[:index]), any(parts[index + 1 :])
            if part and (before or after):
                start_s = edges_s[index] if before else part.start_s
                end_s = edges_s[index + 1] if after else part.start_s + part.record.seconds
                cuts = before or part.cut_before, after or part.cut_after
                parts[index] = Found(start_s, self._record(start_s, end_s), part.kind, part.meal_sized, *cuts)
        return parts

    def holds_any(self, from_s: float, to_s: float) -> bool:
        return any(from_s <= swallow.time_s < to_s for swallow in self.swallows)

    def _record(self, start_s: float, end_s: float) -> Record:
        return Record(0, self.swallows, self.seen, self.chews).between(start_s, end_s)

    def _part(self, low_s: float, high_s: float, of_a_meal: bool) -> Found | None:
        signs = [one for one in self.swallows if low_s <= one.time_s < high_s and self._is_sign(one)]
        chewing = _in_bouts([time_s for time_s in self.chews if low_s <= time_s < high_s])
        if not (times_s := self._extent(signs, chewing)):
            return None
        start_s = max(min(times_s), low_s)
        last_s = min(max(times_s), high_s)
        long_outages = [(a, b) for a, b in self.outages if b - a >= NO_FRAMES_S]
        after = next((b for a, b in long_outages if b > last_s and a - last_s <= _NEAR_S), None)
        before = any(a < start_s and start_s - b <= _NEAR_S for a, b in long_outages)
        end_s = min(after, last_s + _UNSEEN_END_S, high_s) if after else last_s
        record = self._record(start_s, end_s)
        meal_sized = of_a_meal or (len(signs) >= FEWEST_SWALLOWS and last_s - start_s >= _SHORTEST_S)
        if not (kind := "meal" if of_a_meal else _kind(signs, len(chewing), record, meal_sized)):
            return None
        return Found(start_s, record, kind, meal_sized, before, after is not None)

    def _is_sign(self, swallow: Swallow) -> bool:
        index = bisect_left(self.signs_s, swallow.time_s)
        return self.signs_s[index : index + 1] == [swallow.time_s]

    def _extent(self, signs: list[Swallow], chewing: list[float]) -> list[float]:
        """Times that the record must take in."""
        if not signs:
            return [chewing[0], chewing[-1] + _MARGIN_S] if chewing else []
        first_s = min([signs[0].time_s - _MARGIN_S, *bout_before(self.chews, signs[0])[:1]])
        last_s = signs[-1].time_s + _MARGIN_S
        times_s = [first_s, last_s]
        for edge_s, outside in (
            (first_s, [time_s for time_s in chewing if time_s < first_s][::-1]),
            (last_s, [time_s + _MARGIN_S for time_s in chewing if time_s > last_s]),
        ):
            if outside and _is_steady(len(outside), abs(outside[-1] - edge_s)):
                times_s.append(outside[-1])
        return times_s


@dataclass
class MealFinder:
    """An episode runs from the first sign of eating or drinking to the last before a long pause."""

    episode: Episode = field(default_factory=Episode)
    watched_s: float = 0.0
    watched_at_swallows_s: list[float] = field(default_factory=list)
    first_sign_s: float | None = None
    last_sign_s: float = 0.0
    floor_s: float = 0.0
    """Nothing before this is part of a later episode."""

    @property
    def under_way(self) -> bool:
        return self.first_sign_s is not None

    def spend(self, state: str, from_s: float, to_s: float) -> None:
        if state == "watching":
            self.watched_s += to_s - from_s
            _extend(self.episode.seen, from_s, to_s)
        elif state in NO_FRAMES:
            _extend(self.episode.outages, from_s, to_s)

    def swallow(self, swallow: Swallow) -> None:
        if swallow.time_s < self.floor_s:
            return
        swallows, watched_s = self.episode.swallows, self.watched_at_swallows_s
        insort(swallows, swallow, key=lambda one: one.time_s)
        watched_s.append(self.watched_s)
        if swallow.kind in ("eating", "drinking") or self._carries_on(swallow):
            self._mark(swallow)
        for index, (count, longest_s) in enumerate(_CHAINS):
            gaps_s = [b - a for a, b in pairwise(watched_s[-count:])]
            # A slow chain must be slow throughout, or a brisk meal would draw in the swallows at rest around it.
            if len(swallows) >= count and max(gaps_s) <= longest_s and (not index or median(gaps_s) > longest_s / 3):
                for one in swallows[-count:]:
                    self._mark(one)

    def chew(self, time_s: float) -> None:
        if time_s >= self.floor_s:
            insort(self.episode.chews, time_s)
            if bout := _in_bouts(self.episode.chews[-_BOUT:]):
                self._note_sign(bout[0], bout[-1])

    def ends_in_s(self, now_s: float) -> float:
        """At the soonest."""
        if self.first_sign_s is None:
            return math.inf
        since_s = now_s - self.last_sign_s
        unmonitored_s = sum(b - max(a, self.last_sign_s) for a, b in self.episode.outages if b > self.last_sign_s)
        return min(
            _QUIET_S - (since_s - unmonitored_s), _QUIET_UNMONITORED_S - since_s, self.first_sign_s + _LONGEST_S - now_s
        )

    def step(self, now_s: float) -> Episode | None:
        """An episode that has just ended."""
        if self.ends_in_s(now_s) < 0:
            return self.end(self.last_sign_s + _MARGIN_S)
        if not self.under_way and now_s - self.floor_s > 2 * _MEMORY_S:
            self._forget(now_s - _MEMORY_S)
        return None

    def end(self, time_s: float) -> Episode | None:
        ended = replace(self.episode) if self.under_way else None
        self.first_sign_s = None
        self._forget(time_s)
        return ended

    def _carries_on(self, swallow: Swallow) -> bool:
        """Whether it closely follows a meal's last mouthful. An earlier swallow that went unseen must not part them."""
        count, longest_s = _CHAINS[0]
        signs_s = self.episode.signs_s
        return len(signs_s) >= count and 0 < swallow.time_s - signs_s[-1] <= longest_s

    def _mark(self, swallow: Swallow) -> None:
        if swallow.time_s not in self.episode.signs_s[-_CHAINS[-1][0] :]:
            insort(self.episode.signs_s, swallow.time_s)
        self._note_sign(swallow.time_s, swallow.time_s)

    def _note_sign(self, from_s: float, to_s: float) -> None:
        self.first_sign_s = from_s if self.first_sign_s is None else min(self.first_sign_s, from_s)
        self.last_sign_s = max(self.last_sign_s, to_s)

    def _forget(self, before_s: float) -> None:
        old = self.episode
        first = bisect_left(old.swallows, before_s, key=lambda one: one.time_s)
        self.floor_s = max(self.floor_s, before_s)
        self.watched_at_swallows_s = self.watched_at_swallows_s[first:]
        self.episode = Episode(
            swallows=old.swallows[first:],
            chews=old.chews[bisect_left(old.chews, before_s) :],
            seen=[span for span in old.seen if span[1] > before_s],
            outages=[span for span in old.outages if span[1] > before_s],
        )


def _kind(signs: list[Swallow], chews: int, record: Record, meal_sized: bool) -> str | None:
    """None if it is too little to be sure of."""
    chewed = _is_steady(chews, record.seen_s)
    if len(signs) >= 2 and not chewed and sum(one.kind == "drinking" for one in signs) >= _DRINK_SHARE * len(signs):
        return "drink"
    if meal_sized:
        return "meal"
    if chewed and chews >= _MANY_CHEWS * (len(record.swallows) + 1):
        return "eating"
    if len(signs) >= _LONG_SNACK[0] and record.seconds >= _LONG_SNACK[1]:
        return "eating"
    return "snack" if len(signs) >= 2 or (signs and chews) else None


def _is_steady(chews: int, seconds: float) -> bool:
    return chews >= max(_MANY_CHEWS, _CHEWS_PER_S * seconds)


def _in_bouts(chews: list[float]) -> list[float]:
    """Without stray ones."""
    edges = [0, *(i for i in range(1, len(chews)) if chews[i] - chews[i - 1] > CHEWING_PAUSE_S), len(chews)]
    return [time_s for first, end in pairwise(edges) if end - first >= _BOUT for time_s in chews[first:end]]


def _extend(spans: Spans, from_s: float, to_s: float) -> None:
    if spans and spans[-1][1] >= from_s:
        spans[-1] = spans[-1][0], to_s
    elif to_s > from_s:
        spans.append((from_s, to_s))
