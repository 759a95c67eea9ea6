"""AdamW, and for a schedule that asks for it, Muon on the convolutions that mix channels."""

from typing import Any

import torch
from torch import nn

from swallow_training.fitting.recipes import Schedule

_FEWEST_CHANNELS = 16


class Optimiser:
    def __init__(self, network: nn.Module, schedule: Schedule) -> None:
        def mixes_channels(weight: nn.Parameter) -> bool:
            return schedule.muon and weight.ndim > 2 and min(weight.shape[:2]) >= _FEWEST_CHANNELS

        rate, decay = schedule.learning_rate, schedule.weight_decay
        others = [weight for weight in network.parameters() if not mixes_channels(weight)]
        self._network = network
        self._parts: list[torch.optim.Optimizer] = [torch.optim.AdamW(others, rate, weight_decay=decay, fused=True)]
        # Muon takes only matrices, so it is given views of the weights.
        self._views = {one: one.data.view(len(one), -1) for one in network.parameters() if mixes_channels(one)}
        if self._views:
            views = list(self._views.values())
            self._parts.append(torch.optim.Muon(views, rate, weight_decay=decay, adjust_lr_fn="match_rms_adamw"))

    def step(self, loss: torch.Tensor, learning_rate: float) -> None:
        self._network.zero_grad()
        torch.autograd.backward(loss)
        for weight, view in self._views.items():
            view.grad = None if weight.grad is None else weight.grad.reshape(view.shape)
        for part in self._parts:
            part.param_groups[0]["lr"] = learning_rate
            part.step()

    def state(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self._parts]

    def restore(self, state: list[dict[str, Any]]) -> None:
        for part, saved in zip(self._parts, state, strict=True):
            part.load_state_dict(saved)
