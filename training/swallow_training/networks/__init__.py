"""The paper's five video networks and the compact X3D. Each maps (batch, 1, frames, size, size) to logits."""

from torch import nn

from swallow_core.errors import UserError
from swallow_export.model.card import NetworkSpec
from swallow_training.networks import layers
from swallow_training.networks.r2plus1d import r2plus1d
from swallow_training.networks.slowfast import SlowFast
from swallow_training.networks.transformers import timesformer, vivit
from swallow_training.networks.x3d import x3d

_X3D_PRESETS = {
    "x3d": {"width": 2.0, "depth": 2.2, "dropout": 0.5},
    "x3d-compact": {"width": 1.0, "depth": 1.0, "dropout": 0.2},
}


def build_network(spec: NetworkSpec, *, frames: int, size_px: int) -> nn.Module:
    """`frames` counts each layer of the input."""
    if spec.architecture in _X3D_PRESETS:
        activation = layers.activation(spec.activation, spec.slope)
        timed = frames if spec.sequence else None
        return x3d(outputs=spec.outputs, activation=activation, frames=timed, **_X3D_PRESETS[spec.architecture])
    if spec.activation != "relu":
        raise UserError(f"Only X3D's activation can be chosen. {spec.architecture} keeps its own.")
    if spec.architecture == "slowfast":
        return SlowFast(outputs=spec.outputs)
    if spec.architecture == "r2plus1d":
        return r2plus1d(outputs=spec.outputs)
    if spec.architecture == "timesformer":
        return timesformer(outputs=spec.outputs, frames=frames, size_px=size_px)
    if spec.architecture == "vivit":
        return vivit(outputs=spec.outputs, frames=frames, size_px=size_px)
    raise UserError(f"This release does not know the network {spec.architecture}. Upgrade swallowd.")
