"""Depthwise 3D convolution with its own backward pass on the CPU, where PyTorch's is most of X3D's training."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from swallow_kernels.jit import F32, kernel


class Depthwise(nn.Conv3d):
    def forward(self, input: Tensor) -> Tensor:
        if self.training and input.is_cpu:
            return torch.as_tensor(_Convolve.apply(input, self.weight, self.stride, self.padding))  # type: ignore[no-untyped-call]
        return super().forward(input)


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, stride: tuple[int, ...], padding: tuple[int, ...]) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.stride = stride
        return functional.conv3d(x, weight, None, stride, padding, groups=len(weight))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None, None]:
        x, weight = (tensor.detach() for tensor in ctx.saved_tensors)
        x, gradient = (tensor.permute(0, 2, 3, 4, 1).contiguous() for tensor in (x, gradients[0]))
        # Each tap is repeated along a row, so that the kernel's loops run over whole rows.
        taps = weight[:, 0].permute(1, 2, 3, 0)[:, :, :, None].expand(-1, -1, -1, gradient.shape[3], -1).contiguous()
        # Columns are dealt out by the stride, so that those which one tap reads lie side by side.
        stride = ctx.stride[2]
        padded = functional.pad(x, (0, 0, 0, missing)) if (missing := -x.shape[3] % stride) else x
        dealt = padded.unflatten(3, (-1, stride)).transpose(3, 4).contiguous()
        to_x, to_taps = torch.zeros_like(dealt), torch.zeros_like(taps)
        arrays = (tensor.flatten(-2).numpy() for tensor in (dealt, taps, gradient, to_x, to_taps))
        _backward(ctx.stride, len(weight), *arrays)
        to_x = to_x.transpose(3, 4).flatten(3, 4)[:, :, :, : x.shape[3]].contiguous()
        return to_x.permute(0, 4, 1, 2, 3), to_taps.sum(dim=3).permute(3, 0, 1, 2)[:, None].contiguous(), None, None


@kernel
def _backward(
    stride: tuple[int, int, int], channels: int, x: F32, taps: F32, gradient: F32, to_x: F32, to_taps: F32
) -> None:
    """The last axis of each array holds a row's columns by its channels. The padding is half the kernel."""
    for clip, out_t, out_y in np.ndindex(gradient.shape[:3]):
        first_t, first_y = out_t * stride[0] - taps.shape[0] // 2, out_y * stride[1] - taps.shape[1] // 2
        for t in range(max(first_t, 0), min(first_t + taps.shape[0], x.shape[1])):
            for row in range(max(first_y, 0), min(first_y + taps.shape[1], x.shape[2])):
                for k in range(taps.shape[2]):
                    shift, part = divmod(k - taps.shape[2] // 2, stride[2])
                    source, out = max(shift, 0) * channels, max(-shift, 0) * channels
                    values, tap = gradient[clip, out_t, out_y, out:], taps[t - first_t, row - first_y, k]
                    inputs, to_inputs = x[clip, t, row, part, source:], to_x[clip, t, row, part, source:]
                    to_tap = to_taps[t - first_t, row - first_y, k]
                    for i in range(min(values.size, inputs.size)):
                        to_inputs[i] += values[i] * tap[i]
                        to_tap[i] += values[i] * inputs[i]
