"""A seat's day as a script, and the real monitor playing it with no video and on the script's own clock."""

import random
from bisect import bisect_right
from types import SimpleNamespace

from swallow_core.detection.events import Detection, Scores
from swallow_core.frames import Camera
from swallow_core.settings import Window
from swallow_daemon.monitor import Monitor

STEP_S = 0.2
CHEW_HZ = 1.4

_CAMERA = Camera()


class Plot:
    """Each method adds to its end. A state of None is a gap in the frames."""

    def __init__(self):
        self.seconds = 0.0
        self.states, self.swallows, self.chewing = [], [], []

    def be(self, state, seconds):
        self.states.append((self.seconds, state))
        self.seconds += seconds
        return self

    def sit(self, seconds):
        return self.be("watching", seconds)

    def hide(self, seconds):
        return self.be("obscured", seconds)

    def leave(self, seconds=10):
        return self.be("no_subject", seconds)

    def gap(self, seconds):
        return self.be(None, seconds)

    def chew(self, seconds):
        self.chewing.append((self.seconds, self.seconds + seconds))
        return self.sit(seconds)

    def swallow(self, kind="eating", length_s=1.2, rise_mm=20.0):
        self.swallows.append((self.seconds, self.seconds + length_s, kind, rise_mm))
        return self.sit(length_s + 0.4)

    def eat(self, count, every_s=15, kind="eating", chew_s=0, repeats=0):
        for _ in range(count):
            began_s = self.seconds
            self.chew(chew_s)
            for _ in range(1 + repeats):
                self.swallow(kind).sit(0.6)
            self.sit(every_s - (self.seconds - began_s))
        return self

    def state_at(self, time_s):
        return self.states[max(bisect_right(self.states, time_s, key=lambda one: one[0]) - 1, 0)][1]

    def next_change_s(self, time_s):
        index = bisect_right(self.states, time_s, key=lambda one: one[0])
        return self.states[index][0] if index < len(self.states) else self.seconds

    def chews_at(self, time_s):
        index = bisect_right(self.chewing, time_s, key=lambda one: one[0])
        return bool(index) and time_s < self.chewing[index - 1][1]


def random_meal(rng, plot=None):
    """Somebody comes, has a meal at a pace of their own with their throat hidden now and then, and leaves."""
    plot = (plot or Plot()).leave(20).sit(rng.uniform(20, 60))
    every_s, chew_s = rng.choice([(14, 8), (20, 12), (25, 0), (45, 0)])
    for _ in range(rng.randint(20, 30)):
        plot.eat(
            1, every_s * rng.uniform(0.85, 1.2), rng.choice(["eating"] * 4 + ["unknown"]), chew_s, rng.random() < 0.15
        )
        if rng.random() < 0.1:
            plot.hide(rng.uniform(2, 20)).sit(2)
    return plot.sit(rng.uniform(50, 90)).leave(40)


def a_day(seed):
    """Three meals and three drinks, with people about in between."""
    rng, plot = random.Random(seed), Plot()
    for _ in range(3):
        plot.leave(7 * 3600).sit(30)
        for _ in range(70):
            plot.eat(1, rng.uniform(15, 20), chew_s=10).hide(rng.uniform(1, 3))
        plot.leave(600).sit(20).eat(4, 30, "drinking")
        for _ in range(60):
            plot.sit(rng.uniform(5, 20)).hide(rng.uniform(1, 5)).leave(rng.choice([0, 0, 10]))
    return plot.leave(86400 - plot.seconds)


class _Eyes:
    """Stands in for the pipeline and its checks. A frame brings the plot, and where in it the frame lies."""

    detail = preprocessor = activity = None
    windows_shed = 0
    windows_due_s = None
    delivery = SimpleNamespace(bad_frame=False, interrupt=lambda: None)

    def __init__(self, on_window):
        self.state, self._on_window = "starting", on_window

    def step(self, frame, shed):
        plot, time_s = frame.plot, frame.plot_s
        self.state = plot.state_at(time_s)
        if self.state == "watching":
            classes = {"chewing": float(plot.chews_at(time_s))}
            self._on_window(Scores(frame.time_s, classes, frame.time_s, 1, chew_hz=CHEW_HZ), None, None)
        first, end = (bisect_right(plot.swallows, s, key=lambda one: one[1]) for s in (frame.last_plot_s, time_s))
        shift_s = frame.time_s - time_s
        return [
            Detection(start_s + shift_s, end_s + shift_s, kind, 0.9, rise_mm=rise_mm)
            for start_s, end_s, kind, rise_mm in plot.swallows[first:end]
            if start_s + shift_s > -0.01
        ]

    def finish(self):
        return []


def scripted_engine(model="model"):
    return SimpleNamespace(
        model=SimpleNamespace(
            id=model, settings=SimpleNamespace(window=Window()), fingerprint="", voided_pass=lambda *_: None
        ),
        runtime=SimpleNamespace(name="script", precision="fp32"),
        pipeline=lambda stopwatch, on_window: _Eyes(on_window),
    )


class ScriptedMonitor(Monitor):
    checked = property(lambda self: self.pipeline, lambda self, value: None)


def frame_at(plot, plot_s, last_plot_s, stream_s):
    if plot.state_at(plot_s) is None:
        return None
    return SimpleNamespace(time_s=stream_s, camera=_CAMERA, plot=plot, plot_s=plot_s, last_plot_s=last_plot_s)
