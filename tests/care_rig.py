"""The daemon's monitor and room on scripted simulated video, at full speed, with the video's own clock."""

import time
from dataclasses import replace

from swallow_daemon.care import editing
from swallow_daemon.care.room import Room
from swallow_daemon.care.store import Store
from swallow_daemon.clock import Moment
from swallow_daemon.config import Config
from swallow_daemon.journal.keeper import Journal
from swallow_daemon.journal.outbox import JournalOutbox
from swallow_daemon.monitor import Monitor
from swallow_simulator.scene import Scene, Simulation

FPS = 15


class Rig:
    patience_s = 60

    def __init__(self, folder, engine, source="simulated", began_s=None, **keys):
        folder.mkdir(exist_ok=True)
        self.now_s, self.began_s, self.messages = 0.0, time.time() if began_s is None else began_s, []
        self.journal = Journal(folder, 400)
        self.journal.clock.now = lambda: Moment(self.began_s + self.now_s, self.now_s)
        self.room = Room(Config(state_dir=folder, **keys), self.journal.clock)
        self.outbox = JournalOutbox(self.journal, self._send, self.room.stored_late, lambda: None)
        self.monitor = Monitor(engine, self.outbox, device="room", source=source, on_window=self.room.window)
        self.room.attach(self.monitor, "simulated-1" if source == "simulated" else None)
        self.store = Store.create(folder)

    def _send(self, message):
        self.messages.append(message)
        self.room.hear(message)

    def close(self):
        self.room.close()
        self.store.close()
        self.outbox.close()

    def resident(self, name, *, verified=True):
        resident = editing.add_resident(
            self.store, name, "Them", self.began_s, simulated=self.monitor.input == "simulated"
        )
        model = self.monitor.engine.model.id if verified else None
        self.store.write("UPDATE residents SET verified_model = ?, clips = 1 WHERE id = ?", model, resident.id)
        return self.store.resident(resident.id)

    def play(self, seed, act, *, seconds=None, script="meal", conditions="paper"):
        """Until the act is over. Returns its truth, and when it began."""
        scene = Scene(seed, seconds or 900, script, conditions)
        simulation, start_s = Simulation(scene, act), self.now_s
        sensor, step = simulation.new_sensor(), round(simulation.camera.fps / FPS)
        for index in range(0, int((seconds or simulation.motion._now_s) * simulation.camera.fps), step):
            frame, _ = simulation.render(index, sensor)
            frame = replace(frame, time_s=self.now_s, camera=replace(frame.camera, fps=FPS))
            self.room.see(frame)
            self.monitor.step(frame)
            self.wait(1 / FPS)
        return simulation.motion, start_s

    def wait(self, seconds):
        self.outbox.flush()
        self.now_s += seconds
        if int(self.now_s) > int(self.now_s - seconds):
            self.monitor.heartbeat()
            self.room.beat()
            self.room.settle(self.patience_s)

    def step_clock(self, step_s):
        self.began_s += step_s
        self.monitor.clock_stepped(step_s)
        self.room.clock_stepped(step_s)
        self.wait(1)

    def of_type(self, kind):
        return [message for message in self.messages if message["type"] == kind]


def sit(seconds):
    return lambda motion: motion.wait(seconds)


def dine(mouthfuls, covered_s=0):
    def act(motion):
        for number in range(mouthfuls):
            motion.wait(2)
            motion.drink() if number % 4 == 2 else motion.eat()
            if covered_s and number == mouthfuls // 2:
                motion.wait(1)
                motion.cover(covered_s)
        motion.wait(3)

    return act


def swallow_on_command(count):
    """An RSST, with its lead-in and a swallow after time is up."""

    def act(motion):
        for number in range(count):
            motion.wait(3.3 + number * 28.5 / count - motion._now_s)
            motion.saliva()
        motion.wait(34 - motion._now_s)
        motion.saliva()
        motion.wait(1)

    return act


def truth_of(motion, start_s):
    """When the meal began and ended, and its swallows."""
    swallows = [label for label in motion.labels if label.is_swallow]
    return start_s + min(motion.chews_s[0], swallows[0].start_s), start_s + swallows[-1].end_s, len(swallows)
