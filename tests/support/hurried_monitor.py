"""The real service on a clock that its frames drive, so that an hour passes in seconds."""

import time
from types import SimpleNamespace

from plots import STEP_S, ScriptedMonitor, frame_at, scripted_engine
from swallow_daemon import service
from swallow_daemon.clock import Clock, Moment
from swallow_daemon.journal import keeper
from swallow_daemon.passes import Passes
from swallow_daemon.prepared import Prepared

# For a home that follows such a monitor. One whose own clock has not been set takes the monitor's.
BELIEVE_THE_MONITOR = """
import time, types
from swallow_care.monitors import connection
connection.time = types.SimpleNamespace(time=lambda: 0, monotonic=time.monotonic)
"""


class Feed:
    """Takes the place of the intake and its ring. `moments` yields a time, and the frame at it or None."""

    problem = None
    capacity, drained = 60, False

    def __init__(self, moments, wall_s, now_s=0.0):
        self.now_s, self.wall_s, self.ring = now_s, wall_s, self
        self._moments, self._frame_s = iter(moments), now_s

    def patch(self, setattr):
        feed = self

        class FedClock(Clock):
            def now(self):
                return Moment(feed.wall_s + feed.now_s, feed.now_s)

            def step_s(self):
                return 0

            def carry_on_from(self, last, longest_s):
                return 0

        setattr(keeper, "Clock", FedClock)
        setattr(service, "Intake", lambda *_: self)
        setattr(service.Metrics, "watch", lambda *_: None)

    def get(self, timeout_s):
        self.now_s, frame = next(self._moments, (self.now_s, StopIteration))
        self.drained = frame is StopIteration
        if frame and not self.drained:
            self._frame_s = self.now_s
            return frame
        return None

    @property
    def overdue(self):
        return self.now_s - self._frame_s > 0.45

    def __len__(self):
        return 0

    def report(self, demand, bad_frame):
        pass

    def wake(self):
        pass

    def close(self):
        pass


def play_plot(config, plot, wall_s, progress, speed):
    """In a process of its own, from `progress[0]` on, which it keeps up to date. At its end the seat stays empty."""
    began_s = progress[0]

    def moments():
        started_s, step = time.monotonic(), 0
        while True:
            last_s, step = began_s + step * STEP_S, step + 1
            while running._outbox.held:  # So that what a kill loses is known.
                time.sleep(0.001)
            progress[0] = last_s
            if last_s > plot.seconds:
                time.sleep(STEP_S)
            elif step % 5 == 0:
                time.sleep(max(started_s + step * STEP_S / speed - time.monotonic(), 0))
            yield last_s + STEP_S, frame_at(plot, last_s + STEP_S, last_s, step * STEP_S)

    Feed(moments(), wall_s, began_s).patch(setattr)
    source = SimpleNamespace(input="live", simulated_person=None, serials=())
    prepared = Prepared(config, None, None, None, source, scripted_engine(), Passes(True, True))
    Prepared.first = lambda *_: prepared
    service.Monitor = ScriptedMonitor
    running = service.Service(config, lambda message: None)
    running.run()
