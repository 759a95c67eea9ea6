"""The rule by which a model earns the right to call its detections swallows."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any, Protocol

from swallow_core.errors import UserError
from swallow_core.labels.pass_rule import MAX_QUIET_ALARMS, MIN_F1, MIN_RECALL_EACH, QUIET_MINUTES, lacking
from swallow_export.model.card import BaseCard, Card, Evaluation, Precision, Reality
from swallow_export.model.folder import ModelFolder, save_card
from swallow_training.evaluation.outcomes import QUIET, Outcome, Tally


@dataclass(frozen=True)
class Verdict:
    missing: list[str]
    """What the evidence lacks. While it lacks anything, it neither earns a pass nor takes one away."""
    shortfalls: list[str]
    """Where the model was not good enough."""

    @property
    def passed(self) -> bool:
        return not self.missing and not self.shortfalls

    def in_words(self, reality: Reality) -> str:
        lines = [f"{'Passed' if self.passed else 'No pass'} for {reality} input."]
        lines += [f"Missing: {text}." for text in self.missing] + [f"Short: {text}." for text in self.shortfalls]
        return "\n".join(lines)


class Evidence(Protocol):
    """Labelled video of one person."""

    @property
    def person(self) -> str: ...
    @property
    def reality(self) -> Reality: ...
    @property
    def video(self) -> object: ...
    @property
    def digest(self) -> str: ...


def admit(takes: Sequence[Evidence], card: BaseCard) -> Reality:
    """Refuse video that cannot be evidence about this model, and return which kind the rest is."""
    if len({take.reality for take in takes}) > 1:
        raise UserError("Simulated and real recordings are mixed. Evaluate each kind by itself.")
    seen = sorted(
        {
            take.person
            for take in takes
            for run in card.training
            if run.included(take.person) or (run.recordings and take.digest in run.recordings)
        }
    )
    if seen:
        names = ", ".join(seen[:5]) + (f" and {len(seen) - 5} more" if len(seen) > 5 else "")
        raise UserError(f"The model was trained or tuned on {names}, or on their recordings. Evaluate on other people.")
    firsts: dict[str, Evidence] = {}
    for take in takes:
        if (first := firsts.setdefault(take.digest, take)) is not take:
            raise UserError(f"{take.video} is a copy of {first.video}. Each recording may count once.")
    return takes[0].reality


def record(
    model: ModelFolder[Any],
    verdict: Verdict,
    reality: Reality,
    precision: Precision,
    data: str,
    figures: dict[str, float | None],
) -> None:
    """Write an evaluation into the model's card."""
    entry = Evaluation(
        input=reality,
        passed=verdict.passed,
        shortfalls=verdict.shortfalls,
        fingerprint=model.fingerprint,
        precision=precision,
        date=datetime.now(timezone.utc).date().isoformat(),
        data=data,
        figures=figures,
    )
    save_card(model.folder, model.card.model_copy(update={"evaluations": [*model.card.evaluations, entry]}))


def by_person(outcomes: Sequence[Outcome]) -> dict[str, Tally]:
    people: dict[str, list[Tally]] = {}
    for outcome in outcomes:
        people.setdefault(outcome.take.person, []).append(outcome.tally)
    return {person: Tally.total(tallies) for person, tallies in people.items()}


def judge(outcomes: Sequence[Outcome], card: Card) -> Verdict:
    people = by_person([outcome for outcome in outcomes if not (outcome.take.trimmed or outcome.take.picked_by_model)])
    total, missing, shortfalls = Tally.total(people.values()), [], []
    if any(run.split == "clip" for run in card.training):
        missing.append("a model that was split by person; one split by clip never earns a pass")
    minutes = total.watched_minutes(QUIET)
    missing += lacking(
        [tally.swallows for tally in people.values()],
        {activity: total.watched_minutes([activity]) for activity in QUIET},
    )

    if total.f1 is not None and total.f1 < MIN_F1:
        shortfalls.append(f"event F1 is {total.f1:.3f}, below {MIN_F1}")
    for person, tally in people.items():
        if tally.recall is not None and tally.recall < MIN_RECALL_EACH:
            shortfalls.append(f"only {tally.hits} of {person}'s {tally.swallows} swallows were found")
    if (alarms := total.alarms(QUIET)) > MAX_QUIET_ALARMS * max(minutes / QUIET_MINUTES, 1):
        shortfalls.append(
            f"{alarms} false alarms in {minutes:.0f} minutes; the limit is {MAX_QUIET_ALARMS} in {QUIET_MINUTES}"
        )
    return Verdict(missing, shortfalls)
