"""Affine maps between pictures, as 3 by 3 matrices. A pixel's top left corner has whole coordinates."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from swallow_kernels.jit import U8

Matrix = NDArray[Any]


def placed(x: float, y: float, scale: float = 1.0) -> Matrix:
    return np.array([[scale, 0, x], [0, scale, y], [0, 0, 1]], float)


# OpenCV counts from a pixel's middle.
_TO_MIDDLES, _FROM_MIDDLES = placed(-0.5, -0.5), placed(0.5, 0.5)


def moved(matrix: Matrix, points: NDArray[np.floating]) -> NDArray[np.float64]:
    return np.asarray(points @ matrix[:2, :2].T + matrix[:2, 2])


def inverse(matrix: Matrix) -> Matrix:
    return np.asarray(cv2.invert(matrix)[1])


def scale_of(matrix: Matrix) -> float:
    return float(np.hypot(matrix[0, 0], matrix[1, 0]))


def warped(picture: U8, to_picture: Matrix, shape: tuple[int, ...], beyond: int) -> U8:
    """`to_picture` says where in `picture` each new pixel comes from."""
    matrix = _TO_MIDDLES[:2] @ to_picture @ _FROM_MIDDLES
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(picture, matrix, shape[::-1], flags=flags, borderValue=(beyond,)), np.uint8)
