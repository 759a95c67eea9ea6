"""Depth in a form that compresses well: each pixel's difference from the one above, as two planes of bytes."""

import numpy as np

from swallow_kernels.jit import U8, U16, kernel


@kernel
def pack_depth(depth: U16, farthest: int, background: int, planes: U8) -> None:
    """Fill the low and the high plane. Whatever is beyond `farthest` becomes `background`."""
    height, width = depth.shape
    limit, flat = np.uint16(farthest), np.uint16(background)
    above = np.zeros(width, np.uint16)
    for y in range(height):
        row, low, high = depth[y], planes[0, y], planes[1, y]
        for x in range(width):
            value = row[x] if row[x] <= limit else flat
            step = np.int16(value - above[x])
            zigzag = np.uint16((step << 1) ^ (step >> 15))  # Small steps of either sign are small numbers.
            low[x] = zigzag & 255
            high[x] = zigzag >> 8
            above[x] = value


@kernel
def unpack_depth(planes: U8, depth: U16) -> None:
    height, width = depth.shape
    above = np.zeros(width, np.uint16)
    for y in range(height):
        row, low, high = depth[y], planes[0, y], planes[1, y]
        for x in range(width):
            zigzag = np.uint16(low[x] | (np.uint16(high[x]) << 8))
            step = np.uint16(zigzag >> 1) ^ np.uint16(-np.int16(zigzag & 1))
            above[x] = row[x] = np.uint16(above[x] + step)
