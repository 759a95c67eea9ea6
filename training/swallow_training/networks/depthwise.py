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
        taps = weight[:, 0].permute(1, 2, 3, 0).contiguous()
        to_x, to_taps = torch.zeros_like(x), torch.zeros_like(taps)
        _backward(x.numpy(), taps.numpy(), gradient.numpy(), ctx.stride, to_x.numpy(), to_taps.numpy())
        return to_x.permute(0, 4, 1, 2, 3), to_taps.permute(3, 0, 1, 2)[:, None].contiguous(), None, None


@kernel
def _backward(x: F32, taps: F32, gradient: F32, stride: tuple[int, int, int], to_x: F32, to_taps: F32) -> None:
    """Channels come last in every array, and the padding is half the kernel."""
    for clip, out_t, out_y, out_x in np.ndindex(gradient.shape[:4]):
        first_t = out_t * stride[0] - taps.shape[0] // 2
        first_y = out_y * stride[1] - taps.shape[1] // 2
        first_x = out_x * stride[2] - taps.shape[2] // 2
        for t in range(max(first_t, 0), min(first_t + taps.shape[0], x.shape[1])):
            for row in range(max(first_y, 0), min(first_y + taps.shape[1], x.shape[2])):
                for column in range(max(first_x, 0), min(first_x + taps.shape[2], x.shape[3])):
                    i, j, k = t - first_t, row - first_y, column - first_x
                    for channel in range(x.shape[4]):
                        value = gradient[clip, out_t, out_y, out_x, channel]
                        to_x[clip, t, row, column, channel] += value * taps[i, j, k, channel]
                        to_taps[i, j, k, channel] += value * x[clip, t, row, column, channel]
