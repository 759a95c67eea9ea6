"""The sequence model. `swallow_core.detection.sequence` describes its input and output."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from swallow_core.detection.sequence import OUTPUTS, STEPS, input_shape

_CHANNELS, _DROPOUT = 80, 0.2
_DILATIONS = (1, 2, 4, 8, 16)  # With kernels of three, they reach over `STEPS` windows.
_INPUT_SCALE = 3.0  # Confident logits are squashed, so that they do not drown the heights.


class _Block(nn.Module):
    """It has no padding, so its output is shorter than its input and each step depends only on earlier ones."""

    def __init__(self, dilation: int) -> None:
        super().__init__()
        self._lost = 2 * dilation
        self.branch = nn.Sequential(
            nn.Conv1d(_CHANNELS, _CHANNELS, 3, dilation=dilation, bias=False),
            nn.BatchNorm1d(_CHANNELS),
            nn.SiLU(),
            nn.Dropout1d(_DROPOUT),
            nn.Conv1d(_CHANNELS, _CHANNELS, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.as_tensor(x[..., self._lost :] + self.branch(x))

    def halving(self, x: Tensor) -> Tensor:
        """From just the steps that the newest output rests on to those that the next block needs: every second."""
        convolved = functional.conv1d(x, self.branch.get_parameter("0.weight"), stride=2)
        return torch.as_tensor(x[..., 2::2] + self.branch[1:](convolved))


class SequenceNetwork(nn.Module):
    """From (batch, values, steps) to (batch, OUTPUTS, steps - STEPS + 1)."""

    def __init__(self, frames: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv1d(input_shape(frames)[1], _CHANNELS, 1),
            nn.SiLU(),
            *map(_Block, _DILATIONS),
            nn.Conv1d(_CHANNELS, 2 * _CHANNELS, 1),
            nn.SiLU(),
            nn.Conv1d(2 * _CHANNELS, OUTPUTS, 1),
        )

    def forward(self, history: Tensor) -> Tensor:
        x, newest_only = _INPUT_SCALE * torch.tanh(history / _INPUT_SCALE), history.shape[-1] == STEPS
        for layer in self.layers:
            x = layer.halving(x) if newest_only and isinstance(layer, _Block) else layer(x)
        return x
