"""PyTorch to ONNX and back. Weights keep their names and are not folded, so training can load them again."""

import contextlib
import io
import logging
import warnings
from typing import Any

import numpy as np
import onnx
import torch
from onnxscript import optimizer
from torch import nn

from swallow_core.errors import UserError
from swallow_export.model.folder import CHECK, NETWORK
from swallow_export.runtimes.openvino import OpenVino
from swallow_kernels.jit import F32
from swallow_training.fitting.loop import predict

_OPSET = 18  # TensorRT 10.3 reads it, and it has no Swish operator, which only TensorRT 11 does.


def to_onnx(network: nn.Module, example: F32) -> tuple[bytes, F32]:
    """The graph, and PyTorch's output for `example`, which the graph is checked to give too."""
    inputs = torch.from_numpy(example)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore", FutureWarning)
        program = torch.onnx.export(
            network.eval(),
            (inputs,),
            input_names=["input"],
            output_names=["output"],
            opset_version=_OPSET,
            optimize=False,
        )
    assert program
    model = program.model_proto
    # A 3D convolution without a bias is given one of zeros, in a shape that no runtime accepts.
    zeros = {node.output[0] for node in model.graph.node if node.op_type == "Expand"}
    for node in model.graph.node:
        if node.op_type == "Conv" and node.input[-1] in zeros:
            del node.input[-1]
    optimizer.remove_unused_nodes(model)
    # The exporter notes the path of every source file on the machine that ran it.
    graph = model.graph
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer]
    for part in parts:
        del part.metadata_props[:]
    content = model.SerializeToString()
    expected = predict(network, inputs).numpy().ravel()
    error = np.abs(OpenVino(content)(example) - expected).max()
    if error > 1e-3 * max(np.abs(expected).max(), 1):
        raise UserError(f"The exported network differs from PyTorch's by {error:.3g}.")
    return content, expected


def network_files(network: nn.Module, examples: torch.Tensor) -> dict[str, bytes]:
    """A model folder's network, and its known answer to the first of `examples`."""
    # Half precision keeps the stored input small, and is applied before the answer is worked out.
    example = examples[:1].numpy().astype(np.float16)
    content, answer = to_onnx(network, example.astype(np.float32))
    np.savez_compressed(check := io.BytesIO(), input=example, output=answer)
    return {NETWORK: content, CHECK: check.getvalue()}


def load_weights(network: nn.Module, content: bytes) -> None:
    stored = {tensor.name: tensor for tensor in onnx.load_from_string(content).graph.initializer}
    for name, value in network.state_dict().items():
        if name.endswith("num_batches_tracked"):
            continue
        if name not in stored or tuple(stored[name].dims) != value.shape or stored[name].external_data:
            raise UserError(f"The model's weights do not fit its card's network, at {name}.")
        value.copy_(torch.tensor(onnx.numpy_helper.to_array(stored[name])))
