"""Pieces that the video networks share."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from swallow_training.networks.depthwise import Depthwise

MakeActivation = Callable[[int], nn.Module]
"""From a number of channels."""
Triple = tuple[int, int, int]


class Gated(nn.Module):
    """GLU. The layer before it is the linear half, so only the gate has weights of its own."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gate = nn.Conv3d(channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        return x * torch.sigmoid(self.gate(x))


def activation(name: str, slope: float) -> MakeActivation:
    makers: dict[str, MakeActivation] = {
        "relu": lambda _: nn.ReLU(inplace=True),
        "leaky_relu": lambda _: nn.LeakyReLU(slope),
        "gelu": lambda _: nn.GELU(),
        "elu": lambda _: nn.ELU(),
        "silu": lambda _: nn.SiLU(),
        "glu": Gated,
    }
    return makers[name]


def convolution(inputs: int, outputs: int, kernel: Triple, stride: Triple = (1, 1, 1), groups: int = 1) -> nn.Conv3d:
    padding = (kernel[0] // 2, kernel[1] // 2, kernel[2] // 2)
    layer = (Depthwise if groups > 1 else nn.Conv3d)(
        inputs, outputs, kernel, stride, padding, groups=groups, bias=False
    )
    nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    return layer


def normed(inputs: int, outputs: int, kernel: Triple, stride: Triple = (1, 1, 1), groups: int = 1) -> nn.Sequential:
    return nn.Sequential(convolution(inputs, outputs, kernel, stride, groups), nn.BatchNorm3d(outputs))


class Residual(nn.Module):
    def __init__(self, branch: nn.Sequential, shortcut: nn.Module, after: nn.Module) -> None:
        super().__init__()
        self.branch, self.shortcut, self.after = branch, shortcut, after
        # A block that starts close to the identity trains faster.
        nn.init.constant_([m for m in branch.modules() if isinstance(m, nn.BatchNorm3d)][-1].weight, 0.2)

    def forward(self, x: Tensor) -> Tensor:
        return torch.as_tensor(self.after(self.branch(x) + self.shortcut(x)))


class Mean(nn.Module):
    def __init__(self, *, over_time: bool = True) -> None:
        super().__init__()
        self._dimensions = (2, 3, 4) if over_time else (3, 4)

    def forward(self, x: Tensor) -> Tensor:
        return x.mean(dim=self._dimensions, keepdim=True)


class ChannelsLast(nn.Module):
    """Convolutions train more than twice as fast in this layout. It changes no value, and is left out of a graph."""

    def forward(self, x: Tensor) -> Tensor:
        return x if torch.compiler.is_exporting() else x.to(memory_format=torch.channels_last_3d)
