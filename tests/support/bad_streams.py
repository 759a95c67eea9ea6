"""Simulated people who swallow often, and the ways in which a camera spoils the picture of them."""

import itertools
from dataclasses import replace

import numpy as np

from swallow_core.detection.events import Detection
from swallow_core.labels.matching import match
from swallow_daemon.monitor import Monitor
from swallow_daemon.passes import passes_of
from swallow_simulator.scene import Scene, Simulation


def swallowing(seed, seconds, *, distance_mm=300, noise_mm=None, **camera):
    """An ordinary swallow every four seconds or so. `noise_mm` is the noise at 30 cm."""
    rng = np.random.default_rng(seed)

    def act(motion):
        while motion._now_s < seconds - 7:
            motion.wait(rng.uniform(1.8, 3.2))
            motion.drink() if rng.random() < 0.2 else motion.saliva()

    simulation = Simulation(Scene(seed, seconds, conditions="paper"), act)
    simulation.camera = replace(simulation.camera, **camera)
    noise_mm = simulation.optics.noise_mm if noise_mm is None else noise_mm
    simulation.optics = replace(simulation.optics, camera=simulation.camera, noise_mm=noise_mm)
    simulation.distance_mm = distance_mm
    simulation._aim(rng, hard=False)
    return simulation


def kept(frames):
    return [replace(frame, depth=frame.depth.copy()) for frame in frames]


def in_bursts(frames, sent, lost):
    return (frame for index, frame in enumerate(frames) if index % (sent + lost) < sent)


def randomly_lost(frames, share, seed=0):
    rng = np.random.default_rng(seed)
    return (frame for frame in frames if rng.random() >= share)


def at_a_lower_rate(frames, step):
    for frame in itertools.islice(frames, 0, None, step):
        yield replace(frame, camera=replace(frame.camera, fps=frame.camera.fps / step))


def stale_loop(frames, length, start, end=None):
    """From frame `start` until `end`, the `length` frames before it come again and again."""
    for index, frame in enumerate(frames):
        stale = start <= index < (end or len(frames))
        yield replace(frame, depth=frames[start - length + (index - start) % length].depth) if stale else frame


def with_white_noise(frames, noise_mm, seed=0):
    rng, field = np.random.default_rng(seed), None
    for frame in frames:
        size = frame.depth.size
        if field is None:
            field = np.rint(rng.normal(0, noise_mm / frame.camera.unit_mm, 4 * size)).astype(np.int16)
        start = rng.integers(3 * size)
        noisy = frame.depth + field[start : start + size].reshape(frame.depth.shape).astype(np.uint16)
        yield replace(frame, depth=noisy * (frame.depth > 0))


def subsampled(frames, step):
    for frame in frames:
        depth = np.ascontiguousarray(frame.depth[step // 2 :: step, step // 2 :: step])
        height, width = depth.shape
        camera = replace(frame.camera, width=width, height=height, focal_px=frame.camera.focal_px / step)
        yield replace(frame, depth=depth, camera=camera)


def in_units_of(frames, unit_mm):
    for frame in frames:
        depth = (frame.depth * np.float32(frame.camera.unit_mm / unit_mm) + np.float32(0.5)).astype(np.uint16)
        yield replace(frame, depth=depth, camera=replace(frame.camera, depth_unit_m=unit_mm / 1000))


class Watched:
    """What a subscriber hears of these frames, with states placed by their `stream_s` as events are by theirs."""

    def __init__(self, engine, frames):
        monitor = Monitor(engine, passes_of(engine, "simulated"), device="room", source="simulated")
        self.messages = monitor.start()
        for frame in frames:
            self.messages += monitor.step(frame)
        self.messages += monitor.finish()
        self.end_s = monitor.stream_s
        self.changes = [(m["stream_s"], m["state"], m["detail"]) for m in self.messages if m["type"] == "status"]
        events = [message for message in self.messages if "start_s" in message]
        self.found = [Detection(m["start_s"], m["end_s"], m["kind"], m["confidence"]) for m in events]

    def at(self, time_s):
        """The state and its detail."""
        return next(change[1:] for change in reversed(self.changes) if change[0] <= time_s)

    def seconds(self, state):
        ends_s = [change[0] for change in self.changes[1:]] + [self.end_s]
        return sum(end_s - change[0] for change, end_s in zip(self.changes, ends_s, strict=True) if change[1] == state)

    def throughout(self, label):
        changed = any(label.start_s < change[0] < label.end_s for change in self.changes)
        return self.at(label.start_s)[0] == "watching" and not changed

    def at_middle(self, label):
        return self.at(label.middle_s)[0] == "watching"

    def score(self, labels, watched):
        """Of the swallows that were `watched`, how many were found and missed; and all false alarms."""
        matches = match(labels, self.found)
        found = sum(watched(label) for label, _ in matches.hits)
        return found, sum(map(watched, matches.misses)), len(matches.false_alarms)
