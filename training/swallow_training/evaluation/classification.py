"""The paper's outcome measures for clips, at each of its three levels of detail."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

from swallow_core.labels.tables import SWALLOWS, VOWELS
from swallow_core.preprocessing.finder import Network, softmax
from swallow_core.settings import Settings
from swallow_training.data.clips import CLASSES, Clip
from swallow_training.tables import table

LEVELS = {
    2: ["swallowing" if name in SWALLOWS else "non-swallowing" for name in CLASSES],
    4: ["vowel" if name in VOWELS else name for name in CLASSES],
    8: CLASSES,
}
"""What each of the eight tasks counts as."""

_SAMPLE = 26  # The paper's test set has this many clips of each task.
_RESAMPLES = 2000


@dataclass(frozen=True)
class ClassScores:
    name: str
    clips: int
    precision: float
    recall: float
    f1: float
    adjusted_f1: float
    adjusted_interval: tuple[float, float]
    auc: float
    """Against the other classes. Like each figure here, NaN where it is undefined."""


@dataclass(frozen=True)
class LevelScores:
    classes: list[ClassScores]
    confusion: list[list[int]]
    """A row for each true class."""

    def mean(self, field: str) -> float:
        values = [getattr(scores, field) for scores in self.classes if scores.clips]
        return float(np.mean(values))


def clip_shares(clips: Sequence[Clip], settings: Settings, network: Network) -> NDArray[Any]:
    return np.array([softmax(network(clip.input(settings))) for clip in clips])


def score_levels(targets: Sequence[int], shares: NDArray[Any]) -> dict[int, LevelScores]:
    """A clip's answer is its likeliest task, and that answer is then counted at each level."""
    return {level: _score(np.array(targets), shares, groups) for level, groups in LEVELS.items()}


def _score(targets: NDArray[Any], shares: NDArray[Any], groups: list[str]) -> LevelScores:
    names = list(dict.fromkeys(groups))
    group_of = np.array([names.index(group) for group in groups])
    truth, answer, indices = group_of[targets], group_of[shares.argmax(axis=1)], range(len(names))
    precision, recall, f1, count = metrics.precision_recall_fscore_support(
        truth, answer, labels=indices, average=None, zero_division=np.nan
    )
    classes = []
    for index, name in enumerate(names):
        wanted, adjusted, interval, auc = truth == index, np.nan, (np.nan, np.nan), np.nan
        if 0 < count[index] < len(truth):
            adjusted, interval = adjusted_f1(wanted, answer == index)
            auc = float(metrics.roc_auc_score(wanted, shares[:, group_of == index].sum(axis=1)))
        classes.append(
            ClassScores(name, int(count[index]), precision[index], recall[index], f1[index], adjusted, interval, auc)
        )
    return LevelScores(classes, metrics.confusion_matrix(truth, answer, labels=indices).tolist())


def adjusted_f1(wanted: NDArray[Any], chosen: NDArray[Any]) -> tuple[float, tuple[float, float]]:
    """F1 with the class and the rest each resampled to 26 clips, and its 95% percentile interval."""
    rng = np.random.default_rng(0)
    hits, false = (rng.choice(chosen[side], (_RESAMPLES, _SAMPLE)).sum(axis=1) for side in (wanted, ~wanted))
    scores = 2 * hits / (_SAMPLE + hits + false)
    low, high = np.percentile(scores, [2.5, 97.5])
    return float(scores.mean()), (float(low), float(high))


def describe_levels(levels: dict[int, LevelScores]) -> str:
    parts = []
    for level, scores in levels.items():
        rows: list[list[object]] = [
            [c.name, c.clips, c.precision, c.recall, c.f1, c.adjusted_f1, *c.adjusted_interval, c.auc]
            for c in scores.classes
        ]
        rows.append(
            ["mean", "", *map(scores.mean, ("precision", "recall", "f1", "adjusted_f1")), "", "", scores.mean("auc")]
        )
        names = [c.name for c in scores.classes]
        parts += [
            table(
                [f"{level} classes", "Clips", "Precision", "Recall", "F1", "Adjusted F1", "95% from", "to", "AUC"], rows
            ),
            table(
                ["True, by answer", *names], [[name, *row] for name, row in zip(names, scores.confusion, strict=True)]
            ),
        ]
    return "\n\n".join(parts)
