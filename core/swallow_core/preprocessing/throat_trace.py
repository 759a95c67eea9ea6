"""The throat trace: how the skin along the neck's midline moves over time. No swallow model takes part in it.

When the larynx rises, the skin above it comes forward and the skin where it was sinks. So a swallow shows as orange
over blue, and a person can check the machine's count at a glance.
"""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from swallow_core.geometry import Box
from swallow_core.preprocessing.crops import CropRing
from swallow_core.preprocessing.windows import assemble
from swallow_core.settings import Encoding
from swallow_kernels.jit import F32, U8

COLUMN_S = 0.1
ROWS = 32

_PART_S = 3.0  # Columns are worked out this many seconds at a time.
_CONTEXT_S = 3.5  # Each part is measured against the median of itself and this much on each side.
_LENGTH_SHARE = 0.7  # Of the crop.
_MIDLINE_SHARE, _SIDES_SHARE = 0.09, (0.14, 0.28)  # Of the crop, outwards from its middle.
_FULL_COLOUR_MM = 1.5

# Blue and orange differ to every kind of colour vision.
_COLOURS = np.array([(5, 48, 97), (67, 147, 195), (250, 250, 250), (241, 163, 64), (140, 60, 4)])
UNSEEN_COLOUR = (150, 150, 150)


@dataclass(frozen=True)
class ThroatTrace:
    movement: F32
    """ROWS from the chin down, and a column for each COLUMN_S. From -1 (sunk) to 1 (forward), and NaN where unseen."""

    def colours(self) -> U8:
        """As RGB."""
        steps = np.linspace(-1, 1, len(_COLOURS))
        picture = np.stack([np.interp(self.movement, steps, channel) for channel in _COLOURS.T], axis=-1)
        picture[np.isnan(self.movement)] = UNSEEN_COLOUR
        return picture.astype(np.uint8)


class _Sample(NamedTuple):
    column: int
    depth_mm: F32
    box: Box
    turns: int


class ThroatTracer:
    """Is stepped after the preprocessor. It keeps ten seconds of small crops, and the finished columns."""

    def __init__(self) -> None:
        self._samples: deque[_Sample] = deque()
        self._columns: dict[int, F32] = {}
        self._next_column = 0

    def step(self, ring: CropRing) -> None:
        if sample := _next_sample(ring, self._samples):
            self._work_out(before=sample.column - _columns(_PART_S + _CONTEXT_S))
            self._samples.append(sample)

    def finish(self, end_s: float) -> ThroatTrace:
        """From the start of the stream to `end_s`."""
        self._work_out(before=math.inf)
        movement = np.full((ROWS, _columns(end_s)), np.nan, np.float32)
        for column, values in self._columns.items():
            if column < movement.shape[1]:
                movement[:, column] = values
        return ThroatTrace(movement)

    def _work_out(self, before: float) -> None:
        """Each part that starts `before` this column."""
        while waiting := [sample for sample in self._samples if sample.column >= self._next_column]:
            first = waiting[0].column
            if first >= before:
                return
            while self._samples[0].column < first - _columns(_CONTEXT_S):
                self._samples.popleft()
            self._next_column = first + _columns(_PART_S)
            context = [one for one in self._samples if one.column < self._next_column + _columns(_CONTEXT_S)]
            for sample, values in zip(context, _midlines(context), strict=True):
                if first <= sample.column < self._next_column:
                    self._columns[sample.column] = values


class RecentTrace:
    """The last ten seconds, for a live view. One thread steps it, and another may draw it."""

    def __init__(self) -> None:
        self._samples: deque[_Sample] = deque(maxlen=_columns(_PART_S + 2 * _CONTEXT_S))

    def step(self, ring: CropRing) -> None:
        if sample := _next_sample(ring, self._samples):
            self._samples.append(sample)

    def until(self, end_s: float) -> ThroatTrace:
        movement = np.full((ROWS, _columns(_PART_S + 2 * _CONTEXT_S)), np.nan, np.float32)
        first = _columns(end_s) - movement.shape[1] if math.isfinite(end_s) else 0
        if samples := [one for one in list(self._samples) if 0 <= one.column - first < movement.shape[1]]:
            movement[:, [sample.column - first for sample in samples]] = _midlines(samples).T
        return ThroatTrace(movement)


def _next_sample(ring: CropRing, earlier: deque[_Sample]) -> _Sample | None:
    if not ring.crops or not (crop := ring.crops[-1]).watched:
        return None
    column = _columns(crop.time_s)
    if earlier and column <= earlier[-1].column:
        return None
    return _Sample(column, crop.encoded, crop.box, crop.turns)


def _columns(seconds: float) -> int:
    return round(seconds / COLUMN_S)


def _midlines(samples: list[_Sample]) -> F32:
    """ROWS values for each sample. The relief encoding takes out the movement of the head and the body."""
    middle = samples[len(samples) // 2]
    size = len(middle.depth_mm)
    encoding = Encoding(version=2, size_px=size, scale_mm=_FULL_COLOUR_MM)
    layers = np.empty((encoding.shape_layers + len(samples), size, size), np.float32)
    frames, boxes = [sample.depth_mm for sample in samples], [sample.box for sample in samples]
    assemble(frames, boxes, middle.box, encoding, layers, middle.turns)
    rows = np.rint(size / 2 + np.linspace(-0.5, 0.5, ROWS) * _LENGTH_SHARE * size).astype(int)
    relief, aside = layers[encoding.shape_layers :, rows], abs((np.arange(size) + 0.5) / size - 0.5)
    midline = _mean_of_seen(relief[..., aside < _MIDLINE_SHARE])
    sides = _mean_of_seen(relief[..., (aside > _SIDES_SHARE[0]) & (aside < _SIDES_SHARE[1])])
    # A nod bends the whole width of the neck, so the sides show what to take out. Depth falls as skin comes forward.
    return np.asarray((np.nan_to_num(sides) - midline).clip(-1, 1))


def _mean_of_seen(strip: F32) -> F32:
    seen = np.count_nonzero(strip, axis=2)
    return np.where(seen > 0, strip.sum(axis=2) / seen.clip(1), np.nan).astype(np.float32)
