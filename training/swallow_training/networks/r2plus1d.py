"""R(2+1)D-18 (Tran and others, 2018) with one input channel. The only library that has it is torchvision."""

from torch import nn

from swallow_training.networks.layers import ChannelsLast, Mean, Residual, normed


def r2plus1d(*, outputs: int) -> nn.Sequential:
    layers: list[nn.Module] = [ChannelsLast(), normed(1, 45, (1, 7, 7), (1, 2, 2)), nn.ReLU()]
    layers += [normed(45, 64, (3, 1, 1)), nn.ReLU()]
    channels = 64
    for width in (64, 64, 128, 128, 256, 256, 512, 512):
        layers.append(_block(channels, width))
        channels = width
    return nn.Sequential(*layers, Mean(), nn.Flatten(), nn.Linear(channels, outputs))


def _block(inputs: int, outputs: int) -> Residual:
    step = outputs // inputs
    # As many channels between the two halves as give them the parameters of one 3x3x3 convolution.
    between = 27 * inputs * outputs // (9 * inputs + 3 * outputs)

    def factorised(channels: int, step: int) -> list[nn.Module]:
        spatial = normed(channels, between, (1, 3, 3), (1, step, step))
        return [spatial, nn.ReLU(), normed(between, outputs, (3, 1, 1), (step, 1, 1))]

    branch = nn.Sequential(*factorised(inputs, step), nn.ReLU(), *factorised(outputs, 1))
    shortcut = normed(inputs, outputs, (1, 1, 1), (step, step, step)) if step > 1 else nn.Identity()
    return Residual(branch, shortcut, nn.ReLU())
