"""The skin's own movement in a window of depth frames, once the body's and the camera's are taken out.

A larynx moves the skin by a few millimetres, and on a flat neck by one. A sway of the same size would bury
that, so each frame is first laid onto the middle one. NaN marks what was not seen.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from swallow_kernels.jit import F32, kernel

_UNSEEN = np.float32(np.nan)
_ZERO, _ONE = np.float32(0), np.float32(1)
_FIT_GRID = 18  # Points along a side that the fit looks at.
_FIT_SPREAD = 0.55  # Of half the crop: the neck in its middle counts for more than jaw and chest.
_STEEPEST = 2.5  # Steeper than this is an edge, where depth says little about position.
_OUTLIER_MM = (6.0, 3.0, 1.5, 0.8)  # One round of the fit for each, from forgiving to strict.
_OTHER_THING_MM = 25  # Skin does not move this far, so a cup or a hand has come between.
_DAMPING = 0.01  # Keeps the fit from sliding along a neck that looks the same all the way up.
_TERMS = 9  # Shift and two slopes, for each of x, y and depth.


@kernel
def upward_tilt(depth: F32, cell_angle: float, out: F32) -> None:
    """The sine of the surface's tilt up or down. It shows the neck's shape, and how far below it the camera is."""
    slopes, flatness = _surface(depth, cell_angle)
    for y in range(len(out)):
        for x in range(len(out)):
            out[y, x] = slopes[1, y, x] / (depth[y, x] * cell_angle) * flatness[y, x] if flatness[y, x] > 0 else _ZERO


@kernel
def moving_relief(window: F32, cell_angle: float, radius: int, scale_mm: float, from_median: bool = False) -> None:
    """Turn depths in mm into movement along the skin's normal, squashed to between -1 and 1, in place.

    Movement is measured from each cell's mean over time, or `from_median`, which one stray frame cannot spoil.
    A cell spans `cell_angle` radians. What a square of `radius` cells does as a whole is taken out too.
    """
    frames, size, _ = window.shape
    middle = frames // 2
    target = window[middle]
    slopes, flatness = _surface(target, cell_angle)
    moved = np.empty((size, size), np.float32)
    for direction, end in ((-1, -1), (1, frames)):
        # Each frame starts from its neighbour's answer, which reaches movements too large for one fit.
        fit = np.zeros(_TERMS)
        for index in range(middle + direction, end, direction):
            depth = window[index]
            for outlier_mm in _OUTLIER_MM:
                _improve_fit(depth, target, slopes, flatness, outlier_mm, fit)
            for y in range(size):
                for x in range(size):
                    value = _fitted(depth, fit, x, y)
                    moved[y, x] = value if abs(value - target[y, x]) < _OTHER_THING_MM else _UNSEEN
            for y in range(size):
                for x in range(size):
                    depth[y, x] = moved[y, x]
    _centre_in_time(window, flatness, from_median)
    sums = np.zeros((2, size + 1, size + 1), np.float32)
    for index in range(frames):
        _squash_local_change(window[index], sums, radius, np.float32(scale_mm))


@kernel
def _surface(depth: F32, cell_angle: float) -> tuple[F32, F32]:
    """Slopes along x and y in mm a cell, and the cosine of the surface's tilt, which is zero at an edge."""
    size = depth.shape[0]
    slopes, flatness = np.zeros((2, size, size), np.float32), np.zeros((size, size), np.float32)
    for y in range(1, size - 1):
        for x in range(1, size - 1):
            across, down = (depth[y, x + 1] - depth[y, x - 1]) / 2, (depth[y + 1, x] - depth[y - 1, x]) / 2
            steepness = (across * across + down * down) / (depth[y, x] * cell_angle) ** 2
            if steepness < 4 * _STEEPEST**2:
                slopes[0, y, x], slopes[1, y, x], flatness[y, x] = across, down, 1 / np.sqrt(1 + steepness)
    return slopes, flatness


@kernel
def _fitted(depth: F32, fit: NDArray[Any], x: int, y: int) -> np.float32:
    """The depth that the fit brings to a cell."""
    size = depth.shape[0]
    u, v = (2 * x + 1) / size - 1, (2 * y + 1) / size - 1
    column, row = x + fit[0] + fit[1] * u + fit[2] * v, y + fit[3] + fit[4] * u + fit[5] * v
    if not (0 <= column < size - 1 and 0 <= row < size - 1):
        return _UNSEEN
    left, top = np.uint32(column), np.uint32(row)
    right, down = np.float32(column - left), np.float32(row - top)
    above = depth[top, left] + right * (depth[top, left + 1] - depth[top, left])
    below = depth[top + 1, left] + right * (depth[top + 1, left + 1] - depth[top + 1, left])
    return np.float32(above + down * (below - above) + fit[6] + fit[7] * u + fit[8] * v)


