"""Finding the cervical spine, and the region of interest (ROI) that follows it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from swallow_core.preprocessing.finder import Network
from swallow_kernels.jit import F32, U8
from swallow_vfss.model import Settings
from swallow_vfss.normalising import Normalised, squared

_SMALLEST_SHARE, _SLENDERNESS, _SURE = 0.003, 2.2, 0.8
_FOLLOWS_IN_S, _RESIZES_IN_S, _HOLDS_FOR_S = 0.05, 0.3, 0.3


class Roi(NamedTuple):
    """A square, by its middle, in the frame's own pixels."""

    x: float
    y: float
    side: float

    def box(self) -> dict[str, float]:
        """By its top left corner. It may reach beyond the frame."""
        left, top, side = (round(value, 1) for value in (self.x - self.side / 2, self.y - self.side / 2, self.side))
        return {"x": left, "y": top, "width": side, "height": side}


@dataclass(frozen=True)
class Spine:
    mask: U8
    """0 or 1, over the normalised picture."""
    roi: Roi
    darker_by: float
    """Than what lies beside it. Bone and bolus are both dense, so this gives the polarity."""


def as_input(picture: U8) -> F32:
    return np.asarray(picture[None, None] * np.float32(1 / 64) - 2, np.float32)


def find_spine(frame: Normalised, network: Network, settings: Settings) -> Spine | None:
    """What the U-Net marks, if it is sure of it and it is shaped like a column."""
    side, (height, width) = settings.spine_px, frame.picture.shape
    square = network(as_input(squared(frame.picture, side))).reshape(side, side)
    logits = np.asarray(cv2.resize(square, (max(height, width),) * 2)[:height, :width], np.float32)
    outlines, _ = cv2.findContours((logits > 0).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        return None
    # A site's masks may mark each vertebra by itself, so parts count together unless they are specks.
    largest, mask = max(map(cv2.contourArea, outlines)), np.zeros((height, width), np.uint8)
    cv2.drawContours(mask, [part for part in outlines if cv2.contourArea(part) >= largest / 5], -1, (1,), cv2.FILLED)
    moments = cv2.moments(mask, binaryImage=True)
    narrow, long = np.linalg.eigvalsh([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]])
    area = moments["m00"]
    if area < _SMALLEST_SHARE * mask.size or long < _SLENDERNESS**2 * narrow or moments["mu20"] > 2 * moments["mu02"]:
        return None
    if np.mean(1 / (1 + np.exp(-logits[mask > 0].clip(-30)))) < _SURE:
        return None
    beside = cv2.dilate(mask, np.ones((1, int(math.sqrt(area)) | 1), np.uint8)) - mask
    darker_by = cv2.mean(frame.picture, beside)[0] - cv2.mean(frame.picture, mask)[0]
    x, y = frame.to_frame(moments["m10"] / area + 0.5, moments["m01"] / area + 0.5)
    roi_side = settings.roi_side * math.sqrt(area) * frame.scale
    return Spine(mask, Roi(x, y + settings.roi_drop * roi_side, roi_side), darker_by)


def cut_out(frame: Normalised, roi: Roi, side_px: int, *, bright_bolus: bool) -> U8:
    """With the bolus dark. Beyond the picture's edge it is grey."""
    (x, y), step = frame.from_frame(roi.x, roi.y), roi.side / frame.scale / side_px
    corner = step * (1 - side_px) / 2 - 0.5
    matrix = np.array([[step, 0, x + corner], [0, step, y + corner]])
    picture = 255 - frame.picture if bright_bolus else frame.picture
    if step > 1.3:
        picture = np.asarray(cv2.GaussianBlur(picture, (0, 0), step / 2.5), np.uint8)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(picture, matrix, (side_px, side_px), flags=flags, borderValue=(128,)), np.uint8)


class Follower:
    """Steadies the ROI from frame to frame, and holds it through a moment in which the spine is lost."""

    def __init__(self, fps: float) -> None:
        self._fps, self._lost_s, self._darker_by = fps, math.inf, 0.0
        self._roi: Roi | None = None

    @property
    def bright_bolus(self) -> bool:
        return self._darker_by < 0

    def step(self, spine: Spine | None) -> Roi | None:
        if spine:
            last = self._roi if self._roi and self._lost_s <= _HOLDS_FOR_S else spine.roi
            weights = (1 - math.exp(-1 / self._fps / lag_s) for lag_s in (_FOLLOWS_IN_S, _FOLLOWS_IN_S, _RESIZES_IN_S))
            self._roi = Roi(*(a + weight * (b - a) for a, b, weight in zip(last, spine.roi, weights, strict=True)))
            self._darker_by, self._lost_s = 0.9 * self._darker_by + spine.darker_by, 0.0
        else:
            self._lost_s += 1 / self._fps
        return self._roi if self._lost_s <= _HOLDS_FOR_S else None
