"""Teaching a network to find swallows in windows of continuous video."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from swallow_core.detection import REACH_S
from swallow_core.errors import UserError
from swallow_core.geometry import Box
from swallow_core.labels import ACTIVITY_OF, KINDS, UNSCORED, Label
from swallow_core.matching import Spans
from swallow_core.settings import Settings
from swallow_core.windows import fixed_samples, random_samples
from swallow_training.fitting import Batch, Task, predict
from swallow_training.tracks import Track

CLASSES = ["rest", "chewing", "talking", "moving", *KINDS]

_FIRST_SWALLOW = CLASSES.index(KINDS[0])
_ANY_SWALLOW, _ANY_OTHER = -1, -2  # Classes that are only partly known.
_CLEAR_S = 0.55  # Between REACH_S and this, a window is neither a swallow nor not one.
_LONGEST_SWALLOW_S = 3.0
_MARK_RANGE_S = (-1.1, 0.3)  # Where a swallow's middle lies around a key press.
_MARK_DELAY_S = 0.15
_SHARES = {"swallows": 0.36, "mined": 0.14}
_MINED_FROM, _MINED = 8, 0.06  # Windows looked at for each step of an epoch, and the share of them kept.
_EXAMPLE = np.dtype(
    [("track", "i4"), ("time_s", "f8"), ("label", "i4"), ("offset_s", "f4"), ("duration_s", "f4"), ("weight", "f8")]
)


@dataclass
class _Swallow:
    """A key press or a long clip says only roughly where a swallow is. The network places it as it learns."""

    label: Label
    middle_s: float
    earliest_s: float
    latest_s: float

    @classmethod
    def of(cls, label: Label, *, trimmed: bool) -> "_Swallow":
        if label.end_s == label.start_s:
            return cls(label, label.start_s - _MARK_DELAY_S, *(label.start_s + np.array(_MARK_RANGE_S)))
        if trimmed or label.end_s - label.start_s > _LONGEST_SWALLOW_S:
            return cls(label, label.middle_s, label.start_s, label.end_s)
        return cls(label, label.middle_s, label.middle_s, label.middle_s)

    @property
    def exact(self) -> bool:
        return self.earliest_s == self.latest_s


class WindowTask(Task):
    def __init__(self, training: Sequence[Track], validation: Sequence[Track], settings: Settings, steps: int) -> None:
        self._tracks, self._settings, self._steps = [*training, *validation], settings, steps
        self._swallows = [
            [_Swallow.of(label, trimmed=track.take.trimmed) for label in track.labels if label.is_swallow]
            for track in self._tracks
        ]
        self._training = range(len(training))
        self._examples = [self._examples_of(index) for index in range(len(self._tracks))]
        swallows, others = _split(np.concatenate(self._examples[: len(training)]))
        if not (swallows.size and others.size):
            raise UserError("Training needs video with the throat in view, both of swallows and of other things.")
        rng, held_out = np.random.default_rng(0), _split(np.concatenate(self._examples[len(training) :]))
        size = min(max(steps, 8), 400)
        self._validation = np.concatenate(
            [_draw(part, count, rng) for part, count in zip(held_out, (size, 2 * size), strict=True)]
        )

    def epoch(self, network: nn.Module, number: int, size: int, rng: np.random.Generator) -> Iterator[Batch]:
        if number >= 2:
            self._place_rough_swallows(network)
        swallows, others = _split(np.concatenate([self._examples[index] for index in self._training]))
        # Hard negatives: the windows without a swallow that the network now scores highest.
        mined = _draw(others, _MINED_FROM * self._steps, rng)
        if number >= 1:
            mined = mined[np.argsort(-self._scores(network, mined))[: int(_MINED * len(mined)) + 1]]
        mined["weight"] = 1
        counts = [max(round(size * share), 1) for share in _SHARES.values()]
        pools = zip((swallows, mined, others), (*counts, size - sum(counts)), strict=True)
        batches = np.concatenate([_draw(pool, (self._steps, count), rng) for pool, count in pools], axis=1)
        for examples in batches:
            yield self._batch(examples, rng)

    def validation(self) -> Iterator[Batch]:
        return self._in_order(self._validation)

    def loss(self, outputs: Tensor, *targets: Tensor) -> Tensor:
        label, offset_s, duration_s = targets
        log_shares = outputs[:, : len(CLASSES)].log_softmax(dim=1)
        is_swallow = (label >= _FIRST_SWALLOW) | (label == _ANY_SWALLOW)
        others, swallows = log_shares[:, :_FIRST_SWALLOW], log_shares[:, _FIRST_SWALLOW:]
        coarse = -torch.where(is_swallow, swallows.logsumexp(dim=1), others.logsumexp(dim=1))
        fine = torch.where(label >= 0, -log_shares.gather(1, label.clamp(min=0)[:, None])[:, 0] - coarse, 0)
        place = functional.smooth_l1_loss(outputs[:, -2], offset_s, reduction="none", beta=0.1) * is_swallow
        length = functional.smooth_l1_loss(outputs[:, -1], duration_s.clamp(min=0.1).log(), reduction="none", beta=0.1)
        return (coarse + 0.2 * fine + place + 0.5 * length * (duration_s > 0)).mean()

    def _examples_of(self, index: int) -> NDArray[Any]:
        """A window around each kept frame whose answer is known."""
        track = self._tracks[index]
        times_s = track.times_s
        examples = np.zeros(len(times_s), _EXAMPLE)
        examples["track"], examples["time_s"] = index, times_s

        def span(start_s: float, end_s: float) -> slice:
            return slice(*np.searchsorted(times_s, [start_s, end_s]))

        # A table that lists activities leaves rest unlabelled. One that lists only swallows does not say.
        activities = [label for label in track.labels if label.name in ACTIVITY_OF]
        examples["label"], examples["weight"] = (0, 0.5) if activities else (_ANY_OTHER, 1)
        for label in activities:
            during = examples[span(label.start_s, label.end_s)]
            during["label"], during["weight"] = CLASSES.index(ACTIVITY_OF[label.name]), 1
        unscored = [label for label in track.labels if label.name in UNSCORED]
        for label in unscored:
            during = examples[span(label.start_s, label.end_s)]
            during["label"], during["weight"] = _ANY_OTHER, 0 if label.name == "unsure" else 0.5
        for swallow in self._swallows[index]:
            examples["weight"][span(swallow.earliest_s - _CLEAR_S, swallow.latest_s + _CLEAR_S)] = 0
        out_of_view = Spans(unscored)
        for swallow in self._swallows[index]:
            label, around = (swallow.label, examples[span(swallow.middle_s - REACH_S, swallow.middle_s + REACH_S)])
            if not out_of_view.touch(label.start_s, label.end_s):
                around["label"] = CLASSES.index(label.name) if label.name in CLASSES else _ANY_SWALLOW
                around["offset_s"], around["weight"] = swallow.middle_s - around["time_s"], 1
                around["duration_s"] = (label.end_s - label.start_s) * swallow.exact
        return examples[examples["weight"] > 0]

    def _place_rough_swallows(self, network: nn.Module) -> None:
        for index in self._training:
            for swallow in (rough := [swallow for swallow in self._swallows[index] if not swallow.exact]):
                times_s = np.arange(swallow.earliest_s - REACH_S, swallow.latest_s + REACH_S, 0.1)
                windows = np.zeros(len(times_s), _EXAMPLE)
                windows["track"], windows["time_s"] = index, times_s
                plateau = np.convolve(self._scores(network, windows), np.ones(7) / 7, "valid")
                if plateau.max() > 0.3:
                    swallow.middle_s = float(times_s[3 + plateau.argmax()])
            if rough:
                self._examples[index] = self._examples_of(index)

    def _scores(self, network: nn.Module, examples: NDArray[Any]) -> NDArray[Any]:
        outputs = torch.cat([predict(network, batch[0]) for batch in self._in_order(examples)])
        return outputs[:, : len(CLASSES)].softmax(dim=1)[:, _FIRST_SWALLOW:].sum(dim=1).numpy()

    def _in_order(self, examples: NDArray[Any]) -> Iterator[Batch]:
        return (self._batch(examples[start : start + 32]) for start in range(0, len(examples), 32))

    def _batch(self, examples: NDArray[Any], rng: np.random.Generator | None = None) -> Batch:
        """With `rng`, each window is varied: in its frames, pace, direction, place, side and depth of relief."""
        window, examples = self._settings.window, examples.copy()
        inputs = np.empty((len(examples), *self._settings.input_shape[1:]), np.float32)
        for example, out in zip(examples, inputs[:, 0], strict=True):
            samples, encoding, nudge = fixed_samples(window), self._settings.encoding, Box(0, 0, 1)
            if rng:
                # Each frame strays some of the way to a random place in its snippet.
                samples += rng.random() * (random_samples(window, rng) - samples)
                pace = rng.uniform(0.85, 1.18) * (-1 if rng.random() < 0.15 else 1)
                samples *= pace
                example["offset_s"] /= pace
                example["duration_s"] /= abs(pace)
                shift = np.round(rng.normal(0, 0.05 * encoding.size_px, 2))
                nudge = Box(shift[0], shift[1], rng.uniform(0.8, 1.2) if rng.random() < 0.4 else 1)
                encoding = encoding.model_copy(update={"scale_mm": encoding.scale_mm * np.exp(rng.uniform(-0.3, 0.3))})
            self._tracks[example["track"]].window(example["time_s"], samples * window.length_s, encoding, out, nudge)
            if rng and rng.random() < 0.5:
                out[...] = out[..., ::-1]
        targets = (examples["label"].astype(np.int64), examples["offset_s"].copy(), examples["duration_s"].copy())
        return tuple(torch.from_numpy(array) for array in (inputs, *targets))


def _split(examples: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    is_swallow = (examples["label"] >= _FIRST_SWALLOW) | (examples["label"] == _ANY_SWALLOW)
    return examples[is_swallow], examples[~is_swallow]


def _draw(examples: NDArray[Any], size: int | tuple[int, int], rng: np.random.Generator) -> NDArray[Any]:
    if not examples.size:
        return examples
    return np.asarray(examples[rng.choice(len(examples), size, p=examples["weight"] / examples["weight"].sum())])
