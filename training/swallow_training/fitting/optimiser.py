"""AdamW, and for a schedule that asks for it, Muon on the convolutions that mix channels."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from swallow_training.fitting.recipes import Schedule

_FEWEST_CHANNELS = 16
_MOMENTUM = 0.95
_NEWTON_SCHULZ, _ITERATIONS = (3.4445, -4.775, 2.0315), 5
_ADAMW_RMS = 0.2  # Muon's steps are scaled to this, so that one learning rate suits both.


class Optimiser:
    def __init__(self, network: nn.Module, schedule: Schedule) -> None:
        def mixes_channels(weight: nn.Parameter) -> bool:
            return schedule.muon and weight.ndim > 2 and min(weight.shape[:2]) >= _FEWEST_CHANNELS

        rate, decay = schedule.learning_rate, schedule.weight_decay
        others = [weight for weight in network.parameters() if not mixes_channels(weight)]
        self._network = network
        self._adamw = torch.optim.AdamW(others, rate, weight_decay=decay, fused=True)
        self._muon = Muon([weight for weight in network.parameters() if mixes_channels(weight)], decay)

    def step(self, loss: Tensor, learning_rate: float) -> None:
        self._network.zero_grad()
        torch.autograd.backward(loss)
        self._adamw.param_groups[0]["lr"] = learning_rate
        self._adamw.step()
        self._muon.step(learning_rate)

    def state(self) -> dict[str, Any]:
        return {"adamw": self._adamw.state_dict(), "muon": self._muon.momenta}

    def restore(self, state: dict[str, Any]) -> None:
        self._adamw.load_state_dict(state["adamw"])
        for momentum, saved in zip(self._muon.momenta, state["muon"], strict=True):
            momentum.copy_(saved)


class Muon:
    """PyTorch's own multiplies in bfloat16, which on a processor without it takes nearly as long as the network."""

    def __init__(self, weights: Sequence[Tensor], decay: float) -> None:
        self._weights, self._decay = weights, decay
        self.momenta = [torch.zeros_like(weight) for weight in weights]

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        for weight, momentum in zip(self._weights, self.momenta, strict=True):
            assert weight.grad is not None
            momentum.lerp_(weight.grad, 1 - _MOMENTUM)
            update = _orthogonalised(weight.grad.lerp(momentum, _MOMENTUM).flatten(1))
            weight.mul_(1 - learning_rate * self._decay)
            weight.sub_(update.reshape(weight.shape), alpha=learning_rate * _ADAMW_RMS * max(update.shape) ** 0.5)


def _orthogonalised(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = a * matrix + (b * gram + c * gram @ gram) @ matrix
    return matrix
