"""Depth as a picture that people can read."""

import numpy as np

from swallow_core.crops import Crop
from swallow_kernels.jit import U8


def shade_crop(crop: Crop) -> U8:
    """Grey, lit from above, and black where nothing was seen."""
    seen = crop.seen > 0
    range_mm = float(crop.depth_mm[seen].mean()) if seen.any() else 1.0
    # Slopes over several pixels, because depth comes in whole millimetres.
    reach = max(len(seen) // 56, 1)
    padded, span_mm = np.pad(crop.depth_mm, reach, "edge"), 2 * reach * crop.box.side * range_mm / len(seen)
    down = (padded[2 * reach :, reach:-reach] - padded[: -2 * reach, reach:-reach]) / span_mm
    right = (padded[reach:-reach, 2 * reach :] - padded[reach:-reach, : -2 * reach]) / span_mm
    light = (0.75 - 0.6 * down - 0.25 * right) / np.sqrt(1 + down**2 + right**2)
    return np.asarray((40 + 215 * light).clip(20, 255) * seen, np.uint8)
