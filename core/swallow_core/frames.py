"""Depth frames, and the one interface behind which cameras, recordings and the simulator give them."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from swallow_core.errors import UserError

Input = Literal["live", "recording", "simulated"]

MAX_SIDE_PX = 4096

_SAMPLED_ROWS = 20
_USABLE_DISPARITY_PX = 110  # A D400 searches 126, and in practice stops a little short.


@dataclass(frozen=True)
class Camera:
    """What it takes to read a frame's numbers. The defaults are a D435's in the paper's mode."""

    width: int = 640
    height: int = 480
    focal_px: float = 385.0
    baseline_mm: float = 50.0
    depth_unit_m: float = 0.001
    fps: float = 30.0

    def __post_init__(self) -> None:
        for name, low, high in (
            ("width", 1, MAX_SIDE_PX),
            ("height", 1, MAX_SIDE_PX),
            ("focal_px", 1, 20_000),
            ("baseline_mm", 1, 1000),
            ("depth_unit_m", 1e-6, 0.011),
            ("fps", 5, 300),
        ):
            if not low <= getattr(self, name) <= high:
                raise UserError(f"A camera's {name} must be from {low} to {high}, not {getattr(self, name)}.")

    @property
    def unit_mm(self) -> float:
        return self.depth_unit_m * 1000

    @property
    def nearest_mm(self) -> float:
        """A RealSense reads nothing nearer than this."""
        return self.focal_px * self.baseline_mm / _USABLE_DISPARITY_PX


@dataclass(frozen=True)
class Frame:
    depth: NDArray[np.uint16]
    """In the camera's depth units; zero means no reading."""
    time_s: float
    """From the start of the stream. It rises from each frame to the next."""
    camera: Camera
    lost: int = 0
    """Frames that the source knows to be missing just before this one."""
    skipped: int = 0
    """Those that it left out on purpose, because nobody was there."""
    restarted: bool = False
    """It is the first since the stream was started again, or since a loop started over."""
    first_fingerprint: int | None = None
    """What it had before a recording flattened its background."""
    give_back: Callable[[], object] | None = None
    """If it has one, its pixels are on loan, and are good until that is called."""
    since_skipped_s: float = 0.0
    """How long after the last of `skipped` it came."""

    @property
    def sampled_rows(self) -> NDArray[np.uint16]:
        return self.depth[:: max(self.camera.height // _SAMPLED_ROWS, 1)]

    @property
    def fingerprint(self) -> int:
        """Noise makes any two real frames differ, so one that comes again is stale."""
        if self.first_fingerprint is not None:
            return self.first_fingerprint
        return zlib.crc32(self.sampled_rows.tobytes())


class Source(ABC):
    input: Input
    duration_s: float | None = None
    simulated_person: str | None = None
    picked_by_model = False
    assumption: str | None = None
    """What had to be supposed in order to read it, in words."""
    reuses_pixels = True
    """If so, a frame's pixels are good only until the next frame is asked for."""

    @abstractmethod
    def frames(self) -> Generator[Frame, None, None]:
        """Play from the start."""


class StreamClock:
    """Turns a file's timestamps into rising seconds from zero.

    A camera's clock wraps after 71 minutes and may be stepped. How long such a break lasted is unknown, so
    it becomes a gap that is long enough for no window to span it.
    """

    BREAK_S = 1.0
    _JITTER_S = 0.02  # A timestamp that is early by less than this is no break.

    def __init__(self) -> None:
        self._origin_s: float | None = None
        self._last_s = 0.0

    def __call__(self, stamp_s: float) -> float:
        if self._origin_s is None:
            self._origin_s = stamp_s
        elif (back_s := self._last_s - (stamp_s - self._origin_s)) > self._JITTER_S:
            self._origin_s = stamp_s - self._last_s - self.BREAK_S
        elif back_s >= 0:
            self._last_s += 1e-4
            return self._last_s
        self._last_s = stamp_s - self._origin_s
        return self._last_s
