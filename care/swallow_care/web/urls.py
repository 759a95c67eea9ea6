"""Which view answers at which address, and for whom."""

from pathlib import Path

from django.http import HttpResponse
from django.urls import path, register_converter
from django.urls.converters import IntConverter, StringConverter

from swallow_care.api.routes import api
from swallow_care.policy.bedside import BY_MOUTH, KINDS
from swallow_care.policy.roles import ALL_STAFF, CARERS, CLINICIANS, MANAGERS, SENIORS
from swallow_care.records.database import NotFoundError
from swallow_care.web.middleware import problem
from swallow_care.web.request import Request
from swallow_care.web.routing import ANYONE, KNOWN_DEVICE, Do, Route
from swallow_care.web.views import (
    alerts,
    bedside,
    cameras,
    caseload,
    login,
    management,
    meals,
    monitors,
    residents,
    review,
    seats,
    set_up,
    volunteers,
)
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


_ONE_RESIDENT, _ONE_TEST = "residents/<number:number>", "tests/<number:number>"
_ONE_RECORDING = "commissioning/recordings/<uid:uid>"

ROUTES = [
    Route("", Do(seats.first_page, ALL_STAFF)),
    Route(
        "seat",
        post={
            "": Do(seats.choose, CARERS),
            "stop_recording": Do(seats.stop_recording, CARERS),
            "observe": Do(seats.observe, CARERS),
            "take_back": Do(seats.take_back, CARERS),
        },
    ),
    Route("pause", post={"": Do(seats.pause, CARERS)}),
    Route("aim", Do(seats.aim, ALL_STAFF)),
    Route(
        "commissioning",
        Do(set_up.overview, ALL_STAFF),
        {
            "add": Do(volunteers.add, SENIORS),
            "evaluate": Do(set_up.evaluate, SENIORS),
            "try_again": Do(set_up.try_again, SENIORS),
            "use": Do(set_up.use, SENIORS),
            "erase_crops": Do(set_up.erase_crops, SENIORS),
            "export": Do(set_up.export_for_training, MANAGERS),
            "import": Do(set_up.import_model, MANAGERS),
        },
    ),
    Route(
        "commissioning/camera",
        Do(cameras.camera, CARERS),
        {
            "choose": Do(cameras.choose, SENIORS),
            "moved": Do(cameras.moved, CARERS),
            "start": Do(cameras.start_check, CARERS),
            "finish": Do(cameras.finish_check, CARERS),
        },
    ),
    Route(
        "commissioning/volunteers/<uid:uid>",
        Do(volunteers.one, CARERS),
        {
            "record": Do(volunteers.record, CARERS),
            "resume": Do(volunteers.resume, CARERS),
            "erase": Do(volunteers.erase, SENIORS),
        },
    ),
    Route(
        _ONE_RECORDING,
        Do(volunteers.recording, CARERS),
        {
            "press": Do(volunteers.press, CARERS),
            "stop": Do(volunteers.stop, CARERS),
            **dict.fromkeys(("save", "done"), Do(volunteers.save_marks, CARERS)),
            "erase": Do(volunteers.erase_recording, SENIORS),
        },
    ),
    Route(f"{_ONE_RECORDING}.json", Do(volunteers.progress, CARERS)),
    Route(f"{_ONE_RECORDING}/<str:name>", Do(volunteers.picture, CARERS)),
    Route("commissioning/evidence", Do(set_up.evidence_page, ALL_STAFF)),
    Route("commissioning/evidence.json", Do(set_up.evidence_file, ALL_STAFF)),
    Route("view.jpg", Do(seats.picture, ALL_STAFF), background=True),
    Route("trace.png", Do(seats.trace, ALL_STAFF), background=True),
    Route("live.json", Do(seats.live, ALL_STAFF), background=True),
    Route("states.json", Do(seats.states, KNOWN_DEVICE), background=True),
    Route(
        "tests",
        Do(bedside.choices, ALL_STAFF),
        {kind: Do(bedside.start, CLINICIANS if kind in BY_MOUTH else ALL_STAFF) for kind in KINDS},
    ),
    Route(
        _ONE_TEST,
        Do(bedside.one, ALL_STAFF),
        {
            "stop": Do(bedside.stop, ALL_STAFF),
            "cancel": Do(bedside.cancel, ALL_STAFF),
            "confirm": Do(bedside.confirm, ALL_STAFF),
            "withdraw": Do(bedside.withdraw, SENIORS | CLINICIANS),
        },
    ),
    Route(f"{_ONE_TEST}.json", Do(bedside.timer, ALL_STAFF)),
    Route("alerts", Do(alerts.listing, ALL_STAFF), {"": Do(alerts.acknowledge, CARERS)}),
    Route("residents", Do(residents.listing, ALL_STAFF), {"": Do(residents.add, SENIORS)}),
    Route(
        _ONE_RESIDENT,
        Do(residents.one, ALL_STAFF),
        {
            "details": Do(residents.change, SENIORS),
            "baseline": Do(residents.reset_baseline, SENIORS),
            "advice": Do(residents.advise, CLINICIANS),
            "same": Do(residents.same_person, MANAGERS),
            "erase": Do(residents.erase, MANAGERS),
        },
    ),
    Route(f"{_ONE_RESIDENT}/report", Do(residents.report, SENIORS | CLINICIANS)),
    Route(f"{_ONE_RESIDENT}/meals.csv", Do(residents.spreadsheet, SENIORS | CLINICIANS)),
    Route(f"{_ONE_RESIDENT}/export", post={"": Do(residents.export, MANAGERS)}),
    Route("erased", Do(residents.erased, MANAGERS)),
    Route("caseload", Do(caseload.caseload, SENIORS | CLINICIANS)),
    Route("meals", Do(meals.listing, ALL_STAFF)),
    Route("meals/new", Do(meals.new_form, CARERS), {"": Do(meals.enter, CARERS)}),
    Route(
        "meals/<uid:uid>",
        Do(meals.one, ALL_STAFF),
        {"remove": Do(meals.remove, CARERS), **dict.fromkeys(("", "reassign", "split"), Do(meals.change, CARERS))},
    ),
    Route("review", Do(review.next_clip, ALL_STAFF), {"": Do(review.judge, CARERS)}),
    Route("review/<uid:uid>.png", Do(review.strip, ALL_STAFF)),
    Route(
        "monitors",
        Do(monitors.listing, MANAGERS),
        {"invite": Do(monitors.invite, MANAGERS), "remove": Do(monitors.remove, MANAGERS)},
    ),
    Route("staff", Do(management.staff, MANAGERS), {"": Do(management.add_member, MANAGERS)}),
    Route("staff/<number:number>", Do(management.member, MANAGERS), {"": Do(management.change_member, MANAGERS)}),
    Route("history", Do(management.entries, MANAGERS)),
    Route("history.csv", Do(management.export_entries, MANAGERS)),
    Route(
        "apps",
        Do(management.apps, MANAGERS),
        {"add": Do(management.add_app, MANAGERS), "revoke": Do(management.revoke_app, MANAGERS)},
    ),
    Route("notifications", Do(management.notifications, SENIORS), {"": Do(management.send_a_test, SENIORS)}),
    Route("account", Do(login.account, ALL_STAFF), {"": Do(login.change_account, ALL_STAFF)}),
    Route("awake", post={"": Do(login.stay_awake, ALL_STAFF)}),
    Route("login", Do(login.form, ANYONE), {"": Do(login.log_in, ANYONE)}),
    Route("setup", Do(login.setup_form, ANYONE), {"": Do(login.set_up, ANYONE)}),
    Route("lock", post={"": Do(login.lock, ANYONE)}),
    Route("logout", post={"": Do(login.log_out, ANYONE)}),
    Route(PAIRING_PATH.lstrip("/"), post={"": Do(monitors.admit, ANYONE)}),
    Route("static/<str:name>", Do(_static, ANYONE)),
]

urlpatterns = [*(path(route.address, route.__call__) for route in ROUTES), path("api/v1/", api.urls)]


def handler404(request: Request, exception: Exception) -> HttpResponse:
    return problem(request, 404, "There is no such page.")
