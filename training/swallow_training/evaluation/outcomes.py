"""Running a model over continuous video exactly as the daemon would, and counting what it got right."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swallow_core.detection.events import Detection
from swallow_core.labels.matching import Matches, f1_score, match
from swallow_core.labels.pass_rule import MARK_MARGIN_S
from swallow_core.labels.tables import ACTIVITY_OF, Label
from swallow_core.recordings import whole_frames
from swallow_core.settings import Settings
from swallow_export.model.folder import Model
from swallow_export.pipeline.checked import CheckedPipeline
from swallow_export.pipeline.engine import Engine
from swallow_export.runtimes import RuntimeName
from swallow_simulator.scene import Simulation
from swallow_training.data.takes import Take
from swallow_training.workers import each

ACTIVE = ("talking", "chewing", "moving")
QUIET = ("rest", *ACTIVE)
"""Someone is in view and is not swallowing."""


@dataclass
class Tally:
    hits: int = 0
    misses: int = 0
    unscored: int = 0
    false_alarms: Counter[str] = field(default_factory=Counter)
    """By what was going on: an activity, `swallowing`, `hidden` or `empty`."""
    seconds: Counter[str] = field(default_factory=Counter)
    errors_s: list[tuple[float, float, float]] = field(default_factory=list)
    """Of each hit's start, middle and end."""
    delays_s: list[float] = field(default_factory=list)
    """From each hit's true end to the frame that brought its event."""
    length_errors: list[float] = field(default_factory=list)
    """Of each hit, as a share of its true length."""
    top_errors_s: list[float] = field(default_factory=list)
    rises_mm: list[tuple[float, float | None]] = field(default_factory=list)
    """Of each hit, true and reported. Like the errors in its time to the top, only a simulation has them."""
    kinds: Counter[str] = field(default_factory=Counter)
    """Of hits whose kind is labelled: `right`, `wrong` or `unknown`."""
    shown: Counter[tuple[str, str]] = field(default_factory=Counter)
    """Seconds, by what was going on and the state or activity that was reported."""

    @classmethod
    def total(cls, tallies: Iterable["Tally"]) -> "Tally":
        total = cls()
        for tally in tallies:
            for name, value in vars(tally).items():
                vars(total)[name] += value
        return total

    @property
    def swallows(self) -> int:
        return self.hits + self.misses

    @property
    def recall(self) -> float | None:
        return self.hits / self.swallows if self.swallows else None

    @property
    def f1(self) -> float | None:
        return f1_score(self.hits, self.misses, self.false_alarms.total())

    def minutes(self, during: Iterable[str]) -> float:
        return sum(self.seconds[name] for name in during) / 60

    def watched_minutes(self, during: Iterable[str]) -> float:
        """Only while the state was `watching` could there have been a false alarm."""
        watching = ("watching", *QUIET)
        return sum(self.shown[name, state] for name in during for state in watching) / 60

    def shown_share(self, during: str, shown: str) -> float | None:
        """Of the watched time."""
        watched_s = 60 * self.watched_minutes([during])
        return self.shown[during, shown] / watched_s if watched_s else None

    def alarms(self, during: Iterable[str]) -> int:
        return sum(self.false_alarms[name] for name in during)

    def alarms_an_hour(self, during: Sequence[str]) -> float | None:
        return 60 * self.alarms(during) / self.minutes(during) if self.minutes(during) else None


@dataclass(frozen=True)
class Outcome:
    take: Take
    tally: Tally
    groups: list[str]
    """What the simulator knows of the person and the camera."""
    sequential: Tally


def evaluate(takes: Sequence[Take], model: Model, runtime: RuntimeName) -> list[Outcome]:
    return each(partial(_run, model.folder, model.settings, runtime), takes, "Evaluating")


@cache
def _engine(folder: Path, settings: Settings, runtime: RuntimeName) -> Engine:
    return Engine(Model.load(folder).with_settings(settings.model_dump()), runtime)


def _run(folder: Path, settings: Settings, runtime: RuntimeName, take: Take) -> Outcome:
    checked, source = CheckedPipeline(_engine(folder, settings, runtime).pipeline()), take.open()
    detections: dict[Detection, float] = {}  # Each with the time at which it came.
    times_s, shown = [], []
    for frame in whole_frames(source):
        detections |= dict.fromkeys(checked.step(frame), frame.time_s)
        times_s.append(frame.time_s)
        shown.append((checked.state == "watching" and checked.pipeline.activity) or checked.state)
    detections |= dict.fromkeys(checked.finish(), max(times_s, default=0))
    labels = take.read_labels(source.duration_s or max(times_s, default=0))
    simulation = source if isinstance(source, Simulation) else None
    labels += simulation.labels() if simulation else []
    matches = match(labels, list(detections))
    result, sequential = tally(labels, matches, np.array(times_s), shown), Tally()
    result.delays_s = [detections[found] - label.end_s for label, found in matches.hits if label.end_s > label.start_s]
    if simulation:
        runs = simulation.motion.sequential
        sequential = Tally(
            sum(label in runs for label, _ in matches.hits), sum(label in runs for label in matches.misses)
        )
        for label, found in matches.hits:
            rise = simulation.motion.rise_in(label)
            result.rises_mm.append((rise.rise_mm, found.rise_mm))
            if found.time_to_top_s is not None:
                result.top_errors_s.append(found.time_to_top_s - rise.time_to_top_s)
    return Outcome(take, result, simulation.groups() if simulation else [], sequential)


def tally(labels: Sequence[Label], matches: Matches, times_s: NDArray[Any], shown: Sequence[str]) -> Tally:
    result = Tally(len(matches.hits), len(matches.misses), len(matches.unscored))
    doing = np.full(len(times_s), "rest", object)
    # Later labels paint over earlier ones: out of view over a swallow, and a swallow over an activity.
    for label in sorted(labels, key=lambda label: (label.name not in ACTIVITY_OF, not label.is_swallow)):
        margin_s = MARK_MARGIN_S * (label.start_s == label.end_s)
        first, end = np.searchsorted(times_s, [label.start_s - margin_s, label.end_s + margin_s])
        doing[first:end] = "swallowing" if label.is_swallow else ACTIVITY_OF.get(label.name, label.name)
    frame_s = float(np.median(np.diff(times_s))) if len(times_s) > 1 else 0
    for pair, frames in Counter(zip(doing, shown, strict=True)).items():
        result.shown[pair] += frames * frame_s  # type: ignore[assignment]
        result.seconds[pair[0]] += frames * frame_s  # type: ignore[assignment]
    for alarm in matches.false_alarms:
        result.false_alarms[doing[min(int(np.searchsorted(times_s, alarm.middle_s)), len(doing) - 1)]] += 1
    for label, found in matches.hits:
        if label.end_s > label.start_s:
            result.errors_s.append(
                (found.start_s - label.start_s, found.middle_s - label.middle_s, found.end_s - label.end_s)
            )
            result.length_errors.append((found.end_s - found.start_s) / (label.end_s - label.start_s) - 1)
        if label.name != "swallow":
            result.kinds[
                "unknown" if found.kind == "unknown" else "right" if found.kind == label.name else "wrong"
            ] += 1
    return result
