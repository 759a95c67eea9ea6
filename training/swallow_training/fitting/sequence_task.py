"""Teaching the sequence model to say when a swallow ends, to measure it, and to name the activity."""

import copy
import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from swallow_core.detection import sequence
from swallow_core.detection.sequence import ACTIVITIES, CLASSES, STEPS
from swallow_core.preprocessing.windows import nearest
from swallow_kernels.jit import F32
from swallow_training.data.readings import Reading
from swallow_training.data.timelines import Timeline
from swallow_training.data.tracks import CURVES
from swallow_training.fitting.batches import Batch
from swallow_training.fitting.loop import Task, predict

# A row of targets has the layout of the outputs, but for the first two places, and NaN where nothing is known.
_ACTIVITY, _KIND = 0, 1
_MEASURES = [sequence.LOG_LENGTH, sequence.TOP_SHARE, sequence.LOG_RISE, sequence.LOG_RISE_ERROR]
_WEIGHTS = {sequence.END_S: 1.0, sequence.LOG_LENGTH: 1.0, sequence.TOP_SHARE: 0.7, sequence.LOG_RISE: 1.0}
_ACTIVITY_WEIGHTS = (0.6, 1.8, 3.0, 0.6)  # Chewing and talking are the ones that people ask about.

# Around a swallow's end: where it is to be scored, and where it may be.
_ENDING_S = (-0.2, 0.45)
_EARLY_SHARE, _LATE_S = 0.15, 0.9
_SCORED_STEPS = 128  # In one example, after the STEPS - 1 that only lead up to them.
_RESTARTED, _NOISE = 0.2, 0.06
# An uncertain estimate is drawn towards the usual rise, which would understate a decline. This stretches it back.
_RISE_GAIN = 1.2
_UNSEEN_FOR_STEPS = 14  # After so long out of view, the pipeline scores no more windows.


class SequenceTask(Task):
    def __init__(
        self,
        training: Sequence[Reading],
        validation: Sequence[Reading],
        timelines: Sequence[Timeline],
        teacher: nn.Module | None,
    ) -> None:
        """Recordings have no measures. With a `teacher`, its answers stand in, so that fine-tuning keeps the skill."""
        teacher = copy.deepcopy(teacher).eval() if teacher else None
        self._training = _joined(training, timelines, teacher)
        self._validation = _joined(validation, timelines, teacher)

    def epoch(self, network: nn.Module, number: int, size: int, rng: np.random.Generator) -> Iterator[Batch]:
        while True:
            starts = rng.integers(self._training[0].shape[1] - STEPS - _SCORED_STEPS + 2, size=size)
            values, targets = _cut(*self._training, starts.tolist())
            values[:, :-1] += _NOISE * torch.randn_like(values[:, :-1]) * values[:, -1:]
            for history in values[: round(_RESTARTED * size)]:
                history[:, : rng.integers(STEPS - 10)] = 0
            yield values, targets

    def validation(self) -> Iterator[Batch]:
        starts = range(0, self._validation[0].shape[1] - STEPS - _SCORED_STEPS + 2, _SCORED_STEPS)
        return (_cut(*self._validation, starts[first : first + 64]) for first in range(0, len(starts), 64))

    def loss(self, outputs: Tensor, *targets: Tensor) -> Tensor:
        found, wanted = (values.transpose(1, 2).flatten(0, 1) for values in (outputs, targets[0]))
        known, wanted = ~wanted.isnan(), wanted.nan_to_num()

        def mean(losses: Tensor, column: int) -> Tensor:
            return (losses * known[:, column]).sum() / known[:, column].sum().clamp(min=1)

        def error(column: int) -> Tensor:
            return functional.smooth_l1_loss(found[:, column], wanted[:, column], reduction="none", beta=0.05)

        ending = functional.binary_cross_entropy_with_logits(
            found[:, sequence.ENDING], wanted[:, sequence.ENDING], reduction="none"
        )
        activities, kinds = found[:, : len(ACTIVITIES)], found[:, len(ACTIVITIES) : len(CLASSES)]
        weights = torch.tensor(_ACTIVITY_WEIGHTS).to(found)
        activity = functional.cross_entropy(activities, wanted[:, _ACTIVITY].long(), weights, reduction="none")
        kind = functional.cross_entropy(kinds, wanted[:, _KIND].long(), reduction="none")
        # This is least where the estimate equals the mean error.
        log_error, taught = found[:, sequence.LOG_RISE_ERROR], wanted[:, sequence.LOG_RISE_ERROR].exp()
        missed_by = torch.where(known[:, sequence.LOG_RISE_ERROR], taught, error(sequence.LOG_RISE).detach() + 0.025)
        return (
            12 * mean(ending, sequence.ENDING)
            + 0.5 * mean(activity, _ACTIVITY)
            + 0.3 * mean(kind, _KIND)
            + 0.3 * mean(error(sequence.CHEW_HZ), sequence.CHEW_HZ)
            + 0.1 * mean(missed_by * (-log_error).exp() + log_error + 3, sequence.LOG_RISE)
            + torch.stack([weight * mean(error(column), column) for column, weight in _WEIGHTS.items()]).sum()
        )


