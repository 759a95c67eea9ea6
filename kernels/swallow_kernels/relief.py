"""The skin's own movement in a window of depth frames, once the body's and the camera's are taken out.

A larynx moves the skin by a few millimetres, and on a flat neck by one. A sway of the same size would bury
that, so each frame is first laid onto the middle one. NaN marks what was not seen.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from swallow_kernels.jit import F32, kernel, summing_kernel

_UNSEEN = np.float32(np.nan)
_ZERO, _ONE = np.float32(0), np.float32(1)
_FIT_GRID = 18  # Points along a side that the fit looks at.
_FIT_SPREAD = 0.55  # Of half the crop: the neck in its middle counts for more than jaw and chest.
_STEEPEST = 2.5  # Steeper than this is an edge, where depth says little about position.
_OUTLIER_MM = (6.0, 3.0, 1.5, 0.8)  # One round of the fit for each, from forgiving to strict.
_OTHER_THING_MM = 25  # Skin does not move this far, so a cup or a hand has come between.
_DAMPING = 0.01  # Keeps the fit from sliding along a neck that looks the same all the way up.
_TERMS = 9  # Shift and two slopes, for each of x, y and depth.
_X, _Y, _DEPTH, _FLATNESS, _WEIGHT, _FIRST_TERM = range(6)  # The rows that describe the fit's points.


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
    points, cells = _fit_points(target, slopes, flatness), _every_cell(size)
    moved, wanted = np.empty(size * size, np.float32), target.reshape(-1)
    for direction, end in ((-1, -1), (1, frames)):
        # Each frame starts from its neighbour's answer, which reaches movements too large for one fit.
        fit = np.zeros(_TERMS)
        for index in range(middle + direction, end, direction):
            for outlier_mm in _OUTLIER_MM:
                _improve_fit(window[index], points, np.float32(outlier_mm), fit)
            _fitted(window[index], fit, cells, moved)
            depth = window[index].reshape(-1)
            for cell in range(depth.size):
                depth[cell] = moved[cell] if abs(moved[cell] - wanted[cell]) < _OTHER_THING_MM else _UNSEEN
    _centre_in_time(window, flatness, from_median)
    for index in range(frames):
        _squash_local_change(window[index], radius, np.float32(scale_mm))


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
def _every_cell(size: int) -> F32:
    cells = np.empty((2, size * size), np.float32)
    for y in range(size):
        for x in range(size):
            cells[_X, y * size + x], cells[_Y, y * size + x] = x, y
    return cells


@kernel
def _fit_points(target: F32, slopes: F32, flatness: F32) -> F32:
    """A column for each point that the fit looks at."""
    size = target.shape[0]
    step = max(size // _FIT_GRID, 1)
    points, count = np.empty((_FIRST_TERM + _TERMS, (size // step + 1) ** 2), np.float32), 0
    for y in range(1, size - 1, step):
        for x in range(1, size - 1, step):
            flat = flatness[y, x]
            if flat * flat * (1 + _STEEPEST**2) < 1:
                continue
            u, v = (2 * x + 1) / size - 1, (2 * y + 1) / size - 1
            central = 1 + (u * u + v * v) / (2 * _FIT_SPREAD) ** 2
            points[_X, count], points[_Y, count], points[_DEPTH, count] = x, y, target[y, x]
            points[_FLATNESS, count], points[_WEIGHT, count] = flat, (flat / central) ** 2
            for axis, slope in enumerate((slopes[0, y, x], slopes[1, y, x], _ONE)):
                for part, factor in enumerate((1.0, u, v)):
                    points[_FIRST_TERM + 3 * axis + part, count] = slope * factor
            count += 1
    return points[:, :count].copy()


@kernel
def _fitted(depth: F32, fit: NDArray[Any], places: F32, out: F32) -> None:
    """The depth that the fit brings to each place."""
    size, flat, f = depth.shape[0], depth.reshape(-1), fit.astype(np.float32)
    xs, ys, scale, last = places[_X], places[_Y], np.float32(2 / size), np.float32(size - 1)
    starts, rights, downs = np.empty(out.size, np.int32), np.empty_like(out), np.empty_like(out)
    # Only the second loop reads from scattered places, so the first is vectorised.
    x0, xu, xv, y0, yu, yv, z0, zu, zv = f[0], f[1], f[2], f[3], f[4], f[5], f[6], f[7], f[8]
    for i in range(out.size):
        u, v = (xs[i] - last / np.float32(2)) * scale, (ys[i] - last / np.float32(2)) * scale
        column, row = xs[i] + (x0 + xu * u + xv * v), ys[i] + (y0 + yu * u + yv * v)
        inside = (column >= _ZERO) & (column < last) & (row >= _ZERO) & (row < last)
        left, top = np.floor(column if inside else _ZERO), np.floor(row if inside else _ZERO)
        starts[i], rights[i], downs[i] = np.int32(top * np.float32(size) + left), column - left, row - top
        out[i] = z0 + zu * u + zv * v if inside else _UNSEEN
    for i in range(out.size):
        upper, lower, one = np.uint32(starts[i]), np.uint32(starts[i] + size), np.uint32(1)
        above = flat[upper] + rights[i] * (flat[upper + one] - flat[upper])
        below = flat[lower] + rights[i] * (flat[lower + one] - flat[lower])
        out[i] += above + downs[i] * (below - above)


@summing_kernel
def _normal_equations(terms: F32, weights: F32, errors: F32) -> NDArray[Any]:
    """Of weighted least squares, with the right-hand side as the last column."""
    system = np.empty((_TERMS, _TERMS + 1))
    for i in range(_TERMS):
        for j in range(i, _TERMS + 1):
            first, second, total = terms[i], terms[j] if j < _TERMS else errors, _ZERO
            for point in range(weights.size):
                total += weights[point] * first[point] * second[point]
            system[i, j] = total
            if j < _TERMS:
                system[j, i] = total
    return system


@kernel
def _improve_fit(depth: F32, points: F32, outlier_mm: np.float32, fit: NDArray[Any]) -> None:
    """One Gauss-Newton step, in which what moves on its own counts for little."""
    wanted, flatness, usual = points[_DEPTH], points[_FLATNESS], points[_WEIGHT]
    errors, weights = np.empty_like(wanted), np.empty_like(wanted)
    _fitted(depth, fit, points, errors)
    for i in range(errors.size):
        error = wanted[i] - errors[i]
        miss = error * flatness[i] / outlier_mm
        errors[i] = error if error == error else _ZERO
        weights[i] = usual[i] / (_ONE + miss * miss) if error == error else _ZERO
    system = _normal_equations(points[_FIRST_TERM:], weights, errors)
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
    centres, flat = (_medians(window) if from_median else _means(window)).reshape(-1), flatness.reshape(-1)
    for index in range(len(window)):
        layer = window[index].reshape(-1)
        for cell in range(layer.size):
            layer[cell] = (layer[cell] - centres[cell]) * (flat[cell] if flat[cell] > 0 else _UNSEEN)


@kernel
def _means(window: F32) -> F32:
    totals: F32 = np.zeros_like(window[0])
    counts: F32 = np.zeros_like(window[0])
    for index in range(len(window)):
        seen = window[index] == window[index]
        totals += np.where(seen, window[index], _ZERO)
        counts += seen
    totals /= counts
    return totals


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
def _squash_local_change(change: F32, radius: int, scale: np.float32) -> None:
    """Subtract the local mean, in which large changes such as the jaw's have little say."""
    values = change.reshape(-1)
    weighted, weights = np.empty_like(values), np.empty_like(values)
    for cell in range(values.size):
        value = values[cell]
        size = value / (scale + scale)
        weights[cell] = _ONE / (_ONE + size * size) if value == value else _ZERO
        weighted[cell] = weights[cell] * value if value == value else _ZERO
    totals = _square_sums(weighted.reshape(change.shape), radius).reshape(-1)
    shares = _square_sums(weights.reshape(change.shape), radius).reshape(-1)
    for cell in range(values.size):
        value = values[cell] - totals[cell] / (shares[cell] + _ONE)
        values[cell] = value / np.sqrt(value * value + scale * scale) if value == value else _ZERO


@kernel
def _square_sums(values: F32, radius: int) -> F32:
    """Of the cells within `radius` of each, from a table of running sums."""
    size, across = len(values), 2 * radius + 1
    running, out = np.zeros((size + 1, size + across), np.float32), np.empty_like(values)
    for y in range(size):
        row, above, here, total = values[y], running[y, radius + 1 :], running[y + 1, radius + 1 :], _ZERO
        for x in range(size + radius):
            total += row[x] if x < size else _ZERO
            here[x] = above[x] + total
    for y in range(size):
        top, low, sums = running[max(y - radius, 0)], running[min(y + radius + 1, size)], out[y]
        top_right, low_right = top[across:], low[across:]
        for x in range(size):
            sums[x] = low_right[x] - low[x] - top_right[x] + top[x]
    return out
