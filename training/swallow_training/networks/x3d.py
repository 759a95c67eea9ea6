"""X3D (Feichtenhofer, 2020) with one input channel."""

import math

import torch
from torch import Tensor, nn

from swallow_training.networks.layers import ChannelsLast, MakeActivation, Mean, Residual, convolution, normed

_POINT = (1, 1, 1)


def x3d(
    *, outputs: int, activation: MakeActivation, width: float, depth: float, dropout: float, frames: int | None = None
) -> nn.Sequential:
    """`activation` takes the place of each ReLU outside the squeeze-excitation. The blocks' Swish stays.

    With `frames`, the head does not average over time, so that it can answer for each frame.
    """
    channels = _rounded(12 * width)
    layers: list[nn.Module] = [
        ChannelsLast(),
        convolution(1, channels, (1, 3, 3), (1, 2, 2)),
        normed(channels, channels, (5, 1, 1), groups=channels),
        activation(channels),
    ]
    for base, blocks in ((12, 1), (24, 2), (48, 5), (96, 3)):
        for index in range(math.ceil(blocks * depth)):
            layers.append(_block(channels, _rounded(base * width), index, activation))
            channels = _rounded(base * width)
    inner = int(2.25 * channels)
    layers += [normed(channels, inner, _POINT), activation(inner)]
    if frames:
        hidden, dropout = 256, 0
        layers += [Mean(over_time=False), nn.Conv3d(inner, hidden, (frames, 1, 1), bias=False)]
    else:
        hidden = 2048
        layers += [Mean(), convolution(inner, hidden, _POINT)]
    return nn.Sequential(*layers, activation(hidden), nn.Flatten(), nn.Dropout(dropout), nn.Linear(hidden, outputs))


def _block(inputs: int, outputs: int, index: int, activation: MakeActivation) -> Residual:
    inner, stride = int(2.25 * outputs), (1, 2, 2) if index == 0 else _POINT
    branch = nn.Sequential(
        normed(inputs, inner, _POINT),
        activation(inner),
        normed(inner, inner, (3, 3, 3), stride, groups=inner),
        SqueezeExcitation(inner) if index % 2 == 0 else nn.Identity(),
        nn.SiLU(),
        normed(inner, outputs, _POINT),
    )
    shortcut: nn.Module = nn.Identity()
    if index == 0:
        shortcut = (convolution if inputs == outputs else normed)(inputs, outputs, _POINT, stride)
    return Residual(branch, shortcut, activation(outputs))


class SqueezeExcitation(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        squeezed = _rounded(channels / 16)
        self.gate = nn.Sequential(Mean(), nn.Conv3d(channels, squeezed, 1), nn.ReLU(), nn.Conv3d(squeezed, channels, 1))

    def forward(self, x: Tensor) -> Tensor:
        return x * torch.sigmoid(self.gate(x))


def _rounded(channels: float) -> int:
    """To a multiple of 8, and never more than a tenth down."""
    nearest = max(8, int(channels + 4) // 8 * 8)
    return nearest + 8 if nearest < 0.9 * channels else nearest
