"""Bedside tests, from the press on Start to the examiner's result. One that is under way outlives a restart."""

from collections.abc import Mapping

from django.db import transaction
from django.db.models import QuerySet

from swallow_care.policy import bedside
from swallow_care.policy.bedside import KINDS, Trial
from swallow_care.records import alerts, count_checks, sittings
from swallow_care.records.database import NotFoundError
from swallow_care.records.models import BedsideTest, Removal, Resident
from swallow_care.records.seats import SeatRecords
from swallow_core.errors import UserError

_CAMERA_PATIENCE_S = 5.0


def find(number: int) -> BedsideTest:
    if not (test := BedsideTest.objects.select_related("resident", "monitor").filter(id=number).first()):
        raise NotFoundError("There is no such test. It may have been cancelled.")
    return test


def unconfirmed() -> QuerySet[BedsideTest]:
    return BedsideTest.objects.filter(result__isnull=True).select_related("resident").order_by("id")


def results(resident: Resident, since_s: float = 0) -> list[BedsideTest]:
    """Newest first."""
    done = BedsideTest.objects.filter(resident=resident, result__isnull=False, start_s__gte=since_s)
    return list(done.order_by("-start_s", "-id")[:50])


def end_s(test: BedsideTest) -> float:
    return test.start_s + (test.seconds or bedside.LONGEST_S)


def is_over(test: BedsideTest, now_s: float) -> bool:
    """Whether the camera's count is in, or will not come."""
    waits_s = bedside.settling_s(test.kind) + _CAMERA_PATIENCE_S if test.monitor_id else 0
    return test.camera is not None or now_s > end_s(test) + waits_s


@transaction.atomic
def start_unseen(resident: Resident, kind: str, now_s: float) -> BedsideTest:
    """With only the timer."""
    if any(not is_over(test, now_s) for test in unconfirmed().filter(resident=resident)):
        raise UserError(f"A test is under way for {resident.name}. Finish it or cancel it first.")
    start_s = now_s + bedside.LEAD_IN_S
    return BedsideTest.objects.create(resident=resident, kind=kind, start_s=start_s, seconds=KINDS[kind].seconds)


def start(seat: SeatRecords, kind: str) -> BedsideTest:
    timeline, sitting = seat.timeline, sittings.current(seat.monitor.id)
    if not (sitting and sitting.resident):
        raise UserError("First say who is in the seat, on the Now page.")
    if timeline.trial and unconfirmed().filter(id=timeline.trial.test, camera__isnull=True).exists():
        raise UserError("A test is under way at this seat. Finish it or cancel it first.")
    test = start_unseen(sitting.resident, kind, seat.now_s)
    test.monitor, test.model = seat.monitor, timeline.model
    test.journal, test.from_s = timeline.journal, timeline.dating.clock_s(test.start_s)
    test.save()
    timeline.trial = Trial(test.id, kind, test.from_s, test.from_s + end_s(test) - test.start_s)
    return test


def stop(test: BedsideTest, seat: SeatRecords | None, now_s: float) -> None:
    if now_s - test.start_s < 1:
        raise UserError("The test has not begun yet. Wait for Go, or cancel it.")
    seconds = min(now_s - test.start_s, bedside.LONGEST_S)
    if unconfirmed().filter(id=test.id, seconds=None).update(seconds=seconds) and (trial := _trial_of(test, seat)):
        trial.to_s = trial.from_s + seconds


def cancel(test: BedsideTest, seat: SeatRecords | None, now_s: float) -> None:
    if seat and (trial := _trial_of(test, seat)):
        trial.to_s = min(trial.to_s, seat.timeline.now_s)
    unconfirmed().filter(id=test.id).delete()


@transaction.atomic
def confirm(test: BedsideTest, entered: Mapping[str, int | None], now_s: float, examiner: str = "") -> BedsideTest:
    """Or correct it. `entered` may hold the `seconds`, where the timer was stopped at the wrong time."""
    test = find(test.id)
    if not is_over(test, now_s) and test.result is None:
        raise UserError("This test is still under way.")
    seconds = end_s(test) - test.start_s
    if (corrected := entered.get("seconds")) is not None and corrected != round(seconds):
        if not 1 <= corrected <= bedside.LONGEST_S:
            raise UserError(f"A test takes from 1 to {bedside.LONGEST_S:.0f} seconds.")
        test.seconds = seconds = corrected
    failed_before = (test.result or {}).get("verified") is False
    camera = (test.result or {}).get("camera", (test.camera or {}).get("swallows"))
    test.result = bedside.result_of(test.kind, entered, seconds, camera)
    test.examiner = test.examiner or examiner
    test.save()
    _follow_checks(test)
    if test.resident and test.result.get("verified") is False and not failed_before:
        text = (
            f"In a count check, staff counted {test.result['swallows']} swallows and the camera {camera}. It raises "
            "no care alerts for them now. Watch their meals yourselves, aim the camera, and repeat the check."
        )
        alerts.raise_now(test.resident, "cannot_count", text, test.monitor, now_s)
    return test


@transaction.atomic
def withdraw(test: BedsideTest, now_s: float) -> None:
    """A result that should never have been stored."""
    Removal.objects.create(type="test", item=str(test.id), why="removed", time_s=now_s)
    BedsideTest.objects.filter(id=test.id).delete()
    _follow_checks(test)


def _follow_checks(test: BedsideTest) -> None:
    """The latest count check that shows anything decides, for its model."""
    if test.kind != "check" or not (resident := test.resident):
        return
    checks = [check for check in count_checks.decisive(resident) if check.model == test.model]
    others = [model for model in resident.verified_models if model != test.model]
    verified = bool(checks and (checks[-1].result or {})["verified"])
    resident.verified_models = [*others, test.model] if verified else others
    resident.save(update_fields=["verified_models"])


def _trial_of(test: BedsideTest, seat: SeatRecords | None) -> Trial | None:
    trial = seat.timeline.trial if seat else None
    return trial if trial and trial.test == test.id else None
