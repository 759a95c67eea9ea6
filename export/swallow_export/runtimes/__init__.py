"""Choosing a runtime, and proving it against the model's known answer before it is trusted."""

import logging
from collections.abc import Callable
from importlib import metadata
from typing import Any

import numpy as np

from swallow_core.errors import UserError
from swallow_export.model.folder import NETWORK, ModelFolder
from swallow_export.runtimes.base import Runtime, RuntimeName, UnavailableError
from swallow_export.runtimes.numba_x3d import NumbaX3d
from swallow_export.runtimes.onnxruntime_gpu import OnnxRuntimeGpu
from swallow_export.runtimes.openvino import OpenVino
from swallow_export.runtimes.tensorrt import TensorRt

__all__ = ["RuntimeName", "open_runtime"]

log = logging.getLogger(__name__)

_BEST_FIRST: dict[str, Callable[[bytes], Runtime]] = {
    TensorRt.name: TensorRt,
    OnnxRuntimeGpu.name: OnnxRuntimeGpu,
    NumbaX3d.name: NumbaX3d,
    OpenVino.name: OpenVino,
}
_TOLERANCE = {"fp32": 1e-3, "fp16": 3e-2}  # Of the largest output.


def open_runtime(model: ModelFolder[Any], name: RuntimeName = "auto") -> Runtime:
    """`auto` takes the best runtime that works, and `cpu` the best without a GPU. A named one never falls back."""
    *preferred, last = {"auto": list(_BEST_FIRST), "cpu": [NumbaX3d.name, OpenVino.name]}.get(name, [name])
    failures = []
    for candidate in preferred:
        # Its CPU build has the same import name, and would take 30 MB only to say that it has no CUDA.
        if candidate == OnnxRuntimeGpu.name and not any(metadata.distributions(name=candidate)):
            continue
        try:
            runtime = _proven(model, candidate)
            break
        except UnavailableError as error:
            log.debug("Not using %s: %s", candidate, error)
        except UserError as error:
            log.warning("Not using %s: %s", candidate, error)
            failures.append(f"{candidate}: {error}")
    else:
        runtime = _proven(model, last)
    runtime.better_ones_failed = failures
    return runtime


def _proven(model: ModelFolder[Any], name: str) -> Runtime:
    runtime = _BEST_FIRST[name](model.files[NETWORK])
    inputs, expected = model.known_answer()
    if (inputs.shape, *expected.shape) != model.shapes:
        raise UserError(f"The card in {model.folder} does not describe its network's input and output.")
    outputs = runtime(inputs)
    error = float(np.abs(outputs - expected).max()) if outputs.shape == expected.shape else np.inf
    if not error <= _TOLERANCE[runtime.precision] * max(float(np.abs(expected).max()), 1):
        raise UserError(f"{name} gets the model's known answer wrong by {error:.3g}, so it cannot be trusted.")
    return runtime
