"""A resident's meals against their own baseline, comparing like texture and like model."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from statistics import fmean, stdev
from typing import NamedTuple

from swallow_care.policy.figures import Figures
from swallow_care.policy.local_time import LocalTime
from swallow_care.policy.meals import FEWEST_SWALLOWS
from swallow_daemon.clock import DAY_S, EARLIEST_S

SPANS_DAYS = (3, 14, 90)
BASELINE_MEALS, BASELINE_DAYS = 14, 7  # A week takes in a whole menu.
FIXED_AFTER_S = 2 * DAY_S  # Staff have this long to correct a meal's owner or texture.

_FEWEST_MEALS = 3
_VISIBLE_SHARE = 0.5
_CHANGE_SPREADS = 1.5


class Rule(NamedTuple):
    """A change that has lasted. Its sizes are in limits, and a day's is the mean of its meals'."""

    days: int
    each_day: float
    on_average: float = 0.0
    unmeasured_days: int = 0

    def met_by(self, shifts: Sequence[float]) -> bool:
        """`shifts` are those of the days that were measured."""
        if len(shifts) < self.days - self.unmeasured_days:
            return False
        one_way = min(shifts) > self.each_day or max(shifts) < -self.each_day
        return one_way and abs(fmean(shifts)) > self.on_average


_RULES = Rule(3, each_day=1.3), Rule(5, each_day=1.0)
_STEADY_MEASURE = Rule(5, each_day=0.5, on_average=1.0, unmeasured_days=1)  # Any other would meet it by chance.
_DAYS_IN_WORDS = {3: "three", 5: "five"}


class Measure(NamedTuple):
    title: str
    form: str
    least_change: float
    least_share: float = 0.3
    rules: tuple[Rule, ...] = _RULES


MEASURES = {
    "swallows_per_minute": Measure("Swallows per minute in view", ".1f", 0.3),
    "chews_per_swallow": Measure("Chews per swallow", ".0f", 3),
    "repeated_share": Measure("Share of swallows that were repeats", ".0%", 0.1),
    # These vary less from day to day, and the model understates a change in the rise.
    "length_s": Measure("Length of a swallow, in seconds", ".1f", 0.2, 0.2, (*_RULES, _STEADY_MEASURE)),
    "rise_mm": Measure("Rise of the throat, in mm", ".0f", 2, 0.15),
}


class Group(NamedTuple):
    texture: int
    model: str


class Point(NamedTuple):
    """An ended meal, as far as trends go."""

    start_s: float
    group: Group
    kind: str
    cut_short: bool
    figures: Figures

    @property
    def comparable(self) -> bool:
        if self.cut_short and self.figures.swallows < FEWEST_SWALLOWS:
            return False
        return self.start_s >= EARLIEST_S and self.figures.visible_share >= _VISIBLE_SHARE


@dataclass(frozen=True)
class Baseline:
    until_s: float
    measures: Mapping[str, tuple[float, float]]
    """The mean of each, and how far from it counts as a change."""


@dataclass(frozen=True)
class Trend:
    group: Group
    points: list[Point]
    baseline: Baseline | None
    means: dict[str, list[float | None]]
    """Of each measure over each of SPANS_DAYS, of the meals after the baseline. None is not enough data."""
    last_days: dict[str, float | None]
    """The same over the last days on which this group had meals."""

    def changed(self, measure: str, value: float | None) -> bool:
        if value is None or not self.baseline or measure not in self.baseline.measures:
            return False
        mean, limit = self.baseline.measures[measure]
        return abs(value - mean) > limit


class _Reading(NamedTuple):
    value: float
    usual: float
    shift: float
    """In limits."""


class History:
    """One resident's meals, wherever they sat, oldest first."""

    def __init__(self, points: Sequence[Point], fixed: Mapping[Group, Baseline], reset_s: float) -> None:
        self.points = [point for point in points if point.comparable]
        self.reset_s = reset_s
        self._groups: dict[Group, list[Point]] = defaultdict(list)
        for point in self.points:
            if point.start_s >= reset_s:
                self._groups[point.group].append(point)
        self.baselines = dict(fixed)
        for group, members in self._groups.items():
            if baseline := _baseline(members, fixed.get(group)):
                self.baselines[group] = baseline

    def trends(self, now_s: float) -> list[Trend]:
        """The group with the latest meal comes first."""
        found = []
        for group, points in sorted(self._groups.items(), key=lambda item: -item[1][-1].start_s):
            if not (recent := _within(points, now_s, max(SPANS_DAYS))):
                continue
            baseline = self.baselines.get(group)
            later = [point for point in recent if baseline and point.start_s > baseline.until_s]
            means = {name: [_mean(_within(later, now_s, days), name) for days in SPANS_DAYS] for name in MEASURES}
            last = _within(later if baseline else recent, recent[-1].start_s, SPANS_DAYS[0])
            found.append(Trend(group, recent, baseline, means, {name: _mean(last, name) for name in MEASURES}))
        return found

    def sustained_change(self, verified_models: Sequence[str], now_s: float, local: LocalTime) -> str | None:
        """In words, if a measure has met one of its rules over the last few whole days."""
        changes = []
        for name, measure in MEASURES.items():
            days = self._last_days(name, verified_models, now_s, local)
            for rule in measure.rules:
                if rule.met_by([fmean(meal.shift for meal in meals) for meals in days[: rule.days] if meals]):
                    meals = [meal for meals in days[: rule.days] for meal in meals]
                    in_words = _DAYS_IN_WORDS[rule.days]
                    now, usual = fmean(meal.value for meal in meals), fmean(meal.usual for meal in meals)
                    changes.append(
                        f"{measure.title}: {now:{measure.form}} over the last {in_words} days, against a baseline of "
                        f"{usual:{measure.form}}."
                    )
                    break
        if not changes:
            return None
        return " ".join([*changes[:2], "Consider a referral, or reset the baseline if the change is expected."])

    def _last_days(self, name: str, models: Sequence[str], now_s: float, local: LocalTime) -> list[list[_Reading]]:
        """Yesterday comes first."""
        today, count = local.at(now_s).date(), max(_DAYS_IN_WORDS)
        days: dict[date, list[_Reading]] = {today - timedelta(back + 1): [] for back in range(count)}
        for group, baseline in self.baselines.items():
            if group.model not in models or name not in baseline.measures:
                continue
            mean, limit = baseline.measures[name]
            for point in _within(self._groups.get(group, []), now_s, count + 2):
                if point.start_s > baseline.until_s and (value := getattr(point.figures, name)) is not None:
                    days.get(local.at(point.start_s).date(), []).append(_Reading(value, mean, (value - mean) / limit))
        return list(days.values())


def _baseline(points: list[Point], fixed: Baseline | None) -> Baseline | None:
    if fixed:
        return fixed
    meals = [point for point in points if point.kind == "meal"]
    enough = (
        count
        for count in range(BASELINE_MEALS, len(meals) + 1)
        if meals[count - 1].start_s - meals[0].start_s >= (BASELINE_DAYS - 1) * DAY_S
    )
    if not (first := meals[: next(enough, 0)]):
        return None
    measures = {}
    for name, measure in MEASURES.items():
        if len(values := _values(first, name)) >= BASELINE_MEALS // 2:
            mean = fmean(values)
            measures[name] = (
                mean,
                max(measure.least_share * mean, _CHANGE_SPREADS * stdev(values), measure.least_change),
            )
    return Baseline(first[-1].start_s, measures)


def _within(points: Sequence[Point], now_s: float, days: float) -> list[Point]:
    return [point for point in points if now_s - point.start_s <= days * DAY_S]


def _values(points: Sequence[Point], measure: str) -> list[float]:
    return [value for point in points if (value := getattr(point.figures, measure)) is not None]


def _mean(points: Sequence[Point], measure: str) -> float | None:
    values = _values(points, measure)
    return fmean(values) if len(values) >= _FEWEST_MEALS else None
