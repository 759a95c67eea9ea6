"""Meals, snacks and drinks."""

import math
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse

from swallow_care.records import meals, residents
from swallow_care.records.models import Meal
from swallow_care.web.request import Request, done

_ON_A_PAGE = 15


def meal_list(request: Request, found: QuerySet[Meal]) -> dict[str, Any]:
    page = request.number("page") or 0
    numbers = list(found.order_by("-start_s").values_list("id", flat=True)[page * _ON_A_PAGE :][: _ON_A_PAGE + 1])
    shown = Meal.objects.filter(id__in=numbers[:_ON_A_PAGE]).select_related("resident", "monitor")
    return {"meals": shown.order_by("-start_s"), "more": len(numbers) > _ON_A_PAGE, "page": page}


def listing(request: Request) -> HttpResponse:
    found = Meal.objects.all()
    if request.text("who") == "nobody":
        found = found.filter(resident=None)
    elif number := request.number("who"):
        found = found.filter(resident=number)
    return request.page("meals.html", residents=residents.everyone(), **meal_list(request, found))


def one(request: Request, uid: str) -> HttpResponse:
    meal = meals.find(uid)
    return request.page(
        "meal.html",
        meal=meal,
        record=meal.read_record(),
        neighbours=meals.neighbours(meal),
        residents=[resident for resident in residents.everyone() if resident.accepts(meal.input)],
    )


def change(request: Request, uid: str) -> HttpResponse:
    meal, action = meals.find(uid), request.text("action")
    if action == "annotate":
        words = {"coughing": request.text("coughing"), "helped": request.text("help"), "note": request.text("note")}
        meals.annotate(meal, kind=request.text("kind") or meal.kind, texture=request.number("texture"), **words)
    elif action == "reassign":
        number = request.number("resident")
        meal = meals.reassign(meal, residents.find(number) if number else None, request.now_s)
    elif action == "split":
        try:
            minutes = float(request.text("minutes"))
        except ValueError:
            minutes = math.nan
        meal = meals.split(meal, 60 * minutes, request.now_s)
    elif action == "join":
        meal = meals.join(meal, meals.find(request.text("other")), request.now_s)
    return done(f"/meals/{meal.uid}?saved=1")
