"""Finding the cervical spine, and the region of interest (ROI) around it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from swallow_core.preprocessing.finder import Network
from swallow_kernels.jit import F32, U8
from swallow_vfss.affine import Matrix, inverse, moved, placed, scale_of, warped
from swallow_vfss.model import Settings
from swallow_vfss.normalising import Normalised, squared

_SMALLEST_SHARE, _SLENDERNESS, _SURE = 0.003, 2.2, 0.8


class Roi(NamedTuple):
    """A square, by its middle, in the frame's own pixels."""

    x: float
    y: float
    side: float

    def box(self) -> dict[str, float]:
        """By its top left corner. It may reach beyond the frame."""
        left, top, side = (round(value, 1) for value in (self.x - self.side / 2, self.y - self.side / 2, self.side))
        return {"x": left, "y": top, "width": side, "height": side}

    def moved_by(self, matrix: Matrix) -> "Roi":
        x, y = moved(matrix, np.array([self.x, self.y])).tolist()
        return Roi(x, y, self.side * scale_of(matrix))

    def widened(self, factor: float) -> "Roi":
        return self._replace(side=self.side * factor)


@dataclass(frozen=True)
class Spine:
    mask: U8
    """0 or 1, over the normalised picture."""
    roi: Roi
    darker_by: float
    """Than what lies beside it. Bone and bolus are both dense, so this gives the polarity."""


def as_input(picture: U8) -> F32:
    """From one layer, or a stack of them."""
    return np.asarray(picture.reshape(1, -1, *picture.shape[-2:]) * np.float32(1 / 64) - 2, np.float32)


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
    x, y = moved(frame.matrix, np.array([moments["m10"], moments["m01"]]) / area + 0.5).tolist()
    roi_side = settings.roi_side * math.sqrt(area) * frame.scale
    return Spine(mask, Roi(x, y + settings.roi_drop * roi_side, roi_side), darker_by)


def cut_matrix(frame: Normalised, roi: Roi, side_px: int) -> Matrix:
    """From the pixels of a cut-out to those of the normalised picture."""
    x, y, side = roi.moved_by(inverse(frame.matrix))
    return placed(x - side / 2, y - side / 2, side / side_px)


class Cutter:
    """Cuts a square out of a frame, with the bolus dark."""

    def __init__(self, frame: Normalised, roi: Roi, side_px: int, *, bright_bolus: bool) -> None:
        self.matrix, self._shape = cut_matrix(frame, roi, side_px), (side_px, side_px)
        self._picture = 255 - frame.picture if bright_bolus else frame.picture
        if (step := scale_of(self.matrix)) > 1.3:
            self._picture = np.asarray(cv2.GaussianBlur(self._picture, (0, 0), step / 2.5), np.uint8)

    def cut(self, beyond: int = 128) -> U8:
        """`beyond` is the grey outside the picture."""
        return warped(self._picture, self.matrix, self._shape, beyond)
