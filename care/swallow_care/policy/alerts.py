"""The kinds of alert, and the rules that are followed while someone eats."""

from dataclasses import dataclass, field
from typing import NamedTuple

from swallow_care.policy.figures import Swallow, repeated_runs
from swallow_daemon.clock import DAY_S

DOWN_S = 120.0
"""A longer time without monitoring raises an alert."""

_CHEWING_S = 60.0  # Nineteen in twenty bouts last under 35 s.
_CHEWS_PER_S = 0.5  # Fewer than this is no steady chewing.
_PAUSE_S = 10.0
_RUN, _RUNS, _RUNS_WITHIN_S = 3, 3, 600.0


class Rule(NamedTuple):
    title: str
    quiet_s: float
    """This soon after an alert, or after it was acknowledged, the same thing is no new occurrence."""
    text: str = ""


RULES = {
    "long_chewing": Rule(
        "Long chewing",
        1800,
        f"Chewing went on for {_CHEWING_S:.0f} seconds with no swallow. Food may be held in the mouth, "
        "or its texture may be too hard.",
    ),
    "repeated_swallows": Rule(
        "Repeated swallows",
        1800,
        f"{_RUNS} mouthfuls in {_RUNS_WITHIN_S / 60:.0f} minutes each took {_RUN} or more swallows. "
        "Food may not be clearing from the throat.",
    ),
    "trend": Rule("Change from baseline", 7 * DAY_S),
    "coughing": Rule("Coughing", 12 * 3600),
    "cannot_count": Rule("The camera cannot count", 0),
    "monitoring_down": Rule("Monitoring down", 0),
}


class _Coughs(NamedTuple):
    fewest: int = 3
    one_meal_s: float = 1800.0
    within_s: float = 3 * DAY_S


COUGHS = _Coughs()


def coughing_keeps_on(taps_s: list[float], meals_s: list[float], now_s: float) -> str | None:
    """In words, from the times of the coughs that staff tapped and of the meals at which they noted coughing."""
    if (lately := sum(now_s - tap_s <= COUGHS.one_meal_s for tap_s in taps_s)) >= COUGHS.fewest:
        return f"Staff have recorded {lately} coughs in half an hour. Food or drink may be going down the wrong way."
    occasions_s: list[float] = []
    for time_s in sorted(taps_s + meals_s):
        if not occasions_s or time_s - occasions_s[-1] > 2 * COUGHS.one_meal_s:
            occasions_s.append(time_s)
    if len(occasions_s) >= COUGHS.fewest:
        return f"Staff have recorded coughing at {len(occasions_s)} meals in three days. Consider a referral."
    return None


@dataclass
class MealRules:
    """Chews are reported a few seconds after the swallows around them."""

    bout: list[float] = field(default_factory=list)
    bout_floor_s: float = 0.0
    run: list[Swallow] = field(default_factory=list)
    runs_s: list[float] = field(default_factory=list)

    def view_lost(self, time_s: float) -> None:
        self.bout = []
        self.bout_floor_s = time_s
        self.run = []

    def chewed_too_long(self, time_s: float) -> bool:
        if time_s < self.bout_floor_s:
            return False
        if self.bout and time_s - self.bout[-1] > _PAUSE_S:
            self.bout = []
        self.bout.append(time_s)
        if time_s - self.bout[0] < _CHEWING_S:
            return False
        steady = len(self.bout) >= _CHEWS_PER_S * _CHEWING_S
        self.bout = []
        return steady

    def repeated_too_often(self, swallow: Swallow) -> bool:
        self.bout = []
        self.bout_floor_s = swallow.time_s
        carries_on = self.run and swallow.repeats(self.run[-1])
        self.run = [*self.run[-_RUN:], swallow] if carries_on else [swallow]
        if len(self.run) != _RUN or not repeated_runs(self.run):
            return False
        self.runs_s = [*self.runs_s, swallow.time_s][-_RUNS:]
        return len(self.runs_s) == _RUNS and swallow.time_s - self.runs_s[0] <= _RUNS_WITHIN_S
