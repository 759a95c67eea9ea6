"""Bedside tests, from the press on Start to the examiner's result. One that is under way outlives a restart."""

from collections.abc import Mapping

from django.db import transaction
from django.db.models import QuerySet

from swallow_care.policy import bedside
from swallow_care.policy.bedside import KINDS, Trial
from swallow_care.records import sittings
from swallow_care.records.database import NotFoundError
from swallow_care.records.models import BedsideTest, Resident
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
    return test.camera is not None or now_s > end_s(test) + bedside.settling_s(test.kind) + _CAMERA_PATIENCE_S


def start(seat: SeatRecords, kind: str) -> BedsideTest:
    timeline, sitting = seat.timeline, sittings.current(seat.monitor.id)
    if not (sitting and sitting.resident):
        raise UserError("First say who is in the seat, on the Now page.")
    if timeline.trial and unconfirmed().filter(id=timeline.trial.test, camera__isnull=True).exists():
        raise UserError("A test is under way at this seat. Finish it or cancel it first.")
    start_s = seat.now_s + bedside.LEAD_IN_S
    test = BedsideTest(resident=sitting.resident, kind=kind, start_s=start_s, seconds=KINDS[kind].seconds)
    test.monitor, test.model = seat.monitor, timeline.model
    test.journal, test.from_s = timeline.journal, timeline.dating.clock_s(start_s)
    test.save()
    timeline.trial = Trial(test.id, kind, test.from_s, test.from_s + end_s(test) - start_s)
    return test


def stop(test: BedsideTest, seat: SeatRecords) -> None:
    if test.seconds is not None:
        return
    if seat.now_s - test.start_s < 1:
        raise UserError("The test has not begun yet. Wait for Go, or cancel it.")
    test.seconds = min(seat.now_s - test.start_s, bedside.LONGEST_S)
    test.save(update_fields=["seconds"])
    if (trial := seat.timeline.trial) and trial.test == test.id:
        trial.to_s = trial.from_s + test.seconds


def cancel(test: BedsideTest, seat: SeatRecords) -> None:
    if (trial := seat.timeline.trial) and trial.test == test.id:
        trial.to_s = min(trial.to_s, seat.timeline.now_s)
    unconfirmed().filter(id=test.id).delete()


@transaction.atomic
def confirm(test: BedsideTest, entered: Mapping[str, int | None], now_s: float) -> None:
    test = find(test.id)
    if test.result is not None or not is_over(test, now_s):
        raise UserError("This test is not waiting for a result. It may have been saved already.")
    camera = (test.camera or {}).get("swallows")
    test.result = bedside.result_of(test.kind, entered, end_s(test) - test.start_s, camera)
    test.save()
    if (verified := test.result.get("verified")) is not None and (resident := test.resident):
        others = [model for model in resident.verified_models if model != test.model]
        resident.verified_models = [*others, test.model] if verified else others
        resident.save(update_fields=["verified_models"])
