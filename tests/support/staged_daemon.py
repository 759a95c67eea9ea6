"""The real `swallowd` command, with faults staged around it. Usage: staged_daemon.py FOLDER STAGE,... ARGUMENTS"""

import itertools
import logging
import random
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from swallow_core.detection.events import Detection
from swallow_core.frames import Camera, Frame, StreamClock
from swallow_daemon import prepared as plan
from swallow_daemon.capture import frame_ring
from swallow_daemon.capture.camera import RealSense
from swallow_daemon.capture.live import LiveSource
from swallow_daemon.capture.recovery import Recovery
from swallow_daemon.home_link.child import ChildHome
from swallow_daemon.home_link.set_up import SetUpCommands
from swallow_daemon.journal import database
from swallow_export.model.folder import Model
from swallow_export.pipeline import detector as pipeline
from swallowd import cli

FOLDER = Path(sys.argv[1])
WRAP_S = 2**32 / 1e6


def camera():
    RealSense.command = [sys.executable, Path(__file__).with_name("camera_stand_in.py"), FOLDER]


def impatient():
    Recovery.backoff_s, Recovery.cured_after_s, RealSense.start_within_s = 0.1, 0.5, 6


def _around_step(wrapper):
    step = pipeline.Pipeline.step
    pipeline.Pipeline.step = lambda self, frame, shed: wrapper(lambda: step(self, frame, shed=shed), frame, shed)


def chatter():
    """Made-up detections on most frames, so that a kill often lands while one is being stored."""
    rng = random.Random(0)

    def step(real, frame, shed):
        return real() + [
            Detection(frame.time_s, frame.time_s + 1, "unknown", rng.random()) for _ in range(rng.randrange(12))
        ]

    _around_step(step)


def nibbles():
    """A made-up mouthful each second."""
    seconds = {-1}

    def step(real, frame, shed):
        real()
        if int(frame.time_s) in seconds or frame.time_s < 1:
            return []
        seconds.add(int(frame.time_s))
        return [Detection(frame.time_s - 0.8, frame.time_s, "eating", 0.9)]

    _around_step(step)


def impatient_with_the_home():
    ChildHome.hung_after_s, ChildHome.retry_after_s = 6, 0.2


def hangs():
    _around_step(lambda real, frame, shed: real() if frame.time_s < 2.5 else threading.Event().wait())


def overload():
    """While the file exists, each window takes longer than the time between two."""
    score = pipeline.Pipeline._score

    def slowly(self, middle_s):
        time.sleep(0.4 * (FOLDER / "overload").exists())
        return score(self, middle_s)

    pipeline.Pipeline._score = slowly


def wall_clock():
    real = time.time
    time.time = lambda: real() + float((FOLDER / "clock").read_text() or 0)


def sleeps():
    """The steady clock and the wall clock go on by as many seconds as the file says, as when a machine wakes."""
    steady, wall = time.clock_gettime, time.time
    time.clock_gettime = lambda which: steady(which) + float((FOLDER / "slept").read_text())
    time.time = lambda: wall() + float((FOLDER / "slept").read_text())


def stalls():
    """While the file exists, each write to a database or to the log hangs, as on a stalled disk."""

    def wait(*_):
        while (FOLDER / "stall").exists():
            (FOLDER / f"stalled-{threading.current_thread().name}").touch()
            time.sleep(0.05)

    connect, emit = database.connect, logging.StreamHandler.emit

    def stalling(path):
        db = connect(path)
        db.set_trace_callback(wait)
        return db

    database.connect = stalling
    logging.StreamHandler.emit = lambda handler, record: (wait(), emit(handler, record))


def gpu():
    """TensorRT's stand-in, which fails as the file says."""
    sys.path.append(str(Path(__file__).parents[1] / "export"))
    import fake_nvidia

    trt = fake_nvidia.TensorRt(Model.load())
    cuda = trt.cuda
    sys.modules.update({"tensorrt": trt, "cuda.bindings": SimpleNamespace(runtime=cuda)})
    sys.modules["swallow_export.model.fp16"] = SimpleNamespace(to_fp16=lambda network: network)
    synchronise = cuda.cudaStreamSynchronize

    def failing(stream):
        fault = (FOLDER / "gpu").read_text() if (FOLDER / "gpu").exists() else ""
        if fault == "poisoned":
            cuda.status = fake_nvidia.Status.cudaErrorIllegalAddress
        result = synchronise(stream)
        for _, block in cuda.memory.values() if fault == "nan" else ():
            block[:] = np.nan
        return result

    cuda.cudaStreamSynchronize = failing


class Hurried(LiveSource):
    """Prepared frames in a loop, stamped by a 32-bit clock, as fast as the pipeline takes them."""

    input = "simulated"

    def frames(self):
        frames, clock = np.asarray(np.load(FOLDER / "frames.npy", "r")), StreamClock()
        lens = Camera(frames.shape[2], frames.shape[1], 385 * frames.shape[1] / 480)
        for tick in itertools.count():
            while len(self.ring) > self.ring.capacity // 3 and not self._stopped.wait(0.002):
                pass
            if self._stopped.is_set():
                return
            yield Frame(frames[tick % len(frames)], clock((WRAP_S - 30 + tick / lens.fps) % WRAP_S), lens)


def _replace_the_source(make, kind):
    plan.open_source = lambda *_: make()
    start = frame_ring.FrameRing.__init__

    def started(self, capacity):
        start(self, capacity)
        kind.ring = self if getattr(kind, "ring", None) is None else kind.ring

    frame_ring.FrameRing.__init__ = started


def hurried():
    _replace_the_source(Hurried, Hurried)


def volunteers():
    from volunteer_camera import VolunteerCamera

    _replace_the_source(lambda: VolunteerCamera(FOLDER / "orders"), VolunteerCamera)
    start = SetUpCommands.__init__

    def started(self, *arguments):
        start(self, *arguments)
        VolunteerCamera.commands = self

    SetUpCommands.__init__ = started


for stage in filter(None, sys.argv[2].split(",")):
    globals()[stage]()
cli.main(sys.argv[3:])
