"""OpenVINO on the CPU, the runtime of the base install."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from swallow_core.errors import UserError
from swallow_export.privacy import import_quietly
from swallow_export.runtimes.base import InferenceError, Runtime, last_line
from swallow_kernels.jit import F32

_OPTIONS = {
    "PERFORMANCE_HINT": "LATENCY",
    # Left alone it picks bfloat16 or FP16 on some processors, and a model's pass holds for one precision.
    "INFERENCE_PRECISION_HINT": "f32",
    # A second thread costs more CPU time than it saves on networks this small.
    "INFERENCE_NUM_THREADS": 1,
    "ENABLE_CPU_PINNING": False,
}


@cache
def _core() -> Any:
    return import_quietly("openvino").Core()


@contextmanager
def _loading() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError) as error:
        raise UserError(f"OpenVINO cannot load the network: {last_line(error)}") from None


def read_graph(network: bytes) -> Any:
    with _loading():
        return _core().read_model(network)


class OpenVino(Runtime):
    name = "openvino"
    precision = arithmetic = "fp32"

    def __init__(self, network: bytes) -> None:
        with _loading():
            self._request = _core().compile_model(read_graph(network), "CPU", _OPTIONS).create_infer_request()
            self._input = self._request.get_input_tensor().data
            self._output: F32 = self._request.get_output_tensor().data

    def _run(self, inputs: F32) -> F32:
        try:
            self._input[...] = inputs
            self._request.infer(share_outputs=True)
        except (RuntimeError, ValueError) as error:
            raise InferenceError(f"OpenVINO failed: {last_line(error)}") from None
        return self._output.copy()
