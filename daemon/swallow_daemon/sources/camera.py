"""A live RealSense camera.

The SDK can hold the GIL for 15 s and can hang when it stops, so it runs in a child process that is killed
and started again whenever it goes quiet. `camera_process` describes what the two say to each other.
"""

import json
import logging
import mmap
import os
import select
import subprocess
import sys
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from typing import Any

import numpy as np

from swallow_core.errors import UserError
from swallow_core.frames import Camera, Frame
from swallow_daemon.sources.live import LiveSource

log = logging.getLogger(__name__)

_CHILD = (sys.executable, "-m", "swallow_daemon.camera_process")
_SLOTS = 8
_POLL_S = 0.1
_MAX_BACKOFF_S = 30.0


class RealSense(LiveSource):
    input = "live"

    start_within_s = 20.0
    stall_s = 2.0
    backoff_s = 0.5

    def __init__(self, *, serial: str | None, width: int, height: int, fps: int, child: Sequence[str] = _CHILD) -> None:
        super().__init__()
        if sys.platform != "linux":
            raise UserError("A live camera needs Linux. Recordings and the simulator work anywhere.")
        self._request = {"serial": serial, "width": width, "height": height, "fps": fps}
        self._shape, self._child = (_SLOTS, height, width), child
        self._origin_s: float | None = None

    def frames(self) -> Generator[Frame, None, None]:
        failures = 0
        while True:
            # A camera that a fresh process does not cure is reset.
            with closing(self._session(reset=failures >= 2)) as frames:
                for frame in frames:
                    failures, self.problem = 0, None
                    yield frame
            if self._stopped.wait(min(self.backoff_s * 2 ** min(failures, 10), _MAX_BACKOFF_S)):
                return
            failures += 1

    def _session(self, *, reset: bool) -> Generator[Frame, None, None]:
        # Shared memory without a name goes with the last process that holds it, however they end.
        memory = os.memfd_create("swallowd-frames")
        try:
            os.ftruncate(memory, 2 * int(np.prod(self._shape)))
            slots = np.frombuffer(mmap.mmap(memory, 0), np.uint16).reshape(self._shape)
            request = json.dumps({**self._request, "memory": memory, "reset": reset})
            child = subprocess.Popen(
                [*self._child, request],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=[memory],
                start_new_session=True,
            )
        finally:
            os.close(memory)
        assert child.stdin
        assert child.stdout
        try:
            for note in self._notes(child.stdout.fileno()):
                if "fatal" in note:
                    raise UserError(note["fatal"])
                if "problem" in note:
                    self._report(note["problem"])
                elif "camera" in note:
                    camera = Camera(**note["camera"])
                    log.info("Camera: %s", note["description"])
                else:
                    self._origin_s = self._origin_s or note["monotonic_s"]
                    yield Frame(slots[note["slot"]], note["monotonic_s"] - self._origin_s, camera, note["lost"])
                    with suppress(BrokenPipeError):
                        child.stdin.write(b".")
        finally:
            child.kill()
            # A process that is stuck in the kernel's USB code may not die at once.
            with child.stdin, child.stdout, suppress(subprocess.TimeoutExpired):
                child.wait(1)

    def _notes(self, pipe: int) -> Iterator[dict[str, Any]]:
        """Ends when the child does, when it goes quiet, or when the source is stopped."""
        pending, deadline_s = b"", time.monotonic() + self.start_within_s
        while not self._stopped.is_set():
            if not select.select([pipe], [], [], _POLL_S)[0]:
                if time.monotonic() > deadline_s:
                    self._report("The camera has stopped sending frames.")
                    return
                continue
            if not (chunk := os.read(pipe, 1 << 16)):
                self._report(self.problem or "The camera's process has ended.")
                return
            *lines, pending = (pending + chunk).split(b"\n")
            for note in map(json.loads, lines):
                deadline_s = time.monotonic() + (self.stall_s if "slot" in note else self.start_within_s)
                yield note

    def _report(self, problem: str) -> None:
        if problem != self.problem:
            log.error("%s", problem)
        self.problem = problem
