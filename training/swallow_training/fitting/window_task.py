"""Teaching the window network what it can see in one window: above all, the larynx's height in each frame."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from swallow_core.detection.sequence import ACTIVITIES, CLASSES
from swallow_core.errors import UserError
from swallow_core.geometry import Box
from swallow_core.preprocessing.windows import fixed_samples, offsets_s, random_samples
from swallow_core.settings import Settings
from swallow_kernels.jit import F32
from swallow_training.data.timelines import Timeline, is_swallow
from swallow_training.data.tracks import CURVES
from swallow_training.fitting.batches import Batch, made_ahead
from swallow_training.fitting.loop import Task, predict

_CLASS_FRAME = -2  # A window's class is that of this frame, since the newest has nothing after it to go by.
_AFTERMATH_S = 0.6  # Windows this soon after a swallow count among the swallows.
_LINEAR_MM = 4.0  # Heights are compressed beyond this, so that a weak swallow weighs as much as a strong one.
_SHARES = {"swallows": 0.42, "mined": 0.12}
_MINED_FROM, _MINED = 6, 0.15  # Windows looked at for each step of an epoch, and the share of them kept.
_WITHOUT_SHAPE = 0.15  # The share of windows that hide the neck's shape, so that the network never leans on it.
_EXAMPLE = np.dtype([("track", "i4"), ("time_s", "f8"), ("weight", "f8")])


class Outputs(NamedTuple):
    """As `swallow_core.detection.sequence.window_outputs` lays them out."""

    classes: Tensor
    heights: Tensor
    jaws: Tensor
    swallowing: Tensor
    log_height_error: Tensor
    props: Tensor


def split_outputs(outputs: Tensor) -> Outputs:
    frames = (outputs.shape[1] - len(CLASSES) - 3) // 3
    return Outputs(*torch.split(outputs, [len(CLASSES), frames, frames, frames, 1, 2], dim=1))


class WindowTask(Task):
    def __init__(
        self,
        training: Sequence[Timeline],
        validation: Sequence[Timeline],
        settings: Settings,
        steps: int,
        teacher: nn.Module | None,
    ) -> None:
        """Recordings have no heights. With a `teacher`, its answers stand in, so that fine-tuning keeps the skill."""
        self._timelines, self._settings, self._steps = [*training, *validation], settings, steps
        self._teacher = copy.deepcopy(teacher).eval() if teacher else None
        self._training = range(len(training))
        self._swallows, self._others = self._examples(self._training)
        if not (self._swallows.size and self._others.size):
            raise UserError("Training needs video with the throat in view, both of swallows and of other things.")
        rng, size = np.random.default_rng(0), min(max(steps, 8), 600)
        held_out = self._examples(range(len(training), len(self._timelines)))
        self._validation = np.concatenate([_draw(part, size, rng) for part in held_out])

    def epoch(self, network: nn.Module, number: int, size: int, rng: np.random.Generator) -> Iterator[Batch]:
        if number and not number % 2:
            self.place_rough_swallows(network)
        # Hard negatives: the windows without a swallow that the network now scores highest.
        mined = _draw(self._others, _MINED_FROM * self._steps, rng)
        if number >= 1:
            mined = mined[np.argsort(-self._false_scores(network, mined, size))[: int(_MINED * len(mined)) + 1]]
        mined["weight"] = 1
        counts = [max(round(size * share), 1) for share in _SHARES.values()]
        pools = zip((self._swallows, mined, self._others), (*counts, size - sum(counts)), strict=True)
        batches = np.concatenate([_draw(pool, (self._steps, count), rng) for pool, count in pools], axis=1)
        plans = list(zip(batches, rng.integers(2**62, size=len(batches)), strict=True))
        made = made_ahead(lambda plan: self._batch(plan[0], np.random.default_rng(plan[1])), plans)
        return map(self._with_the_teachers_answers, made)

    def validation(self) -> Iterator[Batch]:
        return map(self._with_the_teachers_answers, self._in_order(self._validation))

    def loss(self, outputs: Tensor, *targets: Tensor) -> Tensor:
        label, swallowing, heights, jaws, props = targets
        found = split_outputs(outputs)
        log_shares = found.classes.log_softmax(dim=1)
        others, swallows = log_shares[:, : len(ACTIVITIES)], log_shares[:, len(ACTIVITIES) :]
        coarse = -torch.where(is_swallow(label), swallows.logsumexp(dim=1), others.logsumexp(dim=1))
        fine = torch.where(label >= 0, -log_shares.gather(1, label.clamp(min=0)[:, None])[:, 0] - coarse, 0)
        in_frames = functional.binary_cross_entropy_with_logits(
            found.swallowing, swallowing.nan_to_num(), reduction="none"
        )
        height_error = _known_error(found.heights, heights).mean(dim=1, keepdim=True)
        seen_error = torch.where(heights[:, :1].isnan(), torch.nan, (height_error.detach() + 0.03).log() + 2)
        return (
            0.1 * (coarse * ~swallowing[:, _CLASS_FRAME].isnan()).mean()
            + 0.15 * fine.mean()
            + 0.7 * (in_frames * ~swallowing.isnan()).mean()
            + 3 * height_error.mean()
            + 0.7 * _known_error(found.jaws, jaws).mean()
            + 0.3 * _known_error(found.props, props).mean()
            + 0.1 * _known_error(found.log_height_error, seen_error).mean()
        )

    def place_rough_swallows(self, network: nn.Module) -> None:
        offsets = offsets_s(self._settings.window)
        frame = len(offsets) // 2
        placed = False
        for index in self._training:
            for swallow in self._timelines[index].swallows:
                if swallow.rough_s:
                    times_s = np.arange(swallow.rough_s[0] - 2, swallow.rough_s[1] + 2, 0.1)
                    windows = np.zeros(len(times_s), _EXAMPLE)
                    windows["track"], windows["time_s"] = index, times_s - offsets[frame]
                    scores = torch.cat([_swallow_scores(network, batch[0]) for batch in self._in_order(windows)])
                    swallow.place(times_s, scores[:, frame].numpy())
                    self._timelines[index].paint()
                    placed = True
        if placed:
            self._swallows, self._others = self._examples(self._training)

    def _examples(self, indices: range) -> tuple[NDArray[Any], NDArray[Any]]:
        """A window at each kept frame: those that hold a swallow, and those that hold none."""
        swallows, others = [np.zeros(0, _EXAMPLE)], [np.zeros(0, _EXAMPLE)]
        for index in indices:
            timeline = self._timelines[index]
            examples = np.zeros(len(timeline.classes), _EXAMPLE)
            examples["track"], examples["time_s"] = index, timeline.track.times_s
            examples["weight"] = np.where(timeline.unseen, 0.2, np.where(timeline.classes == 0, 0.7, 1))
            holds_one = np.zeros(len(examples), bool)
            for swallow in timeline.swallows:
                holds_one[timeline.span(swallow.start_s, swallow.end_s + _AFTERMATH_S)] = True
            swallows.append(examples[holds_one & ~timeline.doubtful])
            others.append(examples[~holds_one & ~timeline.doubtful])
        return self._balanced(np.concatenate(swallows)), self._balanced(np.concatenate(others))

    def _balanced(self, examples: NDArray[Any]) -> NDArray[Any]:
        """A site's few recordings weigh at least as much as all the simulated people beside them."""
        recorded = np.array([timeline.track.curves is None for timeline in self._timelines])[examples["track"]]
        if recorded.any():
            weights = examples["weight"]
            weights[recorded] *= max(weights[~recorded].sum() / weights[recorded].sum(), 1)
        return examples

    def _false_scores(self, network: nn.Module, examples: NDArray[Any], size: int) -> NDArray[Any]:
        """Each window's highest score for a frame that shows no swallow."""
        scores = [_swallow_scores(network, batch[0]) * (batch[2] == 0) for batch in self._in_order(examples, size)]
        return torch.cat(scores).amax(dim=1).numpy()

    def _in_order(self, examples: NDArray[Any], size: int = 64) -> Iterator[Batch]:
        return made_ahead(self._batch, [examples[start : start + size] for start in range(0, len(examples), size)])

    def _batch(self, examples: NDArray[Any], rng: np.random.Generator | None = None) -> Batch:
        inputs = np.empty((len(examples), *self._settings.input_shape[1:]), np.float32)
        rows = [self._window(example, out, rng) for example, out in zip(examples, inputs[:, 0], strict=True)]
        targets = (torch.from_numpy(np.stack(column)) for column in zip(*rows, strict=True))
        return torch.from_numpy(inputs), *targets

    def _with_the_teachers_answers(self, batch: Batch) -> Batch:
        """For the windows of recordings alone, since the simulator knows better."""
        inputs, _, swallowing, heights, jaws, props = batch
        if self._teacher and (unknown := heights[:, 0].isnan()).any():
            taught = split_outputs(predict(self._teacher, inputs[unknown]))
            # Its heights are wrong where it misses a swallow.
            missed = ((swallowing[unknown] == 1) & (taught.swallowing < 0)).any(dim=1, keepdim=True)
            its_heights = taught.heights.masked_fill(missed, torch.nan)
            for known, answer in ((heights, its_heights), (jaws, taught.jaws), (props, taught.props)):
                known[unknown] = answer
        return batch

    def _window(self, example: Any, out: F32, rng: np.random.Generator | None) -> tuple[NDArray[Any], ...]:
        """Fill `out`, and return its targets, with NaN where one is not known.

        With `rng`, the window is varied: in its frames, pace, place, size, side and depth of relief.
        """
        window, encoding, nudge = self._settings.window, self._settings.encoding, Box(0, 0, 1)
        offsets, timeline = offsets_s(window), self._timelines[example["track"]]
        if rng:
            # Each frame strays some of the way to a random place in its snippet.
            samples = fixed_samples(window)
            samples += rng.random() * 0.6 * (random_samples(window, rng) - samples)
            offsets = offsets_s(window, samples) * rng.uniform(0.8, 1.25)
            shift = np.round(rng.normal(0, 0.05 * encoding.size_px, 2)).tolist()
            nudge = Box(shift[0], shift[1], rng.uniform(0.88, 1.12) if rng.random() < 0.3 else 1)
            encoding = encoding.model_copy(update={"scale_mm": encoding.scale_mm * np.exp(rng.uniform(-0.25, 0.25))})
        frames = timeline.track.window(example["time_s"], offsets, encoding, out, nudge)
        if rng and rng.random() < 0.5:
            out[...] = out[..., ::-1]
        if rng and rng.random() < _WITHOUT_SHAPE:
            out[: encoding.shape_layers] = 0

        classes = timeline.classes[frames]
        swallowing = np.where(timeline.doubtful[frames], np.nan, is_swallow(classes)).astype(np.float32)
        curves = timeline.track.curves
        curves = np.full((len(frames), len(CURVES)), np.nan, np.float32) if curves is None else curves[frames]
        seen = ~timeline.unseen[frames]
        heights, jaws = (_from_median(curves[:, CURVES.index(name)] / nudge.side, seen) for name in ("lift", "jaw"))
        props = curves[_CLASS_FRAME, [CURVES.index("cup"), CURVES.index("spoon")]]
        return classes[_CLASS_FRAME], swallowing, heights, jaws, props


def _swallow_scores(network: nn.Module, inputs: Tensor) -> Tensor:
    """The chance of a swallow in each frame of each window."""
    return split_outputs(predict(network, inputs)).swallowing.sigmoid()


def _from_median(curve_mm: F32, seen: NDArray[np.bool_]) -> F32:
    """As the input shows it. A frame in which the throat is hidden shows no movement."""
    ranked = np.sort(curve_mm[seen] if seen.any() else curve_mm)
    median_mm = (ranked[(len(ranked) - 1) // 2] + ranked[len(ranked) // 2]) / 2
    return np.asarray(np.arcsinh((curve_mm - median_mm) / _LINEAR_MM) * seen, np.float32)


def _known_error(found: Tensor, wanted: Tensor) -> Tensor:
    return functional.smooth_l1_loss(found, wanted.nan_to_num(), reduction="none", beta=0.2) * ~wanted.isnan()


def _draw(examples: NDArray[Any], size: int | tuple[int, int], rng: np.random.Generator) -> NDArray[Any]:
    if not examples.size:
        return examples
    return np.asarray(examples[rng.choice(len(examples), size, p=examples["weight"] / examples["weight"].sum())])
