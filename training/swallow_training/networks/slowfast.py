"""SlowFast on ResNet-101 (Feichtenhofer and others, 2019) with one input channel. No kept library has it."""

import torch
from torch import Tensor, nn

from swallow_training.networks.layers import ChannelsLast, Mean, Residual, normed

_ALPHA = 4  # The slow pathway takes one frame in this many.
_BETA = 8  # And has this many times the channels.
_BLOCKS = (3, 4, 23, 3)


class SlowFast(nn.Module):
    def __init__(self, *, outputs: int) -> None:
        super().__init__()
        self.slow = nn.ModuleList([_stem(64, 1)])
        self.fast = nn.ModuleList([_stem(64 // _BETA, 5)])
        self.lateral = nn.ModuleList()
        slow = 64
        for stage, blocks in enumerate(_BLOCKS):
            fast, inner, step = slow // _BETA, 64 << stage, 2 if stage else 1
            self.lateral.append(nn.Sequential(normed(fast, 2 * fast, (5, 1, 1), (_ALPHA, 1, 1)), nn.ReLU()))
            self.slow.append(_stage(slow + 2 * fast, inner, blocks, step, span=3 if stage >= 2 else 1))
            self.fast.append(_stage(fast, inner // _BETA, blocks, step, span=3))
            slow = 4 * inner
        self.mean = Mean()
        self.head = nn.Sequential(nn.Flatten(), nn.Dropout(0.5), nn.Linear(slow + slow // _BETA, outputs))

    def forward(self, clip: Tensor) -> Tensor:
        slow, fast = self.slow[0](clip[:, :, ::_ALPHA]), self.fast[0](clip)
        for stage, lateral in enumerate(self.lateral, start=1):
            slow, fast = self.slow[stage](torch.cat([slow, lateral(fast)], dim=1)), self.fast[stage](fast)
        return torch.as_tensor(self.head(torch.cat([self.mean(slow), self.mean(fast)], dim=1)))


def _stem(channels: int, span: int) -> nn.Sequential:
    pool = nn.MaxPool3d((1, 3, 3), (1, 2, 2), (0, 1, 1))
    return nn.Sequential(ChannelsLast(), normed(1, channels, (span, 7, 7), (1, 2, 2)), nn.ReLU(), pool)


def _stage(inputs: int, inner: int, blocks: int, step: int, *, span: int) -> nn.Sequential:
    stage = nn.Sequential()
    for index in range(blocks):
        stride = (1, step, step) if index == 0 else (1, 1, 1)
        branch = nn.Sequential(
            normed(inputs, inner, (span, 1, 1)),
            nn.ReLU(),
            normed(inner, inner, (1, 3, 3), stride),
            nn.ReLU(),
            normed(inner, 4 * inner, (1, 1, 1)),
        )
        shortcut = normed(inputs, 4 * inner, (1, 1, 1), stride) if index == 0 else nn.Identity()
        stage.append(Residual(branch, shortcut, nn.ReLU()))
        inputs = 4 * inner
    return stage
