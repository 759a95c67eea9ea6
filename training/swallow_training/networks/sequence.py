"""The sequence model. `swallow_core.detection.sequence` describes its input and output."""

import torch
from torch import Tensor, nn

from swallow_core.detection.sequence import OUTPUTS, input_shape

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
        return torch.as_tensor(self.layers(_INPUT_SCALE * torch.tanh(history / _INPUT_SCALE)))
