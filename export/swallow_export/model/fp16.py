"""The FP16 form of a network. From TensorRT 11 on, an engine's precision is whatever its ONNX file holds."""

import warnings

import onnx
from onnxconverter_common import float16
from onnxscript import optimizer

# A sum over a whole feature map can overflow half precision.
_KEEP_FP32 = ["ReduceMean", "GlobalAveragePool", "LayerNormalization", "Softmax"]


def to_fp16(network: bytes) -> bytes:
    """Inputs and outputs stay FP32."""
    # Batch normalisation is folded first, while its small variances still have their digits.
    folded = optimizer.optimize(onnx.load_from_string(network))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the float32 number .* will be truncated")
        half = float16.convert_float_to_float16(
            folded,
            max_finite_val=65504,
            keep_io_types=True,
            op_block_list=[*float16.DEFAULT_OP_BLOCK_LIST, *_KEEP_FP32],
        )
    return bytes(half.SerializeToString())
