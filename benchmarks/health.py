"""Whether `watching` keeps its promise on spoilt streams, and whether a healthy camera keeps `watching`.

Usage: python benchmarks/health.py [PEOPLE [FIRST_SEED]]
"""

import sys
from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
import bad_streams as bad
from swallow_core.frames import Camera
from swallow_export.model.folder import Model
from swallow_export.pipeline.engine import Engine
from swallow_simulator.scene import Scene, Simulation
from swallow_training.tables import table
from swallow_training.workers import each

SECONDS = 40
DISTANCES_MM = (220, 300, 400, 500)
BURSTS = ((1, 1), (1, 2), (1, 4), (1, 29), (5, 5), (5, 10), (15, 10), (30, 12), (60, 12), (30, 30), (60, 18), (150, 18))


@cache
def engine():
    return Engine(Model.load(), "auto")


def spoilt(frames, seed):
    rng = np.random.default_rng(seed)
    yield "Unspoilt", frames
    for sent, lost in (*BURSTS, (330, 18)):
        yield f"Frames: {sent} on, {lost} off", bad.in_bursts(frames, sent, lost)
    for share in (0.3, 0.5, 0.6, 0.8):
        yield f"{share:.0%} of frames lost at random", bad.randomly_lost(frames, share, seed)
    for step in (2, 3, 4, 6):
        yield f"{30 / step:g} frames a second", bad.at_a_lower_rate(frames, step)
    for length in (2, int(rng.integers(3, 60)), 60):
        start = int(rng.integers(150, 400))
        yield "A stale loop of 2 to 60 frames for 15 s", bad.stale_loop(frames, length, start, start + 450)
    for step in (2, 3, 4, 5, 8):
        yield f"{640 // step}x{480 // step}", bad.subsampled(frames, step)
    for unit_mm in (2, 3, 10):
        yield f"A unit of {unit_mm} mm", bad.in_units_of(frames, unit_mm)
    for noise_mm in (1, 2, 4, 8):
        yield f"White noise of {noise_mm} mm added", bad.with_white_noise(frames, noise_mm, seed)
    for _ in range(4):
        yield "Several of these at once, drawn at random", mixed(frames, rng)


def mixed(frames, rng):
    """A little of everything, each part close to its limit."""
    frames = bad.subsampled(frames, int(rng.integers(1, 4)))
    frames = bad.with_white_noise(frames, rng.uniform(0, 1.5), int(rng.integers(1000)))
    frames = bad.in_units_of(frames, rng.choice([1, 2]))
    frames = bad.at_a_lower_rate(frames, int(rng.integers(1, 4)))
    return bad.randomly_lost(frames, rng.uniform(0, 0.3), int(rng.integers(1000)))


def measure(name, simulation, frames):
    watched = bad.Watched(engine(), frames)
    times_s = watched.end_s, watched.seconds("watching"), watched.seconds("camera_fault")
    labels = simulation.labels()
    return name, (*times_s, *watched.score(labels, watched.throughout)[:2], *watched.score(labels, watched.at_middle))


def healthy(seed, distance_mm):
    """A meal with people, props and angles varied, and a D435 at the noisy end of what the simulator gives."""
    simulation = Simulation(Scene(seed, SECONDS))
    simulation.camera = Camera(fps=simulation.camera.fps)
    simulation.optics = replace(simulation.optics, camera=simulation.camera, noise_mm=1, min_range_mm=165, shadows=True)
    simulation.distance_mm = distance_mm
    simulation._aim(np.random.default_rng(seed), hard=True)
    return simulation


def person(seed):
    distance_mm = DISTANCES_MM[seed % len(DISTANCES_MM)]
    simulation = bad.swallowing(seed, SECONDS, distance_mm=distance_mm)
    rows = [measure(name, simulation, frames) for name, frames in spoilt(bad.kept(simulation.frames()), seed)]
    for noise_mm in (1, 1.5, 2, 2.5, 3, 4, 8):
        simulation = bad.swallowing(seed, SECONDS, distance_mm=distance_mm, noise_mm=noise_mm)
        rows.append(measure(f"Stereo noise of {noise_mm} mm at 30 cm", simulation, simulation.frames()))
    simulation = healthy(seed, distance_mm)
    return [*rows, measure(f"A healthy D435 at {distance_mm // 10} cm, at a meal", simulation, simulation.frames())]


def main(people=32, first_seed=410_000):
    totals = defaultdict(lambda: np.zeros(8))
    for rows in each(person, range(first_seed, first_seed + people), "People"):
        for name, figures in rows:
            totals[name] += figures
    totals["All"] = sum(totals.values())
    rows, short = [], []
    for name, (all_s, watching_s, fault_s, *counts) in totals.items():
        found, missed, found_by_middle, missed_by_middle, false_alarms = map(int, counts)
        shares = f"{watching_s / all_s:.1%}", f"{fault_s / all_s:.1%}"
        recalls = f"{found} of {found + missed}", f"{found_by_middle} of {found_by_middle + missed_by_middle}"
        rows.append([name, *shares, *recalls, false_alarms])
        if found < 0.9 * (found + missed):
            short.append(name)
    print(table(["Stream", "Watching", "Fault", "Found if watched throughout", "At its middle", "False alarms"], rows))
    print(f"Under nine in ten: {', '.join(short) or 'none'}.")
    return bool(short)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
