"""The window network's outputs along whole tracks, which the sequence model learns from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from swallow_core.detection.sequence import STEP_S, input_shape
from swallow_core.preprocessing.crops import MAX_GAP_S
from swallow_core.preprocessing.windows import Floats, nearest, offsets_s
from swallow_core.settings import Settings
from swallow_export.runtimes.base import Runtime, UnavailableError
from swallow_export.runtimes.numba_x3d import NumbaX3d
from swallow_export.runtimes.openvino import OpenVino
from swallow_kernels.jit import F32
from swallow_training.data.tracks import Track
from swallow_training.workers import each

_TRACKS_A_JOB = 25
_PACES = (0.8, 1.25)


@dataclass(frozen=True)
class Reading:
    track: int
    pace: float
    """Above 1, the video was played faster."""
    times_s: Floats
    values: F32
    """A column for each time, as the sequence model takes them."""


def read_tracks(tracks: Sequence[Track], network: bytes, settings: Settings, passes: int) -> list[Reading]:
    """The first pass is plain. Later ones have another pace, and every second one is mirrored."""
    jobs = [(index, track, number) for index, track in enumerate(tracks) for number in range(passes)]
    chunks = [jobs[start : start + _TRACKS_A_JOB] for start in range(0, len(jobs), _TRACKS_A_JOB)]
    return [reading for done in each(partial(_read_all, network, settings), chunks, "Reading") for reading in done]


def _read_all(network: bytes, settings: Settings, jobs: list[tuple[int, Track, int]]) -> list[Reading]:
    runtime: Runtime
    try:
        runtime = NumbaX3d(network)
    except UnavailableError:
        runtime = OpenVino(network)
    return [_read(runtime, settings, *job) for job in jobs]


def _read(runtime: Runtime, settings: Settings, index: int, track: Track, number: int) -> Reading:
    rng = np.random.default_rng([index, number])
    pace = float(np.exp(rng.uniform(*np.log(_PACES)))) if number else 1.0
    times_s = np.arange(track.times_s[0] + rng.uniform(0, STEP_S), track.times_s[-1] + STEP_S, STEP_S * pace)
    has_frames = abs(track.times_s[nearest(track.times_s, times_s)] - times_s) <= MAX_GAP_S
    values = np.zeros((input_shape(settings.window.frames)[1], len(times_s)), np.float32)
    window, offsets = np.empty(settings.input_shape, np.float32), offsets_s(settings.window) * pace
    for step in np.flatnonzero(has_frames):
        track.window(times_s[step], offsets, settings.encoding, window[0, 0])
        values[:-1, step] = runtime(window[..., ::-1] if number % 2 else window)
        values[-1, step] = 1
    return Reading(index, pace, times_s, values)
