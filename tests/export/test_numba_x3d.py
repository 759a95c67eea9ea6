import logging
import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from swallow_export.model.card import NetworkSpec
from swallow_export.model.folder import FINDER, NETWORK, Model
from swallow_export.runtimes import NumbaX3d, OpenVino, open_runtime
from swallow_export.runtimes.base import InferenceError, UnavailableError
from swallow_export.runtimes.numba_x3d import fits_processor
from swallow_training.data.clips import CLASSES
from swallow_training.fitting.loop import predict
from swallow_training.fitting.onnx_export import to_onnx
from swallow_training.networks import build_network

pytestmark = pytest.mark.skipif(not fits_processor(), reason="This needs a processor with AVX2.")


def exported(activation, size_px):
    """With batch normalisation fitted to the inputs, so that every layer's weights show in the output."""
    torch.manual_seed(size_px)
    spec = NetworkSpec(architecture="x3d-compact", activation=activation, slope=0.2, classes=CLASSES, timing=False)
    network, inputs = build_network(spec, frames=8, size_px=size_px), torch.randn(6, 1, 8, size_px, size_px)
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm3d):
            layer.momentum = 1
            torch.nn.init.uniform_(layer.weight, 0.2, 0.8)
            torch.nn.init.normal_(layer.bias, 0, 0.3)
    network(inputs)
    return to_onnx(network, inputs[:1].numpy())[0], inputs.numpy(), predict(network, inputs).numpy()


def test_it_agrees_with_pytorch_at_an_odd_size():
    content, inputs, expected = exported("leaky_relu", 37)
    runtime = NumbaX3d(content)
    outputs = [runtime(window[None]) for window in inputs]
    np.testing.assert_allclose(outputs, expected, atol=0.005 * expected.std(axis=0).mean())
    with pytest.raises(InferenceError, match="frames of 37 px"):
        runtime(Model.load().known_answer()[0])


def test_it_agrees_with_openvino_on_inputs_of_any_scale():
    model, rng = Model.load(), np.random.default_rng(0)
    ours, theirs, known = NumbaX3d(model.files[NETWORK]), OpenVino(model.files[NETWORK]), model.known_answer()[0]
    noise = rng.uniform(-1, 1, known.shape).astype(np.float32)
    for inputs in (known, -known, 0 * noise, 1e-20 * noise, noise, np.sign(noise), noise * (noise > 0.999), 30 * noise):
        expected = theirs(inputs)
        np.testing.assert_allclose(ours(inputs), expected, atol=1e-3 * abs(expected).max())


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_one_input_that_is_not_a_number_is_fatal(value):
    model = Model.load()
    inputs = model.known_answer()[0].copy()
    inputs[0, 0, 0, 20, 20] = value
    with pytest.raises(InferenceError, match="not numbers"):
        open_runtime(model, "numba")(inputs)


def test_other_networks_go_to_openvino_without_a_warning(caplog):
    model = Model.load()
    with pytest.raises(UnavailableError, match="is for X3D"):
        NumbaX3d(model.files[FINDER])
    content, inputs, expected = exported("gelu", model.settings.encoding.size_px)

    class Other:
        files, shapes = {NETWORK: content}, (inputs[:1].shape, len(CLASSES))

        def known_answer(self):
            return inputs[:1], expected[0]

    with caplog.at_level(logging.WARNING):
        assert (open_runtime(model).name, open_runtime(Other()).name) == ("numba", "openvino")
    assert "numba" not in caplog.text


def test_a_processor_without_avx2_gets_openvino():
    code = "from swallow_export import runtimes as r; import swallow_export.model.folder as f; "
    code += "print(r.open_runtime(f.Model.load()).name)"
    env = os.environ | {"NUMBA_CPU_NAME": "generic"}
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True) == "openvino\n"
