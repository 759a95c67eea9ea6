"""A source running into a ring, with a tap for `swallowd record`."""

from contextlib import ExitStack, closing
from pathlib import Path

from swallow_core.preprocessing.crops import MAX_GAP_S
from swallow_daemon.capture.frame_ring import FrameRing
from swallow_daemon.capture.live import Demand, LiveSource
from swallow_daemon.capture.tap import Tap
from swallow_daemon.capture.thread import Capture
from swallow_daemon.clock import steady_s

_NO_FRAMES_S = 2.0  # A camera names the cause a little sooner.
_FIRST_FRAME_S = 2.5


class Intake:
    def __init__(self, source: LiveSource, buffer_frames: int, state_dir: Path) -> None:
        self.source, self.ring = source, FrameRing(buffer_frames)
        self._good_s = steady_s()
        with ExitStack() as stack:
            self._tap = tap = stack.enter_context(closing(Tap(state_dir, source)))
            stack.enter_context(Capture(source, self.ring, tap.offer))
            self.close = stack.pop_all().close

    def report(self, demand: Demand, *, bad_frame: bool) -> None:
        """Which frames the monitor needs next, and what it made of the last."""
        self.source.demand = Demand() if self._tap.wanted else demand
        self.source.bad_frames = bad_frame
        if not bad_frame:
            self._good_s = self.ring.latest_s

    @property
    def good_frame_age_s(self) -> float:
        return steady_s() - self._good_s

    @property
    def overdue(self) -> bool:
        return bool(self.ring.received) and steady_s() - self.ring.latest_s > MAX_GAP_S

    @property
    def problem(self) -> str | None:
        """Why the ring is empty, unless it may be no more than a short gap."""
        silent = steady_s() - self.ring.latest_s > (_NO_FRAMES_S if self.ring.received else _FIRST_FRAME_S)
        return self.source.problem or ("No frames are arriving." if silent else None)
