"""Residents, their reports and their data."""

import tempfile

from django.db import transaction
from django.http import FileResponse, HttpResponse, HttpResponseBase

from swallow_care.monitors import reaching
from swallow_care.records import bedside_tests, database, residents
from swallow_care.records.models import Meal, Monitor
from swallow_care.web.report import referral_csv, referral_html
from swallow_care.web.request import Request, done
from swallow_care.web.views.meals import meal_list
from swallow_core.errors import UserError


def listing(request: Request) -> HttpResponse:
    return request.page("residents.html", residents=residents.everyone(), models=_models_in_use(request))


@transaction.atomic
def add(request: Request) -> HttpResponse:
    simulated = {seat.input for seat in request.seats} == {"simulated"} or bool(request.text("simulated"))
    resident = residents.add(request.text("name"), request.text("consent"), request.now_s, simulated=simulated)
    residents.set_details(resident, texture=request.number("texture"), keep_clips=bool(request.text("clips")))
    return done(f"/residents/{resident.id}")


def one(request: Request, number: int) -> HttpResponse:
    resident = residents.find(number)
    history = residents.history(resident)
    return request.page(
        "resident.html",
        resident=resident,
        history=history,
        found=history.trends(request.now_s),
        tests=bedside_tests.results(resident),
        models=_models_in_use(request),
        others=[other for other in residents.everyone() if other != resident and other.simulated == resident.simulated],
        **meal_list(request, Meal.objects.filter(resident=resident)),
    )


def change(request: Request, number: int) -> HttpResponse:
    resident, action = residents.find(number), request.text("action")
    if action == "erase":
        if residents.named(request.text("name")) != resident:
            raise UserError("Nothing was erased. Type their pseudonym to confirm.")
        return request.page("erased.html", text=reaching.erase(resident))
    if action == "baseline":
        residents.reset_baseline(resident, request.now_s)
    elif action == "details":
        residents.set_details(resident, texture=request.number("texture"), keep_clips=bool(request.text("clips")))
    elif action == "same" and (other := request.number("other")):
        residents.combine(kept := residents.find(other), resident)
        resident = kept
    elif action == "same":
        resident.merged_from = ""
        resident.save(update_fields=["merged_from"])
    return done(f"/residents/{resident.id}")


def report(request: Request, number: int) -> HttpResponse:
    return HttpResponse(referral_html(residents.find(number), _days(request), request.now_s, request.local))


def spreadsheet(request: Request, number: int) -> HttpResponse:
    content = referral_csv(residents.find(number), _days(request), request.now_s, request.local)
    headers = {"Content-Disposition": f'attachment; filename="resident-{number}-meals.csv"'}
    return HttpResponse(content, "text/csv; charset=utf-8", headers=headers)


def export(request: Request, number: int) -> HttpResponseBase:
    resident = residents.find(number)
    file = tempfile.TemporaryFile(dir=database.state_dir())  # noqa: SIM115 The response closes it.
    reaching.export(resident, file, request.local)
    file.seek(0)
    response = FileResponse(file, as_attachment=True, filename=f"resident-{number}.zip")
    response.block_size = 1 << 16
    return response


def _days(request: Request) -> int:
    return min(request.number("days") or 14, 36500)


def _models_in_use(request: Request) -> set[str]:
    monitors = Monitor.objects.filter(id__in=list(request.home.recorder.connections)).exclude(model="")
    return set(monitors.values_list("model", flat=True))
