"""How a resident sits or lies, and where a camera can stand beside them."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

PostureName = Literal["upright", "stooped", "chin tucked", "head turned", "in bed"]

WIDEST_ASIDE_DEG = 70


class _Ranges(NamedTuple):
    share: float
    lean_deg: tuple[float, float]
    pitch_deg: tuple[float, float]
    yaw_deg: tuple[float, float]
    below_deg: tuple[float, float]


_POSTURES: dict[PostureName, _Ranges] = {
    "upright": _Ranges(0.36, (-8, 5), (-14, 4), (0, 8), (-5, 55)),
    "stooped": _Ranges(0.16, (15, 35), (-8, 10), (0, 8), (-5, 45)),
    "chin tucked": _Ranges(0.16, (-5, 10), (12, 24), (0, 8), (10, 55)),
    "head turned": _Ranges(0.16, (-8, 8), (-6, 6), (20, 45), (0, 55)),
    "in bed": _Ranges(0.16, (-55, -25), (-10, 14), (0, 20), (0, 60)),
}


@dataclass(frozen=True)
class Posture:
    name: PostureName
    lean_deg: float
    """Of the trunk in the room. Forward is positive."""
    pitch_deg: float
    yaw_deg: float
    roll_deg: float
    """With `pitch_deg` and `yaw_deg`, of the head on the trunk."""
    head_forward_mm: float

    @classmethod
    def drawn(cls, rng: np.random.Generator) -> "Posture":
        name = list(_POSTURES)[rng.choice(len(_POSTURES), p=[ranges.share for ranges in _POSTURES.values()])]
        ranges = _POSTURES[name]
        return cls(
            name,
            lean_deg=rng.uniform(*ranges.lean_deg),
            pitch_deg=rng.uniform(*ranges.pitch_deg),
            yaw_deg=rng.uniform(*ranges.yaw_deg) * rng.choice([-1, 1]),
            roll_deg=rng.normal(0, 5),
            head_forward_mm=rng.uniform(15, 40) if name == "stooped" else rng.uniform(-5, 12),
        )

    def camera_angles(self, rng: np.random.Generator, aside_deg: float) -> tuple[float, float]:
        """Below and roll, from the trunk. From one side, the chest hides the throat from a low camera."""
        aside = np.radians(aside_deg)
        below_deg = rng.uniform(*_POSTURES[self.name].below_deg) * rng.uniform(np.cos(aside), 1)
        # A level camera at one side sees a leaning trunk as tilted.
        return below_deg, float(self.lean_deg * np.sin(aside) * rng.uniform(0, 0.6))


def random_aside_deg(rng: np.random.Generator) -> float:
    return rng.uniform(-WIDEST_ASIDE_DEG, WIDEST_ASIDE_DEG) if rng.random() < 0.85 else rng.normal(0, 10)
