"""The daemon's end of the camera's process. `camera_process` describes what the two say to each other."""

import ctypes
import json
import mmap
import os
import select
import subprocess
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

_CLOSE_ON_EXEC = 1


class CameraChild:
    def __init__(self, command: Sequence[str], request: dict[str, Any], slots: int) -> None:
        memory, shape = _shared_memory(), (slots, request["height"], request["width"])
        try:
            os.ftruncate(memory, 2 * int(np.prod(shape)))
            self.slots = np.frombuffer(mmap.mmap(memory, 0), np.uint16).reshape(shape)
            self._process = subprocess.Popen(
                [*command, json.dumps({**request, "memory": memory, "parent": os.getpid()})],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=[memory],
                start_new_session=True,
            )
        finally:
            os.close(memory)
        self.given_back: deque[int] = deque()
        """Any thread may add a slot."""
        assert self._process.stdin
        assert self._process.stdout
        self.pid, self._stdin, self._stdout = self._process.pid, self._process.stdin, self._process.stdout
        self._poll, self._pending = select.poll(), b""
        self._poll.register(self._stdout, select.POLLIN)

    def notes(self, timeout_s: float) -> list[dict[str, Any]] | None:
        """None once the process has ended."""
        if not self._poll.poll(1000 * timeout_s):
            return []
        if not (chunk := self._stdout.read(1 << 16)):
            return None
        *lines, self._pending = (self._pending + chunk).split(b"\n")
        return [json.loads(line) for line in lines]

    def tell(self, **order: object) -> None:
        with suppress(BrokenPipeError):
            self._stdin.write(json.dumps(order).encode() + b"\n")

    def free_slots(self) -> list[int]:
        """Those that have been given back since the last call."""
        return [self.given_back.popleft() for _ in range(len(self.given_back))]

    def close(self) -> None:
        self._process.kill()
        # A process that is stuck in the kernel's USB code may not die at once.
        with self._stdin, self._stdout, suppress(subprocess.TimeoutExpired):
            self._process.wait(1)


def _shared_memory() -> int:
    """It has no name, so it goes with the last process that holds it, however they end.

    Portable builds of Python lack `os.memfd_create`.
    """
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"swallowd-frames", _CLOSE_ON_EXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), "There is no memory to share with the camera's process")
    return descriptor
