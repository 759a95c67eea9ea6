"""The referral summary, for the page and for `swallowd report`."""

from collections import Counter
from datetime import datetime, time, timedelta
from statistics import median

from django.template.loader import render_to_string

from swallow_care.policy.local_time import LocalTime
from swallow_care.records import alerts, bedside_tests, count_checks, residents
from swallow_care.records.models import Meal, Monitor, Resident
from swallow_care.records.rights.spreadsheet import meals_csv


def referral_html(resident: Resident, days: int, now_s: float, local: LocalTime, *, on_the_page: bool = False) -> bytes:
    """It needs no other file, and prints on one page."""
    since_s = _start_of_period(days, now_s, local)
    everything = _meals(resident, since_s)
    meals = [meal for meal in everything if meal.kind in ("meal", "eating")]
    history = residents.history(resident)
    found = history.trends(now_s)
    in_use = set(Monitor.objects.exclude(model="").values_list("model", flat=True))

    def typical(name: str) -> float | None:
        values = [value for meal in meals if not meal.by_hand and (value := getattr(meal, name)) is not None]
        return median(values) if values else None

    values = {
        "resident": resident,
        "local": local,
        "since_s": since_s,
        "now_s": now_s,
        "meals": meals,
        "kinds": Counter(meal.kind for meal in everything),
        "noted": [meal for meal in everything if meal.note],
        "coughing": Counter(meal.coughing for meal in meals),
        "help": Counter(meal.help for meal in meals),
        "typical": typical,
        "counted": any(not meal.by_hand for meal in meals),
        "signs": Counter(resident.observation_set.filter(start_s__gte=since_s).values_list("sign", flat=True)),
        "advice": resident.advice_set.exclude(text="").order_by("id").last(),
        "days": days,
        "on_the_page": on_the_page,
        "unverified": sum(not (meal.verified or meal.by_hand) for meal in meals),
        "standing": count_checks.standing(resident, in_use, now_s),
        "history": history,
        "found": found,
        "main": next((trend for trend in found if trend.baseline), None),
        "raised": list(alerts.shown().filter(resident=resident, start_s__gte=since_s)),
        "tests": list({test.kind: test for test in reversed(bedside_tests.results(resident, since_s))}.values()),
    }
    return render_to_string("report.html", values).encode()


def referral_csv(resident: Resident, days: int, now_s: float, local: LocalTime) -> bytes:
    return meals_csv(_meals(resident, _start_of_period(days, now_s, local)), local)


def _meals(resident: Resident, since_s: float) -> list[Meal]:
    meals = list(resident.meal_set.filter(start_s__gte=since_s).order_by("start_s"))
    monitors = Monitor.objects.in_bulk({meal.monitor_id for meal in meals})
    for meal in meals:  # prefetch_related takes as long as the rest of a year's report.
        meal.monitor = monitors.get(meal.monitor_id)
    return meals


def _start_of_period(days: int, now_s: float, local: LocalTime) -> float:
    """Today so far, and this many whole local days before it."""
    return datetime.combine(local.at(now_s).date() - timedelta(days), time(), local.zone).timestamp()
