"""ONNX Runtime on CUDA, with each of its silent ways back to the CPU closed."""

from swallow_core.errors import UserError
from swallow_export.privacy import import_quietly
from swallow_export.runtimes.base import InferenceError, Runtime, import_failure, last_line
from swallow_kernels.jit import F32

_CUDA = "CUDAExecutionProvider"


class OnnxRuntimeGpu(Runtime):
    name = "onnxruntime-gpu"
    precision = arithmetic = "fp32"
    on_gpu = True

    def __init__(self, network: bytes) -> None:
        try:
            ort = import_quietly("onnxruntime")
        except (ImportError, OSError) as error:
            raise import_failure("onnxruntime", error, "Install swallowd with its onnxruntime-gpu extra.") from None
        if _CUDA not in ort.get_available_providers():
            raise UserError(
                "The onnxruntime that is installed has no CUDA support. Uninstall both onnxruntime and "
                "onnxruntime-gpu, then install onnxruntime-gpu alone."
            )
        ort.preload_dlls()
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._session = ort.InferenceSession(network, options, [(_CUDA, {"use_tf32": "0"})], enable_fallback=0)
        except Exception as error:  # Its exceptions share no narrower base.
            raise UserError(f"ONNX Runtime cannot use the GPU: {last_line(error)}") from None
        if self._session.get_providers()[0] != _CUDA:
            raise UserError("ONNX Runtime cannot load CUDA. Check the driver, CUDA and cuDNN.")
        self._input_name = self._session.get_inputs()[0].name

    def _run(self, inputs: F32) -> F32:
        try:
            outputs: F32 = self._session.run(None, {self._input_name: inputs})[0]
        except Exception as error:
            raise InferenceError(f"ONNX Runtime failed: {last_line(error)}") from None
        return outputs
