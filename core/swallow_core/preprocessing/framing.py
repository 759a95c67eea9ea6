"""Where to crop, and whether there is anything to see."""

import math
from typing import Literal, NamedTuple

from swallow_core.frames import Camera
from swallow_core.geometry import Box, tangents
from swallow_core.preprocessing.finder import Sighting
from swallow_core.settings import Settings

View = Literal["watching", "no_subject", "obscured"]

REFERENCE_FOCAL_PX = Camera().focal_px
"""The paper's lens. Settings in pixels mean this lens's pixels."""

NEAREST_THROAT_MM, FARTHEST_THROAT_MM = 220, 500
"""The distances that a camera is to be set up for."""

_FOLLOW_FROM = 0.25  # The crop follows even a doubtful throat, to be in place when it clears.
_LOST_AFTER_S = 3.0
_ZOOM_HOLD = 0.15
_BLIND_SHARE = 0.3
_BARE_CHAIR_SHARE = 0.02  # In an open room, a corner of the chair may be all that gives a reading.
_SUBJECT_SHARE = 0.03  # A head at 60 cm fills about this much of a D435's picture.
_CENTROID_LAG_S = 0.15
_BELIEF_LAG_S, _KEEP, _CLAIM = 0.3, 0.5, 0.65  # Chosen on simulated people 10000 to 10499.


class Evidence(NamedTuple):
    """How likely one frame makes it that a throat is in view, and that the seat is empty."""

    in_view: float
    empty: float

    @classmethod
    def of_finder(cls, sighting: Sighting) -> "Evidence":
        # A picture that is all holes may hide anyone, so it never counts as an empty seat.
        return cls(sighting.in_view, sighting.empty * (sighting.reading_share >= _BARE_CHAIR_SHARE))

    @classmethod
    def of_silhouette(cls, subject_share: float, reading_share: float) -> "Evidence":
        someone = subject_share >= _SUBJECT_SHARE
        return cls(someone, not someone and reading_share >= _BLIND_SHARE)


class SteadyView:
    """Weighs the last moments' evidence, so that a passing spoon is no change of state.

    It takes more to claim a view or an empty seat than to keep one. In doubt, the state is `obscured`.
    """

    def __init__(self) -> None:
        self.view: View | None = None
        self._belief, self._time_s = Evidence(0, 0), -math.inf

    def update(self, evidence: Evidence, time_s: float) -> View:
        weight, self._time_s = 1 - math.exp((self._time_s - time_s) / _BELIEF_LAG_S), time_s
        self._belief = Evidence(*(a + weight * (b - a) for a, b in zip(self._belief, evidence, strict=True)))
        if self._belief.in_view > (_KEEP if self.view == "watching" else _CLAIM):
            self.view = "watching"
        elif self._belief.empty > (_KEEP if self.view == "no_subject" else _CLAIM):
            self.view = "no_subject"
        else:
            self.view = "obscured"
        return self.view


class CropPlacer:
    """Holds the crop still while the person is: one that followed every frame would move more than the skin."""

    def __init__(self, camera: Camera, settings: Settings) -> None:
        self.box: Box | None = None
        self._camera, self._crop, self._cells = camera, settings.crop, settings.encoding.size_px
        self._smoothed: Box | None = None
        self._followed_s = -math.inf

    def follow_centroid(self, column: float, row: float, time_s: float) -> None:
        crop = self._crop
        x, y = tangents(self._camera, column, row)
        above = (crop.above_px - crop.size_px / 2) / REFERENCE_FOCAL_PX
        weight = 1 - math.exp((self._followed_s - time_s) / _CENTROID_LAG_S)
        self._follow(Box(x, y - above, crop.size_px / REFERENCE_FOCAL_PX), weight, crop.hold_px / crop.size_px)
        self._followed_s = time_s

    def follow_throat(self, sighting: Sighting, time_s: float) -> None:
        """While the throat is covered the crop waits where it was, but not for ever."""
        crop, seen = self._crop, sighting.in_view >= _FOLLOW_FROM
        lost = time_s - self._followed_s > _LOST_AFTER_S
        if sighting.range_mm is None or sighting.range_mm > crop.far_mm or not (seen or lost):
            return
        target = Box(sighting.x, sighting.y, crop.field_mm / max(sighting.range_mm, crop.field_mm))
        self._follow(target, 1 if lost and seen else 0.5, crop.hold_mm / crop.field_mm)
        if seen:
            self._followed_s = time_s

    def _follow(self, target: Box, weight: float, hold_share: float) -> None:
        last = self._smoothed or target
        x, y, side = self._smoothed = Box(*(a + weight * (b - a) for a, b in zip(last, target, strict=True)))
        if self.box and abs(side / self.box.side - 1) < _ZOOM_HOLD:
            side = self.box.side
            if math.hypot(x - self.box.x, y - self.box.y) <= hold_share * side:
                return
        # On the network's own grid, frames from before and after a move line up exactly.
        cell = side / self._cells
        self.box = Box(round(x / cell) * cell, round(y / cell) * cell, side)
