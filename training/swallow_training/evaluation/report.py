"""An evaluation in figures and in tables."""

from collections.abc import Sequence

import numpy as np

from swallow_core.labels.pass_rule import MIN_RECALL_EACH
from swallow_core.labels.tables import UNSCORED
from swallow_training.evaluation.commissioning import by_person
from swallow_training.evaluation.outcomes import ACTIVE, QUIET, Outcome, Tally
from swallow_training.tables import table

_MOST_PEOPLE_LISTED = 20
_SHOWN = ("rest", *ACTIVE, "watching", "obscured", "no_subject", "camera_fault")


def figures(outcomes: Sequence[Outcome]) -> dict[str, float | None]:
    total = Tally.total(outcome.tally for outcome in outcomes)
    errors_s = np.abs(total.errors_s).mean(axis=0).tolist() if total.errors_s else [None] * 3
    rise_errors_mm = [reported - true for true, reported in total.rises_mm if reported is not None]
    mistaken = [share for doing in ("rest", "talking") if (share := total.shown_share(doing, "chewing")) is not None]
    recalls = [tally.recall for tally in by_person(outcomes).values() if tally.recall is not None]
    values = {
        "people": len(by_person(outcomes)),
        "minutes": total.minutes(total.seconds),
        "swallows": total.swallows,
        "swallows_out_of_view": total.unscored,
        "found": total.hits,
        "false_alarms": total.false_alarms.total(),
        "f1": total.f1,
        "recall": total.recall,
        "people_with_swallows": len(recalls),
        "people_with_low_recall": sum(recall < MIN_RECALL_EACH for recall in recalls),
        "quiet_minutes": total.watched_minutes(QUIET),
        "quiet_false_alarms": total.alarms(QUIET),
        "false_alarms_an_hour_at_rest": total.alarms_an_hour(["rest"]),
        "false_alarms_an_hour_active": total.alarms_an_hour(ACTIVE),
        **{f"mean_{part}_error_s": error for part, error in zip(("start", "middle", "end"), errors_s, strict=True)},
        **{f"kind_{answer}": total.kinds[answer] for answer in ("right", "wrong", "unknown")},
        "delay_95th_percentile_s": float(np.percentile(total.delays_s, 95)) if total.delays_s else None,
        "median_length_error": _median_size(total.length_errors),
        "median_time_to_top_error_s": _median_size(total.top_errors_s),
        "rise_given": len(rise_errors_mm) / len(total.rises_mm) if total.rises_mm else None,
        "median_rise_error_mm": _median_size(rise_errors_mm),
        "talking_found": total.shown_share("talking", "talking"),
        "chewing_found": total.shown_share("chewing", "chewing"),
        "mistaken_for_chewing": max(mistaken, default=None),
    }
    return {name: None if value is None else round(value, 3) for name, value in values.items()}


def _median_size(errors: Sequence[float]) -> float | None:
    return float(np.median(np.abs(errors))) if errors else None


def describe(outcomes: Sequence[Outcome]) -> str:
    total = Tally.total(outcome.tally for outcome in outcomes)
    groups = {"all": total}
    if len(people := by_person(outcomes)) <= _MOST_PEOPLE_LISTED:
        groups |= people
    for name in sorted({name for outcome in outcomes for name in outcome.groups}):
        groups[name] = Tally.total(outcome.tally for outcome in outcomes if name in outcome.groups)
    rows: list[list[object]] = [
        [name, tally.swallows, tally.hits, tally.false_alarms.total(), tally.recall, tally.f1]
        for name, tally in groups.items()
    ]
    if (runs := Tally.total(outcome.sequential for outcome in outcomes)).swallows:
        rows.append(["sequential drinking", runs.swallows, runs.hits, "", runs.recall, ""])

    during: list[list[object]] = []
    for doing in (*QUIET, "swallowing", *UNSCORED):
        if seconds := total.seconds[doing]:
            shares = [f"{total.shown[doing, shown] / seconds:.0%}" for shown in _SHOWN]
            during.append(
                [
                    doing,
                    f"{seconds / 60:.1f}",
                    total.false_alarms[doing],
                    f"{total.alarms_an_hour([doing]):.1f}",
                    *shares,
                ]
            )
    return "\n\n".join(
        [
            table(["Figure", "Value"], list(figures(outcomes).items())),
            table(["Group", "Swallows in view", "Found", "False alarms", "Recall", "F1"], rows),
            table(["During", "Minutes", "False alarms", "An hour", *(f"Shown as {name}" for name in _SHOWN)], during),
        ]
    )
