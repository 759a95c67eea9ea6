"""What is worn around the neck, as meshes in the coordinates of a head."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from swallow_simulator.heads import Head
from swallow_simulator.meshes import Floats, Mesh, join, ramp, sheet

_AXIS_Z = -55  # The middle of the neck lies this far behind the sternal notch.


class Neck(NamedTuple):
    head: Head
    larynx_y: float

    @property
    def half_width(self) -> float:
        x, y, z = self.head.mesh.vertices.T
        at_throat = (abs(y - self.larynx_y - 20) < 8) & (abs(z + 30) < 15)
        return float(abs(x[at_throat]).clip(0, 75).max(initial=55))

    def around(self, angle: Floats, height: Floats, out: Floats, flare: Floats | float = 0) -> Floats:
        """Points `out` from the skin, at `angle` from the front. `flare` widens them over the shoulders."""
        forward = self.head.neck_z(height) - _AXIS_Z + out
        across = self.half_width + out + flare
        return np.stack(np.broadcast_arrays(across * np.sin(angle), height, forward * np.cos(angle) + _AXIS_Z), -1)


def wrap(rng: np.random.Generator, neck: Neck, wear: str) -> Mesh:
    """A collar, a bib or a scarf. Some scarves cover the throat."""
    top = min(neck.larynx_y - rng.uniform(8, 30), 15) + (rng.uniform(0, 45) if wear == "scarf" else 0)
    drop, gap = {"collar": (35, 0.3), "bib": (220, 0), "scarf": (70, 0)}[wear]
    around = np.linspace(gap, 2 * np.pi - gap, 41)
    down = np.linspace(1, 0, 12)[:, None] ** 2 * drop * (0.2 + 0.8 * ramp(np.cos(around), 0.2, 0.8))
    height = top + 20 * (1 - np.cos(around)) - down
    bulk = rng.uniform(4, 10) + (rng.uniform(6, 18) if wear == "scarf" else 0) * ramp(down, 0, 12)
    folds = rng.uniform(1, 4) * np.sin(rng.uniform(5, 11) * around + down * rng.uniform(0, 0.2))
    out = (bulk + folds) * ramp(down, -3, 6)
    forward = 55 + neck.head.neck_z(top - down) + out + 0.35 * np.clip(down - 70, 0, None)
    across = neck.half_width + out + 0.45 * down
    return sheet(np.stack([across * np.sin(around), height, forward * np.cos(around) - 55], -1))


def _ridge(neck: Neck, angle: Floats, height: Floats, out: Floats, thick: Floats | float, tall: Floats | float) -> Mesh:
    """A roll of cloth, or a chain, whose middle runs through the given places."""
    section = np.linspace(-np.pi, np.pi, 9)[:, None]
    below = 0.5 * np.clip(-height, 0, None)
    return sheet(neck.around(angle, height + tall * np.sin(section), out + thick * np.cos(section), below))


def _open_collar(rng: np.random.Generator, neck: Neck) -> Mesh:
    """It stands at the sides of the neck, and folds out and down to a point on each side of the throat."""
    gap = rng.uniform(0.2, 0.85)
    angle = np.linspace(gap, 2 * np.pi - gap, 33)
    from_opening = ramp(np.pi - abs(angle - np.pi), gap - 0.15, gap + rng.uniform(0.4, 1.2))
    front_y, side_y = rng.uniform(-35, 8), neck.larynx_y + rng.uniform(5, 45)
    top = front_y + (side_y - front_y) * from_opening + rng.normal(0, 4) * np.sin(angle)
    stand_off = rng.uniform(0, 16) + rng.uniform(0, 3) * np.sin(rng.uniform(2, 6) * angle + rng.uniform(0, 7))
    drop, spread = rng.uniform(25, 55), rng.uniform(6, 30)
    down = np.array([drop, 0.5 * drop, 3, 0, 3, 35])[:, None]
    out = np.array([spread, 0.6 * spread + 2, 5, 2, 0, -3])[:, None]
    return sheet(neck.around(angle, top - down, stand_off + out))


def _close_collar(rng: np.random.Generator, neck: Neck) -> Mesh:
    """An open collar that lies against the neck, and reaches up to the jaw on each side."""
    gap = rng.uniform(0.35, 0.9)
    angle = np.linspace(gap, 2 * np.pi - gap, 33)
    from_opening = ramp(np.pi - abs(angle - np.pi), gap - 0.05, gap + rng.uniform(0.25, 0.7))
    thick = rng.uniform(8, 24) * from_opening * (1 + rng.normal(0, 0.15) * np.sin(angle))
    height = neck.larynx_y + rng.uniform(-28, 0) - rng.uniform(0, 25) * (1 - from_opening)
    return _ridge(neck, angle, height, rng.uniform(-4, 6) * from_opening, thick, rng.uniform(22, 42))


def _hood(rng: np.random.Generator, neck: Neck) -> Mesh:
    """Worn down: a thick roll behind and beside the neck, whose ends cross below the throat."""
    angle = np.linspace(0.05, 2 * np.pi - 0.05, 33)
    behind = ramp(np.pi - abs(angle - np.pi), 0, rng.uniform(1, 2))
    lumps = 1 + rng.uniform(0.05, 0.25) * np.sin(rng.uniform(3, 9) * angle + rng.uniform(0, 7))
    thick = (rng.uniform(6, 16) + rng.uniform(10, 30) * behind) * lumps
    height = rng.uniform(-40, -8) + rng.uniform(30, 75) * behind
    return _ridge(neck, angle, height, 0.8 * thick + rng.uniform(0, 18), thick, thick * rng.uniform(0.9, 1.4))


def _roll_neck(rng: np.random.Generator, neck: Neck) -> Mesh:
    """Half of them reach over the larynx."""
    angle = np.linspace(0, 2 * np.pi, 33)
    top = neck.larynx_y + (rng.uniform(16, 36) if rng.random() < 0.5 else rng.uniform(-25, -10))
    down = np.array([75, 45, 42, 25, 10, 2, 0])[:, None]
    thick = rng.uniform(13, 26)
    out = thick * np.array([0.4, 0.5, 1, 1.05, 1, 0.85, 0])[:, None]
    folds = rng.uniform(0, 2) * np.sin(rng.uniform(4, 12) * angle + 0.1 * down)
    return sheet(neck.around(angle, top + 12 * (1 - np.cos(angle)) - down, out + folds))


def _neckline(rng: np.random.Generator, neck: Neck, dip_mm: float, thick_mm: float) -> Mesh:
    """An edge that lies round the base of the neck, and dips in front."""
    angle = np.linspace(0, 2 * np.pi, 41)
    in_front = np.clip(1 - (np.pi - abs(angle - np.pi)) / 1.6, 0, 1) ** rng.uniform(0.6, 1.5)
    height = 25 - (25 + dip_mm) * in_front
    out = thick_mm + rng.uniform(1, 12) + 0 * angle
    return _ridge(neck, angle, height, out, thick_mm, thick_mm * rng.uniform(1, 2))


def _thick_front(rng: np.random.Generator, neck: Neck) -> Mesh:
    """A padded top, or a napkin tucked in: a wall of cloth that stands well forward of the throat."""
    x = np.linspace(-1, 1, 25) * rng.uniform(90, 230)
    top = min(neck.larynx_y - rng.uniform(10, 35), 15)
    down = np.array([420, 200, 80, 25, 4, 0, 3])[:, None]
    back = np.array([0, 0, 0, 0, 0, 6, 70])[:, None]
    folds = np.sin(x[:, None] * rng.uniform(0.02, 0.25, 4) + rng.uniform(0, 7, 4)).mean(axis=1) * rng.uniform(0, 10)
    forward = neck.head.neck_z(top) + rng.uniform(8, 35) + rng.uniform(0.05, 0.5) * np.minimum(down, 120)
    z = forward + folds - x * x / rng.uniform(250, 1500) - back
    y = top - down + rng.uniform(-0.2, 0.1) * abs(x)
    return sheet(np.stack(np.broadcast_arrays(x, y, z), -1))


def _long_hair(rng: np.random.Generator, neck: Neck) -> Mesh:
    """It hangs beside the face and the neck, further forward on one side than on the other."""
    angle = np.linspace(rng.uniform(0.8, 1.9), 2 * np.pi - rng.uniform(0.8, 1.9), 41)
    top, bottom = neck.head.chin[1] + 130, rng.uniform(-90, 50)
    share = np.linspace(0, 1, 7)[:, None]
    strands = rng.uniform(1, 6) * rng.standard_normal(angle.size) + rng.uniform(0, 3) * rng.standard_normal((7, 41))
    radius = rng.uniform(75, 105) + strands + rng.uniform(-10, 30) * (1 - share)
    height = bottom + (top - bottom) * share + 8 * rng.standard_normal(angle.size) * (1 - share)
    return sheet(np.stack([radius * np.sin(angle), height, 1.1 * radius * np.cos(angle) - 30], -1))


_Maker = Callable[[np.random.Generator, Neck], Mesh]

# One of these is worn at most, each by this share of people.
_AT_THE_NECK: dict[str, tuple[float, _Maker]] = {
    "open collar": (0.24, _open_collar),
    "close collar": (0.16, _close_collar),
    "hood": (0.1, _hood),
    "roll neck": (0.07, _roll_neck),
    "crew neck": (0.08, lambda rng, neck: _neckline(rng, neck, rng.uniform(5, 35), rng.uniform(3, 7))),
    "bib": (0.1, lambda rng, neck: wrap(rng, neck, "bib")),
    "scarf": (0.07, lambda rng, neck: wrap(rng, neck, "scarf")),
}
# Any of these may be worn as well.
_BESIDES: dict[str, tuple[float, _Maker]] = {
    "cardigan": (0.2, lambda rng, neck: _neckline(rng, neck, rng.uniform(70, 160), rng.uniform(6, 13))),
    "necklace": (0.15, lambda rng, neck: _neckline(rng, neck, rng.uniform(0, 70), rng.uniform(1.5, 4))),
    "thick top": (0.25, _thick_front),
    "long hair": (0.22, _long_hair),
}


def outfit(rng: np.random.Generator, neck: Neck) -> tuple[Mesh | None, set[str]]:
    """What a resident wears, and the names of its parts."""
    shares = [share for share, _ in _AT_THE_NECK.values()]
    at_the_neck = str(rng.choice([*_AT_THE_NECK, ""], p=[*shares, 1 - sum(shares)]))
    worn = {name: make for name, (_, make) in _AT_THE_NECK.items() if name == at_the_neck}
    worn |= {name: make for name, (share, make) in _BESIDES.items() if rng.random() < share}
    return join([make(rng, neck) for make in worn.values()]) if worn else None, set(worn)
