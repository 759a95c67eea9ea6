"""Drawing in millimetres on the side view of a neck. x runs forward from the spine, and y down from C4."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from swallow_kernels.jit import F32

MM = 0.8
"""In one pixel."""
ORIGIN = np.array([190, 260])
SHAPE = (470, 410)

_FRACTION_BITS = 4


def blank() -> F32:
    return np.zeros(SHAPE, np.float32)


def _fixed(points_mm: ArrayLike, corner: ArrayLike = (0, 0)) -> NDArray[Any]:
    pixels = np.asarray(points_mm, float) / MM + ORIGIN - np.asarray(corner)
    return np.asarray(np.round(pixels * 2**_FRACTION_BITS), np.int32)


def rounded(points: ArrayLike, rounds: int = 2, *, closed: bool = True) -> NDArray[Any]:
    """With its corners cut."""
    line = np.asarray(points, float)
    for _ in range(rounds):
        start, end = (line, np.roll(line, -1, axis=0)) if closed else (line[:-1], line[1:])
        cut = np.stack([0.75 * start + 0.25 * end, 0.25 * start + 0.75 * end], axis=1).reshape(-1, line.shape[1])
        line = cut if closed else np.concatenate([line[:1], cut, line[-1:]])
    return line


def ellipse(x: float, y: float, half_width: float, half_height: float) -> NDArray[Any]:
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    return np.stack([x + half_width * np.cos(angles), y + half_height * np.sin(angles)], axis=1)


def tube(path: ArrayLike, radii: ArrayLike) -> NDArray[Any]:
    """The outline of a path with a width."""
    points = np.asarray(path, float)
    along = np.gradient(points, axis=0)
    across = along[:, ::-1] * [1, -1] / (np.hypot(*along.T)[:, None] + 1e-9) * np.reshape(radii, (-1, 1))
    return np.concatenate([points + across, (points - across)[::-1]])


def paint(
    canvas: F32, outline: ArrayLike, density: float, *, blur_mm: float = 0.5, rim: float = 0, grain: F32 | None = None
) -> None:
    """Add a shape's attenuation. `rim` adds that of a bone's cortex, and `grain` mottles the inside."""
    pixels, margin = np.asarray(outline, float) / MM + ORIGIN, 3 + 3 * blur_mm / MM
    left, top = np.maximum(pixels.min(axis=0) - margin, 0).astype(int)
    right, bottom = np.maximum(pixels.max(axis=0) + margin, 0).astype(int)
    if not (part := canvas[top:bottom, left:right]).size:
        return
    points: Sequence[NDArray[Any]] = [_fixed(outline, (left, top))]
    inside = cv2.fillPoly(np.zeros(part.shape, np.uint8), points, (255,), cv2.LINE_AA, _FRACTION_BITS)
    layer = inside * np.float32(density / 255) * (1 if grain is None else grain[top:bottom, left:right])
    if rim:
        edge = cv2.polylines(np.zeros(part.shape, np.uint8), points, True, (255,), 1, cv2.LINE_AA, _FRACTION_BITS)
        layer += edge * np.float32(rim / 255)
    part += np.asarray(cv2.GaussianBlur(layer, (0, 0), blur_mm / MM), np.float32)


def noise(rng: np.random.Generator, shape: tuple[int, ...], grain_px: float) -> F32:
    """Smooth, with a spread of about 1."""
    coarse = rng.standard_normal([int(side / grain_px) + 2 for side in shape], np.float32)
    return np.asarray(cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC), np.float32)
