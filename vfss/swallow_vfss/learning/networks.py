"""A U-Net (Ronneberger and others, 2015) and an Xception (Chollet, 2017), each full-size or narrow."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from swallow_core.errors import UserError
from swallow_vfss.model import Size


def unet(size: Size) -> nn.Module:
    return UNet((64, 128, 256, 512, 1024), stride=1) if size == "full" else UNet((8, 16, 32, 48, 64), stride=2)


def xception(size: Size, layers: int = 1) -> "Xception":
    if size == "full":
        return Xception(layers, (32, 64, 128, 256, 728, 1024, 1536, 2048), middle_blocks=8)
    return Xception(layers, (8, 16, 24, 48, 64, 96, 128, 128), middle_blocks=2)


def _twice(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        *(
            nn.Conv2d(inputs, outputs, 2 * stride + 1, stride, stride, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(True),
        ),
        *(nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True)),
    )


def _quick_to_train(x: Tensor, training: bool) -> Tensor:
    return x.to(memory_format=torch.channels_last) if training else x


class UNet(nn.Module):
    """With a `stride`, it works at that much less than its input's size, and its answer is interpolated."""

    def __init__(self, widths: Sequence[int], *, stride: int) -> None:
        super().__init__()
        self.stride, steps = stride, list(pairwise(widths))
        self.first = _twice(1, widths[0], stride)
        self.down = nn.ModuleList(_twice(narrow, wide) for narrow, wide in steps)
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(wide, narrow, 2, 2) for narrow, wide in reversed(steps))
        self.up = nn.ModuleList(_twice(2 * narrow, narrow) for narrow, _ in reversed(steps))
        self.last = nn.Conv2d(widths[0], 1, 1)
        nn.init.constant_(self.last.bias, -3)  # type: ignore[arg-type]

    def forward(self, x: Tensor) -> Tensor:
        x, skipped = self.first(_quick_to_train(x, self.training)), []
        for down in self.down:
            skipped.append(x)
            x = down(functional.max_pool2d(x, 2))
        for enlarge, up in zip(self.enlarge, self.up, strict=True):
            x = up(torch.cat([enlarge(x), skipped.pop()], dim=1))
        return functional.interpolate(self.last(x), scale_factor=float(self.stride), mode="bilinear")


class _Separable(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, inputs, 3, 1, 1, groups=inputs, bias=False)
        self.pointwise = nn.Conv2d(inputs, outputs, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return torch.as_tensor(self.pointwise(self.conv1(x)))


class _Block(nn.Module):
    """One that changes the width also halves the picture."""

    def __init__(self, widths: Sequence[int], *, first: bool = False) -> None:
        super().__init__()
        layers = [layer for a, b in pairwise(widths) for layer in (nn.ReLU(), _Separable(a, b), nn.BatchNorm2d(b))]
        self.halves = widths[0] != widths[-1]
        self.rep = nn.Sequential(*layers[first:], *[nn.MaxPool2d(3, 2, 1)] * self.halves)
        if self.halves:
            self.skip, self.skipbn = nn.Conv2d(widths[0], widths[-1], 1, 2, bias=False), nn.BatchNorm2d(widths[-1])

    def forward(self, x: Tensor) -> Tensor:
        return torch.as_tensor(self.rep(x) + (self.skipbn(self.skip(x)) if self.halves else x))


class Xception(nn.Module):
    """It scores each side of the spine, one of them mirrored, and the higher counts. So facing does not matter.

    Its layers are named as in timm's `legacy_xception`, so that those weights load.
    """

    def __init__(self, layers: int, widths: Sequence[int], *, middle_blocks: int) -> None:
        super().__init__()
        stem, *entry, leaving, wide, widest = widths
        self.conv1, self.bn1 = nn.Conv2d(layers, stem, 3, 2, 1, bias=False), nn.BatchNorm2d(stem)
        self.conv2, self.bn2 = nn.Conv2d(stem, entry[0], 3, 1, 1, bias=False), nn.BatchNorm2d(entry[0])
        flow = [(a, b, b) for a, b in pairwise(entry)] + [(entry[-1],) * 4] * middle_blocks
        for number, block in enumerate([*flow, (entry[-1], entry[-1], leaving)], 1):
            self.add_module(f"block{number}", _Block(block, first=number == 1))
        self.conv3, self.bn3 = _Separable(leaving, wide), nn.BatchNorm2d(wide)
        self.conv4, self.bn4 = _Separable(wide, widest), nn.BatchNorm2d(widest)
        self.fc = nn.Linear(widest, 1)

    def forward(self, x: Tensor) -> Tensor:
        half = (x.shape[-1] + 1) // 2
        x = _quick_to_train(torch.cat([x[..., -half:], x[..., :half].flip(-1)]), self.training)
        x = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())).relu()
        for block in self.children():
            x = block(x) if isinstance(block, _Block) else x
        x = self.bn4(self.conv4(self.bn3(self.conv3(x)).relu())).relu()
        return torch.as_tensor(self.fc(x.mean(dim=(2, 3))).view(2, -1, 1).amax(dim=0))

    def load_imagenet(self, path: Path) -> None:
        """The colour filters are summed into grey ones. The change starts with none, and the last layer is new."""
        try:
            weights = {name: value for name, value in load_file(path).items() if not name.startswith("fc.")}
            grey = weights["conv1.weight"].sum(dim=1, keepdim=True)
            weights["conv1.weight"] = functional.pad(grey, (0, 0, 0, 0, 0, self.conv1.in_channels - 1))
            self.load_state_dict(weights | self.fc.state_dict(prefix="fc."))
        except (SafetensorError, KeyError, RuntimeError, IndexError):
            raise UserError(
                f"{path} must be timm's legacy_xception as safetensors, and the size must be full."
            ) from None
