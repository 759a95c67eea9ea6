"""Simulated stills for the throat finder, with the throat's true place."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from swallow_core.geometry import tangents
from swallow_core.preprocessing.finder import FOCAL_PX, HEIGHT, VIEWS, WIDTH, Thumbnails
from swallow_kernels.jit import F32
from swallow_simulator.motion import Script
from swallow_simulator.postures import random_aside_deg
from swallow_simulator.scene import Scene, Simulation

STILLS = 10
NO_PLACE = -1
"""In place of the share seen."""

# A meal has too few covered throats and odd postures to learn from. Each part has a chance, and a range.
_POSES = (
    ("hand", 0.2, 0.8, 1),
    ("cup", 0.08, 0.5, 1),
    ("spoon", 0.05, 0.5, 1),
    ("yaw", 0.15, -45, 45),
    ("pitch", 0.25, -35, 28),
    ("jaw", 0.1, 0, 30),
)
_TURNED_OVER, _TOO_NEAR = 0.08, 0.03


def stills(seed: int) -> tuple[NDArray[Any], F32]:
    """Thumbnails of one scene, and for each its view, the throat's column and row, and the share seen.

    A throat that is seen by a camera on its side or upside down counts as hidden, and has no place.
    """
    script: Script = "empty" if seed % 6 == 0 else "meal"
    simulation = Simulation(Scene(seed, 12, script, conditions="hard" if seed % 7 == 0 else "home"))
    sensor, thumbnails, curves = (simulation.new_sensor(), Thumbnails(simulation.camera), simulation.motion.curves)
    rng = np.random.default_rng(seed)
    pictures, truths = np.empty((STILLS, HEIGHT, WIDTH), np.float16), np.empty((STILLS, 4), np.float32)
    for still in range(STILLS):
        index = int(rng.integers(len(simulation.times_s)))
        for part, chance, low, high in _POSES:
            if rng.random() < chance:
                curves[part][index] = rng.uniform(low, high)
        roll_deg = 0
        if simulation.posture and still >= 2:
            roll_deg = int(rng.choice([90, 180, 270])) * (rng.random() < _TURNED_OVER)
            near_mm = rng.uniform(90, 200) if rng.random() < _TOO_NEAR else None
            aside_deg = random_aside_deg(rng) * rng.choice([0.3, 1])
            simulation.move_camera(rng, aside_deg, roll_deg=roll_deg, distance_mm=near_mm)
        frame, truth = simulation.render(index, sensor)
        pictures[still] = thumbnails(frame.depth).clip(max=60_000)
        x, y = tangents(frame.camera, *truth.throat[:2])
        place = x * FOCAL_PX + WIDTH / 2, y * FOCAL_PX + HEIGHT / 2
        truths[still] = VIEWS.index(truth.out_of_view or "in_view"), *place, truth.seen_share
        if roll_deg and truth.present:
            truths[still, [0, 3]] = VIEWS.index("hidden"), NO_PLACE
    return pictures, truths
