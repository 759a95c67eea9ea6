"""Making batches ahead of a GPU, on the cores that it leaves idle."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import torch
from torch import Tensor
from torch.utils.data import DataLoader

from swallow_training.workers import usable_cores

_Plan = TypeVar("_Plan")

Batch = tuple[Tensor, ...]
"""The network's input, then whatever the task's loss needs."""

_PLANS_A_WORKER = 4


def made_ahead(make: Callable[[_Plan], Batch], plans: Sequence[_Plan]) -> Iterator[Batch]:
    """In order. `make` may run in forked processes, so it must change nothing and use no network."""
    processes = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    workers = min(usable_cores() // processes - 1, len(plans) // _PLANS_A_WORKER)
    if workers < 1 or not torch.cuda.is_available():
        return map(make, plans)
    loader: DataLoader[_Plan] = DataLoader(
        plans,  # type: ignore[arg-type]
        batch_size=None,
        collate_fn=make,  # type: ignore[arg-type]
        num_workers=workers,
        pin_memory=True,
        multiprocessing_context="fork",
    )
    return map(tuple, loader)
