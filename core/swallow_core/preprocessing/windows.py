"""TSN sampling, and putting the sampled frames together as a network's input."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swallow_core.geometry import Box
from swallow_core.settings import Encoding, Window
from swallow_kernels import moving_relief, resample, upward_tilt
from swallow_kernels.jit import F32

Floats = NDArray[np.floating[Any]]

_RANGE_SCALE_MM = 600


def fixed_samples(window: Window) -> Floats:
    """Where frames are taken in use, from -0.5 to 0.5 of the window: evenly within each snippet."""
    return _spread(window, (np.arange(window.frames) + 0.5) / window.frames)


def random_samples(window: Window, rng: np.random.Generator) -> Floats:
    """Where frames are taken in training: anywhere within each snippet, in order."""
    within = np.sort(rng.random((window.snippets, window.frames_per_snippet)))
    return _spread(window, (np.arange(window.snippets)[:, None] + within).ravel() / window.snippets)


def _spread(window: Window, shares: Floats) -> Floats:
    """Older snippets are longer, so that one window shows both the last moments and the last seconds."""
    if window.growth == 1:
        return shares - 0.5
    return np.asarray(np.interp(shares, *_edges(window.snippets, window.growth)) - 0.5)


@cache
def _edges(snippets: int, growth: float) -> tuple[Floats, Floats]:
    """Of the snippets, from 0 to 1: as if they were even, and as they are."""
    edges = np.cumsum([0, *growth ** -np.arange(snippets, dtype=float)])
    return np.linspace(0, 1, len(edges)), edges / edges[-1]


def offsets_s(window: Window, samples: Floats | None = None) -> Floats:
    """From a window's time to its frames. An even window is timed by its middle, any other by its newest frame."""
    fixed = fixed_samples(window)
    origin = 0 if window.growth == 1 else fixed[-1]
    return np.asarray(((fixed if samples is None else samples) - origin) * window.length_s)


def nearest(times_s: Floats, wanted_s: Floats) -> NDArray[np.intp]:
    """Indices into rising `times_s`. Beyond either end, the frame at that end stands in."""
    after = np.minimum(times_s.searchsorted(wanted_s), len(times_s) - 1)
    before = np.maximum(after - 1, 0)
    return np.where(wanted_s - times_s[before] <= times_s[after] - wanted_s, before, after)


def assemble(
    frames: Sequence[F32], boxes: Sequence[Box], target: Box, encoding: Encoding, out: F32, turns: int = 0
) -> None:
    """Stack encoded frames into `out`, each moved into `target`, so that a move of the crop does not show.

    `turns` quarter turns anticlockwise make the picture upright.
    """
    size, relief = encoding.size_px, encoding.name == "relief"
    video, cell_angle = out[encoding.shape_layers :], target.side / size
    for frame, box, layer in zip(frames, boxes, video, strict=True):
        scale = target.side / box.side
        corner = (size - 1) / 2 * (1 - scale)
        top, left = (corner + shift / box.side * size for shift in (target.y - box.y, target.x - box.x))
        resample(frame, top, left, scale, np.nan if relief else 0.0, layer)
    if turns:
        video[...] = np.rot90(video, turns, axes=(1, 2))
    if encoding.shape_layers:
        upward_tilt(video[len(video) // 2], cell_angle, out[0])
    if relief:
        radius = round(encoding.relief_share * size / 2)
        moving_relief(video, cell_angle, radius, encoding.scale_mm, encoding.version >= 2)
    else:
        video /= _RANGE_SCALE_MM
