"""Which view answers at which address."""

from pathlib import Path
from typing import Any

from django.http import HttpResponse, HttpResponseBase
from django.urls import URLPattern, path, register_converter
from django.urls.converters import IntConverter, StringConverter

from swallow_care.records.database import NotFoundError
from swallow_care.web.middleware import problem
from swallow_care.web.request import Request
from swallow_care.web.views import alerts, bedside, login, meals, monitors, residents, review, seats
from swallow_care.web.views.login import View, needs_login
from swallow_daemon.home_link.joining import PATH as PAIRING_PATH

_STATIC = Path(__file__).with_name("static")
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class _Number(IntConverter):
    regex = "[0-9]{1,9}"


class _Uid(StringConverter):
    regex = "[0-9a-f]{32}"


register_converter(_Number, "number")
register_converter(_Uid, "uid")


def _static(request: Request, name: str) -> HttpResponse:
    if not (file := next((file for file in _STATIC.iterdir() if file.name == name), None)):
        raise NotFoundError("There is no such page.")
    return HttpResponse(file.read_bytes(), f"{_TYPES[file.suffix]}; charset=utf-8")


def _route(address: str, get: View | None = None, post: View | None = None, *, public: bool = False) -> URLPattern:
    def view(request: Request, **parts: Any) -> HttpResponseBase:
        if chosen := {"GET": get, "HEAD": get, "POST": post}.get(request.method or ""):
            return chosen(request, **parts)
        return problem(request, 405, "That cannot be done at this address.")

    return path(address, view if public else needs_login(view))


urlpatterns = [
    _route("", seats.first_page),
    _route("seat", post=seats.choose),
    _route("pause", post=seats.pause),
    _route("aim", seats.aim),
    _route("commissioning", seats.commissioning),
    _route("view.jpg", seats.picture),
    _route("live.json", seats.live),
    _route("tests", bedside.choices, bedside.start),
    _route("tests/<number:number>", bedside.one, bedside.change),
    _route("tests/<number:number>.json", bedside.timer),
    _route("alerts", alerts.listing, alerts.acknowledge),
    _route("residents", residents.listing, residents.add),
    _route("residents/<number:number>", residents.one, residents.change),
    _route("residents/<number:number>/report", residents.report),
    _route("residents/<number:number>/meals.csv", residents.spreadsheet),
    _route("residents/<number:number>/export", post=residents.export),
    _route("meals", meals.listing),
    _route("meals/<uid:uid>", meals.one, meals.change),
    _route("review", review.next_clip, review.judge),
    _route("review/<uid:uid>.png", review.strip),
    _route("monitors", monitors.listing, monitors.change),
    _route(PAIRING_PATH.lstrip("/"), post=monitors.admit, public=True),
    _route("login", login.login, login.login, public=True),
    _route("logout", post=login.logout, public=True),
    _route("static/<str:name>", _static, public=True),
]


def handler404(request: Request, exception: Exception) -> HttpResponse:
    return problem(request, 404, "There is no such page.")
