"""Sources that give their frames in real time."""

import itertools
import threading
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from swallow_core.frames import Frame, Source, StreamClock
from swallow_daemon.clock import STOPPED_S, steady_s


class Demand(NamedTuple):
    """Which frames a reader needs, and when. By default it is each one, at once."""

    shortest_gap_s: float = 0.0
    """A frame that comes sooner than this after the last is of no use."""
    windows: tuple[float, float] | None = None
    """If no frame is needed before the next window: how often those fall due, and one's time in the stream."""


class LiveSource(Source):
    problem: str | None = None
    """Why no frames are coming, if the source knows."""
    serials: Sequence[str] = ()
    """The cameras between which it cannot choose."""
    demand = Demand()
    lends = 0
    """How many frames its reader can hold and give back. Set it before they are asked for."""
    bad_frames = False
    """Set while its frames are stale, blind or late, which a camera tries to cure."""

    def __init__(self) -> None:
        self._stopped = threading.Event()

    def stop(self) -> None:
        """Make `frames` end soon. Any thread may call it."""
        self._stopped.set()


class Paced(LiveSource):
    """Plays a recording or a simulation at its own pace."""

    def __init__(self, source: Source, *, loop: bool = False) -> None:
        super().__init__()
        self._source, self._loop = source, loop
        self.input, self.simulated_person = source.input, source.simulated_person

    def frames(self) -> Generator[Frame, None, None]:
        # The clock puts a break between laps, so that no window holds the end of one and the start of the next.
        clock, started_s, stopped_s, late_s = StreamClock(), None, 0.0, 0.0
        for lap in itertools.count() if self._loop else range(1):
            with closing(self._source.frames()) as frames:
                for index, frame in enumerate(frames):
                    time_s = clock(frame.time_s)
                    started_s = started_s or steady_s()
                    due_s = started_s + stopped_s + time_s
                    if self._stopped.wait(due_s - steady_s()):
                        return
                    was_late_s, late_s = late_s, steady_s() - due_s
                    if late_s - was_late_s > STOPPED_S:
                        # The process was stopped. As with a camera, that leaves a gap and no rush of frames.
                        stopped_s, late_s = stopped_s + late_s - was_late_s, was_late_s
                    yield replace(frame, time_s=time_s + stopped_s, restarted=lap > 0 and index == 0)
