"""Spreading work on many recordings over the machine's cores."""

import multiprocessing
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

from tqdm import tqdm

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def each(function: Callable[[_Item], _Result], items: Sequence[_Item], doing: str) -> list[_Result]:
    """Map in order, with a progress bar."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = min(cores, len(items))
    if workers < 2 or len(items) < 3:
        return list(tqdm(map(function, items), doing, len(items), disable=None if items else True))
    # Neither CUDA nor the camera's SDK survives a fork.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))
    try:
        return list(tqdm(pool.map(function, items), doing, len(items), disable=None))
    finally:
        pool.shutdown(cancel_futures=True)
