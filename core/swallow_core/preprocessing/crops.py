"""The ring of recent crops."""

from collections import deque
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from swallow_core.frames import Camera
from swallow_core.geometry import Box, pixels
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
    """1 where the subject was measured, and not painted in by hole filling."""
    encoded: F32
    is_encoded: bool = False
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
        size, small = (settings.crop.size_px,) * 2, (settings.encoding.size_px,) * 2
        span_s = settings.window.length_s + settings.window.hop_s + MAX_GAP_S
        self._spare = [
            Crop(np.zeros(size, np.float32), np.zeros(size, np.uint8), np.zeros(small, np.float32))
            for _ in range(int(span_s * _MAX_RATE_HZ))
        ]
        self.crops: deque[Crop] = deque()
        """Oldest first."""
        self._span_s = span_s
        self._everything = np.ones(size, np.uint8)

    def clear(self) -> None:
        self._spare += self.crops
        self.crops.clear()

    def add(self, depth: U16, measured: U8, box: Box, time_s: float) -> Crop:
        crops = self.crops
        if crops and time_s - crops[-1].time_s < 1 / _MAX_RATE_HZ:
            return crops[-1]
        while crops and (not self._spare or time_s - crops[0].time_s > self._span_s):
            self._spare.append(crops.popleft())
        crop = self._spare.pop()
        rows, columns = _grid(self._camera, box, self._settings.crop.size_px)
        seen = crop_depth(depth, measured, rows, columns, self.far, self._camera.unit_mm, crop.depth_mm, crop.seen)
        crop.time_s, crop.box, crop.seen_share, crop.is_encoded = time_s, box, seen / crop.seen.size, False
        crops.append(crop)
        return crop

    def encoded(self, crop: Crop) -> F32:
        """At the network's size. Only the crops that a window samples are shrunk, and each of those once."""
        if not crop.is_encoded:
            # The paper's input keeps filled holes, and the background as zero.
            relief = self._settings.encoding.name == "relief"
            shrink(crop.depth_mm, crop.seen if relief else self._everything, crop.encoded)
            crop.is_encoded = True
        return crop.encoded


@lru_cache(maxsize=32)
def _grid(camera: Camera, box: Box, size_px: int) -> tuple[I32, I32]:
    return (
        pixels(box.y, box.side, size_px, camera.focal_px, camera.height),
        pixels(box.x, box.side, size_px, camera.focal_px, camera.width),
    )
