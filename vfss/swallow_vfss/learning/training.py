"""From labelled studies to a model folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from swallow_export.model.card import Training, seed_ranges
from swallow_export.model.folder import FINDER, NETWORK, require_new, save_model, sha256
from swallow_training.data.splits import Split
from swallow_training.fitting.loop import Ranks, checkpoint_path, fit
from swallow_training.fitting.onnx_export import load_weights, network_files, to_onnx
from swallow_training.fitting.recipes import Schedule
from swallow_vfss.cases import Case
from swallow_vfss.learning import networks
from swallow_vfss.learning.examples import collect, roi_examples, spine_examples
from swallow_vfss.learning.tasks import FrameTask, SpineTask
from swallow_vfss.model import SETTINGS, Card, Model, Size

SCHEDULES: dict[Size, tuple[Schedule, Schedule]] = {
    "full": (
        Schedule(epochs=30, steps=250, batch=8, learning_rate=5e-4, weight_decay=0.02),
        Schedule(epochs=30, steps=500, batch=16, learning_rate=5e-4, weight_decay=0.02),
    ),
    "narrow": (
        Schedule(epochs=12, steps=500, batch=16, learning_rate=5e-3, weight_decay=0.05, muon=True),
        Schedule(epochs=14, steps=500, batch=32, learning_rate=4e-3, weight_decay=0.05, muon=True),
    ),
}
"""The U-Net's and the Xception's."""

_FROM_A_MODEL = {"epochs": 3, "steps": 200, "learning_rate": 3e-4}  # A site's few studies must not undo what it knows.
_SPINELESS_SHARE = 0.25  # Of the number of studies.


@dataclass(frozen=True)
class Job:
    cases: Sequence[Case]
    out: Path
    cache: Path
    command: str
    size: Size
    base: Model | None
    imagenet: Path | None
    changes: dict[str, float]
    """To both schedules."""
    seed: int


def train(job: Job, place: Ranks) -> None:
    require_new(job.out)
    cv2.setNumThreads(1)
    torch.manual_seed(job.seed)
    settings = job.base.card.settings if job.base else SETTINGS[job.size]
    unet, xception = networks.unet(job.size), networks.xception(job.size, settings.layers)
    if job.base:
        load_weights(unet, job.base.files[FINDER])
        load_weights(xception, job.base.files[NETWORK])
    if job.imagenet:
        xception.load_imagenet(job.imagenet)
    parts = Split(seed=job.seed).apply(job.cases, lambda case: case.person, validation=0.05, test=False)[:2]
    # With no masks there is nothing to teach a finder that is trained already.
    lender = job.base or (Model.load() if job.size == "narrow" else None)
    lender = None if any(case.masked_frames() for case in parts[0]) else lender
    identity = [settings, job.seed, job.base and job.base.id, job.imagenet]
    identity += [(case.person, case.digest, case.masked_frames(), sorted(case.positives())) for case in job.cases]
    changes = (_FROM_A_MODEL if job.base else {}) | job.changes
    schedules = [schedule.model_copy(update=changes) for schedule in SCHEDULES[job.size]]
    checkpoints = [checkpoint_path(job.cache, [identity, schedules[: count + 1]]) for count in range(2)]

    def masks() -> tuple[NDArray[Any], NDArray[Any]]:
        # Pictures with no spine teach it to find none, which is what makes a study unreadable.
        spineless = range(int(_SPINELESS_SHARE * len(parts[0])))
        make = partial(spine_examples, settings)
        return collect(make, [*parts[0], *spineless], "Masks"), collect(make, parts[1], "Masks")

    if lender:
        files = {FINDER: lender.files[FINDER]}
    else:
        spine_task = SpineTask(settings.spine_px, masks)
        fit(unet, spine_task, schedules[0], checkpoint=checkpoints[0], seed=job.seed, place=place)
        example = np.random.default_rng(0).standard_normal((1, 1, settings.spine_px, settings.spine_px), np.float32)
        files = {FINDER: to_onnx(unet, example)[0]}

    def rois() -> tuple[NDArray[Any], NDArray[Any]]:
        make = partial(roi_examples, settings, files[FINDER])
        return collect(make, parts[0], "Frames"), collect(make, parts[1], "Frames")

    task = FrameTask(settings.roi_px, rois)
    fit(xception, task, schedules[1], checkpoint=checkpoints[1], seed=job.seed, place=place)
    if place.rank == 0:
        files |= network_files(xception, next(task.validation())[0])
        card = Card(
            name=job.out.resolve().name,
            size=job.size,
            settings=settings,
            sha256={name: sha256(content) for name, content in files.items()},
            training=[*(earlier.card.training if (earlier := job.base or lender) else []), _record(job)],
        )
        save_model(job.out, card, files)
        for checkpoint in checkpoints:
            checkpoint.unlink(missing_ok=True)
    place.wait()


def _record(job: Job) -> Training:
    filed = [case for case in job.cases if isinstance(case.video, Path)]
    return Training(
        part="network",
        command=job.command,
        inputs=sorted({case.reality for case in job.cases}),
        people=sorted({case.person for case in filed}),
        simulated_seeds=seed_ranges(case.video for case in job.cases if isinstance(case.video, int)),
        recordings=sorted({case.digest for case in filed}),
    )
