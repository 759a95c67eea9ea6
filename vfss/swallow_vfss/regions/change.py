"""What is denser in a frame than it was before the bolus came, or is after it has gone.

Looks from the seconds around a frame are laid onto it by the spine. The lightest that each place has been is its
backdrop. Still anatomy is no denser than its backdrop, so it cannot be taken for contrast.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from swallow_kernels.jit import U8
from swallow_vfss.affine import Matrix, inverse, warped
from swallow_vfss.model import Settings
from swallow_vfss.regions.region import Look, Region
from swallow_vfss.spine import Cutter, cut_matrix

_AHEAD_S = 3.0  # A study may start in mid-bolus, so later frames count too.
_NEIGHBOURS = (-40, -24, -14, -8, -5, -3, -2, -1, 0, 1, 2, 4, 6)  # In looks, which are half a second apart.
_AROUND = 1.4  # A backdrop's side, in ROI sides.
_BLUR_SIDES, _SLACK_SIDES = 1 / 128, 1 / 64  # Of the ROI: about 1 mm, and 2 mm by which anatomy may be out of line.
_GAIN = 2


class Layers:
    """Gives the Xception's input for the region that `in_turn` has just given."""

    def __init__(self, settings: Settings, fps: float) -> None:
        self._settings, self._ahead = settings, _AHEAD_S * fps * (settings.layers > 1)
        self._side = round(settings.roi_px * _AROUND)
        self._looks: deque[Look] = deque()
        self._to_frame = lru_cache(len(_NEIGHBOURS) - _NEIGHBOURS[0])(self._place_backdrop)
        self._backdrop = lru_cache(1)(self._make_backdrop)
        self._densest = lru_cache(len(_NEIGHBOURS) - _NEIGHBOURS[0])(self._make_densest)

    def in_turn(self, regions: Iterable[Region]) -> Iterator[Region]:
        """Each region, once the few seconds after it have been seen. They also settle the polarity."""
        waiting: deque[Region] = deque()
        bright_bolus = False
        for region in regions:
            waiting.append(region)
            bright_bolus = region.bright_bolus if region.roi else bright_bolus
            if region.look and self._ahead and not (self._looks and self._looks[-1] is region.look):
                self._looks.append(region.look)
            while waiting and region.index - waiting[0].index >= self._ahead:
                oldest = waiting.popleft()
                while self._ahead and oldest.look and self._looks.index(oldest.look) > -_NEIGHBOURS[0]:
                    self._looks.popleft()
                yield replace(oldest, bright_bolus=bright_bolus)
        yield from (replace(region, bright_bolus=bright_bolus) for region in waiting)

    def of(self, region: Region, margin: float = 1.0) -> U8:
        """The ROI, and for version 2 what has changed in it."""
        assert region.roi
        roi, side = region.roi.widened(margin), round(self._settings.roi_px * margin)
        cutter = Cutter(region.frame, roi, side, bright_bolus=region.bright_bolus)
        picture = cutter.cut()
        if self._settings.layers == 1:
            return picture[None]
        assert region.look
        to_frame = region.frame.matrix @ cutter.matrix
        to_backdrop = inverse(region.motion @ self._to_frame(region.look)) @ to_frame
        backdrop = warped(self._backdrop(region.look, region.bright_bolus), to_backdrop, picture.shape, 0)
        now = self._blurred(cutter.cut(beyond=255))
        return np.stack([picture, np.asarray(cv2.addWeighted(backdrop, _GAIN, now, -_GAIN, 0), np.uint8)])

    def _make_backdrop(self, look: Look, bright_bolus: bool) -> U8:
        looks = self._looks
        places = np.unique(np.clip(np.add(_NEIGHBOURS, looks.index(look)), 0, len(looks) - 1))
        to_first_look = inverse(look.pose) @ self._to_frame(look)
        backdrop = np.zeros((self._side, self._side), np.uint8)
        for other in (looks[place] for place in places):
            to_other = inverse(self._to_frame(other)) @ other.pose @ to_first_look
            np.maximum(backdrop, warped(self._densest(other, bright_bolus), to_other, backdrop.shape, 0), out=backdrop)
        return backdrop

    def _make_densest(self, look: Look, bright_bolus: bool) -> U8:
        """Each place as dense as the densest beside it, so that a bone slightly out of line is no change."""
        picture = Cutter(look.frame, look.roi.widened(_AROUND), self._side, bright_bolus=bright_bolus).cut(beyond=0)
        across = 2 * round(self._settings.roi_px * _SLACK_SIDES) + 1
        return np.asarray(cv2.erode(self._blurred(picture), np.ones((across, across), np.uint8)), np.uint8)

    def _place_backdrop(self, look: Look) -> Matrix:
        """From the pixels of its backdrop to the frame's."""
        return look.frame.matrix @ cut_matrix(look.frame, look.roi.widened(_AROUND), self._side)

    def _blurred(self, picture: U8) -> U8:
        return np.asarray(cv2.GaussianBlur(picture, (0, 0), self._settings.roi_px * _BLUR_SIDES), np.uint8)