def _joined(
    readings: Sequence[Reading], timelines: Sequence[Timeline], teacher: nn.Module | None
) -> tuple[Tensor, Tensor]:
    """All readings and their targets end to end, each after a lead-in of windows that were not scored."""
    all_values, all_targets = [], []
    for reading in readings:
        timeline = timelines[reading.track]
        frames = nearest(timeline.track.times_s, reading.times_s)
        lost = np.convolve(timeline.unseen[frames], np.ones(_UNSEEN_FOR_STEPS))[: len(frames)] == _UNSEEN_FOR_STEPS
        # The finder is sometimes wrong, so the plain pass keeps the windows in which the throat is hidden.
        values = np.pad(reading.values * ~(lost & (reading.pace != 1)), ((0, 0), (STEPS - 1, 0)))
        targets = _targets(reading, timeline)
        if teacher and timeline.track.curves is None:
            _fill_in(targets, predict(teacher, torch.from_numpy(values[None]))[0].numpy())
        targets[:, values[-1, STEPS - 1 :] == 0] = np.nan
        all_values.append(values)
        all_targets.append(np.pad(targets, ((0, 0), (STEPS - 1, 0)), constant_values=np.nan))
    after = ((0, 0), (0, _SCORED_STEPS))
    return (
        torch.from_numpy(np.pad(np.concatenate(all_values, axis=1), after)),
        torch.from_numpy(np.pad(np.concatenate(all_targets, axis=1), after, constant_values=np.nan)),
    )


def _cut(values: Tensor, targets: Tensor, starts: Sequence[int]) -> Batch:
    return (
        torch.stack([values[:, start : start + STEPS - 1 + _SCORED_STEPS] for start in starts]),
        torch.stack([targets[:, start + STEPS - 1 : start + STEPS - 1 + _SCORED_STEPS] for start in starts]),
    )


def _targets(reading: Reading, timeline: Timeline) -> F32:
    track, pace = timeline.track, reading.pace
    frames = nearest(track.times_s, reading.times_s)
    targets = np.full((sequence.OUTPUTS, len(frames)), np.nan, np.float32)
    targets[_ACTIVITY] = np.where(timeline.activity[frames] >= 0, timeline.activity[frames], np.nan)
    targets[sequence.ENDING] = np.where(timeline.unsure[frames], np.nan, 0)
    if track.curves is not None:
        chew_hz = track.curves[frames, CURVES.index("chew_hz")] * pace
        chewing = (chew_hz > 0) & ~timeline.unseen[frames]
        targets[sequence.CHEW_HZ] = np.where(chewing, chew_hz - sequence.USUAL_CHEW_HZ, np.nan)
    for swallow in timeline.swallows:
        length_s, after_s = (swallow.end_s - swallow.start_s) / pace, (reading.times_s - swallow.end_s) / pace
        near = (after_s >= _ENDING_S[0] - _EARLY_SHARE * length_s) & (after_s <= _LATE_S)
        targets[sequence.ENDING, near & (targets[sequence.ENDING] == 0)] = np.nan
        if not swallow.in_view:
            continue
        targets[sequence.ENDING, (after_s >= _ENDING_S[0]) & (after_s <= _ENDING_S[1])] = 1
        targets[sequence.END_S, near] = -after_s[near]
        targets[_KIND, near] = swallow.class_index - len(ACTIVITIES) if swallow.class_index >= 0 else np.nan
        targets[sequence.LOG_LENGTH, near] = math.log(length_s / sequence.USUAL_LENGTH_S)
        if rise := track.rises.get(swallow.label):
            targets[sequence.TOP_SHARE, near] = rise.time_to_top_s / pace / length_s
            targets[sequence.LOG_RISE, near] = _RISE_GAIN * math.log(max(rise.rise_mm, 3) / sequence.USUAL_RISE_MM)
    return targets


def _fill_in(targets: F32, answers: F32) -> None:
    near_an_end = ~np.isnan(targets[sequence.END_S])
    for column in _MEASURES:
        unknown = near_an_end & np.isnan(targets[column])
        targets[column, unknown] = answers[column, unknown]
    targets[sequence.CHEW_HZ] = answers[sequence.CHEW_HZ]
