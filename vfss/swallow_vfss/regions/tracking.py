"""Following the spine from a frame in which the U-Net found it, by the corners in its bones."""

import cv2
import numpy as np

from swallow_kernels.jit import F32, U8
from swallow_vfss.affine import Matrix, inverse, placed, scale_of, warped
from swallow_vfss.normalising import Normalised

_MOST_CORNERS, _FEWEST_CORNERS = 24, 6
_AGREEING_SHARE = 0.5
_SIDES_A_PIXEL = 1 / 320  # The sizes below are for a picture of 320 pixels.
_WINDOW_PX, _AGREE_WITHIN_PX = 17, 1.2
_LARGEST_ZOOM = 1.1


class Tracker:
    def __init__(self, frame: Normalised, mask: U8) -> None:
        self._pixel = max(frame.picture.shape) * _SIDES_A_PIXEL
        self._window = round(_WINDOW_PX * self._pixel) | 1
        # Only the spine and what it may move over are looked at.
        left, top, width, height = cv2.boundingRect(mask)
        margin = 2 * self._window
        self._shape = height + 2 * margin, width + 2 * margin
        self._to_frame = frame.matrix @ placed(left - margin, top - margin)
        self._detail = self._detail_of(frame, self._to_frame)
        inside = np.pad(mask[top : top + height, left : left + width], margin)
        corners = cv2.goodFeaturesToTrack(self._detail, _MOST_CORNERS, 0.02, self._window / 4, mask=inside, blockSize=5)
        self._corners: F32 = np.zeros((0, 2), np.float32) if corners is None else np.float32(corners).reshape(-1, 2)
        self._motion: Matrix = np.eye(3)

    def follow(self, frame: Normalised) -> Matrix | None:
        """How the spine has moved, in the frames' own pixels. None if its corners do not agree on that."""
        if len(self._corners) < _FEWEST_CORNERS:
            return None
        to_frame = self._motion @ self._to_frame
        found, matched, _ = cv2.calcOpticalFlowPyrLK(
            self._detail,
            self._detail_of(frame, to_frame),
            self._corners,
            self._corners.copy(),
            winSize=(self._window, self._window),
            maxLevel=2,
            criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03),
        )
        fewest, kept = max(_AGREEING_SHARE * len(self._corners), _FEWEST_CORNERS), matched.ravel() > 0
        if kept.sum() < fewest:
            return None
        step, agreeing = cv2.estimateAffinePartial2D(
            self._corners[kept] + 0.5, found[kept] + 0.5, ransacReprojThreshold=_AGREE_WITHIN_PX * self._pixel
        )
        if step is None or agreeing.sum() < fewest or not 1 / _LARGEST_ZOOM < scale_of(step) < _LARGEST_ZOOM:
            return None
        self._motion = np.asarray(to_frame @ np.vstack([step, [0, 0, 1]]) @ inverse(self._to_frame))
        return self._motion

    def _detail_of(self, frame: Normalised, to_frame: Matrix) -> U8:
        """Without the broad shading, which changes with the exposure."""
        part = warped(frame.picture, inverse(frame.matrix) @ to_frame, self._shape, 128)
        shading = cv2.blur(part, (self._window, self._window))
        return np.asarray(cv2.addWeighted(part, 1, shading, -1, 128), np.uint8)
