"""A take's encoded crops, made once by the daemon's own preprocessing and then kept on disk."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swallow_core import atomic
from swallow_core.errors import UserError
from swallow_core.geometry import Box
from swallow_core.labels.tables import Label
from swallow_core.preprocessing.crops import MAX_GAP_S
from swallow_core.preprocessing.preprocessor import Preprocessor
from swallow_core.preprocessing.windows import Floats, assemble, nearest
from swallow_core.recordings import whole_frames
from swallow_core.settings import Crop, Encoding, Filters, Settings
from swallow_export.runtimes.openvino import OpenVino
from swallow_kernels.jit import F32
from swallow_simulator.motion import Rise
from swallow_simulator.scene import Simulation
from swallow_training.data.takes import Take
from swallow_training.workers import each

_STEP_MM, _UNSEEN = 1 / 32, 65535
_DEPTH_MM = np.append(np.arange(_UNSEEN) * _STEP_MM, np.nan).astype(np.float32)
_KEEP_EVERY_S = 0.06  # Fifteen frames a second leave random sampling at least two to choose from in each snippet.
_CACHE_FORMAT = b"2"

CURVES = ("lift", "jaw", "cup", "spoon", "chew_hz")
"""What the simulator knows of each frame."""


@dataclass(frozen=True)
class Track:
    take: Take
    labels: list[Label]
    duration_s: float
    times_s: Floats
    boxes: Floats
    stretches: NDArray[Any]
    """Which unbroken stretch of video each frame belongs to."""
    turns: NDArray[Any]
    frames_path: Path
    curves: F32 | None
    """A column for each of CURVES. Only a simulation has them, and `rises`."""
    rises: dict[Label, Rise]

    def frames_at(self, time_s: float, offsets_s: Floats) -> NDArray[np.intp]:
        """The frames of a window, all from the stretch of video that `time_s` is in."""
        anchor = int(nearest(self.times_s, np.array([time_s]))[0])
        first, end = self.stretches.searchsorted((self.stretches[anchor], self.stretches[anchor] + 1))
        return np.asarray(first + nearest(self.times_s[first:end], time_s + offsets_s))

    def window(
        self, time_s: float, offsets_s: Floats, encoding: Encoding, out: F32, nudge: Box = Box(0, 0, 1)
    ) -> NDArray[np.intp]:
        """Fill `out` as the pipeline would, and return the frames used. `nudge` moves and scales the crop."""
        found = self.frames_at(time_s, np.append(offsets_s, 0))
        picks, anchor = found[:-1], found[-1]
        x, y, side = self.boxes[anchor].tolist()
        cell = side / encoding.size_px
        target = Box(x + nudge.x * cell, y + nudge.y * cell, side * nudge.side)
        frames = _DEPTH_MM.take(_read(self.frames_path, picks, encoding.size_px))
        boxes = [Box(*box) for box in self.boxes[picks].tolist()]
        assemble(list(frames), boxes, target, encoding, out, int(self.turns[anchor]))
        return picks


def _read(path: Path, picks: NDArray[np.intp], size_px: int) -> NDArray[np.uint16]:
    steps = np.empty((len(picks), size_px, size_px), np.uint16)
    with path.open("rb", buffering=0) as file:
        for pick, frame in zip(picks.tolist(), steps, strict=True):
            file.seek(pick * frame.nbytes)
            if file.readinto(frame.data) != frame.nbytes:
                raise UserError(f"{path} is cut off. Delete its folder, which is only a cache.")
    return steps


def load_tracks(takes: Sequence[Take], settings: Settings, finder: bytes, cache_dir: Path) -> list[Track]:
    """Takes in which nothing could be cropped are left out."""
    relevant = {
        "filters": {*Filters.model_fields},
        "crop": {*Crop.model_fields},
        "encoding": {"name", "size_px"},
    }
    recipe = settings.model_dump_json(include=relevant).encode() + finder * settings.needs_finder
    recipe = hashlib.sha256(_CACHE_FORMAT + recipe).digest()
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
            curves = saved.get("curves")
            swallows = [label for label in labels if label.is_swallow]
            rises = dict(zip(swallows, map(Rise._make, saved["rises"]), strict=True)) if curves is not None else {}
        if len(rows):
            times_s, stretches, turns = (rows[:, column].copy() for column in (0, 4, 5))
            tracks.append(Track(take, labels, duration_s, times_s, rows[:, 1:4], stretches, turns, path, curves, rises))
    return tracks


def _make(settings: Settings, finder: bytes, job: tuple[Path, Take]) -> None:
    path, take = job
    source, preprocessor = take.open(), None
    rows: list[tuple[float, ...]] = []
    stretch, last_s, kept_s = 0, 0.0, -1.0
    with atomic.replacing(path) as draft, draft.open("wb") as file:
        for frame in whole_frames(source):
            # Crops without a throat in them are kept too: the finder sometimes lets one through.
            preprocessor = preprocessor or Preprocessor(frame.camera, settings, _loaded(finder), doze=False)
            if frame.time_s - last_s > MAX_GAP_S:
                preprocessor.reset()
                stretch += 1
            preprocessor.step(frame)
            last_s, ring = frame.time_s, preprocessor.ring
            if ring.crops and (crop := ring.crops[-1]).time_s - kept_s >= _KEEP_EVERY_S:
                steps = np.fmin(crop.encoded / _STEP_MM + 0.5, _UNSEEN)
                file.write(steps.astype(np.uint16).tobytes())
                rows.append((crop.time_s, *crop.box, stretch, crop.turns))
                kept_s = crop.time_s
    known = _truth(source, np.array([row[0] for row in rows])) if isinstance(source, Simulation) else {"labels": "[]"}
    with atomic.replacing(path.with_suffix(".npz")) as draft, draft.open("wb") as file:
        np.savez(file, rows=np.array(rows), duration_s=source.duration_s or last_s, **known)


def _truth(simulation: Simulation, times_s: Floats) -> dict[str, Any]:
    labels, motion, frames = simulation.labels(), simulation.motion, nearest(simulation.times_s, times_s)
    return {
        "labels": json.dumps([astuple(label) for label in labels]),
        "curves": np.stack([motion.curves[name][frames] for name in CURVES], axis=1, dtype=np.float32),
        "rises": np.array([motion.rise_in(label) for label in labels if label.is_swallow]),
    }


_loaded = cache(OpenVino)
