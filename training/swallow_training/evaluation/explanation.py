"""Where and when the network looked, by integrated gradients."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from numpy.typing import NDArray
from torch import Tensor, nn

from swallow_core.detection.events import Scores
from swallow_core.errors import UserError
from swallow_core.frames import Source
from swallow_core.labels.tables import SWALLOWS
from swallow_core.preprocessing.crops import Crop
from swallow_core.preprocessing.windows import offsets_s
from swallow_core.recordings import whole_frames
from swallow_core.shading import shade_crop
from swallow_export.model.folder import NETWORK
from swallow_export.pipeline.engine import Engine
from swallow_kernels.jit import F32, U8
from swallow_training.fitting.onnx_export import load_weights
from swallow_training.fitting.window_task import split_outputs
from swallow_training.networks import build_network


@dataclass(frozen=True)
class _Moment:
    scores: Scores
    inputs: F32
    anatomy: U8


def attribute(network: nn.Module, inputs: F32, log_odds: Callable[[Tensor], Tensor], steps: int = 128) -> F32:
    """Each input value's part in the `log_odds` of the outputs. The parts add up to its rise from a blank input."""
    total = np.zeros_like(inputs)
    # The network changes fastest near a blank input, so the steps are closest there.
    for low, high in pairwise(np.linspace(0, 1, steps + 1, dtype=np.float32) ** 2):
        scaled = torch.tensor(inputs * (low + high) / 2, requires_grad=True)
        total += (high - low) * torch.autograd.grad(log_odds(network.eval()(scaled)), scaled)[0].numpy()
    return np.asarray(total * inputs)


def _of_classes(is_swallow: list[bool], outputs: Tensor) -> Tensor:
    logits, swallow = outputs[0, : len(is_swallow)], torch.tensor(is_swallow)
    return logits[swallow].logsumexp(0) - logits[~swallow].logsumexp(0)


def _in_any_frame(outputs: Tensor) -> Tensor:
    return split_outputs(outputs).swallowing[0].logsumexp(0)


def explain(engine: Engine, source: Source, at_s: float | None, out: Path) -> Scores:
    """Draw the window nearest to `at_s`, or else the one that scores highest."""
    trace: list[Scores] = []
    best: list[_Moment] = []

    def merit(scores: Scores) -> float:
        return scores.swallow if at_s is None else -abs(scores.time_s - at_s)

    def keep(scores: Scores, inputs: F32, crop: Crop) -> None:
        trace.append(scores)
        if not best or merit(scores) > merit(best[0].scores):
            best[:] = [_Moment(scores, inputs.copy(), np.rot90(shade_crop(crop), crop.turns))]

    pipeline = engine.pipeline(on_window=keep)
    for frame in whole_frames(source):
        pipeline.step(frame)
    pipeline.finish()
    if not best or (at_s is not None and merit(best[0].scores) < -1):
        raise UserError(f"No throat was in view {'at any time' if at_s is None else f'at {at_s:g} s'}.")

    model, moment = engine.model, best[0]
    settings, spec = model.settings, model.card.network
    network = build_network(spec, frames=settings.input_shape[2], size_px=settings.encoding.size_px)
    load_weights(network, model.files[NETWORK])
    odds = _in_any_frame if spec.sequence else partial(_of_classes, [name in SWALLOWS for name in spec.classes])
    parts = attribute(network, moment.inputs, odds)[0, 0]
    times_s = moment.scores.time_s + offsets_s(settings.window)
    title = (
        f"{model.id} on {source.input} input: swallow score {moment.scores.swallow:.2f} at {moment.scores.time_s:.1f} s"
    )
    _draw(moment, parts, times_s, trace, title).savefig(out, format="png")
    return moment.scores


def _draw(moment: _Moment, parts: F32, times_s: NDArray[Any], trace: list[Scores], title: str) -> Figure:
    figure = Figure((max(1.6 * len(parts), 8), 7), layout="constrained")
    figure.suptitle(title)
    grid = figure.add_gridspec(4, len(parts), height_ratios=(0.8, 1, 1, 0.7))
    axes = figure.add_subplot(grid[0, :])
    axes.plot([scores.time_s for scores in trace], [scores.swallow for scores in trace], ".-", markersize=2)
    axes.axvspan(times_s[0], times_s[-1], color="orange", alpha=0.3)
    axes.set(xlabel="Seconds", ylabel="Score", ylim=(-0.05, 1.05))
    largest = np.percentile(np.abs(parts), 99.8) + 1e-12
    titles = ["Shape"] * (len(parts) - len(times_s)) + [f"{time_s:.1f} s" for time_s in times_s]
    for index, part in enumerate(parts):
        shown, looked = figure.add_subplot(grid[1, index]), figure.add_subplot(grid[2, index])
        shown.imshow(moment.inputs[0, 0, index], cmap="PuOr", vmin=-1, vmax=1)
        shown.set(title=titles[index], ylabel="" if index else "Input", xticks=[], yticks=[])
        looked.imshow(moment.anatomy, cmap="gray", vmin=-100, extent=(0, 1, 0, 1))
        strength = (np.abs(part) / largest).clip(0, 1)
        looked.imshow(np.sign(part), cmap="bwr", vmin=-1, vmax=1, alpha=strength, extent=(0, 1, 0, 1))
        looked.set(ylabel="" if index else "Where (red: for)", xticks=[], yticks=[])
    axes = figure.add_subplot(grid[3, :])
    axes.bar(range(len(parts)), parts.sum(axis=(1, 2)), color="firebrick")
    axes.set(ylabel="When (log-odds)", xticks=[], xlim=(-0.5, len(parts) - 0.5))
    return figure
