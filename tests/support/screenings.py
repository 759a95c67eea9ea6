"""The real service and its own home on scripted simulated video, at full speed and on the video's own clock."""

import os
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from django_ready import opened
from helpers import write_config
from hurried_monitor import BELIEVE_THE_MONITOR, Feed
from swallow_care.policy.local_time import LocalTime
from swallow_care.records.models import Monitor
from swallow_care.records.seats import seat_records
from swallow_care.simulated import simulated_resident
from swallow_core.errors import UserError
from swallow_daemon.config import load_config
from swallow_daemon.home_link.child import ChildHome
from swallow_daemon.service import Service
from swallow_simulator.scene import Scene, Simulation

FPS = 15


class Show:
    """A script is a generator that yields from these methods. The stream ends with it."""

    def __init__(self, config):
        self.config, self.messages, self.now_s, self.wall_s = config, [], 0.0, time.time()

    def play(self, seed, act, *, seconds=None, script="meal", conditions="paper"):
        """Until the act is over. Returns its truth, and when it began."""
        simulation, start_s = Simulation(Scene(seed, seconds or 900, script, conditions), act), self.now_s
        sensor, step = simulation.new_sensor(), round(simulation.camera.fps / FPS)
        for index in range(0, int((seconds or simulation.motion._now_s) * simulation.camera.fps), step):
            frame, _ = simulation.render(index, sensor)
            self.now_s += 1 / FPS
            yield self.now_s, replace(frame, time_s=self.now_s, camera=replace(frame.camera, fps=FPS))
        return simulation.motion, start_s

    def until(self, condition):
        """The video stands almost still meanwhile."""
        deadline_s = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline_s
            time.sleep(0.02)
            self.service._outbox.beat(self.service._monitor.status())
            yield self.now_s, None

    def seat(self):
        return seat_records(Monitor.objects.get().id, LocalTime(), self.wall_s + self.now_s)

    def name(self, name):
        self.resident = simulated_resident(name, self.messages[0]["model"], 0)

        def named():
            with suppress(UserError, Monitor.DoesNotExist), self.seat() as seat:
                seat.name(self.resident)
                return True

        yield from self.until(named)
        if load_config(self.config).care.clips:
            yield from self.until(lambda: self.service._commands._taking_clips)

    def of_type(self, kind):
        return [message for message in self.messages if message["type"] == kind]


@contextmanager
def screening(folder, script, **keys):
    """Plays it to its end, and leaves the records open."""
    show, source = (
        Show(write_config(folder, **keys)),
        SimpleNamespace(input="simulated", simulated_person="simulated-1", serials=()),
    )
    (folder / "state").mkdir()
    with opened(folder / "state", create=True):
        with pytest.MonkeyPatch.context() as patch:
            Feed(script(show), show.wall_s).patch(patch.setattr)
            start = f"import django_ready\n{BELIEVE_THE_MONITOR}\nfrom swallow_care.__main__ import main; main()"
            patch.setattr(ChildHome, "command", [sys.executable, "-c", start])
            patch.setenv("PYTHONPATH", str(Path(__file__).parent), os.pathsep)
            show.service, mask = Service(load_config(show.config), show.messages.append), os.umask(0o077)
            show.service.run(source)
            os.umask(mask)
        yield show
