"""The subject's silhouette, and the crop around it."""

import numpy as np

from swallow_kernels.jit import F32, I32, U8, U16, kernel


@kernel
def silhouette_moments(depth: U16, measured: U8, far: int) -> tuple[int, int, int, int]:
    """The moments M00, M10 and M01 of the pixels from 1 to `far` depth units, and the count of `measured`."""
    height, width = depth.shape
    limit = np.uint16(far)
    area = sum_x = sum_y = readings = 0
    for y in range(height):
        # 32-bit sums hold a row, and fit twice as many lanes in a register.
        row_area = row_x = row_readings = np.int32(0)
        for x in range(width):
            inside = np.uint16(depth[y, x] - 1) < limit  # Zero wraps around, so one comparison does.
            row_area = np.int32(row_area + np.int32(inside))
            row_x = np.int32(row_x + (np.int32(x) if inside else np.int32(0)))
            row_readings = np.int32(row_readings + np.int32(measured[y, x]))
        area += int(row_area)
        sum_x += int(row_x)
        sum_y += int(row_area) * y
        readings += int(row_readings)
    return area, sum_x, sum_y, readings


@kernel
def crop_depth(
    depth: U16, measured: U8, rows: I32, columns: I32, far: int, unit_mm: float, out_mm: F32, out_seen: U8
) -> int:
    """Copy the pixels at `rows` by `columns`, in millimetres, and return how many of them were seen.

    Whatever is beyond `far` depth units or outside the frame becomes zero. A pixel was seen if it is
    inside the silhouette by measurement, and not by hole filling.
    """
    height, width = depth.shape
    limit, unit = np.uint16(far), np.float32(unit_mm)
    first, end = np.searchsorted(columns, 0), np.searchsorted(columns, width)
    inside = columns[first:end].view(np.uint32)
    values, masks = np.zeros(columns.size, np.uint16), np.zeros(columns.size, np.uint8)
    picked_values, picked_masks = values[first:end], masks[first:end]
    total = 0
    for y in range(rows.size):
        if 0 <= rows[y] < height:
            source, mask = depth[rows[y]], measured[rows[y]]
            for x in range(inside.size):
                picked_values[x], picked_masks[x] = source[inside[x]], mask[inside[x]]
        else:
            values[:] = 0
        # Apart from the picking, this is vectorised.
        line, seen, seen_here = out_mm[y], out_seen[y], np.int32(0)
        for x in range(values.size):
            near = np.uint16(values[x] - 1) < limit
            is_seen = np.uint8(masks[x] * near)
            line[x], seen[x] = np.float32(np.uint16(values[x] * near)) * unit, is_seen
            seen_here = np.int32(seen_here + is_seen)
        total += int(seen_here)
    return total
