"""The pictures that each network learns from. They are kept on disk, so a hospital's archive need not fit in memory."""

import tempfile
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from swallow_core.errors import UserError
from swallow_export.runtimes.openvino import OpenVino
from swallow_kernels.jit import U8
from swallow_training.workers import each
from swallow_vfss.cases import Case
from swallow_vfss.masks import proposals
from swallow_vfss.model import Settings
from swallow_vfss.normalising import Normaliser, squared
from swallow_vfss.phantom.study import Phantom
from swallow_vfss.regions.change import Layers
from swallow_vfss.regions.following import LOOK_EVERY_S, follow

_Item = TypeVar("_Item")

MARGIN = 1.25
"""An ROI is stored this much larger, to be shifted and zoomed."""

_SAMPLED = {int: 12, Path: 60}  # Frames of a phantom, of which there are any number, and of a real study.
_UNCLEAR_FRAMES = 2  # Beside a change of label.


def collect(make: Callable[[_Item], NDArray[Any]], items: Sequence[_Item], doing: str) -> NDArray[Any]:
    """What `make` gives for each item, in one array that is mapped from a file with no name."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as whole:
        jobs = [(item, Path(folder, f"{index}.npy")) for index, item in enumerate(items)]
        each(partial(_save, make), jobs, doing)
        for _, path in jobs:
            (part := np.load(path)).tofile(whole)
            path.unlink()
        return np.memmap(whole, part.dtype, "r") if whole.tell() else part


def _save(make: Callable[[_Item], NDArray[Any]], job: tuple[_Item, Path]) -> None:
    cv2.setNumThreads(1)
    np.save(job[1], make(job[0]))


def spine_examples(settings: Settings, case: Case | int) -> NDArray[Any]:
    """Pictures with their masks, which are proposed for a study that has none.

    A number stands for a picture with no spine in it.
    """
    side, normalise = settings.spine_px, Normaliser(settings)
    pairs: list[tuple[U8, U8]] = []
    if isinstance(case, int):
        frame = normalise(Phantom(case, spine=False).frame(case % 50))
        pairs.append((squared(frame.picture, side), np.zeros((side, side), np.uint8)))
    elif wanted := case.masked_frames():
        for index, picture in (study := case.open()).chosen_frames(set(wanted), max(wanted)):
            frame, mask = normalise(picture), case.mask(index, study, picture.shape)
            pairs.append((squared(frame.picture, side), squared(frame.like(mask), side)))
        if len(pairs) < len(set(wanted)):
            raise UserError(f"{case.video} has a mask for frame {max(wanted)}, and is shorter. Frames count from 0.")
    else:
        for _, picture, mask in proposals(case.open()):
            if mask.any():
                frame = normalise(picture)
                pairs.append((squared(frame.picture, side), squared(frame.like(mask), side)))
    return np.array(pairs, [("picture", "u1", (side, side)), ("target", "u1", (side, side))])


def roi_examples(settings: Settings, unet: bytes, case: Case) -> NDArray[Any]:
    """ROIs where the trained U-Net puts them, with their labels."""
    study, positives = case.open(), case.positives()
    count = study.count if isinstance(study, Phantom) else sum(1 for _ in study.frames())
    if max(positives, default=0) >= count:
        raise UserError(f"{case.video} has {count} frames, but its labels reach {max(positives)}. Frames count from 0.")
    rng, most = np.random.default_rng(count + len(positives)), _SAMPLED[int if isinstance(case.video, int) else Path]
    near = range(-_UNCLEAR_FRAMES, _UNCLEAR_FRAMES + 1)
    negatives = [index for index in range(count) if not any(index + step in positives for step in near)]
    wanted = set(rng.permutation(sorted(positives))[: most * 2 // 3].tolist())
    wanted |= set(rng.permutation(negatives)[: most - len(wanted)].tolist())
    # The frames between are only needed to follow the spine.
    frames = study.chosen_frames({*wanted, *range(0, count, max(round(study.fps * LOOK_EVERY_S / 2), 1))}, count - 1)
    layers, side = Layers(settings, study.fps), round(settings.roi_px * MARGIN)
    regions = layers.in_turn(follow(frames, study.fps, _loaded(unet), settings, skip=False, show=False))
    rois = [(layers.of(one, MARGIN), one.index in positives) for one in regions if one.roi and one.index in wanted]
    return np.array(rois, [("picture", "u1", (settings.layers, side, side)), ("target", "u1")])


_loaded = cache(OpenVino)
