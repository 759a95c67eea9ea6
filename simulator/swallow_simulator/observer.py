"""A simulated observer, who marks swallows with a key as imperfectly as a real one."""

from collections.abc import Sequence

import numpy as np

from swallow_core.labels.tables import Label

_MISSED, _LATE = 0.08, 0.15


def key_presses(labels: Sequence[Label], seed: int) -> list[float]:
    """A press comes a reaction time after the throat starts to rise. Some are late, and some never come."""
    rng = np.random.default_rng([seed, 2])
    starts_s = np.array([label.start_s for label in labels if label.is_swallow])
    delays_s = rng.uniform(0.35, 0.8, starts_s.size) + (rng.random(starts_s.size) < _LATE) * rng.uniform(
        0.3, 0.8, starts_s.size
    )
    return sorted((starts_s + delays_s)[rng.random(starts_s.size) >= _MISSED].tolist())
