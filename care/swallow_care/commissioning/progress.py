"""What is still missing for a pass, and what staff may do next."""

from collections import Counter
from collections.abc import Mapping
from importlib.util import find_spec

from swallow_care.commissioning.state import Job, Round, State
from swallow_care.monitors.connection import Connection
from swallow_core.errors import UserError
from swallow_core.labels import pass_rule
from swallow_core.labels.tables import ACTIVITY_OF


def can_train() -> bool:
    return all(find_spec(package) for package in ("torch", "onnxscript"))


def evidence_lacking(state: State) -> list[str]:
    """Going by the marks. An evaluation may find that less was in view, and then its word stands."""
    volunteers = state.for_proof
    if state.too_little and state.too_little.rounds == _proof_rounds(state):
        return _in_words(state.too_little.missing)
    swallows = [sum(label.is_swallow for one in person.marked for label in one.labels) for person in volunteers]
    quiet_minutes = sum((_quiet_minutes(one) for person in volunteers for one in person.marked), Counter[str]())
    lacking = _in_words(pass_rule.lacking(swallows, quiet_minutes))
    if waiting := sum(one.stage not in ("marked", "failed") for person in volunteers for one in person.rounds):
        lacking.append(f"Marks that have been checked: {waiting} of the recordings still lack them.")
    return lacking


def missing(state: State, monitors: Mapping[str, Connection]) -> list[str]:
    """For the whole home. `monitors` are by name."""
    if not monitors:
        return ["A monitor that is paired with this home."]
    unproven = [name for name, one in monitors.items() if not (one.status or {}).get("commissioned")]
    unchecked = [f"The short check of {name}." for name, one in monitors.items() if needs_check(state, one.uid)]
    newest = state.newest
    if not unproven:
        return unchecked
    if state.job and state.job.kind == "evaluate":
        return ["The result of the check that is under way."]
    if state.needs_training:
        return ["A model that has been trained on this home's volunteers.", *evidence_lacking(state)]
    if not (newest and newest.result and newest.result.passed):
        return evidence_lacking(state) or ["The check of the model on the volunteers' recordings."]
    if state.in_use != newest.number:
        return ["The model that passed has to be put to use."]
    return [f"A pass that holds at {name}." for name in unproven] + unchecked


def needs_check(state: State, monitor_uid: str) -> bool:
    """Whether the camera is new or has been moved, since the home's model passed."""
    check = state.cameras.get(monitor_uid)
    proven = any(model.result and model.result.passed for model in state.models)
    return proven and not (check and check.passed)


def can_evaluate(state: State) -> bool:
    """The same model is not tried twice on the same recordings."""
    tried = state.newest.result.rounds if state.newest and state.newest.result else []
    fresh = bool(set(_proof_rounds(state)) - set(tried) or state.problem)
    return fresh and not (state.job or state.needs_training or evidence_lacking(state))


def start_evaluation(state: State, now_s: float) -> None:
    if state.job and state.job.kind == "evaluate":
        return
    if not can_evaluate(state):
        raise UserError("The model cannot be checked yet. This page says what is missing.")
    evaluate(state, state.newest.number if state.newest else 1, now_s)


def evaluate(state: State, number: int, now_s: float) -> None:
    state.job = Job(kind="evaluate", model=number, rounds=_proof_rounds(state), started_s=now_s)
    state.problem = ""


def training_rounds(state: State) -> list[str]:
    return [one.id for volunteer in state.for_training for one in volunteer.marked]


def train_if_due(state: State, now_s: float) -> None:
    if not (state.newest and state.needs_training) or state.job or state.problem:
        return
    if can_train():
        state.job = Job(kind="train", model=state.newest.number + 1, rounds=training_rounds(state), started_s=now_s)


def _in_words(lacking: list[str]) -> list[str]:
    """Only the first few, since the rest come with the same rounds."""
    return [f"{text[0].upper()}{text[1:]}." for text in lacking[:3]]


def _proof_rounds(state: State) -> list[str]:
    return [one.id for volunteer in state.for_proof for one in volunteer.marked]


def _quiet_minutes(one: Round) -> Counter[str]:
    labels, minutes = one.labels, Counter[str]()
    unsure_s = {label.start_s for label in labels if label.name == "unsure"}
    for step in (label for label in labels if label.name in ACTIVITY_OF and label.start_s not in unsure_s):
        swallowing_s = 2 * pass_rule.MARK_MARGIN_S * sum(step.start_s <= mark_s < step.end_s for mark_s in one.marks_s)
        minutes[ACTIVITY_OF[step.name]] += (step.end_s - step.start_s - swallowing_s) / 60  # type: ignore[assignment]
    return minutes