@kernel
def _improve_fit(depth: F32, target: F32, slopes: F32, flatness: F32, outlier_mm: float, fit: NDArray[Any]) -> None:
    """One Gauss-Newton step, in which what moves on its own counts for little."""
    size = depth.shape[0]
    step = max(size // _FIT_GRID, 1)
    system, terms = np.zeros((_TERMS, _TERMS + 3)), np.zeros(_TERMS + 3)
    for y in range(1, size - 1, step):
        for x in range(1, size - 1, step):
            flat = flatness[y, x]
            if flat * flat * (1 + _STEEPEST**2) < 1:
                continue
            error = target[y, x] - _fitted(depth, fit, x, y)
            if error != error:
                continue
            u, v = (2 * x + 1) / size - 1, (2 * y + 1) / size - 1
            central = 1 + (u * u + v * v) / (2 * _FIT_SPREAD) ** 2
            weight = flat * flat / (central**2 * (1 + (error * flat / outlier_mm) ** 2))
            for axis, slope in enumerate((slopes[0, y, x], slopes[1, y, x], _ONE)):
                terms[3 * axis], terms[3 * axis + 1], terms[3 * axis + 2] = slope, slope * u, slope * v
            terms[_TERMS] = error
            for i in range(_TERMS):
                weighted = weight * terms[i]
                for j in range(_TERMS + 3):
                    system[i, j] += weighted * terms[j]
    damping = _DAMPING * system[6, 6] + 1e-6
    for i in range(_TERMS):
        system[i, i] += damping if i < 6 else 1e-3
    # The system is positive definite, so elimination needs no pivoting. NumPy's solver would need SciPy here.
    for i in range(_TERMS):
        for other in range(_TERMS):
            factor = system[other, i] / system[i, i] if other != i else 0.0
            for j in range(_TERMS + 1):
                system[other, j] -= factor * system[i, j]
    for i in range(_TERMS):
        fit[i] += system[i, _TERMS] / system[i, i]


@kernel
def _centre_in_time(window: F32, flatness: F32, from_median: bool) -> None:
    frames, size, _ = window.shape
    medians = _medians(window) if from_median else flatness
    for y in range(size):
        for x in range(size):
            total = count = _ZERO
            for index in range(frames):
                value = window[index, y, x]
                total += value if value == value else _ZERO
                count += np.float32(value == value)
            centre = medians[y, x] if from_median else total / count
            flat = flatness[y, x] if flatness[y, x] > 0 else _UNSEEN
            for index in range(frames):
                window[index, y, x] = (window[index, y, x] - centre) * flat


@kernel
def _medians(window: F32) -> F32:
    """Of each cell over time. Whole frames are sorted against each other, which is vectorised."""
    frames, size, _ = window.shape
    ranked = window.copy().reshape(frames, -1)
    seen = np.zeros(size * size, np.int32)
    for index in range(frames):
        layer = ranked[index]
        for cell in range(layer.size):
            seen[cell] += layer[cell] == layer[cell]
            layer[cell] = layer[cell] if layer[cell] == layer[cell] else np.float32(np.inf)
    for newest in range(1, frames):
        for index in range(newest, 0, -1):
            lower, upper = ranked[index - 1], ranked[index]
            for cell in range(lower.size):
                a, b = lower[cell], upper[cell]
                lower[cell], upper[cell] = (a if a < b else b), (b if a < b else a)
    medians = np.empty(size * size, np.float32)
    for cell in range(medians.size):
        medians[cell] = (ranked[max(seen[cell] - 1, 0) // 2, cell] + ranked[seen[cell] // 2, cell]) / 2
    return medians.reshape(size, size)


@kernel
def _squash_local_change(change: F32, sums: F32, radius: int, scale: np.float32) -> None:
    """Subtract the local mean, in which large changes such as the jaw's have little say."""
    size = change.shape[0]
    for y in range(size):
        total = weights = _ZERO
        for x in range(size):
            value = change[y, x]
            if value == value:
                weight = _ONE / (_ONE + (value / (scale + scale)) ** 2)
                total += weight * value
                weights += weight
            sums[0, y + 1, x + 1], sums[1, y + 1, x + 1] = sums[0, y, x + 1] + total, sums[1, y, x + 1] + weights
    for y in range(size):
        top, low = max(y - radius, 0), min(y + radius + 1, size)
        for x in range(size):
            left, right = np.uint32(max(x - radius, 0)), np.uint32(min(x + radius + 1, size))
            total = sums[0, low, right] - sums[0, low, left] - sums[0, top, right] + sums[0, top, left]
            weights = sums[1, low, right] - sums[1, low, left] - sums[1, top, right] + sums[1, top, left]
            value = change[y, x] - total / (weights + _ONE)
            change[y, x] = value / np.sqrt(value * value + scale * scale) if value == value else _ZERO
