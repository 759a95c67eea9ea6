import numpy as np
import pytest
import torch
from torch import nn

from swallow_core.detection import sequence
from swallow_core.errors import UserError
from swallow_export.model.card import NetworkSpec
from swallow_export.model.folder import NETWORK, Model
from swallow_export.runtimes.base import UnavailableError
from swallow_export.runtimes.numba_x3d import NumbaX3d, fits_processor
from swallow_export.runtimes.openvino import OpenVino
from swallow_training.cli.making import ACTIVATIONS, NETWORKS
from swallow_training.data.clips import CLASSES
from swallow_training.evaluation.explanation import attribute
from swallow_training.fitting.loop import predict
from swallow_training.fitting.onnx_export import load_weights, to_onnx
from swallow_training.fitting.window_task import split_outputs
from swallow_training.networks import build_network
from swallow_training.networks.depthwise import Depthwise
from swallow_training.networks.sequence import SequenceNetwork


def build(architecture, activation="relu", size_px=32):
    spec = NetworkSpec(architecture=architecture, activation=activation, slope=0.2, classes=CLASSES, timing=False)
    return build_network(spec, frames=8, size_px=size_px)


def bundled():
    model = Model.load()
    network = build_network(model.card.network, frames=8, size_px=model.settings.encoding.size_px)
    load_weights(network, model.files[NETWORK])
    return network.eval(), model


@pytest.mark.parametrize(
    ("architecture", "count"),
    [
        ("x3d", 2_990_634),
        ("x3d-compact", 719_962),
        ("r2plus1d", 31_299_819),
        ("slowfast", 61_913_216),
        ("timesformer", 120_871_688),
        ("vivit", 2_853_512),
    ],
)
def test_parameter_counts_at_the_papers_size(architecture, count):
    with torch.device("meta"):
        assert sum(weights.numel() for weights in build(architecture, size_px=224).parameters()) == count


@pytest.mark.parametrize(
    ("architecture", "activation"),
    [(name, "relu") for name in NETWORKS] + [("x3d-compact", name) for name in ACTIVATIONS[1:]],
)
def test_each_network_learns_exports_agrees_with_pytorch_and_loads_again(architecture, activation):
    torch.manual_seed(0)
    network, inputs, targets = build(architecture, activation), torch.randn(2, 1, 8, 32, 32), torch.tensor([0, 5])
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm3d):
            layer.momentum = 0.5

    def loss():
        torch.manual_seed(1)  # The same dropout each time.
        return nn.functional.cross_entropy(network(inputs), targets)

    (before := loss()).backward()
    assert all(weights.grad is not None for weights in network.parameters())
    nn.utils.clip_grad_norm_(network.parameters(), 1)
    torch.optim.SGD(network.parameters(), 1e-3).step()
    assert loss() < before

    content, _ = to_onnx(network, inputs[:1].numpy())
    expected = predict(network, inputs).numpy()
    assert abs(expected[0] - expected[1]).max() > 1e-4 * abs(expected).max()
    np.testing.assert_allclose(OpenVino(content)(inputs[1:].numpy()), expected[1], atol=2e-5 * abs(expected).max())
    if architecture.startswith("x3d") and activation.endswith("relu") and fits_processor():
        np.testing.assert_allclose(NumbaX3d(content)(inputs[1:].numpy()), expected[1], atol=1e-3 * abs(expected).max())
    else:
        with pytest.raises(UnavailableError):
            NumbaX3d(content)
    load_weights(again := build(architecture, activation), content)
    np.testing.assert_allclose(predict(again.eval(), inputs), expected, atol=1e-6)


def test_the_bundled_weights_load_and_give_their_known_answer():
    network, model = bundled()
    inputs, expected = model.known_answer()
    np.testing.assert_allclose(predict(network, torch.from_numpy(inputs))[0], expected, atol=1e-3)
    with pytest.raises(UserError, match="do not fit"):
        load_weights(build("x3d"), model.files[NETWORK])


@pytest.mark.parametrize(("kernel", "stride"), [((3, 3, 3), 1), ((3, 3, 3), (1, 2, 2)), ((5, 1, 1), 1)])
def test_our_depthwise_gradients_are_pytorchs(kernel, stride):
    torch.manual_seed(0)
    layer = Depthwise(11, 11, kernel, stride, tuple(size // 2 for size in kernel), groups=11, bias=False)
    inputs = torch.randn(2, 11, 4, 7, 6, requires_grad=True)
    ours, theirs = (
        torch.autograd.grad(layer.train(mode)(inputs).square().sum(), (inputs, layer.weight)) for mode in (True, False)
    )
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-4)


def test_an_explanation_adds_up_to_the_score_that_it_explains():
    network, model = bundled()
    inputs, _ = model.known_answer()
    logits = predict(network, torch.from_numpy(np.concatenate([inputs, 0 * inputs])))
    odds = split_outputs(logits).swallowing.logsumexp(1)
    parts = attribute(network, inputs, lambda outputs: split_outputs(outputs).swallowing[0].logsumexp(0))
    assert parts.sum() == pytest.approx((odds[0] - odds[1]).item(), rel=0.1)


def test_the_sequence_model_gives_the_newest_step_alike_from_a_short_history_and_a_long_one():
    torch.manual_seed(0)
    network, history = SequenceNetwork(7).eval(), torch.randn(2, sequence.input_shape(7)[1], sequence.STEPS + 5)
    assert torch.allclose(network(history[..., 5:]), network(history)[..., -1:], atol=1e-5)
