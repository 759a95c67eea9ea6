"""Volunteers: their consent, recording them, and checking the marks."""

import json
import math
from contextlib import suppress
from typing import Any

from django.http import HttpResponse, JsonResponse

from swallow_care.commissioning import volunteers
from swallow_care.commissioning.state import Round
from swallow_care.records import history, sittings
from swallow_care.records.database import NotFoundError
from swallow_care.web.request import Request, done
from swallow_care.web.seat_state import SeatState
from swallow_care.web.views.set_up import PAGE
from swallow_core.errors import UserError
from swallow_core.labels import protocol

_RECORDING = "a volunteer's recording"


def add(request: Request) -> HttpResponse:
    if not (request.text("agreed") and request.text("new")):
        raise UserError("Tick both boxes. A volunteer must have agreed, and may be on the list only once.")
    with request.home.commissioning.store.changing() as state:
        volunteer = volunteers.add(state, request.text("name"), request.text("consent"), request.now_s)
    history.note(request.who, "added", "a volunteer")
    return done(f"{PAGE}/volunteers/{volunteer.id}")


def one(request: Request, uid: str) -> HttpResponse:
    store = request.home.commissioning.store
    volunteer = store.state.volunteer(uid)
    last = next((one.monitor for _, one in sorted(store.state.rounds, key=lambda pair: -pair[1].started_s)), None)
    seat = request.chosen_seat or _seat_of(request, last) or next(iter(request.seats), None)
    sizes = {one.id: store.bytes_of(one) for one in volunteer.rounds}
    return request.page("volunteer.html", seat=seat, state=store.state, volunteer=volunteer, sizes=sizes)


def record(request: Request, uid: str) -> HttpResponse:
    seat = request.seat
    if (sitting := sittings.current(seat.monitor.id)) and sitting.resident:
        raise UserError("A resident is named in this seat. If they have left, press Someone else on its Now page.")
    new = volunteers.record(request.home.commissioning.store, uid, seat.connection, request.now_s, same_disk=seat.lone)
    history.note(request.who, "added", _RECORDING)
    return done(f"{PAGE}/recordings/{new.id}")


def resume(request: Request, uid: str) -> HttpResponse:
    seat = request.seat
    seat.connection.remote.pause(False)
    history.note(request.who, "changed", f"the seat {seat.monitor.name}", None, {"Monitoring": ("", "resumed")})
    return done(f"{PAGE}/volunteers/{uid}{seat.query}")


def erase(request: Request, uid: str) -> HttpResponse:
    commissioning = request.home.commissioning
    commissioning.erase([one.id for one in commissioning.store.state.volunteer(uid).rounds], uid)
    history.note(request.who, "erased", "a volunteer and their recordings")
    return done(PAGE)


def recording(request: Request, uid: str) -> HttpResponse:
    """The prompts while it is made, and then its marks."""
    store = request.home.commissioning.store
    volunteer, one = store.state.round(uid)
    steps = [
        {
            "start_s": start_s,
            "seconds": step.seconds,
            "prompt": step.prompt,
            "short": step.short,
            "swallow": bool(step.swallow),
        }
        for step, start_s in protocol.steps_until(protocol.ROUND_S)
    ]
    values: dict[str, Any] = {"volunteer": volunteer, "round": one, "steps": steps}
    if one.stage not in ("to mark", "marked"):
        return request.page("recording.html", seat=_seat_of(request, one.monitor), **values)
    history.note(request.who, "viewed", _RECORDING)
    about = json.loads((store.pictures(one) / "about.json").read_text())
    return request.page("marking.html", seat=None, about=about, fixed=store.state.is_evidence(one), **values)


def progress(request: Request, uid: str) -> HttpResponse:
    _, one = request.home.commissioning.store.state.round(uid)
    answer: dict[str, object] = {"stage": one.stage, "marks_s": one.marks_s}
    if one.stage == "recording" and (seat := _seat_of(request, one.monitor)):
        with suppress(UserError):
            answer |= seat.connection.remote.recording(uid).model_dump()
    return JsonResponse(answer)


def picture(request: Request, uid: str, name: str) -> HttpResponse:
    store = request.home.commissioning.store
    folder = store.pictures(store.state.round(uid)[1])
    if not (file := next((file for file in folder.glob("*g") if file.name == name), None)):
        raise NotFoundError("There is no such picture.")
    return HttpResponse(file.read_bytes(), "image/png" if file.suffix == ".png" else "image/jpeg")


def press(request: Request, uid: str) -> HttpResponse:
    with request.home.commissioning.store.changing() as state:
        for time_s in _times(request, "at_s"):
            volunteers.press(state, uid, time_s, undo=bool(request.text("undo")))
    return JsonResponse({"marks_s": state.round(uid)[1].marks_s})


def stop(request: Request, uid: str) -> HttpResponse:
    _, one = request.home.commissioning.store.state.round(uid)
    if seat := _seat_of(request, one.monitor):
        seat.connection.remote.end_recording(uid)
    return done(f"{PAGE}/recordings/{uid}")


def save_marks(request: Request, uid: str) -> HttpResponse:
    finished = request.text("action") == "done"
    with request.home.commissioning.store.changing() as state:
        volunteers.set_marks(state, uid, _times(request, "marks_s"), _times(request, "before_s"), done=finished)
    if not finished:
        return JsonResponse({})
    history.note(request.who, "changed", f"the marks on {_RECORDING}")
    volunteer, _ = state.round(uid)
    following: Round | None = next((one for one in volunteer.rounds if one.stage == "to mark"), None)
    return done(f"{PAGE}/recordings/{following.id}" if following else f"{PAGE}/volunteers/{volunteer.id}")


def erase_recording(request: Request, uid: str) -> HttpResponse:
    volunteer, _ = request.home.commissioning.store.state.round(uid)
    request.home.commissioning.erase([uid])
    history.note(request.who, "erased", _RECORDING)
    return done(f"{PAGE}/volunteers/{volunteer.id}")


def _seat_of(request: Request, monitor_uid: str | None) -> SeatState | None:
    return next((seat for seat in request.seats if seat.monitor.uid == monitor_uid), None)


def _times(request: Request, name: str) -> list[float]:
    with suppress(ValueError):
        if all(map(math.isfinite, times_s := [float(word) for word in request.text(name).split()])):
            return times_s
    raise UserError("A mark's time is not a number.")
