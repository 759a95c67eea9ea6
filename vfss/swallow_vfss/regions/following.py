"""Placing the ROI in each frame of a study."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from swallow_core.preprocessing.finder import Network
from swallow_vfss.affine import Matrix, placed
from swallow_vfss.model import Settings
from swallow_vfss.normalising import Normalised, Normaliser
from swallow_vfss.regions.region import Look, Region
from swallow_vfss.regions.tracking import Tracker
from swallow_vfss.spine import Roi, Spine, find_spine
from swallow_vfss.study import Picture

LOOK_EVERY_S = 0.5
_SCORED_HZ = 15
_TRACKED_FOR_S = 2.0  # While the U-Net finds nothing.
_NEW_LOOK_WEIGHT = 0.35
_FOLLOWS_IN_S, _RESIZES_IN_S, _HOLDS_FOR_S = 0.05, 0.3, 0.3


def follow(
    frames: Iterable[tuple[int, Picture]], fps: float, unet: Network, settings: Settings, *, skip: bool, show: bool
) -> Iterator[Region]:
    """With `skip`, some frames of a fast study repeat the one before. With `show`, those have their own picture."""
    normalise = Normaliser(settings)
    follower = (_Finding if settings.version == 1 else _Tracking)(fps, unet, settings)
    every = frames_a_score(fps) if skip and settings.version > 1 else 1
    last: Region | None = None
    for index, picture in frames:
        if last and last.frame.contrast and index % every:
            yield replace(last, index=index, frame=normalise(picture) if show else last.frame, repeated=True)
        else:
            frame = normalise(picture)
            last = follower.step(index, frame) if frame.contrast else Region(index, frame)
            yield last


def frames_a_score(fps: float) -> int:
    return max(round(fps / _SCORED_HZ), 1)


class _Follower:
    def __init__(self, fps: float, unet: Network, settings: Settings) -> None:
        self._fps, self._unet, self._settings = fps, unet, settings
        self._darker_by = 0.0

    def _find(self, frame: Normalised) -> Spine | None:
        if spine := find_spine(frame, self._unet, self._settings):
            self._darker_by = 0.9 * self._darker_by + spine.darker_by
        return spine


class _Tracking(_Follower):
    """The U-Net looks twice a second, and whenever the tracker has lost the spine."""

    _last: tuple[Look, Tracker] | None = None
    _looked_s = _found_s = -math.inf

    def step(self, index: int, frame: Normalised) -> Region:
        time_s = index / self._fps
        motion = self._last[1].follow(frame) if self._last else None
        if time_s - self._found_s > _TRACKED_FOR_S or motion is None or time_s - self._looked_s > LOOK_EVERY_S - 0.05:
            self._looked_s = time_s
            if spine := self._find(frame):
                self._last = self._next_look(frame, spine, motion), Tracker(frame, spine.mask)
                self._found_s, motion = time_s, np.eye(3)
        if not self._last or motion is None or time_s - self._found_s > _TRACKED_FOR_S:
            return Region(index, frame)
        look = self._last[0]
        return Region(index, frame, look.roi.moved_by(motion), self._darker_by < 0, look, motion)

    def _next_look(self, frame: Normalised, spine: Spine, motion: Matrix | None) -> Look:
        if not self._last:
            return Look(frame, spine.mask, spine.roi)
        last = self._last[0]
        if motion is None:
            motion = placed(spine.roi.x - last.roi.x, spine.roi.y - last.roi.y)
        roi = _towards(last.roi.moved_by(motion), spine.roi, [_NEW_LOOK_WEIGHT] * 3)
        return Look(frame, spine.mask, roi, motion @ last.pose)


class _Finding(_Follower):
    """For version 1: the U-Net looks at each frame. The ROI is steadied, and held while the spine is briefly lost."""

    _roi: Roi | None = None
    _lost_s = math.inf

    def step(self, index: int, frame: Normalised) -> Region:
        if spine := self._find(frame):
            last = self._roi if self._roi and self._lost_s <= _HOLDS_FOR_S else spine.roi
            weights = [1 - math.exp(-1 / self._fps / lag_s) for lag_s in (_FOLLOWS_IN_S, _FOLLOWS_IN_S, _RESIZES_IN_S)]
            self._roi, self._lost_s = _towards(last, spine.roi, weights), 0.0
        else:
            self._lost_s += 1 / self._fps
        roi = self._roi if self._lost_s <= _HOLDS_FOR_S else None
        return Region(index, frame, roi, self._darker_by < 0, Look(frame, spine.mask, spine.roi) if spine else None)


def _towards(roi: Roi, target: Roi, weights: list[float]) -> Roi:
    return Roi(*(a + weight * (b - a) for a, b, weight in zip(roi, target, weights, strict=True)))
