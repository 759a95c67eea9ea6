"""From labelled video to a model folder."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from swallow_core.detection import sequence
from swallow_core.errors import UserError
from swallow_core.preprocessing.finder import INPUT_SHAPE
from swallow_export.model.card import Card, NetworkSpec, SequenceSpec, Training, seed_ranges
from swallow_export.model.folder import FINDER, NETWORK, SEQUENCE, Model, require_new, save_model, sha256
from swallow_simulator.scene import VERSION, Scene
from swallow_training.data import clips
from swallow_training.data.readings import read_tracks
from swallow_training.data.splits import Split
from swallow_training.data.takes import Take, find_takes
from swallow_training.data.timelines import Timeline
from swallow_training.data.tracks import Track, load_tracks
from swallow_training.fitting.clip_task import ClipTask
from swallow_training.fitting.finder_task import FinderTask
from swallow_training.fitting.loop import Ranks, Task, checkpoint_path, fit
from swallow_training.fitting.onnx_export import load_weights, network_files, to_onnx
from swallow_training.fitting.recipes import FINDER_SCHEDULE, Recipe, Schedule
from swallow_training.fitting.sequence_task import SequenceTask
from swallow_training.fitting.window_task import WindowTask
from swallow_training.networks import build_network
from swallow_training.networks.finder import Finder
from swallow_training.networks.sequence import SequenceNetwork

_PAPER_SWALLOW_S = 1.25
_STEPS_A_RESIDENT, _MOST_RESIDENTS = 10, 120
_RECORDED_REPEATS = 3  # Where simulated people outnumber them.
_READ_MINUTES, _READ_PASSES = 200, (2, 6)  # Little video is read at more paces.


@dataclass(frozen=True)
class Job:
    takes: Sequence[Take]
    recipe: Recipe
    out: Path
    cache: Path
    command: str
    """What the card says was run."""
    base: Path | None = None
    """The model that lends its finder, and with `fine_tune` its weights. None is the bundled one."""
    fine_tune: bool = False
    finder_people: int = 0
    """Above zero, a new finder is trained first."""
    split: Split = Split()


def train(job: Job, place: Ranks) -> None:
    require_new(job.out)
    recipe, settings = job.recipe, job.recipe.settings
    base = Model.load(job.base) if job.fine_tune or not job.finder_people else None
    tuned = base if job.fine_tune else None
    spec = _spec(job, tuned)
    torch.manual_seed(job.split.seed)
    network = build_network(spec, frames=settings.input_shape[2], size_px=settings.encoding.size_px)
    history = [run for run in base.card.training if tuned or run.part == "finder"] if base else []
    files = {FINDER: base.files[FINDER]} if base else {}
    if tuned:
        load_weights(network, tuned.files[NETWORK])
        files[NETWORK] = tuned.files[NETWORK]
    if job.finder_people:
        files[FINDER], run = _train_finder(job, place)
        history.append(run)

    # One process on each machine fills the cache while the others wait.
    if int(os.environ.get("LOCAL_RANK", 0)):
        place.wait()
    tracks = tracks_of(job, files[FINDER])
    if not int(os.environ.get("LOCAL_RANK", 0)):
        place.wait()
    if not tracks:
        raise UserError(f"Nothing in these recordings is within {settings.crop.far_mm:g} mm of the camera.")

    task: Task
    schedule = recipe.schedule
    if spec.sequence:
        training, validation = _timelines(job, tracks)
        task = WindowTask(training, validation, settings, schedule.steps, network if tuned else None)
    else:
        training_clips, validation_clips, _ = split_clips(job.split, clips.clips_of(tracks))
        task = ClipTask(training_clips, validation_clips, settings)
        schedule = schedule.model_copy(update={"steps": -(-len(training_clips) // schedule.batch)})
        tracks = list({id(clip.track): clip.track for clip in training_clips + validation_clips}.values())

    identity = [
        # What reads the network's outputs can change without training it again.
        recipe.model_dump(exclude={"sequence_schedule": True, "settings": {"detector"}}),
        job.split,
        [(track.frames_path.name, track.labels) for track in tracks],
        *map(sha256, files.values()),
    ]
    checkpoints = [_fit(job, network, task, schedule, place, identity)]
    if place.rank == 0:
        files |= network_files(network, next(task.validation())[0])
        if isinstance(task, WindowTask):
            task.place_rough_swallows(network)
            alone = Ranks(0, 1, place.device)
            files[SEQUENCE], checkpoint = _train_sequence(job, training, validation, files[NETWORK], tuned, alone)
            checkpoints.append(checkpoint)
        lengths_s = [label.end_s - label.start_s for track in tracks for label in track.labels if label.is_swallow]
        card = Card(
            format=2 if spec.sequence else 1,
            name=job.out.resolve().name,
            network=spec,
            settings=settings,
            typical_swallow_s=round(float(np.median([s for s in lengths_s if 0.5 < s < 3] or [_PAPER_SWALLOW_S])), 2),
            sha256={name: sha256(content) for name, content in files.items()},
            training=[*history, _record(job, tracks)],
        )
        save_model(job.out, card, files)
        for checkpoint in checkpoints:
            checkpoint.unlink()
    place.wait()


def residents_to_remember(takes: Sequence[Take], schedule: Schedule) -> list[Take]:
    """Fine-tuned on healthy volunteers alone, a model loses the slow swallows of frail people, and still passes."""
    scenes = [take.video for take in takes if isinstance(take.video, Scene)]
    if len(scenes) == len(takes) or any(scene.conditions == "home" for scene in scenes):
        return []
    count = min(math.ceil(schedule.epochs * schedule.steps / _STEPS_A_RESIDENT), _MOST_RESIDENTS)
    return find_takes([f"sim:meal,people=0-{count - 1},seconds=32,conditions=home"], {})


def tracks_of(job: Job, finder: bytes) -> list[Track]:
    return load_tracks(job.takes, job.recipe.settings, finder, job.cache / "crops")


def split_clips(split: Split, every: Sequence[clips.Clip]) -> tuple[list[clips.Clip], ...]:
    """For training, validation and the test."""
    return split.apply(every, lambda clip: clip.track.take.person, validation=0.2, test=True)


def _spec(job: Job, tuned: Model | None) -> NetworkSpec:
    if tuned:
        return tuned.card.network
    network = job.recipe.model_dump(include={"architecture", "activation", "slope"})
    if job.recipe.examples == "clips":
        return NetworkSpec(**network, classes=clips.CLASSES, timing=False)
    measures = any(isinstance(take.video, Scene) for take in job.takes)
    reader = SequenceSpec(frames=job.recipe.settings.window.frames, measures=measures)
    return NetworkSpec(**network, classes=list(sequence.CLASSES), timing=False, sequence=reader)


def _timelines(job: Job, tracks: Sequence[Track]) -> tuple[list[Timeline], list[Timeline]]:
    """For training and for validation."""
    timelines = [Timeline(track) for track in tracks]
    # Without early stopping, validation only shows progress, so a small site's people are all trained on.
    if len({track.take.person for track in tracks}) < 8 and not job.recipe.schedule.keep_best:
        return timelines, timelines
    training, validation, _ = job.split.apply(timelines, lambda one: one.track.take.person, validation=0.06, test=False)
    return training, validation


def _train_finder(job: Job, place: Ranks) -> tuple[bytes, Training]:
    torch.manual_seed(job.split.seed)
    finder = Finder()
    identity = ["finder", FINDER_SCHEDULE, job.finder_people, job.split.seed, VERSION]
    _fit(job, finder, FinderTask(range(job.finder_people)), FINDER_SCHEDULE, place, identity)
    run = Training(part="finder", command=job.command, inputs=["simulated"], simulated_seeds=[(0, job.finder_people)])
    return to_onnx(finder, np.full(INPUT_SHAPE, 300, np.float32))[0], run


def _train_sequence(
    job: Job, training: list[Timeline], validation: list[Timeline], network: bytes, tuned: Model | None, place: Ranks
) -> tuple[bytes, Path]:
    settings, schedule = job.recipe.settings, job.recipe.sequence_schedule
    assert schedule
    timelines = training if validation is training else training + validation
    minutes = sum(timeline.track.duration_s for timeline in timelines) / 60
    passes = int(np.clip(_READ_MINUTES / minutes, *_READ_PASSES))
    readings = read_tracks([timeline.track for timeline in timelines], network, settings, passes)
    held_out = [reading for reading in readings if reading.track >= len(training)]
    taught = [reading for reading in readings if reading.track < len(training)]
    recorded = [reading for reading in taught if timelines[reading.track].track.curves is None]
    taught += recorded * (_RECORDED_REPEATS - 1) * (2 * len(recorded) < len(taught))
    torch.manual_seed(job.split.seed)
    reader = SequenceNetwork(settings.window.frames)
    if tuned:
        load_weights(reader, tuned.files[SEQUENCE])
    task = SequenceTask(taught, held_out or taught, timelines, reader if tuned else None)
    checkpoint = _fit(job, reader, task, schedule, place, ["sequence", schedule, sha256(network)])
    return to_onnx(reader, next(task.validation())[0][:1, :, -sequence.STEPS :].numpy().copy())[0], checkpoint


def _fit(job: Job, network: nn.Module, task: Task, schedule: Schedule, place: Ranks, identity: object) -> Path:
    checkpoint = checkpoint_path(job.cache, identity)
    fit(network, task, schedule, checkpoint=checkpoint, seed=job.split.seed, place=place)
    return checkpoint


def _record(job: Job, tracks: Sequence[Track]) -> Training:
    takes = [track.take for track in tracks]
    recorded = [take for take in takes if isinstance(take.video, Path)]
    return Training(
        part="network",
        command=job.command,
        inputs=sorted({take.reality for take in takes}),
        minutes=round(sum(track.duration_s for track in tracks) / 60, 1),
        people=sorted({take.person for take in recorded}),
        simulated_seeds=seed_ranges(take.video.seed for take in takes if isinstance(take.video, Scene)),
        recordings=sorted({take.digest for take in recorded}),
        split=job.split.by,
    )
