"""The training loop: resumable, on a GPU if there is one, and on several processes under torchrun."""

import copy
import ctypes
import hashlib
import math
import os
import pickle
import platform
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed, nn
from tqdm import tqdm

from swallow_core import atomic
from swallow_core.errors import UserError
from swallow_training.fitting.batches import Batch
from swallow_training.fitting.optimiser import Optimiser
from swallow_training.fitting.recipes import Schedule


class Task(ABC):
    @abstractmethod
    def epoch(self, network: nn.Module, number: int, size: int, rng: np.random.Generator) -> Iterator[Batch]:
        """An epoch's batches of `size`. The network, in evaluation mode, may be used to choose them."""

    @abstractmethod
    def validation(self) -> Iterator[Batch]:
        """The same batches each time."""

    @abstractmethod
    def loss(self, outputs: Tensor, *targets: Tensor) -> Tensor: ...


@dataclass(frozen=True)
class Ranks:
    rank: int
    count: int
    device: torch.device

    def wait(self) -> None:
        if self.count > 1:
            distributed.barrier()


@contextmanager
def ranks() -> Iterator[Ranks]:
    """This process's place among those that torchrun started, if it did."""
    rank, count = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    gpu = torch.cuda.is_available()
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))) if gpu else torch.device("cpu")
    if gpu:
        torch.cuda.set_device(device)
        torch.set_num_threads(1)  # The other cores make the batches.
    if count > 1:
        distributed.init_process_group("nccl" if gpu else "gloo", timeout=timedelta(hours=12))  # Cropping is slow.
    try:
        yield Ranks(rank, count, device)
    finally:
        if count > 1:
            distributed.destroy_process_group()


def predict(network: nn.Module, inputs: Tensor) -> Tensor:
    with torch.inference_mode():
        return torch.as_tensor(network(inputs.to(next(network.parameters()).device))).cpu()


def checkpoint_path(cache: Path, identity: object) -> Path:
    (cache / "checkpoints").mkdir(mode=0o700, parents=True, exist_ok=True)
    return cache / "checkpoints" / f"{hashlib.sha256(repr(identity).encode()).hexdigest()[:32]}.pt"


def fit(network: nn.Module, task: Task, schedule: Schedule, *, checkpoint: Path, seed: int, place: Ranks) -> None:
    """Train in place, and leave the network on the CPU with the weights that did best in validation.

    `checkpoint` is written after each epoch and continued from, so its name must identify the job.
    """
    _keep_freed_memory()
    network.to(place.device)
    optimiser = Optimiser(network, schedule)
    progress: dict[str, Any] = {"epoch": 0, "best_epoch": 0, "best_loss": math.inf, "best": None}
    found = [_load(checkpoint) if place.rank == 0 and checkpoint.exists() else None]
    if place.count > 1:
        distributed.broadcast_object_list(found)  # Other machines may not have the file.
    if saved := found[0]:
        network.load_state_dict(saved.pop("network"))
        optimiser.restore(saved.pop("optimiser"))
        progress = saved
    # The strides that it warns of differ only in dimensions of size one.
    warnings.filterwarnings("ignore", "Grad strides do not match bucket view strides")
    shared = nn.parallel.DistributedDataParallel(network) if place.count > 1 else network
    total = schedule.epochs * schedule.steps
    done = progress["epoch"] * schedule.steps
    with tqdm(
        desc="Training", total=total, initial=done, unit="step", disable=None if place.rank == 0 else True
    ) as bar:
        while progress["epoch"] < min(schedule.epochs, progress["best_epoch"] + schedule.patience):
            # Seeded by epoch, a resumed run takes the same path as one that never stopped.
            rng = np.random.default_rng([seed, progress["epoch"], place.rank])
            torch.manual_seed(int(rng.integers(2**62)))
            batches = task.epoch(network.eval(), progress["epoch"], max(schedule.batch // place.count, 2), rng)
            total_loss = torch.zeros((), device=place.device)
            for step in range(schedule.steps):
                inputs, *targets = (tensor.to(place.device, non_blocking=True) for tensor in next(batches))
                loss = task.loss(shared.train()(inputs), *targets)
                optimiser.step(loss, schedule.rate_at((done + step) / total))
                total_loss += loss.detach()
                bar.update()
            done += schedule.steps
            progress["epoch"] += 1
            validation_loss = _validation_loss(network.eval(), task, place)
            if not math.isfinite(validation_loss):
                raise UserError("Training diverged. Try again with a lower --learning-rate.")
            if validation_loss < progress["best_loss"] or not schedule.keep_best:
                best = copy.deepcopy(network.state_dict())
                progress.update(best_epoch=progress["epoch"], best_loss=validation_loss, best=best)
            if place.rank == 0:
                mean_loss = total_loss.item() / schedule.steps
                bar.write(f"Epoch {progress['epoch']}: loss {mean_loss:.4f}, validation {validation_loss:.4f}")
                state = {**progress, "network": network.state_dict(), "optimiser": optimiser.state()}
                with atomic.replacing(checkpoint) as draft, draft.open("wb") as file:
                    torch.save(state, file)
    network.load_state_dict(progress["best"])
    network.cpu().eval()


def _load(checkpoint: Path) -> dict[str, Any]:
    try:
        return dict(torch.load(checkpoint, "cpu", weights_only=True))
    except (pickle.UnpicklingError, RuntimeError, EOFError, ValueError):
        raise UserError(f"{checkpoint} is damaged, or holds more than weights. Delete it to start afresh.") from None


def _keep_freed_memory() -> None:
    """glibc hands large tensors back to the kernel, and then spends a fifth of each step faulting them in."""
    if platform.libc_ver()[0] == "glibc":
        mmap_max, trim_threshold = -4, -1
        ctypes.CDLL(None).mallopt(mmap_max, 0)
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)


def _validation_loss(network: nn.Module, task: Task, place: Ranks) -> float:
    total = count = 0.0
    for inputs, *targets in task.validation():
        total += len(inputs) * task.loss(predict(network, inputs), *targets).item()
        count += len(inputs)
    loss = torch.tensor(total / count, device=place.device)
    if place.count > 1:
        distributed.broadcast(loss, 0)  # Every rank must stop at the same epoch.
    return loss.item()
