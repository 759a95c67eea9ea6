"""Depth as a picture that people can read."""

import numpy as np
from numpy.typing import NDArray

from swallow_core.frames import Frame
from swallow_core.preprocessing.crops import Crop
from swallow_kernels.jit import F32, U8

_FRAME_WIDTH_PX = 320
_BACKGROUND_MM = 900


def shade_crop(crop: Crop) -> U8:
    seen = crop.seen > 0
    range_mm = float(crop.depth_mm[seen].mean()) if seen.any() else 1.0
    # With the neck's own tilt taken out, the light rakes across it and the larynx stands out.
    middle = crop.depth_mm[len(seen) // 4 : -len(seen) // 4, len(seen) // 2]
    tilt = np.median(middle[len(middle) // 2 :] - middle[: -(len(middle) // 2)]) / (len(middle) // 2)
    level = crop.depth_mm - np.float32(tilt) * np.arange(len(seen), dtype=np.float32)[:, None]
    return shade(level, seen, 0.6 * crop.box.side * range_mm / len(seen), reach=max(len(seen) // 56, 1))


def shade_frame(frame: Frame) -> tuple[U8, float]:
    """About 320 pixels wide, with the room dark. Returns its focal length too."""
    camera = frame.camera
    step = max(camera.width // _FRAME_WIDTH_PX, 1)
    depth_mm, focal_px = frame.depth[::step, ::step] * np.float32(camera.unit_mm), camera.focal_px / step
    grey = shade(depth_mm, depth_mm > 0, np.maximum(depth_mm, 1) / focal_px, reach=2)
    grey[depth_mm > _BACKGROUND_MM] = 45
    return grey, focal_px


def shade(depth_mm: F32, seen: NDArray[np.bool_], pixel_mm: F32 | float, *, reach: int) -> U8:
    """Grey, lit from above, and black where nothing was seen.

    Slopes are taken over `reach` pixels each way, because depth comes in whole millimetres.
    """
    padded, span_mm = np.pad(depth_mm, reach, "edge"), 2 * reach * pixel_mm
    down = (padded[2 * reach :, reach:-reach] - padded[: -2 * reach, reach:-reach]) / span_mm
    right = (padded[reach:-reach, 2 * reach :] - padded[reach:-reach, : -2 * reach]) / span_mm
    light = (0.75 - 0.6 * down - 0.25 * right) / np.sqrt(1 + down**2 + right**2)
    return np.asarray((40 + 215 * light).clip(20, 255) * seen, np.uint8)
