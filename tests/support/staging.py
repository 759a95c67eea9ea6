"""Running the real daemon with staged faults, and listening to it."""

import json
import socket
import sys
import threading
from contextlib import ExitStack, contextmanager

import numpy as np
import psutil
import zmq

from helpers import ROOT, Daemon, connected, eventually, write_config
from swallow_simulator.scene import Simulation


def prepare_frames(folder, scenes, step=2):
    """Every `step`th row and column, which at 2 is a D435's view at 320x240."""
    frames = [frame.depth[::step, ::step].copy() for scene in scenes for frame in Simulation(scene).frames()]
    np.save(folder / "frames.npy", frames)
    return folder / "frames.npy"


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Stage:
    def __init__(self, folder, frames_file):
        self.folder, self.state = folder, folder / "state"
        if frames_file.parent != folder:
            (folder / "frames.npy").symlink_to(frames_file)
        height, width = np.load(frames_file, "r").shape[1:]
        # Socket files stay the same across restarts, and nothing else can take them meanwhile.
        self.endpoints = f"ipc://{folder}/e", f"ipc://{folder}/r"
        events = dict(zip(("endpoint", "replay_endpoint"), self.endpoints, strict=True))
        self._keys = {"source": {"width": width, "height": height}, "events": events}

    def configure(self, **keys):
        self.config = write_config(self.folder, **self._keys | keys)
        return self.config

    def command(self, stages):
        return [sys.executable, ROOT / "tests/support/staged_daemon.py", self.folder, stages]

    def run(self, stages, env=None, **keys):
        return Daemon(*self.command(stages), "run", "--config", self.configure(**keys), env=env)

    def set(self, name, text):
        (self.folder / "draft").write_text(str(text))
        (self.folder / "draft").replace(self.folder / name)

    def clear(self, name):
        (self.folder / name).unlink(missing_ok=True)

    def camera_log(self):
        return (self.folder / "log").read_text().splitlines() if (self.folder / "log").exists() else []


class Heard(list):
    def wait_for(self, condition=lambda message: True, **fields):
        """The first such message from now on, or from the last one waited for."""
        start = getattr(self, "_next", 0)

        def find():
            fits = (i for i in range(start, len(self)) if fields.items() <= self[i].items() and condition(self[i]))
            return next(fits, -1) + 1

        self._next = eventually(find)
        return self[self._next - 1]

    def skip(self):
        self._next = len(self)


@contextmanager
def hearing(endpoint):
    """What a plain subscriber gets."""
    heard, done = Heard(), threading.Event()

    def listen():
        with connected(zmq.SUB, endpoint) as subscriber:
            while subscriber.poll(50) or not done.is_set():
                if subscriber.poll(0):
                    heard.append(json.loads(subscriber.recv_multipart()[1]))

    thread = threading.Thread(target=listen, daemon=True)
    thread.start()
    try:
        yield heard
    finally:
        done.set()
        thread.join(2)
