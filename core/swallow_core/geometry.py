"""Places in the picture as tangents of angles from the lens's axis, which mean the same with any lens."""

from typing import NamedTuple

import numpy as np

from swallow_core.frames import Camera
from swallow_kernels.jit import I32


class Box(NamedTuple):
    """A square by its middle and side."""

    x: float
    y: float
    side: float


def pixels(middle: float, span: float, count: int, focal_px: float, frame_px: int) -> I32:
    """The nearest pixel to the middle of each of `count` equal parts of a span. Some may lie outside."""
    tangents = middle + span * ((np.arange(count) + 0.5) / count - 0.5)
    return np.asarray(np.floor(tangents * focal_px + frame_px / 2), np.int32)


def tangents(camera: Camera, column: float, row: float) -> tuple[float, float]:
    return ((column + 0.5 - camera.width / 2) / camera.focal_px, (row + 0.5 - camera.height / 2) / camera.focal_px)
