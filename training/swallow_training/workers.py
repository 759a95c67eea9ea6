"""Spreading work on many recordings over the machine's cores."""

import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

from tqdm import tqdm

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def each(function: Callable[[_Item], _Result], items: Sequence[_Item], doing: str) -> list[_Result]:
    """Map in order, with a progress bar."""
    return list(streamed(function, items, doing))


def streamed(
    function: Callable[[_Item], _Result], items: Sequence[_Item], doing: str, most_workers: int | None = None
) -> Iterator[_Result]:
    workers = min(most_workers or usable_cores(), len(items))
    if workers < 2 or len(items) < 3:
        yield from tqdm(map(function, items), doing, len(items), disable=None if len(items) > 1 else True)
        return
    # Neither CUDA nor the camera's SDK survives a fork.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))
    try:
        yield from tqdm(pool.map(function, items), doing, len(items), disable=None)
    finally:
        pool.shutdown(cancel_futures=True)
