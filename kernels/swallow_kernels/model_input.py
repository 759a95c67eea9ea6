"""Bringing crops to the network's size and into one place. NaN marks what was not seen."""

import numpy as np

from swallow_kernels.jit import F32, U8, kernel

_UNSEEN = np.float32(np.nan)


@kernel
def shrink(crop_mm: F32, seen: U8, out: F32) -> None:
    """Average the seen pixels of each block. A block that is mostly unseen is unseen."""
    size = out.shape[0]
    factor = crop_mm.shape[0] // size
    totals, counts = np.empty(size * factor, np.float32), np.empty(size * factor, np.float32)
    for y in range(size):
        # Down the columns first, which is vectorised.
        totals[:] = 0
        counts[:] = 0
        for row in range(y * factor, (y + 1) * factor):
            depths, weights = crop_mm[row], seen[row]
            for column in range(totals.size):
                totals[column] += np.float32(weights[column]) * depths[column]
                counts[column] += np.float32(weights[column])
        for x in range(size):
            total = count = np.float32(0)
            for column in range(x * factor, (x + 1) * factor):
                total += totals[np.uint32(column)]
                count += counts[np.uint32(column)]
            out[y, x] = total / count if 2 * count >= factor * factor else _UNSEEN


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
