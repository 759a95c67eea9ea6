"""Pairing and removing monitors."""

from django.http import HttpResponse, JsonResponse
from pydantic import ValidationError

from swallow_care.records import history, pairing
from swallow_care.records.models import Monitor
from swallow_care.records.rights import erasures
from swallow_care.web.request import Request, done
from swallow_core.errors import UserError
from swallow_daemon.home_link.joining import Invitation, JoinRequest

_LONE = "This page belongs to one monitor. Several need a home of their own: see docs/home.md."


def listing(request: Request, invitation: Invitation | None = None) -> HttpResponse:
    latest = erasures.latest_numbers()
    monitors = Monitor.objects.defer("timeline").order_by("name")
    owing = {one.id for one in monitors if latest.get(one.uid, 0) > one.erased_through}
    seats = {seat.monitor.id: seat for seat in request.seats}
    return request.page("monitors.html", monitors=monitors, seats=seats, owing=owing, invitation=invitation)


def invite(request: Request) -> HttpResponse:
    if request.home.lone:
        raise UserError(_LONE)
    history.note(request.who, "added", "an invitation for a monitor")
    return listing(
        request, pairing.invite(f"{request.scheme}://{request.headers['Host']}", request.home.keys, request.now_s)
    )


def remove(request: Request) -> HttpResponse:
    if request.home.lone:
        raise UserError(_LONE)
    with request.home.recorder.at_seat(request.seat.monitor.id) as seat:
        pairing.remove(seat)
        history.note(request.who, "erased", f"the pairing of {seat.monitor.name}")
    return done("/monitors")


def admit(request: Request) -> HttpResponse:
    """`swallowd pair` calls it. The invitation is its credential."""
    if request.home.lone:
        raise UserError(_LONE)
    try:
        joining = JoinRequest.model_validate_json(request.body)
    except ValidationError:
        raise UserError("The home does not understand this monitor. Check --address, and upgrade both.") from None
    return JsonResponse({"key": pairing.admit(joining, request.now_s)})
