"""Meals, snacks and drinks."""

import math
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpResponse

from swallow_care.records import count_checks, diary, history, meals, residents
from swallow_care.records.models import Entry, Meal, Resident
from swallow_care.web import forms
from swallow_care.web.request import Request, done
from swallow_core.errors import UserError

_ON_A_PAGE = 15


def meal_list(request: Request, found: QuerySet[Meal]) -> dict[str, Any]:
    page = request.number("page") or 0
    numbers = list(found.order_by("-start_s").values_list("id", flat=True)[page * _ON_A_PAGE :][: _ON_A_PAGE + 1])
    shown = Meal.objects.filter(id__in=numbers[:_ON_A_PAGE]).select_related("resident", "monitor")
    return {"meals": shown.order_by("-start_s"), "more": len(numbers) > _ON_A_PAGE, "page": page}


def listing(request: Request) -> HttpResponse:
    found, whose = Meal.objects.all(), None
    if request.text("who") == "nobody":
        found = found.filter(resident=None)
    elif number := request.number("who"):
        found = found.filter(resident=(whose := residents.find(number)))
    history.note(request.who, "viewed", "the list of meals", whose)
    return request.page("meals.html", residents=residents.everyone(), **meal_list(request, found))


def one(request: Request, uid: str) -> HttpResponse:
    meal = meals.find(uid)
    history.note(request.who, "viewed", "a meal", meal.resident, meal=meal)
    others = [
        one for one in residents.everyone() if one.accepts(meal.input) and (not one.archived or one == meal.resident)
    ]
    return request.page(
        "meal.html",
        meal=meal,
        cannot_count=meal.resident
        and count_checks.standing(meal.resident, [meal.model], request.now_s).name == "failed",
        record=meal.read_record(),
        neighbours=meals.neighbours(meal),
        observations=diary.observations_in(meal),
        edits=Entry.objects.filter(meal=meal, action="changed").order_by("-id")[:10],
        residents=others,
    )


@transaction.atomic
def change(request: Request, uid: str) -> HttpResponse:
    """The page is one form, so whichever button is pressed, all that was entered is saved."""
    meal = meals.find(uid)
    before, owner = forms.meal_fields(meal), meal.resident
    forms.require_fresh(request, before, Entry.objects.filter(meal=meal))
    _annotate(request, meal)
    _note(request, meal, forms.changes(before, forms.meal_fields(meal)))
    if request.text("other"):
        meal = meals.join(meal, meals.find(request.text("other")), request.now_s)
        _note(request, meal, {"Joined to another meal": ("", "yes")})
    if number := request.number("unobserve"):
        for observation in (one for one in diary.observations_in(meal) if one.id == number):
            _note(request, meal, {diary.SIGNS[observation.sign]: ("recorded", "taken back")})
            observation.delete()
    shown, outcome = meal, "saved=1"
    if request.text("minutes") or request.text("action") == "split":
        shown = meals.split(meal, 60 * _decimal(request.text("minutes")), request.now_s)
        meal, outcome = meals.find(meal.uid), f"split={meal.uid}"
        _note(request, meal, {"Split, after minutes": ("", f"{meal.duration_s / 60:.1f}")})
    if "resident" in request.POST and (chosen := _chosen_resident(request)) != owner:
        # With a split as well, the later part is what changes hands.
        was = owner.name if owner else "nobody's"
        shown = meals.reassign(shown, chosen, request.now_s)
        changes = {"Whose meal": (was, chosen.name if chosen else "nobody's")}
        history.note(request.who, "changed", "a meal", chosen, changes, meal=shown, other=owner)
    diary.check_coughing(shown.resident, request.now_s)
    return done(f"/meals/{shown.uid}?{outcome}")


def new_form(request: Request) -> HttpResponse:
    return request.page("new_meal.html", residents=[one for one in residents.present() if one.withdrawn_s is None])


@transaction.atomic
def enter(request: Request) -> HttpResponse:
    if not (resident := _chosen_resident(request)) or resident.withdrawn_s is not None:
        raise UserError("Say whose meal it was.")
    start_s, seconds = request.local.parse(request.text("start")), 60 * _decimal(request.text("minutes"))
    meal = diary.enter_meal(resident, start_s, seconds, request.now_s)
    _annotate(request, meal, "meal")
    history.note(request.who, "added", "a meal", resident, forms.changes({}, forms.meal_fields(meal)), meal=meal)
    diary.check_coughing(resident, request.now_s)
    return done(f"/meals/{meal.uid}?saved=1")


@transaction.atomic
def remove(request: Request, uid: str) -> HttpResponse:
    meal = meals.find(uid)
    forms.require_fresh(request, forms.meal_fields(meal), Entry.objects.filter(meal=meal))
    earlier = {title: (value, "") for title, (_, value) in forms.changes({}, forms.meal_fields(meal)).items()}
    history.note(request.who, "erased", "a meal that was entered by hand", meal.resident, earlier)
    diary.remove_meal(meal, request.now_s)
    return done("/meals")


def _annotate(request: Request, meal: Meal, usual_kind: str = "") -> None:
    def sent(name: str, stored: str) -> str:
        return request.text(name) if name in request.POST else stored

    texture = request.number("texture") if "texture" in request.POST else meal.texture
    words = {
        "coughing": sent("coughing", meal.coughing),
        "helped": sent("help", meal.help),
        "note": sent("note", meal.note),
    }
    meals.annotate(meal, kind=sent("kind", meal.kind or usual_kind), texture=texture, **words)


def _note(request: Request, meal: Meal, changes: history.Changes) -> None:
    if changes:
        history.note(request.who, "changed", "a meal", meal.resident, changes, meal=meal)


def _chosen_resident(request: Request) -> Resident | None:
    return residents.find(number) if (number := request.number("resident")) else None


def _decimal(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan
