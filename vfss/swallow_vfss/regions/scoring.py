"""Giving each frame a score, while running the Xception only on those where it can matter."""

import math
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from swallow_core.preprocessing.finder import Network
from swallow_kernels.jit import U8
from swallow_vfss.model import Settings
from swallow_vfss.regions.change import Layers
from swallow_vfss.regions.following import frames_a_score
from swallow_vfss.regions.region import Region
from swallow_vfss.spine import as_input

_LEAST_CHANGE, _STILL_LOG_ODDS = 24, -20.0  # The faintest contrast changes more than this.
_COARSE_PX, _SAME_WITHIN, _MOST_REUSED = 32, 20, 4
_PLAINLY_CLEAR = 0.2  # Of the threshold.


def scored(
    regions: Iterable[Region], fps: float, network: Network, settings: Settings
) -> Iterator[tuple[Region, float]]:
    """Each region with its log odds.

    One score is too short for a peak, so a frame between two that are plainly clear takes the higher of theirs.
    """
    layers, scorer = Layers(settings, fps), _Scorer(network)
    may_wait = settings.version > 1 and frames_a_score(fps) < settings.peak_frames(fps)

    def clear(log_odds: float) -> bool:
        return math.isfinite(log_odds) and score_of(log_odds) < _PLAINLY_CLEAR * settings.threshold

    waiting: list[Region] = []  # A frame, and those that repeat it.
    its_layers, last = None, -math.inf
    for region in layers.in_turn(regions):
        if region.repeated and waiting:
            waiting.append(region)
        elif region.repeated:
            yield region, last
        elif may_wait and region.roi and clear(last) and not waiting:
            waiting, its_layers = [region], layers.of(region)
        else:
            before, last = last, scorer.log_odds(layers.of(region) if region.roi else None)
            if waiting:
                between = max(before, last) if clear(last) else scorer.log_odds(its_layers)
                yield from ((one, between) for one in waiting)
                waiting = []
            yield region, last
    if waiting:
        last = scorer.log_odds(its_layers)
        yield from ((one, last) for one in waiting)


def score_of(log_odds: float) -> float:
    return round(0.5 + 0.5 * math.tanh(log_odds / 2), 4)


class _Scorer:
    """Runs the Xception, unless nothing has changed at all, or nothing since a moment ago."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._last: tuple[U8, float] | None = None
        self._reused = 0

    def log_odds(self, layers: U8 | None) -> float:
        if layers is None:
            return -math.inf
        if len(layers) == 1:
            return float(self._network(as_input(layers))[0])
        if layers[1].max() < _LEAST_CHANGE:
            return _STILL_LOG_ODDS
        coarse = np.asarray(cv2.resize(layers[1], (_COARSE_PX, _COARSE_PX), interpolation=cv2.INTER_AREA), np.uint8)
        if self._last and self._reused < _MOST_REUSED and cv2.absdiff(coarse, self._last[0]).max() <= _SAME_WITHIN:
            self._reused += 1
        else:
            self._last, self._reused = (coarse, float(self._network(as_input(layers))[0])), 0
        return self._last[1]
