"""The folder that one daemon keeps its state in."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from swallow_core.errors import UserError


@contextmanager
def _lock(folder: Path) -> Iterator[bool]:
    """Whether it was free. The kernel lets go of it however the process ends."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            free = True
        except BlockingIOError:
            free = False
        yield free
    finally:
        os.close(descriptor)


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _lock(folder) as free:
        if not free:
            raise UserError(f"Another swallowd is using {folder}. Give each its own state_dir.")
        yield


def in_use(folder: Path) -> bool:
    if not folder.exists():
        return False
    with _lock(folder) as free:
        return not free
