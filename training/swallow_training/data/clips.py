"""The paper's examples: one trimmed clip for each time that a person did one of its eight tasks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from swallow_core.errors import UserError
from swallow_core.labels.matching import Spans
from swallow_core.labels.tables import UNSCORED, VOWELS, Label
from swallow_core.preprocessing.windows import fixed_samples, random_samples
from swallow_core.settings import Settings
from swallow_kernels.jit import F32
from swallow_training.data.tracks import Track

CLASSES = ["eating", "drinking", "breath", *VOWELS]

_MARGIN_S = 0.2


@dataclass(frozen=True)
class Clip:
    track: Track
    label: Label

    @property
    def target(self) -> int:
        return CLASSES.index(self.label.name)

    def input(self, settings: Settings, rng: np.random.Generator | None = None) -> F32:
        """TSN over the whole clip, however long: random frames with `rng`, and fixed ones without."""
        samples = random_samples(settings.window, rng) if rng else fixed_samples(settings.window)
        length_s = self.label.end_s - self.label.start_s
        length_s = length_s + 2 * _MARGIN_S * (not self.track.take.trimmed) if length_s else settings.window.length_s
        out = np.empty(settings.input_shape, np.float32)
        self.track.window(self.label.middle_s, samples * length_s, settings.encoding, out[0, 0])
        return out


def clips_of(tracks: Sequence[Track]) -> list[Clip]:
    clips = []
    for track in tracks:
        unseen = Spans([label for label in track.labels if label.name in UNSCORED])
        labels = [label for label in track.labels if label.name in CLASSES]
        clips += [Clip(track, label) for label in labels if not unseen.touch(label.start_s, label.end_s)]
    if not clips:
        raise UserError(f"There are no clips of the paper's tasks: {', '.join(CLASSES)}.")
    return clips
