"""What the throat finder is shown, and what its answer means.

The finder is a small 2D network. It sees a thumbnail of the raw frame, and answers with a logit for each of
VIEWS followed by a coarse map of logits for the throat's place.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from swallow_core.frames import Camera, Frame
from swallow_core.geometry import pixels
from swallow_kernels import finding
from swallow_kernels.jit import F32, U16

Network = Callable[[F32], F32]

VIEWS = ("in_view", "hidden", "empty")
HEIGHT, WIDTH, FOCAL_PX = 64, 96, 48
"""The thumbnail takes in all that a D435 sees."""
MAP_STRIDE = 4
INPUT_SHAPE = (1, 1, HEIGHT, WIDTH)
FAR_MM = 900.0
"""To the network, all that is farther than this looks the same."""

# A seat that was surely empty is taken to be so for a second, unless the picture changes within reach.
_SURELY_EMPTY, _TRUSTED_S = 0.9, 0.95
_MOVED_MM, _CHANGED_SHARE = 30, 0.01

_MAYBE_IN_VIEW, _SURELY_IN_VIEW = 0.3, 0.8
_SITTER_MM, _SITTER_SHARE = 600, 0.03  # With less than this in reach, no way up would show a throat.
_LOOKS_TO_TURN = 4
_LOOKS_TO_OVERTURN = 25  # Once a throat has been seen this often, it takes as many looks to choose another way up.


@dataclass(frozen=True)
class Sighting:
    in_view: float
    empty: float
    x: float
    y: float
    range_mm: float | None
    reading_share: float
    """Of the whole picture."""
    turns: int = 0
    """The quarter turns anticlockwise that make the picture upright. `x` and `y` are in the camera's own."""


class Thumbnails:
    def __init__(self, camera: Camera) -> None:
        self._unit_mm = camera.unit_mm
        self._grids = [
            (
                pixels(0, height / FOCAL_PX, 2 * height, camera.focal_px, camera.height),
                pixels(0, width / FOCAL_PX, 2 * width, camera.focal_px, camera.width),
                np.empty((height, width), np.float32),
            )
            for height, width in ((HEIGHT, WIDTH), (WIDTH, HEIGHT))
        ]

    def __call__(self, depth: U16, turns: int = 0) -> F32:
        rows, columns, out = self._grids[turns % 2]
        finding.thumbnail(depth, rows, columns, self._unit_mm, out)
        return np.rot90(out, turns).copy() if turns else out


class Orientation:
    """Which way up the camera is. While no throat shows one way, the others are tried in turn."""

    def __init__(self) -> None:
        self.turns = 0
        self.on_trial = 1
        self._proven_looks = self._trial_looks = 0

    def saw_throat(self) -> None:
        self._proven_looks += 1
        self._trial_looks = 0

    def tried(self, in_view: float) -> None:
        self._trial_looks = self._trial_looks + 1 if in_view > _SURELY_IN_VIEW else 0
        if self._trial_looks >= (_LOOKS_TO_TURN if self._proven_looks < _LOOKS_TO_OVERTURN else _LOOKS_TO_OVERTURN):
            self.turns, self.on_trial = self.on_trial, self.turns
            self._proven_looks = self._trial_looks = 0
        elif not self._trial_looks:
            self.on_trial = next(
                turns % 4 for turns in (self.on_trial + 1, self.on_trial + 2) if turns % 4 != self.turns
            )


class ThroatFinder:
    def __init__(self, camera: Camera, network: Network) -> None:
        self._thumbnails, self._network = Thumbnails(camera), network
        self._orientation = Orientation()
        self._empty_seat: tuple[Sighting, F32] | None = None
        self._asked_s = -math.inf

    def look(self, frame: Frame) -> Sighting:
        orientation = self._orientation
        picture = self._thumbnails(frame.depth, orientation.turns)
        reading_share = finding.reading_share(picture)
        if self._empty_seat and 0 < frame.time_s - self._asked_s < _TRUSTED_S:
            last, before = self._empty_seat
            moved = finding.moved_share(picture, before, FAR_MM, _MOVED_MM)
            if max(moved, abs(reading_share - last.reading_share)) < _CHANGED_SHARE:
                return replace(last, reading_share=reading_share)
        sighting, self._asked_s = self._ask(picture, reading_share, orientation.turns), frame.time_s
        nothing_to_see = sighting.empty > _SURELY_EMPTY or not reading_share
        self._empty_seat = (sighting, picture.copy()) if nothing_to_see else None
        if sighting.in_view > _MAYBE_IN_VIEW:
            orientation.saw_throat()
        elif np.mean((picture > 0) & (picture < _SITTER_MM)) > _SITTER_SHARE:
            turned = self._thumbnails(frame.depth, orientation.on_trial)
            orientation.tried(self._ask(turned, reading_share, orientation.on_trial).in_view)
        return sighting

    def _ask(self, picture: F32, reading_share: float, turns: int) -> Sighting:
        answer = self._network(picture.reshape(INPUT_SHAPE))
        in_view, _, empty = softmax(answer[: len(VIEWS)])
        heat = answer[len(VIEWS) :].reshape(HEIGHT // MAP_STRIDE, -1)
        row, column = (MAP_STRIDE * cells for cells in finding.peak_place(heat))
        skin = picture[int(row) - 2 : int(row) + 2, int(column) - 2 : int(column) + 2]
        ranges = np.sort(skin[skin > 0])
        # From one side the throat is at the neck's edge, and half of those pixels may show the room.
        if ranges.size and in_view > _SURELY_IN_VIEW and ranges[ranges.size // 2] > _SITTER_MM:
            ranges = ranges[: ranges.size // 2]
        x, y = (column - WIDTH / 2) / FOCAL_PX, (row - HEIGHT / 2) / FOCAL_PX
        for _ in range(turns):
            x, y = -y, x
        range_mm = float(ranges[ranges.size // 2]) if ranges.size else None
        return Sighting(in_view, empty, x, y, range_mm, reading_share, turns)


def warm_up_finding() -> None:
    """The kernel that a first look does not reach."""
    blank = np.zeros((HEIGHT, WIDTH), np.float32)
    finding.moved_share(blank, blank, FAR_MM, _MOVED_MM)


def softmax(logits: F32) -> list[float]:
    """For a few values, which take longer to pass through NumPy than to work out."""
    values = logits.tolist()
    highest = max(values)
    odds = [math.exp(value - highest) for value in values]
    total = sum(odds)
    return [odd / total for odd in odds]
