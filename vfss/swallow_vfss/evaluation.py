"""Reading labelled studies, and the rule by which a model earns the right to give verdicts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from swallow_export.runtimes import RuntimeName
from swallow_training.evaluation.commissioning import Verdict
from swallow_training.workers import each
from swallow_vfss.cases import Case
from swallow_vfss.reader import Call, Seen, shared_reader

MIN_PATIENTS, MIN_STUDIES_EACH = 10, 20
MIN_SENSITIVITY, MIN_SPECIFICITY = 0.9, 0.85


@dataclass(frozen=True)
class Outcome:
    person: str
    positive: bool
    call: Call
    frames: Counter[tuple[bool, bool]]
    """By label, and by whether the score was right. A frame with no score is wrong."""
    dice: list[float]


def evaluate(cases: Sequence[Case], folder: Path, runtime: RuntimeName) -> list[Outcome]:
    return each(partial(_read, folder, runtime), cases, "Evaluating")


def _read(folder: Path, runtime: RuntimeName, case: Case) -> Outcome:
    reader, study, positives, masked = (
        shared_reader(folder, runtime),
        case.open(),
        case.positives(),
        case.masked_frames(),
    )
    dice = []

    def compare(seen: Seen) -> None:
        region = seen.region
        if region.index in masked:
            true, mask = case.mask(region.index, study, region.frame.shape), region.mask()
            # Counted in the frame's own pixels, so that any spine that was cropped away counts against it.
            overlap = 0 if mask is None else (region.frame.like(true) * mask).sum() / 255
            marked, scale = 0 if mask is None else mask.sum(), region.frame.scale**2
            if total := marked * scale + np.count_nonzero(true):
                dice.append(min(float(2 * overlap * scale / total), 1))

    reading, threshold = reader.read(study, compare), reader.model.card.settings.threshold
    frames = Counter(
        (index in positives, score is not None and (score >= threshold) == (index in positives))
        for index, score in enumerate(reading.scores)
    )
    return Outcome(case.person, bool(positives), reading.call, frames, dice)


def figures(outcomes: Sequence[Outcome]) -> dict[str, float | None]:
    """An unreadable study is wrong, whatever its label."""
    videos = Counter((one.positive, one.call == ("positive" if one.positive else "negative")) for one in outcomes)
    frames, dice = sum((one.frames for one in outcomes), Counter()), [value for one in outcomes for value in one.dice]
    values: dict[str, float | None] = {
        "patients": len({one.person for one in outcomes}),
        "studies": len(outcomes),
        "positive_studies": sum(one.positive for one in outcomes),
        "unreadable_studies": sum(one.call == "unreadable" for one in outcomes),
        "spine_dice": float(np.mean(dice)) if dice else None,
    }
    for level, counts in (("frame", frames), ("video", videos)):
        for name, labels in (("accuracy", (False, True)), ("sensitivity", (True,)), ("specificity", (False,))):
            right, wrong = (sum(counts[label, correct] for label in labels) for correct in (True, False))
            values[f"{level}_{name}"] = right / (right + wrong) if right + wrong else None
    return values


def judge(outcomes: Sequence[Outcome]) -> Verdict:
    values, missing, shortfalls = figures(outcomes), [], []
    if (patients := len({one.person for one in outcomes})) < MIN_PATIENTS:
        missing.append(f"{MIN_PATIENTS} patients; there are {patients}")
    for positive, name, least in ((True, "sensitivity", MIN_SENSITIVITY), (False, "specificity", MIN_SPECIFICITY)):
        if (count := sum(one.positive == positive for one in outcomes)) < MIN_STUDIES_EACH:
            missing.append(f"{MIN_STUDIES_EACH} {'positive' if positive else 'negative'} studies; there are {count}")
        if (value := values[f"video_{name}"]) is not None and value < least:
            shortfalls.append(f"video {name} is {value:.3f}, below {least}")
    return Verdict(missing, shortfalls)
