"""X3D's layers for eight frames, on processors with AVX2 and FMA.

A feature map is an array of (rows, groups of eight channels, columns, a cell). With all eight frames in one cell,
a convolution over time costs no extra loads. `slope` is that of a leaky ReLU: 0 is the plain one, and 1 is none.

The 1x1x1 convolutions are most of the work, and multiply 16-bit integers, of which AVX2 does twice as many as of
floats. Each pixel's channels are first scaled to a length of LENGTH at most, and each output's weights to twice that.
So no sum can overflow, nothing needs calibrating, and the rounding is about a ten-thousandth of a typical value.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from swallow_kernels import cells
from swallow_kernels.cells import add_shifted, by_channel, by_frame, filled, larger, load, store
from swallow_kernels.jit import F32, kernel

I16 = NDArray[np.int16]

LENGTH = 32700
# Adding this to a float rounds it, and leaves the exponent of that power of two in its lowest bits.
_ROUNDER = 1.5 * 2**23 + 127


class Pointwise(NamedTuple):
    weights: I16
    """(output groups, input groups, a cell as `cells.dot` takes it)"""
    scale: F32
    bias: F32


class Depthwise(NamedTuple):
    weights: F32
    """(groups, taps, channels), with time changing fastest among the taps."""
    bias: F32


class Gate(NamedTuple):
    squeeze: F32
    squeeze_bias: F32
    excite: F32
    """(squeezed channels, channels), as `squeeze` is."""
    excite_bias: F32


class Scratch(NamedTuple):
    """Room for one row as integers, for its pixels' scales, and for three rows of floats."""

    integers: I16
    scales: F32
    rows: F32


