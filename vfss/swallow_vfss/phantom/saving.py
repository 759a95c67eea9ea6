"""Writing phantom studies as a hospital would have them, marked as the phantom's."""

from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from swallow_core.recordings.video_writer import VideoWriter
from swallow_kernels.jit import U8
from swallow_training.workers import each
from swallow_vfss.phantom.study import Phantom
from swallow_vfss.phantom.swallowing import Finding
from swallow_vfss.study import PHANTOM_MARK

_MASK_EVERY = 30


def save_phantoms(seeds: range, folder: Path, suffix: str) -> dict[str, Finding]:
    """With frame labels and a few masks, as `train` takes them. Returns the finding of each file."""
    names = [f"simulated-{seed}/study-{seed}.{suffix}" for seed in seeds]
    jobs = [(seed, folder / name) for seed, name in zip(seeds, names, strict=True)]
    return dict(zip(names, each(_save, jobs, "Simulating"), strict=True))


def _save(job: tuple[int, Path]) -> Finding:
    cv2.setNumThreads(1)
    phantom, path = Phantom(job[0]), job[1]
    path.parent.mkdir(parents=True, exist_ok=True)
    save_frames(phantom.frames(), phantom.fps, path)
    runs = [list(run) for positive, run in groupby(range(phantom.count), phantom.positive) if positive]
    path.with_suffix(".csv").write_text("first_frame,last_frame\n" + "".join(f"{run[0]},{run[-1]}\n" for run in runs))
    path.with_suffix(".masks").mkdir(exist_ok=True)
    for index in range(0, phantom.count, _MASK_EVERY):
        Image.fromarray(phantom.mask(index)).save(path.with_suffix(".masks") / f"{index}.png")
    return phantom.finding


def save_frames(frames: Iterable[U8], fps: float, path: Path) -> None:
    if path.suffix != ".dcm":
        with VideoWriter(path, fps, PHANTOM_MARK) as writer:
            for frame in frames:
                writer.write(frame)
        return
    from pydicom import Dataset, uid

    study = Dataset()
    study.SOPClassUID, study.Modality = uid.XRayRadiofluoroscopicImageStorage, "RF"
    study.ImageComments, study.FrameTime = PHANTOM_MARK, f"{1000 / fps:.4f}"
    study.set_pixel_data(np.stack(list(frames)), "MONOCHROME2", 8)
    study.save_as(path, enforce_file_format=True)
