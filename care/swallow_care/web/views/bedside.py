"""The bedside tests. Each has an address of its own, so that two tablets never confuse theirs."""

from collections.abc import Callable

from django.db import transaction
from django.http import HttpResponse, JsonResponse

from swallow_care.policy import bedside, roles
from swallow_care.records import bedside_tests, history, residents, sittings
from swallow_care.records.models import BedsideTest, Entry, Resident
from swallow_care.records.seats import SeatRecords
from swallow_care.web import forms
from swallow_care.web.request import Request, done
from swallow_core.errors import UserError


def choices(request: Request) -> HttpResponse:
    """For whoever is named in the address, or else in the seat."""
    number, seat = request.number("resident"), request.chosen_seat
    sitting = sittings.current(seat.monitor.id) if seat and seat.connection.live else None
    resident = residents.find(number) if number else sitting.resident if sitting else None
    return request.page(
        "tests.html",
        resident=resident,
        seen=resident is not None and _seat_of(request, resident) is not None,
        residents=[one for one in residents.present() if one.withdrawn_s is None],
        unconfirmed=bedside_tests.unconfirmed(),
    )


def start(request: Request) -> HttpResponse:
    kind, resident = request.text("action"), residents.find(request.number("resident") or 0)
    if resident.withdrawn_s is not None:
        raise UserError(f"{resident.name} has withdrawn their consent.")
    if (warning := bedside.warning(kind, resident.texture, resident.drink_level)) and request.text(
        "despite"
    ) != warning:
        raise UserError(f"{warning} Tick the box if you judge the test safe all the same.")
    if monitor_id := _seat_of(request, resident):
        with request.home.recorder.at_seat(monitor_id) as seat:
            test = bedside_tests.start(seat, kind)
            if test.resident != resident:
                raise UserError("Someone else is in the seat now. Start it again.")
    elif kind == "check":
        raise UserError("A count check needs the camera. First say on the Now page that they are in the seat.")
    else:
        test = bedside_tests.start_unseen(resident, kind, request.now_s)
    history.note(request.who, "added", _subject(test), resident, {"Started despite": ("", warning)} if warning else {})
    return done(f"/tests/{test.id}")


def one(request: Request, number: int) -> HttpResponse:
    test = bedside_tests.find(number)
    over = test.result is not None or bedside_tests.is_over(test, request.now_s)
    history.note(request.who, "viewed", _subject(test), test.resident)
    seat = next((one for one in request.seats if one.monitor.id == test.monitor_id), request.chosen_seat)
    return request.page("test.html", seat=seat, test=test, seconds=bedside_tests.end_s(test) - test.start_s, over=over)


def timer(request: Request, number: int) -> HttpResponse:
    test = bedside_tests.find(number)
    end_s = bedside_tests.end_s(test)
    elapsed_s, over = min(request.now_s, end_s) - test.start_s, bedside_tests.is_over(test, request.now_s)
    return JsonResponse({"elapsed_s": elapsed_s, "stopped": request.now_s >= end_s, "over": over})


def stop(request: Request, number: int) -> HttpResponse:
    _at_its_seat(request, bedside_tests.find(number), bedside_tests.stop)
    return done(f"/tests/{number}")


def cancel(request: Request, number: int) -> HttpResponse:
    if (test := bedside_tests.find(number)).result is not None:
        raise UserError("It has been confirmed meanwhile, so it was not cancelled.")
    _at_its_seat(request, test, bedside_tests.cancel)
    history.note(request.who, "erased", f"{_subject(test)}, before its result", test.resident)
    return done("/tests")


@transaction.atomic
def confirm(request: Request, number: int) -> HttpResponse:
    test, before = _to_change(request, number)
    entered = {name: request.number(name) for name in (*bedside.KINDS[test.kind].counts, "seconds")}
    test = bedside_tests.confirm(test, entered, request.now_s, request.who)
    if changes := forms.changes(before, forms.result_fields(test)):
        history.note(request.who, "changed", _subject(test), test.resident, changes)
    return done(f"/residents/{test.resident_id}#tests")


@transaction.atomic
def withdraw(request: Request, number: int) -> HttpResponse:
    test, before = _to_change(request, number)
    earlier = {field.title: (field.shown, "") for field in before.values()}
    history.note(request.who, "erased", _subject(test), test.resident, earlier)
    bedside_tests.withdraw(test, request.now_s)
    return done(f"/residents/{test.resident_id}#tests")


def _to_change(request: Request, number: int) -> tuple[BedsideTest, forms.Fields]:
    test = bedside_tests.find(number)
    if test.kind in bedside.BY_MOUTH and not request.may(roles.CLINICIANS):
        raise UserError("Only a nurse or a therapist enters the result of this test.")
    forms.require_fresh(request, before := forms.result_fields(test), Entry.objects.filter(subject=_subject(test)))
    return test, before


def _at_its_seat(
    request: Request, test: BedsideTest, do: Callable[[BedsideTest, SeatRecords | None, float], None]
) -> None:
    if test.monitor_id is None:
        do(test, None, request.now_s)
        return
    with request.home.recorder.at_seat(test.monitor_id) as seat:
        do(test, seat, request.now_s)


def _seat_of(request: Request, resident: Resident) -> int | None:
    """Where a camera sees them now."""
    number = resident.sitting_set.filter(to_s=None).values_list("monitor", flat=True).first()
    connection = request.home.recorder.connections.get(number or 0)
    return number if connection and connection.live else None


def _subject(test: BedsideTest) -> str:
    return f"bedside test {test.id}"
