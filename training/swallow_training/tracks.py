"""A take's encoded crops, made once by the daemon's own preprocessing and then kept on disk."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swallow_core import atomic
from swallow_core.crops import MAX_GAP_S
from swallow_core.geometry import Box
from swallow_core.labels import Label
from swallow_core.preprocessing import Preprocessor
from swallow_core.recordings import whole_frames
from swallow_core.settings import Crop, Encoding, Filters, Settings
from swallow_core.windows import Floats, assemble, nearest
from swallow_export.runtimes.openvino import OpenVino
from swallow_kernels.jit import F32
from swallow_simulator.scene import Simulation
from swallow_training.takes import Take
from swallow_training.workers import each

_STEP_MM, _UNSEEN = 1 / 32, 65535
_KEEP_EVERY_S = 0.06  # Fifteen frames a second leave random sampling six to choose from in each snippet.


@dataclass(frozen=True)
class Track:
    take: Take
    labels: list[Label]
    duration_s: float
    times_s: Floats
    boxes: Floats
    stretches: NDArray[Any]
    """Which unbroken stretch of video each frame belongs to."""
    frames_path: Path

    def window(
        self, middle_s: float, offsets_s: Floats, encoding: Encoding, out: F32, nudge: Box = Box(0, 0, 1)
    ) -> None:
        """Fill `out` as the pipeline would. `nudge` shifts the crop by cells and scales it."""
        middle = int(nearest(self.times_s, np.array(middle_s)))
        first, end = np.searchsorted(self.stretches, self.stretches[middle] + np.array([0, 1]))
        picks = first + nearest(self.times_s[first:end], middle_s + offsets_s)
        x, y, side = self.boxes[middle]
        cell = side / encoding.size_px
        target = Box(x + nudge.x * cell, y + nudge.y * cell, side * nudge.side)
        steps = _frames(self.frames_path, encoding.size_px)[picks]
        frames = np.where(steps == _UNSEEN, np.float32(np.nan), steps * np.float32(_STEP_MM))
        assemble(list(frames), [Box(*box) for box in self.boxes[picks]], target, encoding, out)


@lru_cache(maxsize=512)  # Each map holds a file descriptor.
def _frames(path: Path, size_px: int) -> NDArray[Any]:
    return np.asarray(np.memmap(path, np.uint16, "r")).reshape(-1, size_px, size_px)


def load_tracks(takes: Sequence[Take], settings: Settings, finder: bytes, cache_dir: Path) -> list[Track]:
    """Takes in which nothing could be cropped are left out."""
    # Crops without a throat in them are kept too: the finder sometimes lets one through.
    settings = settings.model_copy(update={"crop": settings.crop.model_copy(update={"in_view_check": False})})
    relevant = {
        "filters": {*Filters.model_fields},
        "crop": {*Crop.model_fields},
        "encoding": {"name", "version", "size_px"},
    }
    recipe = settings.model_dump_json(include=relevant).encode() + finder * settings.needs_finder
    recipe = hashlib.sha256(recipe).digest()
    paths = [
        cache_dir / hashlib.sha256(recipe + f"{take.digest} {take.lens}".encode()).hexdigest()[:32] for take in takes
    ]
    cache_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    missing = {path: take for take, path in zip(takes, paths, strict=True) if not path.with_suffix(".npz").exists()}
    each(partial(_make, settings, finder), list(missing.items()), "Cropping")
    tracks = []
    for take, path in zip(takes, paths, strict=True):
        with np.load(path.with_suffix(".npz")) as saved:
            rows, duration_s = saved["rows"], float(saved["duration_s"])
            labels = [Label(*row) for row in json.loads(str(saved["labels"]))] + take.read_labels(duration_s)
        if len(rows):
            tracks.append(Track(take, labels, duration_s, rows[:, 0].copy(), rows[:, 1:4], rows[:, 4].copy(), path))
    return tracks


def _make(settings: Settings, finder: bytes, job: tuple[Path, Take]) -> None:
    path, take = job
    source, preprocessor = take.open(), None
    rows: list[tuple[float, ...]] = []
    stretch, last_s, kept_s = 0, 0.0, -1.0
    with atomic.replacing(path) as draft, draft.open("wb") as file:
        for frame in whole_frames(source):
            preprocessor = preprocessor or Preprocessor(frame.camera, settings, _loaded(finder))
            if frame.time_s - last_s > MAX_GAP_S:
                preprocessor.reset()
                stretch += 1
            preprocessor.step(frame)
            last_s, ring = frame.time_s, preprocessor.ring
            if ring.crops and (crop := ring.crops[-1]).time_s - kept_s >= _KEEP_EVERY_S:
                steps = np.nan_to_num(ring.encoded(crop) / _STEP_MM + 0.5, nan=_UNSEEN)
                file.write(steps.astype(np.uint16).tobytes())
                rows.append((crop.time_s, *crop.box, stretch))
                kept_s = crop.time_s
    labels = json.dumps([astuple(label) for label in source.labels()] if isinstance(source, Simulation) else [])
    with atomic.replacing(path.with_suffix(".npz")) as draft, draft.open("wb") as file:
        np.savez(file, rows=np.array(rows), duration_s=source.duration_s or last_s, labels=labels)


_loaded = cache(OpenVino)
