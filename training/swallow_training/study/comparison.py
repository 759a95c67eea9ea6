"""The paper's study: a grid of networks, activations and folds, which carries on from where it stopped."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from swallow_core.errors import UserError
from swallow_core.labels.tables import Label
from swallow_export.model.folder import CARD, FINDER, NETWORK, Model
from swallow_export.runtimes.openvino import OpenVino
from swallow_training.data.clips import clips_of
from swallow_training.data.splits import Split
from swallow_training.evaluation.classification import LevelScores, clip_shares, score_levels
from swallow_training.fitting.loop import Ranks
from swallow_training.fitting.recipes import Recipe
from swallow_training.fitting.training import Job, split_clips, tracks_of, train
from swallow_training.networks import build_network


class Prediction(NamedTuple):
    fold: int
    person: str
    video: str
    label: Label
    shares: list[float]
    """Of each class."""


@dataclass(frozen=True)
class Result:
    """Over the test clips of all folds together."""

    name: str
    parameters: int
    clips: int
    levels: dict[int, LevelScores]
    predictions: list[Prediction]


def grid(
    recipe: Recipe, networks: Sequence[str], activations: Sequence[str], slopes: Sequence[float]
) -> dict[str, Recipe]:
    """Each network as it comes; then the first X3D with each other activation, and LeakyReLU with each slope."""
    cells: dict[str, dict[str, object]] = {name: {"architecture": name} for name in networks}
    x3d = next((name for name in networks if name.startswith("x3d")), None)
    for activation in activations if x3d else []:
        for slope in slopes if activation == "leaky_relu" else [None] * (activation != "relu"):
            name = "-".join(str(part) for part in (x3d, activation, slope) if part is not None)
            cells[name] = {"architecture": x3d, "activation": activation, "slope": slope}
    return {name: recipe.changed(**changes) for name, changes in cells.items()}


def compare(job: Job, cells: dict[str, Recipe], splits: Sequence[Split], place: Ranks) -> list[Result]:
    """Models go into `job.out`, and one that is there already is not trained again."""
    if place.rank == 0:
        _claim(job, splits)
    results = []
    for name, recipe in cells.items():
        targets, shares, predictions = [], [], []
        for split in splits:
            cell = replace(job, recipe=recipe, split=split, out=job.out / "models" / f"{name}-fold{split.fold}")
            if not (cell.out / CARD).exists():
                print(f"Training {cell.out.name}", flush=True)
                train(cell, place)
            if place.rank == 0:
                model = Model.load(cell.out)
                tested = split_clips(split, clips_of(tracks_of(cell, model.files[FINDER])))[2]
                targets += [clip.target for clip in tested]
                shares.append(clip_shares(tested, model.settings, OpenVino(model.files[NETWORK])))
                for clip, its_shares in zip(tested, shares[-1].tolist(), strict=True):
                    take = clip.track.take
                    video = str(take.video) if isinstance(take.video, Path) else f"sim:{take.video.script}"
                    predictions.append(Prediction(split.fold, take.person, video, clip.label, its_shares))
        if place.rank == 0:
            network = build_network(
                model.card.network, frames=recipe.settings.input_shape[2], size_px=recipe.settings.encoding.size_px
            )
            parameters = sum(weights.numel() for weights in network.parameters())
            levels = score_levels(targets, np.concatenate(shares))
            results.append(Result(name, parameters, len(targets), levels, predictions))
    return results


def _claim(job: Job, splits: Sequence[Split]) -> None:
    """A folder holds one study, so that no table mixes models that were trained on different terms."""
    terms = json.dumps([job.recipe.model_dump(), repr(splits), [take.digest for take in job.takes]])
    path: Path = job.out / "study.json"
    if path.exists() and path.read_text(encoding="utf-8") != terms:
        raise UserError(f"{job.out} holds a study with other data or settings. Name another folder.")
    job.out.mkdir(parents=True, exist_ok=True)
    path.write_text(terms, encoding="utf-8")
