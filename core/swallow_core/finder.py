"""What the throat finder is shown, and what its answer means.

The finder is a small 2D network. It sees a thumbnail of the raw frame, and answers with a logit for each of
VIEWS followed by a coarse map of logits for the throat's place.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from swallow_core.frames import Camera, Frame
from swallow_core.geometry import pixels
from swallow_kernels import thumbnail
from swallow_kernels.jit import F32, U16

Network = Callable[[F32], F32]

VIEWS = ("in_view", "hidden", "empty")
HEIGHT, WIDTH, FOCAL_PX = 64, 96, 48
"""The thumbnail takes in all that a D435 sees."""
MAP_STRIDE = 4
INPUT_SHAPE = (1, 1, HEIGHT, WIDTH)
FAR_MM = 900.0
"""To the network, all that is farther than this looks the same."""

# A seat that was surely empty is taken to be so for a second, unless the picture changes within reach.
_SURELY_EMPTY, _TRUSTED_S = 0.9, 0.95
_MOVED_MM, _CHANGED_SHARE = 30, 0.01


@dataclass(frozen=True)
class Sighting:
    in_view: float
    empty: float
    x: float
    y: float
    range_mm: float | None
    reading_share: float
    """Of the whole picture."""


class Thumbnails:
    def __init__(self, camera: Camera) -> None:
        self._rows = pixels(0, HEIGHT / FOCAL_PX, 2 * HEIGHT, camera.focal_px, camera.height)
        self._columns = pixels(0, WIDTH / FOCAL_PX, 2 * WIDTH, camera.focal_px, camera.width)
        self._unit_mm = camera.unit_mm
        self._out = np.empty((HEIGHT, WIDTH), np.float32)

    def __call__(self, depth: U16) -> F32:
        thumbnail(depth, self._rows, self._columns, self._unit_mm, self._out)
        return self._out


class ThroatFinder:
    def __init__(self, camera: Camera, network: Network) -> None:
        self._thumbnails, self._network = Thumbnails(camera), network
        self._empty_seat: tuple[Sighting, F32] | None = None
        self._asked_s = -math.inf

    def look(self, frame: Frame) -> Sighting:
        picture = self._thumbnails(frame.depth)
        reading_share = int(np.count_nonzero(picture > 0)) / max(int(np.count_nonzero(picture >= 0)), 1)
        if self._empty_seat and 0 < frame.time_s - self._asked_s < _TRUSTED_S:
            last, before = self._empty_seat
            moved = np.count_nonzero(np.abs(_within_reach(picture) - before) > _MOVED_MM) / picture.size
            if max(moved, abs(reading_share - last.reading_share)) < _CHANGED_SHARE:
                return replace(last, reading_share=reading_share)
        sighting, self._asked_s = self._ask(picture, reading_share), frame.time_s
        self._empty_seat = (sighting, _within_reach(picture)) if sighting.empty > _SURELY_EMPTY else None
        return sighting

    def _ask(self, picture: F32, reading_share: float) -> Sighting:
        answer = self._network(picture.reshape(INPUT_SHAPE))
        in_view, _, empty = softmax(answer[: len(VIEWS)])
        heat = softmax(answer[len(VIEWS) :]).reshape(HEIGHT // MAP_STRIDE, -1)
        # The weighted middle of the cells around the peak is finer than the map.
        peak = divmod(int(heat.argmax()), heat.shape[1])
        top, left = max(peak[0] - 1, 0), max(peak[1] - 1, 0)
        near = heat[top : peak[0] + 2, left : peak[1] + 2]
        row, column = (
            (start + 0.5 + float(weights @ np.arange(weights.size) / weights.sum())) * MAP_STRIDE
            for start, weights in ((top, near.sum(axis=1)), (left, near.sum(axis=0)))
        )
        skin = picture[int(row) - 2 : int(row) + 2, int(column) - 2 : int(column) + 2]
        ranges = np.sort(skin[skin > 0])
        return Sighting(
            float(in_view),
            float(empty),
            (column - WIDTH / 2) / FOCAL_PX,
            (row - HEIGHT / 2) / FOCAL_PX,
            float(ranges[ranges.size // 2]) if ranges.size else None,
            reading_share,
        )


def _within_reach(picture: F32) -> F32:
    """Holes count as far, because far things flicker between the two."""
    return np.where(picture > 0, np.minimum(picture, FAR_MM), np.float32(FAR_MM))


def softmax(logits: F32) -> F32:
    odds = np.exp(logits - logits.max())
    return np.asarray(odds / odds.sum())
