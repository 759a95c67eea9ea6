"""A stereo depth camera: rasterising, then shadows, minimum range, holes, noise and rounding."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from swallow_core.frames import Camera
from swallow_kernels.jit import F32, U16, kernel
from swallow_kernels.triangles import canvas, rasterise
from swallow_simulator.meshes import Floats, Mesh

_NOISE_SIDE = 1024
_NEAREST_MM = 20.0


@dataclass(frozen=True)
class Optics:
    camera: Camera
    min_range_mm: float
    noise_mm: float
    """At 300 mm; it grows with the square of the range. A D435's is 0.37 in theory and about 1 in use."""
    holes: float
    """From 0 to 1."""
    shadows: bool = True
    spikes: float = 0
    """From 0 to 1: how often a pixel at an edge floats between the two surfaces."""
    rounding: float = 0
    """From 0 to 1: how much corners and creases are smoothed away."""


class Sensor:
    """Camera coordinates have x to the right, y down and z away from the lens.

    Geometry is drawn on a grid of half the resolution, about what stereo matching resolves, as 1 / depth.
    """

    def __init__(self, optics: Optics, rng: np.random.Generator) -> None:
        self._optics, self._rng = optics, rng
        camera = optics.camera
        self._step = 2 if camera.width > 500 else 1
        self._focal = camera.focal_px / self._step
        shape = (-(-camera.height // self._step), -(-camera.width // self._step))
        self._inverse = canvas(*shape)
        self._true = np.zeros(shape, np.float32) if optics.spikes or optics.rounding else self._inverse
        self._still: F32 = np.zeros(shape, np.float32)
        self._still_view: bytes | None = None
        self._centre = np.array([camera.width - 1, camera.height - 1]) / 2 / self._step
        self._grain = _noise_field(int(rng.integers(1, 4)))
        self._speckle = self._patch(self._grain)
        self._fixed_share = rng.uniform(0.2, 0.7)
        self._noisy: F32 = np.zeros(shape, np.float32)
        self._depth = np.zeros((camera.height, camera.width), np.uint16)

    def clear(self, walls: Floats) -> None:
        """Start a frame with the planes `wall . point = 1`, one to a row."""
        slopes = walls[:, :2] / self._focal
        _draw_planes(self._inverse, np.column_stack([slopes, walls[:, 2] - slopes @ self._centre]).astype("f4"))

    def start(self, walls: Floats, furniture: Mesh | None, turn: Floats, offset: Floats) -> None:
        """Start a frame with what never moves. It is drawn again only if the camera has."""
        if (view := turn.tobytes() + offset.tobytes()) == self._still_view:
            self._inverse[...] = self._still
            return
        self.clear(walls)
        if furniture:
            self.draw(furniture, turn, offset)
        self._still[...], self._still_view = self._inverse, view

    def draw(self, mesh: Mesh, turn: Floats, offset: Floats, *, two_sided: bool = False) -> F32:
        """Draw a mesh moved into camera coordinates, and return its vertices as the grid sees them."""
        projected = np.empty_like(mesh.vertices)
        _project(mesh.vertices, turn, offset, self._focal, self._centre, projected)
        rasterise(projected, mesh.faces, two_sided, self._inverse)
        return projected

    def expose(self) -> U16:
        optics, camera = self._optics, self._optics.camera
        stereo = camera.focal_px * camera.baseline_mm
        shadowing, chance = optics.shadows * stereo / self._step, self._patch(_noise_field(3))
        if optics.spikes or optics.rounding:
            self._true[...] = self._inverse
            _spoil_edges(self._true, self._patch(_noise_field(1)), optics.spikes, optics.rounding, self._inverse)
        _lose_matches(self._inverse, shadowing, optics.min_range_mm, chance, optics.holes)
        sigma = optics.noise_mm / 300**2
        fixed, fresh = (sigma * np.sqrt([self._fixed_share, 1 - self._fixed_share])).astype(np.float32)
        _add_noise(self._inverse, fixed, self._speckle, fresh, self._patch(self._grain), self._noisy)
        (_read_out_doubled if self._step == 2 else _read_out)(self._noisy, 32 * stereo, camera.unit_mm, self._depth)
        return self._depth

    def seen_share(self, projected: F32) -> float:
        """How many of these vertices the exposed frame shows, leaving chance holes aside."""
        return _seen_share(projected, self._true, self._inverse)

    def to_pixels(self, projected: F32) -> Floats:
        """Column, row and depth in millimetres."""
        return np.array([projected[0] * self._step, projected[1] * self._step, 1 / max(projected[2], 1e-6)])

    def _patch(self, field: F32) -> F32:
        """A part of `field`, from its top left corner on. Its rows are `_NOISE_SIDE` apart."""
        top, left = (self._rng.integers(_NOISE_SIDE - side) for side in self._inverse.shape)
        return field.reshape(-1)[top * _NOISE_SIDE + left :]


@cache
def _noise_field(grain: int) -> F32:
    """Noise of unit variance, correlated over a few pixels as block matching leaves it."""
    field = np.random.default_rng(grain).standard_normal((_NOISE_SIDE, _NOISE_SIDE), np.float32)
    for axis in (0, 1) * grain**2:
        field += np.roll(field, 1, axis)
    return np.asarray(field / field.std())


@kernel
def _draw_planes(inverse: F32, planes: F32) -> None:
    inverse[:] = 0
    for plane in range(planes.shape[0]):
        for y in range(inverse.shape[0]):
            slope, start = planes[plane, 0], planes[plane, 1] * np.float32(y) + planes[plane, 2]
            for x in range(inverse.shape[1]):
                inverse[y, x] = abs(max(inverse[y, x], slope * np.float32(np.int32(x)) + start))


@kernel
def _project(vertices: F32, turn: Floats, offset: Floats, focal: float, centre: Floats, out: F32) -> None:
    for i in range(vertices.shape[0]):
        x, y, z = vertices[i, 0], vertices[i, 1], vertices[i, 2]
        depth = turn[2, 0] * x + turn[2, 1] * y + turn[2, 2] * z + offset[2]
        inverse = 1 / depth if depth > _NEAREST_MM else 0.0
        for axis in range(2):
            across = turn[axis, 0] * x + turn[axis, 1] * y + turn[axis, 2] * z + offset[axis]
            out[i, axis] = across * inverse * focal + centre[axis]
        out[i, 2] = inverse


@kernel
def _spoil_edges(inverse: F32, chance: F32, spikes: float, rounding: float, out: F32) -> None:
    luck, blend, quarter = np.float32(2.5 - 2.5 * spikes), np.float32(rounding), np.float32(0.25)
    for y in range(1, inverse.shape[0] - 1):
        above, row, below, lots, target = inverse[y - 1], inverse[y], inverse[y + 1], chance[y * _NOISE_SIDE :], out[y]
        for left in range(inverse.shape[1] - 2):
            value, lot = row[left + 1], lots[left]
            pull = (row[left] + row[left + 2] + above[left + 1] + below[left + 1]) * quarter - value
            at_edge = abs(pull) > np.float32(0.015) * value
            floating = min(max(lot - luck, np.float32(0)), np.float32(1.5)) if value > 0 else np.float32(0)
            target[left + 1] = max(value + pull * (floating if at_edge else blend), np.float32(0))


@kernel
def _lose_matches(inverse: F32, stereo: float, min_range_mm: float, chance: F32, holes: float) -> None:
    """Zero what is too near or hidden from the right-hand imager. Negate what is lost by chance."""
    height, width = inverse.shape
    nearest, scale = np.float32(1 / min_range_mm), np.float32(stereo)
    luck = np.float32(4.5 - 2.3 * holes)
    horizons, slopes = np.empty(width, np.float32), np.zeros(width, np.float32)
    for y in range(height):
        row, lots = inverse[y], chance[y * _NOISE_SIDE :]
        # Only this scan must run in order. The loops after it are vectorised.
        horizon = np.float32(width)
        for x in range(width - 1, -1, -1):
            horizons[np.uint32(x)] = horizon
            in_right_image = np.float32(x) - scale * row[np.uint32(x)]
            horizon = in_right_image if in_right_image < horizon else horizon
        for x in range(width - 1):
            slopes[x] = abs(row[x] - row[x + 1])
        for x in range(width):
            value = row[x]
            in_right_image = np.float32(np.int32(x)) - scale * value
            blind = (
                (in_right_image < np.float32(0)) | (in_right_image > horizons[x] + np.float32(0.5)) | (value > nearest)
            )
            # Matching fails sooner on steep surfaces.
            unlucky = lots[x] + np.float32(4) * scale * slopes[x] > luck
            row[x] = np.float32(0) if blind else (-value if unlucky else value)


@kernel
def _between(a: np.float32, b: np.float32) -> np.float32:
    """Across an edge the nearer surface wins, as it spreads by a pixel or two in a real camera."""
    return (a + b) * np.float32(0.5) if abs(a - b) < np.float32(0.04) * a else max(a, b)


@kernel
def _add_noise(inverse: F32, fixed: np.float32, speckle: F32, fresh: np.float32, grain: F32, out: F32) -> None:
    for y in range(inverse.shape[0]):
        row, speckles, grains, noisy = inverse[y], speckle[y * _NOISE_SIDE :], grain[y * _NOISE_SIDE :], out[y]
        for x in range(row.size):
            value = row[x] + fixed * speckles[x] + fresh * grains[x]
            noisy[x] = value if row[x] > 0 else np.float32(0)


@kernel
def _read_out_doubled(grid: F32, subpixel_stereo: float, unit_mm: float, depth: U16) -> None:
    height, width = grid.shape
    rows, below = np.empty((2, 2 * width), np.float32), np.empty(2 * width, np.float32)
    upper, middle = rows[0], rows[1]
    _widen(grid[0], below)
    for y in range(height):
        for x in range(2 * width):
            upper[x] = below[x]
        _widen(grid[min(y + 1, height - 1)], below)
        for x in range(2 * width):
            middle[x] = _between(upper[x], below[x])
        _read_out(rows, subpixel_stereo, unit_mm, depth[2 * y : 2 * y + 2])


@kernel
def _widen(row: F32, out: F32) -> None:
    for x in range(row.size - 1):
        out[2 * x], out[2 * x + 1] = row[x], _between(row[x], row[x + 1])
    out[-2] = out[-1] = row[-1]


@kernel
def _read_out(inverse: F32, subpixel_stereo: float, unit_mm: float, depth: U16) -> None:
    stereo, to_units = np.float32(subpixel_stereo), np.float32(subpixel_stereo / unit_mm)
    for y in range(depth.shape[0]):
        for x in range(depth.shape[1]):
            value = to_units / np.rint(inverse[y, x] * stereo) + np.float32(0.5)
            depth[y, x] = np.int32(value if np.float32(0) < value < np.float32(65535) else np.float32(0))


@kernel
def _seen_share(projected: F32, inverse: F32, exposed: F32) -> float:
    seen = 0
    for i in range(projected.shape[0]):
        x, y = round(projected[i, 0]), round(projected[i, 1])
        if 0 <= x < inverse.shape[1] and 0 <= y < inverse.shape[0] and projected[i, 2] > 0:
            seen += exposed[y, x] != 0 and abs(1 / abs(inverse[y, x]) - 1 / projected[i, 2]) < 6
    return seen / len(projected)
