"""The bedside tests."""

from django.http import HttpResponse, JsonResponse

from swallow_care.policy.bedside import KINDS
from swallow_care.records import bedside_tests, sittings
from swallow_care.web.request import Request, done
from swallow_core.errors import UserError


def choices(request: Request) -> HttpResponse:
    seat = request.chosen_seat
    sitting = sittings.current(seat.monitor.id) if seat else None
    return request.page("tests.html", seated=sitting and sitting.resident, unconfirmed=bedside_tests.unconfirmed())


def start(request: Request) -> HttpResponse:
    if (kind := request.text("action")) not in KINDS:
        raise UserError("Choose a test.")
    with request.home.recorder.at_seat(request.seat.monitor.id) as seat:
        test = bedside_tests.start(seat, kind)
    return done(f"/tests/{test.id}")


def one(request: Request, number: int) -> HttpResponse:
    test = bedside_tests.find(number)
    if test.result is not None:
        return done(f"/residents/{test.resident_id}#tests")
    seconds = bedside_tests.end_s(test) - test.start_s
    return request.page("test.html", test=test, seconds=seconds, over=bedside_tests.is_over(test, request.now_s))


def timer(request: Request, number: int) -> HttpResponse:
    test = bedside_tests.find(number)
    end_s = bedside_tests.end_s(test)
    elapsed_s, over = min(request.now_s, end_s) - test.start_s, bedside_tests.is_over(test, request.now_s)
    return JsonResponse({"elapsed_s": elapsed_s, "stopped": request.now_s >= end_s, "over": over})


def change(request: Request, number: int) -> HttpResponse:
    test, action = bedside_tests.find(number), request.text("action")
    if action == "confirm":
        bedside_tests.confirm(test, {name: request.number(name) for name in KINDS[test.kind].counts}, request.now_s)
        return done(f"/residents/{test.resident_id}#tests")
    assert test.monitor_id
    with request.home.recorder.at_seat(test.monitor_id) as seat:
        (bedside_tests.stop if action == "stop" else bedside_tests.cancel)(test, seat)
    return done(f"/tests/{test.id}" if action == "stop" else "/tests")
