"""The throat finder's picture, and the sums around its network."""

import numpy as np

from swallow_kernels.jit import F32, I32, U16, kernel


@kernel
def thumbnail(depth: U16, rows: I32, columns: I32, unit_mm: float, out_mm: F32) -> None:
    """Reduce each 2 by 2 of the pixels at `rows` by `columns` to its nearest surface, in millimetres.

    Zero means no reading, and -1 outside the frame.
    """
    height, width = depth.shape
    for y in range(out_mm.shape[0]):
        for x in range(out_mm.shape[1]):
            top, bottom, left, right = rows[2 * y], rows[2 * y + 1], columns[2 * x], columns[2 * x + 1]
            if top < 0 or left < 0 or bottom >= height or right >= width:
                out_mm[y, x] = -1
                continue
            four = (depth[top, left], depth[top, right], depth[bottom, left], depth[bottom, right])
            nearest = 65536
            for value in four:
                nearest = min(nearest, int(value) if value else 65536)
            total = count = 0
            for value in four:
                if 0 < value < nearest * 1.1:
                    total += int(value)
                    count += 1
            out_mm[y, x] = total * unit_mm / max(count, 1)


@kernel
def reading_share(picture_mm: F32) -> float:
    """Of the part of a thumbnail that lies inside the frame."""
    inside = readings = 0
    for value in picture_mm.flat:
        inside += int(value >= 0)
        readings += int(value > 0)
    return readings / max(inside, 1)


@kernel
def moved_share(picture_mm: F32, before_mm: F32, far_mm: float, moved_mm: float) -> float:
    """Holes count as `far_mm`, like all beyond it, because far things flicker between the two."""
    now, before, far, moved = picture_mm.reshape(-1), before_mm.reshape(-1), np.float32(far_mm), 0
    for i in range(now.size):
        a, b = min(now[i], far) if now[i] > 0 else far, min(before[i], far) if before[i] > 0 else far
        moved += int(abs(a - b) > moved_mm)
    return moved / now.size


@kernel
def peak_place(logits: F32) -> tuple[float, float]:
    """The row and column of the weighted middle of the cells around the highest, which is finer than the map."""
    top, left = divmod(int(logits.argmax()), logits.shape[1])
    total = row = column = 0.0
    for y in range(max(top - 1, 0), min(top + 2, logits.shape[0])):
        for x in range(max(left - 1, 0), min(left + 2, logits.shape[1])):
            weight = np.exp(logits[y, x] - logits[top, left])
            total, row, column = total + weight, row + weight * (y + 0.5), column + weight * (x + 0.5)
    return row / total, column / total
