"""Choosing a monitor's camera, and the short check of one that is new or has been moved."""

from contextlib import suppress

from django.core import signing
from django.http import HttpResponse

from swallow_care.commissioning.state import CameraCheck
from swallow_care.policy import bedside
from swallow_care.records import history
from swallow_care.web.request import Request, done
from swallow_care.web.seat_state import SeatState
from swallow_core.errors import UserError
from swallow_daemon.messages import happened_s

_LONGEST_S = 600
_MOST_SWALLOWS = 20  # The home keeps only a seat's latest events to hand.


def camera(request: Request) -> HttpResponse:
    seat, serials = request.seat, []
    if seat.state == "camera_fault":
        with suppress(UserError):
            serials = seat.connection.remote.set_up().serials
    check = request.home.commissioning.store.state.cameras.get(seat.monitor.uid)
    return request.page("camera.html", seat=seat, serials=serials, check=check)


def choose(request: Request) -> HttpResponse:
    seat = request.seat
    seat.connection.remote.choose_camera(request.text("serial"))
    return moved(request)


def moved(request: Request) -> HttpResponse:
    return _noted(request, CameraCheck(time_s=request.now_s, passed=False, words="It was chosen or moved."))


def start_check(request: Request) -> HttpResponse:
    seat = request.seat
    if seat.state != "watching":
        raise UserError("The throat is not in view. Aim the camera first.")
    since = signing.dumps([seat.status["run"], _clock_s(seat)])
    return done(f"{request.path}?seat={seat.monitor.id}&since={since}")


def finish_check(request: Request) -> HttpResponse:
    seat, counted = request.seat, request.number("swallows")
    try:
        run, since_s = signing.loads(request.text("since"), max_age=_LONGEST_S)
    except signing.BadSignature:
        run = since_s = None
    if not seat.connection.live or run != seat.status["run"]:
        raise UserError("The check took too long, or the monitor was restarted. Start it again.")
    found = sum(happened_s(event) >= since_s for event in list(seat.connection.events))
    passed = bedside.result_of("check", {"swallows": counted}, 0, found)["verified"]
    if passed is None or (counted or 0) > _MOST_SWALLOWS:
        raise UserError(f"It takes from 5 to {_MOST_SWALLOWS} swallows.")
    words = f"Staff counted {counted} swallows, and the camera {found}."
    return _noted(request, CameraCheck(time_s=request.now_s, passed=passed, words=words))


def _noted(request: Request, check: CameraCheck) -> HttpResponse:
    seat = request.seat
    with request.home.commissioning.store.changing() as state:
        state.cameras[seat.monitor.uid] = check
    history.note(request.who, "changed", f"the camera of {seat.monitor.name}", None, {"Camera": ("", check.words)})
    return done(f"{request.path}{seat.query}")


def _clock_s(seat: SeatState) -> float:
    return float(seat.status["clock_s"] + seat.connection.status_age_s)
