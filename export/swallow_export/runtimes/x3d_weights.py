"""An X3D's weights, taken from its graph by name and laid out for `swallow_kernels.x3d.layers`.

Batch normalisation is folded in, and channels are padded with zeros to whole groups.
"""

from typing import Any, NamedTuple

import numpy as np

from swallow_core.errors import UserError
from swallow_export.runtimes.base import UnavailableError
from swallow_export.runtimes.openvino import read_graph
from swallow_kernels.cells import CHANNELS, FRAMES
from swallow_kernels.jit import F32
from swallow_kernels.x3d.layers import LENGTH, Depthwise, Gate, Pointwise

_EPSILON = 1e-5  # PyTorch's, in batch normalisation.
_MAX_SIZE_PX = 1024


class Block(NamedTuple):
    expand: Pointwise
    depthwise: Depthwise
    gate: Gate | None
    project: Pointwise
    shortcut: Pointwise | None
    """A block that has one halves the picture."""


class X3dWeights(NamedTuple):
    size_px: int
    slope: float
    spatial: F32
    temporal: Depthwise
    blocks: list[Block]
    last: Pointwise
    hidden: F32
    """(units, channels, frames). With one frame, the head averages over time."""
    output: F32
    output_bias: F32


def read_x3d(network: bytes) -> X3dWeights:
    try:
        return _Reader(read_graph(network)).read()
    except UserError as error:  # OpenVINO's own runtime will say the same.
        raise UnavailableError(str(error)) from None
    except (LookupError, ValueError, RuntimeError):
        raise UnavailableError(f"The numba runtime is for X3D with ReLU or LeakyReLU, on {FRAMES} frames.") from None


class _Reader:
    """Each layer is reshaped to what the one before it gives, so weights that do not fit raise ValueError."""

    def __init__(self, graph: Any) -> None:
        self._graph = graph  # It owns the nodes that lie between the constants.
        self._constants = {op.friendly_name: op for op in graph.get_ops() if op.get_type_name() == "Constant"}

    def read(self) -> X3dWeights:
        size_px = (shape := tuple(self._graph.input().shape))[-1]
        if shape != (1, 1, FRAMES, size_px, size_px) or not 0 < size_px <= _MAX_SIZE_PX:
            raise ValueError
        slope, channels = self._slope(), len(self._get("1.weight"))
        spatial = _by_group(self._get("1.weight").reshape(channels, 9))
        temporal, blocks, index = self._depthwise("2", channels, (5, 1, 1)), [], 4
        while f"{index}.branch.0.0.weight" in self._constants:
            blocks.append(self._block(str(index), channels))
            channels, index = len(self._get(f"{index}.branch.5.0.weight")), index + 1
        last, inner = self._pointwise(str(index), channels), len(self._get(f"{index}.0.weight"))
        hidden = self._get(f"{index + 3}.weight")
        hidden = np.ascontiguousarray(_padded(hidden.reshape(len(hidden), inner, -1).swapaxes(0, 1)).swapaxes(0, 1))
        if hidden.shape[2] not in (1, FRAMES):
            raise ValueError
        bias = self._get(f"{index + 7}.bias").ravel()
        output = self._get(f"{index + 7}.weight").reshape(len(bias), len(hidden))
        return X3dWeights(size_px, slope, spatial, temporal, blocks, last, hidden, output, bias)

    def _slope(self) -> float:
        activation = _next(_next(self._constants["2.1.bias"]))
        if activation.get_type_name() == "Relu":
            return 0.0
        if activation.get_type_name() == "PRelu":
            slope = float(activation.input_value(1).get_node().get_data().item())
            if slope <= 1:
                return slope
        raise ValueError

    def _block(self, name: str, channels: int) -> Block:
        branch, gate, shortcut = f"{name}.branch", None, None
        inner, outputs = (len(self._get(f"{branch}.{part}.0.weight")) for part in (0, 5))
        if f"{branch}.3.gate.1.weight" in self._constants:
            squeeze = self._matrix(f"{branch}.3.gate.1.weight", inner)
            gate = Gate(
                squeeze,
                self._get(f"{branch}.3.gate.1.bias").reshape(len(squeeze)),
                _padded(self._get(f"{branch}.3.gate.3.weight").reshape(inner, len(squeeze))).T.copy(),
                _padded(self._get(f"{branch}.3.gate.3.bias").reshape(inner)),
            )
        if {f"{name}.shortcut.weight", f"{name}.shortcut.0.weight"} & self._constants.keys():
            shortcut = self._pointwise(f"{name}.shortcut", channels, outputs)
        elif outputs != channels:
            raise ValueError
        expand, project = self._pointwise(f"{branch}.0", channels), self._pointwise(f"{branch}.5", inner)
        return Block(expand, self._depthwise(f"{branch}.2", inner, (3, 3, 3)), gate, project, shortcut)

    def _pointwise(self, name: str, inputs: int, outputs: int = -1) -> Pointwise:
        weights, bias = self._folded(name)
        weights = _padded(_padded(weights.reshape(len(bias), inputs).reshape(outputs, inputs)).T).T
        scale = np.maximum(np.linalg.norm(weights, axis=1) / 2, abs(weights).max(axis=1)) / LENGTH + np.float32(1e-30)
        integers = np.rint(weights / scale[:, None]).astype(np.int16)
        by_pair = integers.reshape(-1, CHANNELS, weights.shape[1] // 2, 2).transpose(0, 2, 1, 3)
        return Pointwise(
            by_pair.ravel(), scale.astype(np.float32).reshape(-1, CHANNELS), _padded(bias).reshape(-1, CHANNELS)
        )

    def _depthwise(self, name: str, channels: int, kernel: tuple[int, int, int]) -> Depthwise:
        weights, bias = self._folded(name)
        taps = weights.reshape(channels, *kernel).transpose(0, 2, 3, 1).reshape(channels, -1)
        return Depthwise(_by_group(taps), _padded(bias.reshape(channels)).reshape(-1, CHANNELS))

    def _folded(self, name: str) -> tuple[F32, F32]:
        """A convolution's weights, a row for each output, and its bias."""
        if f"{name}.weight" in self._constants:
            weights = self._get(f"{name}.weight")
            return weights, np.zeros(len(weights), np.float32)
        weights = self._get(f"{name}.0.weight")
        gain, bias, mean, variance = (
            self._get(f"{name}.1.{part}").reshape(len(weights))
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        gain = np.asarray(gain / np.sqrt(variance + np.float32(_EPSILON)), np.float32)
        return weights.reshape(len(weights), -1) * gain[:, None], bias - mean * gain

    def _matrix(self, name: str, inputs: int) -> F32:
        weights = self._get(name)
        return np.ascontiguousarray(_padded(weights.reshape(len(weights), inputs).T).T)

    def _get(self, name: str) -> F32:
        return np.array(self._constants[name].get_data(), np.float32, ndmin=1)


def _next(node: Any) -> Any:
    """The one node that uses this one's output."""
    (user,) = node.output(0).get_target_inputs()
    return user.get_node()


def _padded(array: F32) -> F32:
    """Along its first axis."""
    return np.concatenate([array, np.zeros((-len(array) % CHANNELS, *array.shape[1:]), np.float32)])


def _by_group(taps: F32) -> F32:
    return np.ascontiguousarray(_padded(taps).reshape(-1, CHANNELS, taps.shape[1]).transpose(0, 2, 1))
