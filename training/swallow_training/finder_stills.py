"""Simulated stills for the throat finder, with the throat's true place."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from swallow_core.finder import FOCAL_PX, HEIGHT, VIEWS, WIDTH, Thumbnails
from swallow_core.geometry import tangents
from swallow_kernels.jit import F32
from swallow_simulator.scene import Scene, Simulation

STILLS = 8


def stills(seed: int) -> tuple[NDArray[Any], F32]:
    """Thumbnails of one scene, and for each its view, the throat's column and row, and the share seen."""
    simulation = Simulation(Scene(seed, seconds=20, script="empty" if seed % 6 == 0 else "meal"))
    sensor, thumbnails, curves = (simulation.new_sensor(), Thumbnails(simulation.camera), simulation.motion.curves)
    rng = np.random.default_rng(seed)
    pictures, truths = np.empty((STILLS, HEIGHT, WIDTH), np.float16), np.empty((STILLS, 4), np.float32)
    for still in range(STILLS):
        index = int(rng.integers(len(simulation.times_s)))
        # A meal has too few covered throats and odd postures to learn from.
        for part, chance, low, high in (
            ("hand", 0.3, 0.8, 1),
            ("cup", 0.1, 0.5, 1),
            ("yaw", 0.2, -45, 45),
            ("pitch", 0.3, -25, 28),
            ("jaw", 0.1, 0, 30),
        ):
            if rng.random() < chance:
                curves[part][index] = rng.uniform(low, high)
        frame, truth = simulation.render(index, sensor)
        pictures[still] = thumbnails(frame.depth).clip(max=60_000)
        x, y = tangents(frame.camera, *truth.throat[:2])
        place = x * FOCAL_PX + WIDTH / 2, y * FOCAL_PX + HEIGHT / 2
        truths[still] = VIEWS.index(truth.out_of_view or "in_view"), *place, truth.seen_share
    return pictures, truths
