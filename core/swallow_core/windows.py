"""TSN sampling, and putting the sampled frames together as a network's input."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from swallow_core.geometry import Box
from swallow_core.settings import Encoding, Window
from swallow_kernels import moving_relief, resample
from swallow_kernels.jit import F32

Floats = NDArray[np.float64]

_RANGE_SCALE_MM = 600


def fixed_samples(window: Window) -> Floats:
    """Where frames are taken in use, from -0.5 to 0.5 of the window: evenly within each snippet."""
    return (np.arange(window.frames) + 0.5) / window.frames - 0.5


def random_samples(window: Window, rng: np.random.Generator) -> Floats:
    """Where frames are taken in training: anywhere within each snippet, in order."""
    within = np.sort(rng.random((window.snippets, window.frames_per_snippet)))
    return np.asarray((np.arange(window.snippets)[:, None] + within).ravel() / window.snippets - 0.5)


def nearest(times_s: Floats, wanted_s: Floats) -> NDArray[np.intp]:
    """Indices into rising `times_s`. Beyond either end, the frame at that end stands in."""
    after = np.searchsorted(times_s, wanted_s).clip(0, len(times_s) - 1)
    before = (after - 1).clip(0)
    return np.where(wanted_s - times_s[before] <= times_s[after] - wanted_s, before, after)


def assemble(frames: Sequence[F32], boxes: Sequence[Box], target: Box, encoding: Encoding, out: F32) -> None:
    """Stack encoded frames into `out`, each moved into `target`, so that a move of the crop does not show."""
    size, relief = encoding.size_px, encoding.name == "relief"
    for frame, box, layer in zip(frames, boxes, out, strict=True):
        scale = target.side / box.side
        corner = (size - 1) / 2 * (1 - scale)
        top, left = (corner + shift / box.side * size for shift in (target.y - box.y, target.x - box.x))
        resample(frame, top, left, scale, np.nan if relief else 0.0, layer)
    if relief:
        moving_relief(out, target.side / size, round(encoding.relief_share * size / 2), encoding.scale_mm)
    else:
        out /= _RANGE_SCALE_MM
