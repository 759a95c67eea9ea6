"""The ring of recent crops."""

import itertools
import math
from collections import deque
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from swallow_core.frames import Camera
from swallow_core.geometry import Box, pixels
from swallow_core.preprocessing.windows import offsets_s
from swallow_core.settings import Settings
from swallow_kernels import crop_depth, shrink
from swallow_kernels.jit import F32, I32, U8, U16

MAX_GAP_S = 0.45
"""Frames further apart than this belong to different stretches of video, and no window holds both."""

_MAX_RATE_HZ = 40  # Faster cameras add nothing that a window samples, and would overrun the ring.


@dataclass
class Crop:
    depth_mm: F32
    seen: U8
    """1 where the subject was measured, and not painted in by hole filling.

    This and `depth_mm` are reused for a new crop once no window can be timed by this one.
    """
    encoded: F32
    """At the network's size."""
    time_s: float = 0.0
    box: Box = Box(0, 0, 1)
    seen_share: float = 0.0
    watched: bool = False
    turns: int = 0
    """The quarter turns anticlockwise that make it upright."""


class CropRing:
    def __init__(self, camera: Camera, settings: Settings) -> None:
        self._camera, self._settings = camera, settings
        self.far = min(int(settings.crop.far_mm / camera.unit_mm + 1e-3), 65535)
        """In the camera's depth units."""
        size = (settings.crop.size_px,) * 2
        in_use = math.ceil(offsets_s(settings.window)[-1] * _MAX_RATE_HZ) + 3
        self._buffers = itertools.cycle([(np.zeros(size, np.float32), np.zeros(size, np.uint8)) for _ in range(in_use)])
        self.crops: deque[Crop] = deque()
        """Oldest first."""
        self._span_s = settings.window.length_s + settings.window.hop_s + MAX_GAP_S
        # The paper's input keeps filled holes, and the background as zero.
        self._everything = None if settings.encoding.name == "relief" else np.ones(size, np.uint8)

    def clear(self) -> None:
        self.crops.clear()

    def add(self, depth: U16, measured: U8, box: Box, time_s: float) -> Crop:
        crops = self.crops
        if crops and time_s - crops[-1].time_s < 1 / _MAX_RATE_HZ:
            return crops[-1]
        while crops and time_s - crops[0].time_s > self._span_s:
            crops.popleft()
        depth_mm, seen = next(self._buffers)
        rows, columns = _grid(self._camera, box, len(depth_mm))
        seen_count = crop_depth(depth, measured, rows, columns, self.far, self._camera.unit_mm, depth_mm, seen)
        encoded = np.empty((self._settings.encoding.size_px,) * 2, np.float32)
        shrink(depth_mm, seen if self._everything is None else self._everything, encoded)
        crops.append(Crop(depth_mm, seen, encoded, time_s, box, seen_count / seen.size))
        return crops[-1]


@lru_cache(maxsize=32)
def _grid(camera: Camera, box: Box, size_px: int) -> tuple[I32, I32]:
    return (
        pixels(box.y, box.side, size_px, camera.focal_px, camera.height),
        pixels(box.x, box.side, size_px, camera.focal_px, camera.width),
    )
