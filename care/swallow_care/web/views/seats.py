"""The pages about this moment: every seat at once, and each one's Now and Aim."""

from collections import defaultdict
from contextlib import suppress
from typing import Any

from django.db import transaction
from django.http import HttpResponse, JsonResponse

from swallow_care.policy.meals import KINDS
from swallow_care.records import alerts, count_checks, diary, history, residents, sittings
from swallow_care.records.models import Meal, Observation, Sitting
from swallow_care.web.rendering import levels
from swallow_care.web.request import Request, done
from swallow_care.web.seat_state import SeatState
from swallow_core.errors import UserError
from swallow_daemon.messages import happened_s

_ALERTS_SHOWN = 30


def alerts_by_seat() -> dict[int, list[str]]:
    rules = defaultdict(list)
    for number, rule in alerts.waiting().values_list("monitor", "rule"):
        rules[number].append(rule)
    return rules


def first_page(request: Request) -> HttpResponse:
    waiting = alerts.waiting()
    if seat := request.chosen_seat:
        accepted = [resident for resident in residents.present() if resident.accepts(seat.input)]
        here = waiting if seat.lone else waiting.filter(monitor=seat.monitor)
        noted = Observation.objects.filter(id=request.number("noted") or 0).first()
        return request.page("now.html", residents=accepted, waiting=here[:_ALERTS_SHOWN], noted=noted)
    seated = {one.monitor_id: one for one in Sitting.objects.filter(to_s=None).select_related("resident")}
    eating = {meal.monitor_id: meal for meal in Meal.objects.filter(under_way=True).order_by("from_s")}
    return request.page(
        "seats.html", seated=seated, eating=eating, rules=alerts_by_seat(), waiting=waiting[:_ALERTS_SHOWN]
    )


def choose(request: Request) -> HttpResponse:
    seat = request.seat
    resident = residents.find(number) if (number := request.number("resident")) else None
    if resident and resident.withdrawn_s is not None:
        return stop_recording(request)
    if not seat.connection.live:
        raise UserError("The monitor is not answering, so nobody can be seen in the seat.")
    with request.home.recorder.at_seat(seat.monitor.id) as records:
        earlier = sitting.resident if (sitting := sittings.current(seat.monitor.id)) else None
        if resident:
            records.name(resident)
        else:
            records.someone_else()
        changes = {"In the seat": (earlier.name if earlier else "", resident.name if resident else "someone else")}
        history.note(request.who, "changed", f"the seat {seat.monitor.name}", resident, changes, other=earlier)
    return done(f"/{seat.query}")


def pause(request: Request) -> HttpResponse:
    seat, on = request.seat, request.text("pause") == "yes"
    seat.connection.remote.pause(on)
    return _noted(request, seat, "paused" if on else "resumed")


def stop_recording(request: Request) -> HttpResponse:
    seat = request.seat
    seat.connection.remote.stop_recording()
    return _noted(request, seat, "not recording until the seat is empty")


def _noted(request: Request, seat: SeatState, what: str) -> HttpResponse:
    history.note(request.who, "changed", f"the seat {seat.monitor.name}", None, {"Monitoring": ("", what)})
    return done(f"/{seat.query}")


def observe(request: Request) -> HttpResponse:
    seat = request.seat
    with request.home.recorder.at_seat(seat.monitor.id) as records:
        observation = diary.observe(records, request.text("sign"))
        history.note(
            request.who,
            "added",
            "a sign at a meal",
            observation.resident,
            {"Sign": ("", diary.SIGNS[observation.sign])},
        )
    return done(f"/?seat={seat.monitor.id}&noted={observation.id}")


@transaction.atomic
def take_back(request: Request) -> HttpResponse:
    for observation in Observation.objects.filter(id=request.number("noted") or 0):
        history.note(
            request.who,
            "erased",
            "a sign at a meal",
            observation.resident,
            {"Sign": (diary.SIGNS[observation.sign], "")},
        )
        observation.delete()
    return done(f"/{request.seat.query}")


def aim(request: Request) -> HttpResponse:
    return request.page("aim.html", seat=request.seat)


def picture(request: Request) -> HttpResponse:
    with suppress(UserError):
        if jpeg := request.seat.connection.remote.picture():
            return HttpResponse(jpeg, "image/jpeg")
    return HttpResponse(status=204)


def trace(request: Request) -> HttpResponse:
    with suppress(UserError):
        return HttpResponse(request.seat.connection.remote.trace(), "image/png")
    return HttpResponse(status=204)


def states(request: Request) -> HttpResponse:
    """What any page needs to sound its alerts, even a locked one."""
    return JsonResponse(_for_any_page(request))


def _for_any_page(request: Request) -> dict[str, Any]:
    return {"problem": request.home.problem, "alerts": list(alerts.waiting().values_list("id", flat=True))}


def live(request: Request) -> HttpResponse:
    """What the pages' script asks for, several times a second."""
    answer = _for_any_page(request)
    if seat := request.chosen_seat:
        answer |= _about(seat, request) | {"problem": answer["problem"] or seat.problem}
    return JsonResponse(answer)


def _about(seat: SeatState, request: Request) -> dict[str, Any]:
    connection, status = seat.connection, seat.status
    sitting = sittings.current(seat.monitor.id) if connection.live else None
    resident = sitting.resident if sitting else None
    meals = list(
        Meal.objects.filter(monitor=seat.monitor, under_way=True).select_related("resident").order_by("from_s")
    )
    meal = meals[-1] if meals and sitting and meals[-1].resident == resident else None
    earlier = next((one.resident for one in reversed(meals) if one.resident), None)
    standing = resident and count_checks.standing(resident, [status["model"]], request.now_s)
    answer: dict[str, Any] = {
        "state": seat.state,
        **seat.words._asdict(),
        "resident": resident and resident.name,
        "levels": resident and levels(resident),
        "resident_id": resident and resident.id,
        "standing": standing.title if standing and standing.why else None,
        "asking": bool(sitting and not resident and not sitting.erased),
        "before": earlier.name if earlier and not resident else None,
        "meal": meal and meal.uid,
        "meal_text": meal and f"{KINDS[meal.kind]} under way. Swallows so far: {meal.swallows}",
        "events": [],
        "trace": [],
    }
    if sitting and not sitting.erased:
        now_s = status["clock_s"] + connection.status_age_s
        for event in reversed(list(connection.events)):
            if event["journal"] == sitting.journal and (time_s := happened_s(event)) >= sitting.from_s:
                when = request.local.words(sitting.start_s + time_s - sitting.from_s, "%H:%M:%S")
                ago_s = round(now_s - time_s, 2)
                answer["events"].append({"ago_s": ago_s, "time": when, "type": event["type"], "kind": event["kind"]})
    if connection.live and (request.text("aim") or request.text("trace")):
        with suppress(UserError):
            answer |= connection.remote.preview(aim=bool(request.text("aim"))).model_dump()
    return answer
