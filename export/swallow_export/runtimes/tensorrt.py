"""TensorRT in FP16, fed through CUDA's runtime API without PyTorch."""

import ctypes
import logging
import math
from typing import Any

import numpy as np

from swallow_core.errors import UserError
from swallow_core.places import engine_dir
from swallow_export.runtimes.base import InferenceError, Runtime, import_failure
from swallow_export.runtimes.tensorrt_engine import load_engine
from swallow_kernels.jit import F32

log = logging.getLogger(__name__)


class TensorRt(Runtime):
    """Everything is allocated once, and lives as long as the process."""

    name = "tensorrt"
    precision = arithmetic = "fp16"
    on_gpu = True

    def __init__(self, network: bytes) -> None:
        try:
            import tensorrt as trt
            from cuda.bindings import runtime as cuda
        except (ImportError, OSError) as error:
            cure = "Install TensorRT, and swallowd with its tensorrt-cu12 or tensorrt-cu13 extra."
            if "libnvdla_compiler" in str(error):
                cure = "Run `sudo apt install nvidia-l4t-dla-compiler`."
            raise import_failure("tensorrt", error, cure) from None
        if tuple(int(part) for part in trt.__version__.split(".")[:2]) < (10, 3):
            raise UserError(f"TensorRT {trt.__version__} is too old. Install 10.3 or later.")
        self._cuda = cuda
        try:
            # By default a core spins while it waits for the GPU.
            _checked(cuda.cudaSetDeviceFlags(cuda.cudaDeviceScheduleBlockingSync))
            device = _checked(cuda.cudaGetDeviceProperties(0))
        except (InferenceError, RuntimeError) as error:
            raise UserError(f"There is no usable NVIDIA GPU: {error}") from None
        gpu = f"{device.name.split(bytes(1))[0].decode()} (SM {device.major}.{device.minor})"

        self._logger = trt.Logger(trt.Logger.WARNING)
        self._runtime = trt.Runtime(self._logger)
        self._engine = load_engine(trt, self._runtime, self._logger, network, gpu=gpu, cache_dir=engine_dir())
        self._context = self._engine.create_execution_context()
        if self._context is None:
            raise UserError("TensorRT cannot start the engine. The GPU may be out of memory.")
        self._stream = _checked(cuda.cudaStreamCreate())
        names = [self._engine.get_tensor_name(index) for index in range(self._engine.num_io_tensors)]
        buffers = {self._engine.get_tensor_mode(name): self._bind(name) for name in names}
        self._input, self._output = buffers[trt.TensorIOMode.INPUT], buffers[trt.TensorIOMode.OUTPUT]
        self._graph: Any = None
        # TensorRT finishes setting up in its first run, which cannot be captured.
        self._run(np.zeros_like(self._input[0]))
        self._graph = self._capture()

    def _capture(self) -> Any:
        """The copies and every layer as one CUDA graph. For a small network, launching is most of the cost."""
        cuda, stream = self._cuda, self._stream
        _checked(cuda.cudaStreamBeginCapture(stream, cuda.cudaStreamCaptureMode.cudaStreamCaptureModeThreadLocal))
        try:
            try:
                self._enqueue()
            finally:
                graph = _checked(cuda.cudaStreamEndCapture(stream))
            return _checked(cuda.cudaGraphInstantiate(graph, 0))
        except InferenceError as error:
            log.warning("The engine runs without a CUDA graph: %s", error)
            return None

    def _bind(self, name: str) -> tuple[F32, int]:
        """A pinned array on the host, and the address of its twin on the GPU."""
        shape = tuple(self._engine.get_tensor_shape(name))
        floats = ctypes.c_float * math.prod(shape)
        host = floats.from_address(_checked(self._cuda.cudaMallocHost(ctypes.sizeof(floats))))
        device = _checked(self._cuda.cudaMalloc(ctypes.sizeof(floats)))
        if not self._context.set_tensor_address(name, device):
            raise UserError(f"TensorRT refused the buffer for {name}.")
        return np.ctypeslib.as_array(host).reshape(shape), device

    def _run(self, inputs: F32) -> F32:
        self._input[0][...] = inputs
        if self._graph is None:
            self._enqueue()
        else:
            _checked(self._cuda.cudaGraphLaunch(self._graph, self._stream))
        _checked(self._cuda.cudaStreamSynchronize(self._stream))
        return self._output[0].copy()

    def _enqueue(self) -> None:
        cuda, stream, kinds = self._cuda, self._stream, self._cuda.cudaMemcpyKind
        host, device = self._input
        _checked(cuda.cudaMemcpyAsync(device, host.ctypes.data, host.nbytes, kinds.cudaMemcpyHostToDevice, stream))
        if not self._context.execute_async_v3(int(stream)):
            raise InferenceError("TensorRT could not run the engine.")
        host, device = self._output
        _checked(cuda.cudaMemcpyAsync(host.ctypes.data, device, host.nbytes, kinds.cudaMemcpyDeviceToHost, stream))


def _checked(result: tuple[Any, ...]) -> Any:
    if int(result[0]):
        raise InferenceError(f"CUDA reports {result[0].name}.")
    return result[-1]
