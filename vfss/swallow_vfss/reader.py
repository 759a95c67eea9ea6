"""Reading a study: a score for each frame, the peaks among them, and a verdict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from swallow_export.model.card import Reality
from swallow_export.model.folder import CARD, FINDER
from swallow_export.runtimes import RuntimeName, open_runtime
from swallow_vfss.model import BUNDLED, Model, Settings
from swallow_vfss.regions.following import follow
from swallow_vfss.regions.region import Region
from swallow_vfss.regions.scoring import score_of, scored
from swallow_vfss.spine import Roi
from swallow_vfss.study import Study

Call = Literal["positive", "negative", "unreadable"]

_SHORTEST_S = 1.0
_FOUND_TO_CLEAR, _FOUND_TO_FLAG = 0.9, 0.3  # Of the exposed frames. To call a study negative, nearly all must be read.
_EXPOSED = 0.1  # Of the usual contrast. Below it, the beam is off.
_SAME_PEAK_S = 0.1


@dataclass(frozen=True)
class Peak:
    first_frame: int
    last_frame: int
    frame: int
    """The one in which it is plainest."""
    score: float


@dataclass(frozen=True)
class Seen:
    """One frame as the reader saw it."""

    region: Region
    score: float | None
    log_odds: float
    """The score saturates, and this goes on rising as the contrast gets plainer."""


@dataclass(frozen=True)
class Reading:
    fps: float
    input: Reality
    validated: bool
    scores: list[float | None]
    """None where there was no spine to place the ROI by."""
    rois: list[Roi | None]
    peaks: list[Peak]
    call: Call
    """What the networks make of it, whether or not they have earned a verdict."""
    detail: str | None

    @property
    def verdict(self) -> str:
        return self.call if self.validated or self.call == "unreadable" else "unvalidated"


class Reader:
    def __init__(self, model: Model, runtime: RuntimeName) -> None:
        cv2.setNumThreads(1)  # The pictures are small, and studies are read side by side.
        self.model, self.runtime = model, open_runtime(model, runtime)
        self._unet = self.runtime.another(model.files[FINDER])

    def read(self, study: Study, on_frame: Callable[[Seen], object] | None = None) -> Reading:
        settings = self.model.card.settings
        regions = follow(enumerate(study.frames()), study.fps, self._unet, settings, skip=True, show=bool(on_frame))
        scores, rois, contrasts = list[float | None](), list[Roi | None](), list[float]()
        all_log_odds = []
        for region, log_odds in scored(regions, study.fps, self.runtime, settings):
            score = score_of(log_odds) if region.roi else None
            all_log_odds.append(log_odds)
            scores.append(score)
            rois.append(region.roi)
            contrasts.append(contrasts[-1] if region.repeated else region.frame.contrast)
            if on_frame:
                on_frame(Seen(region, score, log_odds))
        exposed = np.array(contrasts) > _EXPOSED * np.percentile(contrasts, 95)
        scores = [score if lit else None for score, lit in zip(scores, exposed, strict=True)]
        peaks = find_peaks(scores, all_log_odds, study.fps, settings)
        call, detail = _call(sum(score is not None for score in scores), int(exposed.sum()), study.fps, bool(peaks))
        validated = self.model.commissioned(study.reality, self.runtime.precision)
        return Reading(study.fps, study.reality, validated, scores, rois, peaks * (call != "unreadable"), call, detail)


def shared_reader(folder: Path | None, runtime: RuntimeName) -> Reader:
    """One for each process, until the model's card changes."""
    return _reader(folder, runtime, ((folder or BUNDLED) / CARD).stat().st_mtime_ns)


@lru_cache(1)
def _reader(folder: Path | None, runtime: RuntimeName, changed: int) -> Reader:
    return Reader(Model.load(folder), runtime)


def find_peaks(scores: Sequence[float | None], log_odds: Sequence[float], fps: float, settings: Settings) -> list[Peak]:
    runs: list[list[int]] = []
    for index, score in enumerate(scores):
        if score is not None and score >= settings.threshold:
            if not runs or index - runs[-1][-1] - 1 > _SAME_PEAK_S * fps:
                runs.append([])
            runs[-1].append(index)
    tops = [(run, max(run, key=log_odds.__getitem__)) for run in runs if len(run) >= settings.peak_frames(fps)]
    return [Peak(run[0], run[-1], top, scores[top] or 0) for run, top in tops]


def _call(found: int, exposed: int, fps: float, peaked: bool) -> tuple[Call, str | None]:
    if not found:
        return "unreadable", "No cervical spine was found. The view must be from the side."
    if found < _SHORTEST_S * fps or found < exposed * (_FOUND_TO_FLAG if peaked else _FOUND_TO_CLEAR):
        return "unreadable", f"The spine was found in only {found} of {exposed} exposed frames."
    return "positive" if peaked else "negative", None
