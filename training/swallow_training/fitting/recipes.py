"""How to train: the schedules, and the presets that bundle one with a network and its input."""

import math
from typing import Any, Literal

from pydantic import Field

from swallow_core.settings import Crop, Detector, Encoding, Settings, Strict, Window, merged

Architecture = Literal["x3d-compact", "x3d", "slowfast", "r2plus1d", "timesformer", "vivit"]
Activation = Literal["relu", "leaky_relu", "gelu", "elu", "silu", "glu"]


class Schedule(Strict):
    epochs: int = Field(ge=1)
    steps: int = Field(ge=1, description="In an epoch")
    batch: int = Field(ge=2, description="Over all processes")
    learning_rate: float = Field(gt=0)
    weight_decay: float = Field(0.0, ge=0, description="At zero, AdamW is Adam")
    muon: bool = Field(False, description="Muon for the convolutions that mix channels. It learns in fewer steps")
    cosine: bool = Field(True, description="Warm up, then decay to zero")
    keep_best: bool = Field(False, description="End with the best epoch's weights, not the last one's")
    patience: int = Field(20, ge=1, description="With keep_best, stop after this many epochs without a better one")

    def rate_at(self, progress: float) -> float:
        shape = min(0.05 + 25 * progress, (1 + math.cos(math.pi * progress)) / 2) if self.cosine else 1
        return self.learning_rate * shape


class Recipe(Strict):
    examples: Literal["windows", "clips"]
    """Windows of continuous video, or the paper's trimmed clips of its eight tasks."""
    architecture: Architecture
    activation: Activation = "relu"
    slope: float = 0.01
    settings: Settings
    schedule: Schedule
    sequence_schedule: Schedule | None = None
    """For windows, whose outputs a sequence model then learns to read."""

    def changed(self, **changes: Any) -> "Recipe":
        """Nested dictionaries change parts of a section, and None changes nothing."""
        return merged(self, changes, "These options do not fit")


FINDER_SCHEDULE = Schedule(epochs=22, steps=500, batch=64, learning_rate=4e-3, weight_decay=0.02)

_SEVEN_FRAMES = Settings(
    crop=Crop(size_px=200, field_mm=140),
    encoding=Encoding(version=2, size_px=40, scale_mm=1.0),
    window=Window(length_s=3.4, snippets=7, frames_per_snippet=1, growth=1.4),
    detector=Detector(vote_threshold=0.3, threshold=0.8, min_votes=1, kind_threshold=0.65),
)

RECIPES = {
    "fine-tune": Recipe(
        examples="windows",
        architecture="x3d-compact",
        settings=_SEVEN_FRAMES,
        schedule=Schedule(epochs=8, steps=150, batch=32, learning_rate=1e-3, weight_decay=0.02),
        sequence_schedule=Schedule(epochs=4, steps=150, batch=16, learning_rate=1e-3),
    ),
    "scratch": Recipe(
        examples="windows",
        architecture="x3d-compact",
        settings=_SEVEN_FRAMES,
        schedule=Schedule(epochs=50, steps=600, batch=48, learning_rate=3e-3, weight_decay=0.05, muon=True),
        sequence_schedule=Schedule(epochs=9, steps=500, batch=32, learning_rate=5e-3, weight_decay=0.2, muon=True),
    ),
    "paper": Recipe(
        examples="clips",
        architecture="x3d",
        settings=Settings(
            crop=Crop(method="centroid"), encoding=Encoding(name="range", size_px=224), detector=Detector(min_gap_s=1.0)
        ),
        # The steps of an epoch are replaced by one pass over the clips.
        schedule=Schedule(epochs=100, steps=1, batch=4, learning_rate=1e-4, cosine=False, keep_best=True),
    ),
}
