"""The throat finder. `swallow_core.preprocessing.finder` describes its input and output."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from swallow_core.preprocessing.finder import FAR_MM, FOCAL_PX, VIEWS


def _layer(inputs: int, outputs: int, *, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class Finder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(_layer(4, 16, stride=2), _layer(16, 32, stride=2), _layer(32, 32))
        self.coarse = nn.Sequential(_layer(32, 48, stride=2), _layer(48, 48), _layer(48, 48, dilation=2))
        self.whole = nn.Sequential(_layer(48, 64, stride=2), _layer(64, 64))
        self.context = nn.Conv2d(48, 32, 1)
        self.merged = _layer(32, 32)
        self.heat = nn.Conv2d(32, 1, 1)
        self.view = nn.Sequential(nn.Linear(32 + 48 + 64, 96), nn.ReLU(), nn.Linear(96, len(VIEWS)))

    def forward(self, depth_mm: Tensor) -> Tensor:
        hole = (depth_mm == 0).to(depth_mm.dtype)
        range_mm = torch.where(depth_mm > 0, depth_mm.clamp(max=FAR_MM), FAR_MM)
        padded = functional.pad(range_mm, (1, 0, 1, 0), value=FAR_MM)
        # Slopes of the surface look the same at any range.
        slopes = [
            torch.tanh((range_mm - neighbour) / range_mm * (FOCAL_PX / 2))
            for neighbour in (padded[..., 1:, :-1], padded[..., :-1, 1:])
        ]
        features = torch.cat([2 - range_mm * (2 / FAR_MM), hole, *slopes], dim=1)
        fine = self.fine(features.contiguous(memory_format=torch.channels_last) if self.training else features)
        coarse = self.coarse(fine)
        merged = self.merged(fine + functional.interpolate(self.context(coarse), scale_factor=2.0))
        heat = self.heat(merged).flatten(1)
        weights = heat.softmax(dim=1).detach()[:, None]
        at_throat = (merged.flatten(2) * weights).sum(dim=2)
        around_throat = (functional.interpolate(coarse, scale_factor=2.0).flatten(2) * weights).sum(dim=2)
        summary = torch.cat([at_throat, around_throat, self.whole(coarse).amax(dim=(2, 3))], dim=1)
        return torch.cat([self.view(summary), heat], dim=1)
