"""From a frame in any size, range, polarity and border to the picture that both networks are shown."""

import statistics
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from swallow_kernels.jit import U8
from swallow_vfss.affine import Matrix
from swallow_vfss.model import Settings
from swallow_vfss.study import Picture

_SAMPLES_PX = 160
_BLURRED_BELOW = 0.75
_DIFFERS, _CONTENT_SHARE = 0.04, 0.2  # A caption fills less of a border's row than this.


@dataclass(frozen=True)
class Normalised:
    picture: U8
    contrast: float
    """In the frame's own units."""
    box: tuple[int, int, int, int]
    """Left, top, right and bottom of the part of the frame that it shows."""
    mirrored: bool
    shape: tuple[int, ...]
    """The whole frame's."""

    @property
    def scale(self) -> float:
        """The frame's pixels in one of its own."""
        return float((self.box[2] - self.box[0]) / self.picture.shape[1])

    @cached_property
    def matrix(self) -> Matrix:
        """From its own pixels to the frame's."""
        left, top, right, _ = self.box
        across = [-self.scale, 0, right] if self.mirrored else [self.scale, 0, left]
        return np.array([across, [0, self.scale, top], [0, 0, 1]])

    def like(self, mask: U8) -> U8:
        """Something drawn on the frame, moved onto this picture."""
        left, top, right, bottom = self.box
        moved = cv2.resize(mask[top:bottom, left:right], self.picture.shape[::-1], interpolation=cv2.INTER_AREA)
        return np.ascontiguousarray(moved[:, ::-1] if self.mirrored else moved, np.uint8)


class Normaliser:
    """For one study. A mirrored or inverted copy of it gives the same pictures."""

    def __init__(self, settings: Settings) -> None:
        self._side, self._version = settings.work_px, settings.version
        self._clahe = cv2.createCLAHE(settings.clahe_clip, (settings.clahe_tiles,) * 2)
        self._turn: tuple[bool, bool] | None = None

    def __call__(self, frame: Picture) -> Normalised:
        frame = np.ascontiguousarray(frame, None if frame.dtype in (np.uint8, np.uint16, np.int16) else np.float32)
        left, top, right, bottom = box = _content(frame)
        scale = self._side / max(right - left, bottom - top)
        size = max(round((right - left) * scale), 16), max(round((bottom - top) * scale), 16)
        small = self._resized(frame[top:bottom, left:right], size, scale).astype(np.float32)
        sample = np.sort(cv2.resize(small, (64, 64), interpolation=cv2.INTER_AREA), axis=None)
        low, high = float(sample[8]), float(sample[-9])
        if self._turn is None and high > low:
            # Which way round these choose does not matter, only that a mirrored or inverted copy chooses the other.
            centred = small - small.mean()
            inverted, lean = bool((centred**3).sum() > 0), centred.sum(axis=0) @ np.linspace(-1, 1, size[0])
            self._turn = inverted, bool((lean > 0) == inverted)
        inverted, mirrored = self._turn or (False, False)
        # In place, since a new array of this size costs more than the sum.
        levels = np.subtract(high, small, out=small) if inverted else np.subtract(small, low, out=small)
        levels *= np.float32(255 / max(high - low, 1e-6))
        picture = cv2.convertScaleAbs(cv2.threshold(levels, 0, 0, cv2.THRESH_TOZERO, levels)[1])
        picture = cv2.flip(picture, 1) if mirrored else picture
        return Normalised(np.asarray(self._clahe.apply(picture), np.uint8), high - low, box, mirrored, frame.shape)

    def _resized(self, part: Picture, size: tuple[int, int], scale: float) -> Picture:
        if self._version == 1 or scale > _BLURRED_BELOW:
            return cv2.resize(part, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
        # This is nearly the mean over each new pixel, in a fraction of the time.
        across = int(1 / scale) | 1
        soft = cv2.blur(part, (across, across)) if across > 1 else cv2.GaussianBlur(part, (3, 3), 0.4 / scale)
        return cv2.resize(soft, size)


def _content(frame: Picture) -> tuple[int, int, int, int]:
    """Without the borders that have the corners' colour."""
    height, width = frame.shape
    small = cv2.resize(frame, (_SAMPLES_PX, _SAMPLES_PX)).astype(np.float32)
    corner = statistics.median(small[:: _SAMPLES_PX - 1, :: _SAMPLES_PX - 1].ravel().tolist())
    differs = (np.abs(small - corner) > _DIFFERS * np.ptp(small)).view(np.uint8)
    counts = (cv2.reduce(differs, axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S) for axis in (0, 1))
    columns, rows = (np.flatnonzero(count > _CONTENT_SHARE * _SAMPLES_PX) for count in counts)
    if min(columns.size, rows.size) < _SAMPLES_PX / 6:
        return 0, 0, width, height
    (left, right), (top, bottom) = (
        (int(kept[0]) * length // _SAMPLES_PX, length - (_SAMPLES_PX - 1 - int(kept[-1])) * length // _SAMPLES_PX)
        for kept, length in ((columns, width), (rows, height))
    )
    return left, top, right, bottom


def squared(picture: U8, side: int) -> U8:
    """For the U-Net: shrunk to fit, and padded at the right or below."""
    scale = side / max(picture.shape)
    small = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return np.pad(np.asarray(small, np.uint8), [(0, side - length) for length in small.shape])
