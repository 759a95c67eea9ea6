"""Teaching a network to classify the paper's clips."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from swallow_core.settings import Settings
from swallow_training.data.clips import Clip
from swallow_training.fitting.batches import Batch
from swallow_training.fitting.loop import Task


class ClipTask(Task):
    def __init__(self, training: Sequence[Clip], validation: Sequence[Clip], settings: Settings) -> None:
        self._training, self._validation, self._settings = training, validation, settings

    def epoch(self, network: nn.Module, number: int, size: int, rng: np.random.Generator) -> Iterator[Batch]:
        order = rng.permutation(len(self._training))
        for start in range(0, len(order), size):
            yield self._batch([self._training[i] for i in order.take(range(start, start + size), mode="wrap")], rng)

    def validation(self) -> Iterator[Batch]:
        return (self._batch(self._validation[start : start + 8]) for start in range(0, len(self._validation), 8))

    def loss(self, outputs: Tensor, *targets: Tensor) -> Tensor:
        return functional.cross_entropy(outputs, targets[0])

    def _batch(self, clips: Sequence[Clip], rng: np.random.Generator | None = None) -> Batch:
        inputs = np.concatenate([clip.input(self._settings, rng) for clip in clips])
        return torch.from_numpy(inputs), torch.tensor([clip.target for clip in clips])
