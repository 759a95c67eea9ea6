"""X3D in the project's own kernels, where the processor and the network fit them.

It takes the weights by their names in the graph, and assumes the rest of X3D's shape. The model's known answer
proves that assumption.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numba.core.registry import cpu_target

from swallow_export.runtimes.base import InferenceError, Runtime, UnavailableError
from swallow_export.runtimes.x3d_weights import X3dWeights, read_x3d
from swallow_kernels.cells import CHANNELS, FRAMES, SIZE
from swallow_kernels.jit import F32
from swallow_kernels.x3d import layers as x3d


def fits_processor() -> bool:
    return {"+avx2", "+fma"} <= set(cpu_target.target_context.codegen().magic_tuple()[2].split(","))


class NumbaX3d(Runtime):
    name = "numba"
    arithmetic = "int16"
    # Its integers round so finely that it is held to FP32's tolerance, and shares FP32's passes.
    precision = "fp32"

    def __init__(self, network: bytes) -> None:
        if not fits_processor():
            raise UnavailableError("The numba runtime needs a processor with AVX2.")
        self._weights = weights = read_x3d(network)
        self._video = np.zeros((weights.size_px + 2, weights.size_px + 2, FRAMES), np.float32)
        self._steps: list[Callable[[], None]] = []
        self._features = self._plan(weights)

    def _plan(self, weights: X3dWeights) -> F32:
        """Fill `_steps`, and return the feature map that they end in."""
        side, slope = (weights.size_px + 1) // 2, weights.slope
        # The kernels check no bounds, so each array is made here, to fit the layer that it is used with.
        maps = _Maps()
        current = maps.of(side, len(weights.temporal.bias), "stem")
        self._steps.append(partial(x3d.stem, self._video, weights.spatial, weights.temporal, slope, current))
        for block in weights.blocks:
            source, groups, stride = current, len(block.expand.bias), 2 if block.shortcut else 1
            scratch = maps.scratch(side, max(groups, source.shape[1]))
            side = (side + stride - 1) // stride
            if block.shortcut:
                current = maps.of(side, len(block.shortcut.bias), "outer")
                self._steps.append(partial(x3d.pointwise, source, stride, block.shortcut, 1.0, scratch, current))
            inner, sums = maps.of(side, groups, "inner"), np.zeros((groups if block.gate else 0, SIZE), np.float32)
            gate = np.ones(groups * CHANNELS, np.float32)
            layers = block.expand, slope, block.depthwise, stride
            self._steps.append(partial(x3d.expand_and_convolve, source, *layers, scratch, inner, sums))
            if block.gate:
                self._steps.append(partial(x3d.excite, sums, side * side, block.gate, gate))
            self._steps.append(partial(x3d.project, inner, gate, block.project, slope, scratch, current))
        last = maps.of(side, len(weights.last.bias), "inner")
        scratch = maps.scratch(side, current.shape[1])
        self._steps.append(partial(x3d.pointwise, current, 1, weights.last, slope, scratch, last))
        return last

    def _run(self, inputs: F32) -> F32:
        weights = self._weights
        if inputs.shape != (1, 1, FRAMES, weights.size_px, weights.size_px):
            raise InferenceError(f"The network takes frames of {weights.size_px} px, not inputs of {inputs.shape}.")
        if not np.isfinite(inputs).all():  # Rounding to integers would hide it.
            return np.full_like(weights.output_bias, np.nan)
        self._video[1:-1, 1:-1] = inputs[0, 0].transpose(1, 2, 0)
        for step in self._steps:
            step()
        means = self._features.mean(axis=(0, 2)).reshape(-1, FRAMES, CHANNELS)
        means = means.mean(axis=1) if weights.hidden.shape[2] == 1 else means.swapaxes(1, 2)
        hidden = _times(weights.hidden.reshape(len(weights.hidden), -1), means.ravel())
        return np.asarray(_times(weights.output, np.maximum(hidden, hidden * weights.slope)) + weights.output_bias)


class _Maps:
    """Arrays of one shape and use are shared, which keeps them in the cache."""

    def __init__(self) -> None:
        self._made: dict[tuple[object, ...], F32] = {}

    def _array(self, use: str, *shape: int) -> F32:
        if (key := (use, *shape)) not in self._made:
            # A cell that straddles cache lines is slower to load.
            memory = np.zeros(math.prod(shape) + SIZE, np.float32)
            self._made[key] = memory[-memory.ctypes.data % 64 // 4 :][: math.prod(shape)].reshape(shape)
        return self._made[key]

    def of(self, side: int, groups: int, use: str) -> F32:
        return self._array(use, side, groups, side, SIZE)

    def scratch(self, side: int, groups: int) -> x3d.Scratch:
        integers = self._array("integers", side * groups * SIZE // 2).view(np.int16)
        return x3d.Scratch(integers, self._array("scales", side), self._array("rows", 3 * side * groups * SIZE))


def _times(matrix: F32, vector: F32) -> F32:
    """Row by row. BLAS would wake its threads for the whole matrix, and they spin between windows."""
    return np.asarray((matrix[:, None] @ vector)[:, 0])
