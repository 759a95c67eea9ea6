"""Residents, their reports and their data."""

import tempfile
from urllib.parse import urlencode

from django.core import signing
from django.db import transaction
from django.http import FileResponse, HttpResponse, HttpResponseBase

from swallow_care.monitors import reaching
from swallow_care.records import bedside_tests, count_checks, database, history, residents
from swallow_care.records.database import NotFoundError
from swallow_care.records.models import Entry, Meal, Monitor
from swallow_care.web import forms
from swallow_care.web.report import referral_csv, referral_html
from swallow_care.web.request import Request, done
from swallow_care.web.views.meals import meal_list
from swallow_core.errors import UserError

_RESIDENT = "a resident's record"


def listing(request: Request) -> HttpResponse:
    history.note(request.who, "viewed", "the list of residents")
    everyone, models = residents.everyone(), _models_in_use(request)
    standings = count_checks.standings(everyone, models, request.now_s)
    return request.page("residents.html", residents=everyone, standings=standings)


@transaction.atomic
def add(request: Request) -> HttpResponse:
    simulated = {seat.input for seat in request.seats} == {"simulated"} or bool(request.text("simulated"))
    resident = residents.add(request.text("name"), request.text("consent"), request.now_s, simulated=simulated)
    residents.set_details(resident, _details(request), request.now_s)
    history.note(request.who, "added", _RESIDENT, resident, forms.changes({}, forms.resident_fields(resident)))
    return done(f"/residents/{resident.id}")


def one(request: Request, number: int) -> HttpResponse:
    resident = residents.find(number)
    past = residents.history(resident)
    history.note(request.who, "viewed", _RESIDENT, resident)
    return request.page(
        "resident.html",
        resident=resident,
        history=past,
        found=past.trends(request.now_s),
        tests=bedside_tests.results(resident),
        advice=resident.advice_set.order_by("-id")[:20],
        standing=count_checks.standing(resident, _models_in_use(request), request.now_s),
        others=[other for other in residents.everyone() if other != resident and other.simulated == resident.simulated],
        **meal_list(request, Meal.objects.filter(resident=resident)),
    )


def change(request: Request, number: int) -> HttpResponse:
    with transaction.atomic():
        resident = residents.find(number)
        before = forms.resident_fields(resident)
        forms.require_fresh(request, before, Entry.objects.filter(resident=resident, subject=_RESIDENT))
        residents.set_details(resident, _details(request), request.now_s)
        if changes := forms.changes(before, forms.resident_fields(resident)):
            history.note(request.who, "changed", _RESIDENT, resident, changes)
    return done(f"/residents/{number}?saved=1")


@transaction.atomic
def reset_baseline(request: Request, number: int) -> HttpResponse:
    resident = residents.find(number)
    if not request.text("sure"):
        raise UserError("Nothing was reset. Tick the box to confirm it.")
    earlier = request.local.day(resident.baseline_from_s) if resident.baseline_from_s else "their first meal"
    residents.reset_baseline(resident, request.now_s)
    history.note(
        request.who, "changed", "a baseline", resident, {"Baseline from": (earlier, request.local.day(request.now_s))}
    )
    return done(f"/residents/{number}?saved=1")


@transaction.atomic
def same_person(request: Request, number: int) -> HttpResponse:
    resident = residents.find(number)
    if other := request.number("other"):
        kept = residents.find(other)
        history.note(request.who, "changed", _RESIDENT, kept, {"Joined with": ("", resident.name)})
        residents.combine(kept, resident, request.now_s)
        return done(f"/residents/{kept.id}?saved=1")
    resident.merged_from = ""
    resident.save(update_fields=["merged_from"])
    return done(f"/residents/{number}?saved=1")


@transaction.atomic
def advise(request: Request, number: int) -> HttpResponse:
    resident, by_therapist = residents.find(number), request.may(frozenset({"therapist"}))
    residents.add_advice(resident, request.who, request.text("advice"), request.now_s, by_therapist=by_therapist)
    history.note(request.who, "added", "advice", resident, {"Advice": ("", request.text("advice"))})
    return done(f"/residents/{number}?saved=1#advice")


def erase(request: Request, number: int) -> HttpResponse:
    resident = residents.find(number)
    if residents.named(request.text("confirmation")) != resident:
        raise UserError("Nothing was erased. Type their pseudonym to confirm.")
    return done(f"/erased?{urlencode({'outcome': signing.dumps(reaching.erase(resident, request.who))})}")


def erased(request: Request) -> HttpResponse:
    try:
        return request.page("erased.html", text=signing.loads(request.text("outcome")))
    except signing.BadSignature:
        raise NotFoundError("There is no such page.") from None


def report(request: Request, number: int) -> HttpResponse:
    resident = residents.find(number)
    history.note(request.who, "exported", "a referral summary", resident)
    return HttpResponse(referral_html(resident, _days(request), request.now_s, request.local, on_the_page=True))


def spreadsheet(request: Request, number: int) -> HttpResponse:
    resident = residents.find(number)
    history.note(request.who, "exported", "meals as CSV", resident)
    headers = {"Content-Disposition": f'attachment; filename="resident-{number}-meals.csv"'}
    content = referral_csv(resident, _days(request), request.now_s, request.local)
    return HttpResponse(content, "text/csv; charset=utf-8", headers=headers)


def export(request: Request, number: int) -> HttpResponseBase:
    resident = residents.find(number)
    file = tempfile.TemporaryFile(dir=database.state_dir())  # noqa: SIM115 The response closes it.
    reaching.export(resident, file, request.local, request.who)
    file.seek(0)
    response = FileResponse(file, as_attachment=True, filename=f"resident-{number}.zip")
    response.block_size = 1 << 16
    return response


def _details(request: Request) -> residents.Details:
    return residents.Details(
        name=request.text("name"),
        consent=request.text("consent"),
        identifier=request.text("identifier"),
        texture=request.number("texture"),
        drink_level=request.number("drink_level"),
        clips=bool(request.text("clips")),
        withdrawn=bool(request.text("withdrawn")),
        archived=bool(request.text("archived")),
    )


def _days(request: Request) -> int:
    return min(request.number("days") or 14, 36500)


def _models_in_use(request: Request) -> set[str]:
    monitors = Monitor.objects.filter(id__in=list(request.home.recorder.connections)).exclude(model="")
    return set(monitors.values_list("model", flat=True))