@kernel
def stem(video: F32, spatial: F32, temporal: Depthwise, slope: float, out: F32) -> None:
    """`video` is (rows, columns, frames), with a border of zeros."""
    height, groups, width, _ = out.shape
    taps = temporal.weights
    for y in range(height):
        for group in range(groups):
            for x in range(width):
                cell = filled(0, 0)
                for tap in range(9):
                    pixel = (2 * y + tap // 3) * video.shape[1] + 2 * x + tap % 3
                    cell = cell + by_frame(video, pixel) * by_channel(spatial, 9 * group + tap)
                total = _over_three_frames(by_channel(temporal.bias, group), cell, taps, 5 * group + 1)
                total = add_shifted(total, cell, by_channel(taps, 5 * group), -2)
                total = add_shifted(total, cell, by_channel(taps, 5 * group + 4), 2)
                store(out, (y * groups + group) * width + x, larger(total, total * slope))


@kernel
def pointwise(source: F32, stride: int, layer: Pointwise, slope: float, scratch: Scratch, out: F32) -> None:
    for y in range(len(out)):
        _mix_row(source[y * stride], stride, layer, False, slope, scratch, out[y])


@kernel
def expand_and_convolve(
    source: F32, expand: Pointwise, slope: float, layer: Depthwise, stride: int, scratch: Scratch, out: F32, sums: F32
) -> None:
    """A block's first two convolutions. Only three expanded rows exist at a time, so they stay in the cache.

    Unless it is empty, `sums` gets a cell for each group: `out`, summed over its pixels.
    """
    height, width, groups = source.shape[0], source.shape[2], out.shape[1]
    rows = scratch.rows[: 3 * width * groups * cells.SIZE].reshape(3, groups, width, cells.SIZE)
    sums[:] = 0
    expanded = 0
    for y in range(len(out)):
        top, low = max(y * stride - 1, 0), min(y * stride + 2, height)
        for row in range(expanded, low):
            _mix_row(source[row], 1, expand, False, slope, scratch, rows[row % 3])
        expanded = low
        for group in range(groups):
            for x in range(out.shape[2]):
                total = by_channel(layer.bias, group)
                for row in range(top, low):
                    for column in range(max(x * stride - 1, 0), min(x * stride + 2, width)):
                        cell = load(rows, (row % 3 * groups + group) * width + column)
                        tap = 3 * (row - y * stride + 1) + column - x * stride + 1
                        total = _over_three_frames(total, cell, layer.weights, 27 * group + 3 * tap)
                store(out, (y * groups + group) * out.shape[2] + x, total)
                if len(sums):
                    store(sums, group, load(sums, group) + total)


@kernel
def excite(sums: F32, pixels: int, layers: Gate, out: F32) -> None:
    """Squeeze and excitation: a factor for each channel, from the means of all."""
    means = np.zeros_like(out)
    for group in range(len(sums)):
        for lane in range(cells.SIZE):
            means[group * cells.CHANNELS + lane % cells.CHANNELS] += sums[group, lane]
    out[:] = 0
    for unit in range(len(layers.squeeze)):
        total = np.float32(0)
        for channel in range(len(out)):
            total += layers.squeeze[unit, channel] * means[channel]
        total = max(total / np.float32(pixels * cells.FRAMES) + layers.squeeze_bias[unit], np.float32(0))
        for channel in range(len(out)):
            out[channel] += layers.excite[unit, channel] * total
    for channel in range(len(out)):
        out[channel] = 1 / (1 + np.exp(-out[channel] - layers.excite_bias[channel]))


@kernel
def project(source: F32, gate: F32, layer: Pointwise, slope: float, scratch: Scratch, out: F32) -> None:
    """The rest of a block: the gate, Swish, the last convolution, and the sum with the shortcut that is in `out`."""
    height, groups, width, _ = source.shape
    row = scratch.rows[: width * groups * cells.SIZE].reshape(groups, width, cells.SIZE)
    for y in range(height):
        for group in range(groups):
            for x in range(width):
                cell = load(source, (y * groups + group) * width + x) * by_channel(gate, group)
                store(row, group * width + x, _swish(cell))
        _mix_row(row, 1, layer, True, slope, scratch, out[y])


@kernel
def _mix_row(row: F32, stride: int, layer: Pointwise, add: bool, slope: float, scratch: Scratch, out: F32) -> None:
    width, outputs, inputs = out.shape[1], out.shape[0], row.shape[0]
    for x in range(width):
        squares = filled(1e-30, 0)
        for group in range(inputs):
            cell = load(row, group * row.shape[1] + x * stride)
            squares = squares + cell * cell
        scratch.scales[x] = np.sqrt(cells.bound(squares)) * np.float32(1 / LENGTH)
    for x in range(width):
        factor = np.float32(1) / scratch.scales[x]
        for group in range(inputs):
            store(scratch.integers, x * inputs + group, load(row, group * row.shape[1] + x * stride) * factor)
    for group in range(outputs):
        for x in range(width):
            cell = cells.dot(scratch.integers, x * inputs, layer.weights, group * inputs, inputs)
            cell = cell * (by_channel(layer.scale, group) * scratch.scales[x]) + by_channel(layer.bias, group)
            if add:
                cell = cell + load(out, group * width + x)
            store(out, group * width + x, larger(cell, cell * slope))


@kernel
def _over_three_frames(total: Any, cell: Any, weights: F32, first: int) -> Any:
    total = add_shifted(total, cell, by_channel(weights, first), -1)
    total = total + cell * by_channel(weights, first + 1)
    return add_shifted(total, cell, by_channel(weights, first + 2), 1)


@kernel
def _swish(cell: Any) -> Any:
    power = cells.smaller(larger(cell * -np.log2(np.e), -60), 60)
    whole = power + _ROUNDER
    part = power - (whole - _ROUNDER)
    # Two to the power of `part`, within 3 millionths.
    rest = 0.99999926 + part * (0.69312181 + part * (0.24024745 + part * (0.05591786 + part * 0.00957010)))
    return cell / (1 + rest * cells.as_exponent(whole))
