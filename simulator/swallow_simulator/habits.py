"""How a person swallows and chews. Impairment is a trait of the person, so its signs come together."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

Swallowing = Literal["healthy", "mild", "impaired", "frail", "faint"]


class _Group(NamedTuple):
    share: float
    lift_mm: tuple[float, float]
    swallow_s: tuple[float, float]
    hesitancy: tuple[float, float]


# `mild` fills the space between the others, so that a swallow's length does not give away its rise.
_GROUPS: dict[Swallowing, _Group] = {
    "healthy": _Group(0.2, (18, 32), (0.8, 1.9), (0, 0.1)),
    "mild": _Group(0.2, (11, 27), (0.9, 4.5), (0, 0.7)),
    "impaired": _Group(0.22, (9, 16), (1.3, 2.6), (0.3, 1)),
    "frail": _Group(0.28, (9, 16), (2, 4), (0.3, 1)),
    "faint": _Group(0.1, (7, 9), (1.3, 4.5), (0.3, 1)),
}


@dataclass(frozen=True)
class Resident:
    """The habits that only people in a care home have."""

    swallowing: Swallowing
    lift_range_mm: tuple[float, float]
    swallow_range_s: tuple[float, float]
    """With `lift_range_mm`, the limits of each of their swallows."""
    hesitancy: float
    """From 0 to 1: how often the larynx bobs first, moves in steps, or tries and gives up."""
    puree: bool
    fed: bool
    """By a carer, with a spoon."""

    @property
    def tags(self) -> set[str]:
        return {name for name, holds in (("pureed food", self.puree), ("fed by a carer", self.fed)) if holds}


@dataclass(frozen=True)
class Habits:
    lift_mm: float
    swallow_s: float
    thrust_mm: float
    floor_mm: float
    chew_hz: float
    chew_mm: float
    tremor_deg: float
    slump_deg: float
    resident: Resident | None = None

    def in_a_home(
        self, rng: np.random.Generator, swallowing: Swallowing | None, rise_share: float, length_share: float
    ) -> "Habits":
        """Without `swallowing`, the group is drawn. The shares scale each swallow, as a decline would."""
        drawn = list(_GROUPS)[rng.choice(len(_GROUPS), p=[group.share for group in _GROUPS.values()])]
        swallowing = swallowing or drawn
        group = _GROUPS[swallowing]
        lowest_mm, highest_mm = (rise_share * limit for limit in group.lift_mm)
        shortest_s, longest_s = (length_share * limit for limit in group.swallow_s)
        dependence = 0.1 if swallowing == "healthy" else 0.35
        resident = Resident(
            swallowing,
            lift_range_mm=(lowest_mm, highest_mm),
            swallow_range_s=(shortest_s, longest_s),
            hesitancy=rng.uniform(*group.hesitancy),
            puree=rng.random() < dependence,
            fed=rng.random() < dependence,
        )
        return replace(
            self,
            lift_mm=rng.uniform(lowest_mm, highest_mm),
            swallow_s=float(np.exp(rng.uniform(*np.log([shortest_s, longest_s])))),
            thrust_mm=self.thrust_mm * rng.uniform(0, 1),
            chew_hz=rng.uniform(0.75, 2.1),
            chew_mm=rng.uniform(4, 18),
            resident=resident,
        )
