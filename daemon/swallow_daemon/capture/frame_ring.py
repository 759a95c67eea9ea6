"""The bounded ring between the capture thread and the pipeline."""

import mmap
import threading
from collections import deque
from dataclasses import replace

import numpy as np

from swallow_core.frames import Frame
from swallow_daemon.clock import steady_s
from swallow_kernels.jit import U16

_SPARE = 4


class FrameRing:
    """`put` never waits: when the ring is full, the oldest frame is dropped and counted.

    A frame on loan is held as it is, and given back afterwards. Any other is copied into a buffer that is reused.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.received = self.dropped = self.lost = 0
        """`lost` counts the frames that went missing before they got here."""
        self._waiting: deque[Frame] = deque()
        self._spare: list[U16] = []
        self._in_use: Frame | None = None
        self._changed = threading.Condition()
        self._closed = self._woken = False
        self.latest_s = steady_s()

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def drained(self) -> bool:
        return self._closed and not self._waiting

    def put(self, frame: Frame) -> None:
        with self._changed:
            if len(self._waiting) == self.capacity:
                self._let_go(self._waiting.popleft())
                self.dropped += 1
            self._waiting.append(frame if frame.give_back else self._copy_of(frame))
            self.received, self.latest_s = self.received + 1 + frame.skipped, steady_s()
            self.lost += frame.lost
            self._changed.notify()

    def get(self, timeout_s: float) -> Frame | None:
        """The frame's pixels are good until the next call."""
        with self._changed:
            if self._in_use:
                self._let_go(self._in_use)
                self._in_use = None
                del self._spare[_SPARE:]
            self._changed.wait_for(lambda: self._waiting or self._closed or self._woken, timeout_s)
            self._woken = False
            if not self._waiting:
                return None
            self._in_use = self._waiting.popleft()
            return self._in_use

    def wake(self) -> None:
        """Make `get` return now, with a frame or without."""
        with self._changed:
            self._woken = True
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def _copy_of(self, frame: Frame) -> Frame:
        buffer = self._spare.pop() if self._spare else None
        if buffer is None or buffer.shape != frame.depth.shape:
            # Mapped, so that the memory goes back to the system once a backlog has cleared.
            memory = mmap.mmap(-1, frame.depth.nbytes, mmap.MAP_PRIVATE)
            buffer = np.frombuffer(memory, np.uint16).reshape(frame.depth.shape)
        buffer[...] = frame.depth
        return replace(frame, depth=buffer)

    def _let_go(self, frame: Frame) -> None:
        if frame.give_back:
            frame.give_back()
        else:
            self._spare.append(frame.depth)
