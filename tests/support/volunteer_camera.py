"""A live camera's stand-in, with simulated people in front of it and nothing to say that they are simulated.

A file says who sits there and what they do. While a round is recorded, they follow its prompts as fast as the
monitor can take it, as far as the file allows.
"""

import json
import time
from dataclasses import replace

from acts import dine
from swallow_core.frames import Frame
from swallow_core.labels.protocol import ROUND_S
from swallow_daemon.capture.live import LiveSource
from swallow_simulator.scene import Scene, Simulation

FPS = 10


def round_of(seed, take, atypical):
    return Scene(seed, ROUND_S + 2, "protocol", "paper", take, atypical)


def _frames(scene, act=None):
    """At 320x240."""
    simulation = Simulation(scene, act)
    lens = replace(simulation.camera, width=320, height=240, focal_px=simulation.camera.focal_px / 2)
    simulation.optics, simulation.camera = replace(simulation.optics, camera=lens), lens
    for frame in simulation.frames(round(lens.fps / FPS)):
        yield frame.depth, replace(lens, fps=FPS)


class VolunteerCamera(LiveSource):
    input = "live"
    ring = commands = None

    def __init__(self, orders):
        super().__init__()
        self._orders = orders
        self._count = 0

    def frames(self):
        while not self._stopped.is_set():
            yield from self._round() if self._recording else self._between_rounds()

    @property
    def _recording(self):
        return self.commands and self.commands.recording_now

    def _order(self):
        return json.loads(self._orders.read_text())

    def _frame(self, depth, camera):
        self._count += 1
        return Frame(depth, self._count / FPS, camera)

    def _between_rounds(self):
        order = self._order()
        scene = Scene(order["seed"], 600, "rest", "paper", 99 + self._count, order["atypical"])
        due_s = time.monotonic()
        for picture in _frames(scene, dine(30) if order.get("eating") else None):
            due_s += 1 / FPS
            if self._stopped.wait(due_s - time.monotonic()) or self._recording or self._order() != order:
                return
            yield self._frame(*picture)

    def _round(self):
        order = self._order()
        for index, picture in enumerate(_frames(round_of(order["seed"], order["take"], order["atypical"]))):
            while self._recording and (len(self.ring) > 5 or index / FPS > order["until_s"]):
                time.sleep(0.002 if len(self.ring) > 5 else 0.02)
                order = self._order()
            if not self._recording or self._stopped.wait(1 / FPS if order.get("in_real_time") else 0):
                return
            yield self._frame(*picture)
