"""From crops to what a network is shown. In an encoded frame, NaN marks what was not seen."""

import numpy as np

from swallow_kernels.jit import F32, U8, kernel

_UNSEEN = np.float32(np.nan)


class ReliefEncoder:
    """Shrinks a crop and subtracts its local mean, which leaves the skin's relief in millimetres."""

    def __init__(self, *, size_px: int, radius_px: int) -> None:
        self._radius_px = radius_px
        self._sums = np.zeros((2, size_px + 1, size_px + 1))

    def apply(self, crop_mm: F32, seen: U8, out: F32) -> None:
        _shrink(crop_mm, seen, out)
        _subtract_local_mean(out, self._sums, self._radius_px)


@kernel
def _shrink(crop_mm: F32, seen: U8, out: F32) -> None:
    size = out.shape[0]
    factor = crop_mm.shape[0] // size
    for y in range(size):
        for x in range(size):
            total = count = np.float32(0)
            for row in range(y * factor, (y + 1) * factor):
                for column in range(x * factor, (x + 1) * factor):
                    weight = np.float32(seen[row, np.uint32(column)])
                    total += weight * crop_mm[row, np.uint32(column)]
                    count += weight
            out[y, x] = total / count if 2 * count >= factor * factor else _UNSEEN


@kernel
def _subtract_local_mean(image: F32, sums: np.ndarray, radius: int) -> None:
    size = image.shape[0]
    totals, counts = sums[0], sums[1]
    for y in range(size):
        total = count = 0.0
        for x in range(size):
            if image[y, x] == image[y, x]:
                total += image[y, x]
                count += 1
            totals[y + 1, x + 1] = totals[y, x + 1] + total
            counts[y + 1, x + 1] = counts[y, x + 1] + count
    for y in range(size):
        top, bottom = max(y - radius, 0), min(y + radius + 1, size)
        for x in range(size):
            left, right = np.uint32(max(x - radius, 0)), np.uint32(min(x + radius + 1, size))
            total = totals[bottom, right] - totals[bottom, left] - totals[top, right] + totals[top, left]
            count = counts[bottom, right] - counts[bottom, left] - counts[top, right] + counts[top, left]
            image[y, x] -= total / count


@kernel
def encode_range(crop_mm: F32, far_mm: float, out: F32) -> None:
    """The paper's input: the crop itself, averaged down to `out` and scaled from 0 to 1."""
    size = out.shape[0]
    factor = crop_mm.shape[0] // size
    for y in range(size):
        for x in range(size):
            block = crop_mm[y * factor : (y + 1) * factor, x * factor : (x + 1) * factor]
            out[y, x] = block.mean() / far_mm


@kernel
def resample(image: F32, top: float, left: float, scale: float, padding: float, out: F32) -> None:
    """Fill `out[y, x]` from `image[top + y * scale, left + x * scale]`, bilinearly, or with `padding`."""
    size = image.shape[0]
    if top == 0 and left == 0 and scale == 1:
        flat, target = image.reshape(-1), out.reshape(-1)
        for i in range(flat.size):
            target[i] = flat[i]
        return
    for y in range(size):
        upper, lower, down = _neighbours(top + y * scale)
        for x in range(size):
            first, second, right = _neighbours(left + x * scale)
            if upper < 0 or first < 0 or lower >= size or second >= size:
                out[y, x] = padding
            else:
                above = image[upper, first] + right * (image[upper, second] - image[upper, first])
                below = image[lower, first] + right * (image[lower, second] - image[lower, first])
                out[y, x] = above + down * (below - above)


@kernel
def _neighbours(position: float) -> tuple[int, int, float]:
    """A whole position has one neighbour, so that an unseen pixel beside it does not spread."""
    before = int(np.floor(position + 1e-3))
    return before, int(np.ceil(position - 1e-3)), position - before


@kernel
def centre_in_time(window: F32, scale_mm: float) -> None:
    """Replace each pixel by its difference from its mean over the window, squashed to between -1 and 1.

    What is left is movement alone, and an unseen pixel becomes zero. Squashing keeps the jaw's and the
    silhouette's edges from drowning the few millimetres by which the larynx shows.
    """
    frames, height, width = window.shape
    scale = np.float32(scale_mm)
    for y in range(height):
        for x in range(width):
            total = count = np.float32(0)
            for t in range(frames):
                value = window[t, y, x]
                total += value if value == value else np.float32(0)
                count += np.float32(value == value)
            mean = total / count
            for t in range(frames):
                window[t, y, x] -= mean
    flat = window.reshape(-1)
    for i in range(flat.size):
        change = flat[i]
        flat[i] = change / np.sqrt(change * change + scale * scale) if change == change else np.float32(0)
