"""The list of alerts."""

from django.http import HttpResponse

from swallow_care.records import alerts, history
from swallow_care.web.request import Request, done

_SHOWN = 100


def listing(request: Request) -> HttpResponse:
    history.note(request.who, "viewed", "the list of alerts")
    earlier = alerts.shown().exclude(acknowledged_s=None)
    return request.page("alerts.html", waiting=alerts.waiting()[:_SHOWN], earlier=earlier[:_SHOWN])


def acknowledge(request: Request) -> HttpResponse:
    alerts.acknowledge(request.number("alert") or 0, request.who, request.text("done"), request.now_s)
    if request.text("from") != "now":
        return done("/alerts")
    return done(f"/{request.chosen_seat.query}" if request.chosen_seat else "/")
