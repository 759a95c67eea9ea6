"""What staff record with no camera: a cough or a wet voice, and a meal entered by hand."""

from collections import defaultdict
from collections.abc import Sequence

from django.db import transaction
from django.db.models import Q

from swallow_care.policy.alerts import COUGHS, coughing_keeps_on
from swallow_care.policy.figures import NOTHING_SEEN
from swallow_care.records import alerts, meals, sittings
from swallow_care.records.models import Entry, Meal, Monitor, Observation, Removal, Resident
from swallow_care.records.publishing import publish_meal
from swallow_care.records.seats import SeatRecords
from swallow_core.errors import UserError

SIGNS = {"cough": "Cough", "wet_voice": "Wet voice"}

_NEAR_S = 120.0
_LONGEST_MEAL_S = 3 * 3600


def observe(seat: SeatRecords, sign: str) -> Observation:
    """It belongs to whoever is in the seat, even if that is only said later."""
    sitting = sittings.current(seat.monitor.id)
    if sign not in SIGNS or not sitting or sitting.erased:
        raise UserError("Nobody is in the seat, so nothing was recorded. Enter it with the meal instead.")
    place = {"monitor": seat.monitor, "journal": sitting.journal, "from_s": max(seat.timeline.now_s, sitting.from_s)}
    observation = Observation.objects.create(sign=sign, resident=sitting.resident, start_s=seat.now_s, **place)
    check_coughing(sitting.resident, seat.now_s)
    return observation


def observations_in(meal: Meal) -> list[Observation]:
    return observations_in_each([meal])[meal]


def observations_in_each(some_meals: Sequence[Meal]) -> dict[Meal, list[Observation]]:
    """With one query, however many meals there are."""
    if not some_meals:
        return {}
    spans_s = {meal: (meal.start_s - _NEAR_S, meal.start_s + meal.duration_s + _NEAR_S) for meal in some_meals}
    firsts_s, lasts_s = zip(*spans_s.values(), strict=True)
    theirs = Q(resident__in={meal.resident_id for meal in some_meals}) | Q(resident=None)
    by_place = defaultdict(list)
    for one in Observation.objects.filter(theirs, start_s__range=(min(firsts_s), max(lasts_s))).order_by("start_s"):
        by_place[one.monitor_id, one.resident_id].append(one)
    return {
        meal: [one for one in by_place[meal.monitor_id, meal.resident_id] if first_s <= one.start_s <= last_s]
        for meal, (first_s, last_s) in spans_s.items()
    }


def check_coughing(resident: Resident | None, now_s: float) -> None:
    if not resident:
        return
    since = {"resident": resident, "start_s__gt": now_s - COUGHS.within_s}
    taps_s = Observation.objects.filter(sign="cough", **since).values_list("start_s", flat=True)
    meals_s = Meal.objects.filter(coughing__in=meals.COUGHING[1:], **since).values_list("start_s", flat=True)
    if text := coughing_keeps_on(list(taps_s), list(meals_s), now_s):
        alerts.raise_for(resident, "coughing", text, sittings.last_seat(resident), now_s)


@transaction.atomic
def enter_meal(resident: Resident, start_s: float, seconds: float, now_s: float) -> Meal:
    """`meals.annotate` adds the rest, and publishes it."""
    if not 0 < seconds <= _LONGEST_MEAL_S or not now_s - 30 * 86400 <= start_s <= now_s + 60:
        raise UserError("Give a start within the last 30 days, and a length of 1 to 180 minutes.")
    meal = Meal(resident=resident, start_s=start_s, input="simulated" if resident.simulated else "live", kind="")
    meal.message_type = Meal.BY_HAND
    meal.figures = NOTHING_SEEN
    meal.duration_s = seconds
    meal.monitor = sittings.last_seat(resident) or Monitor.objects.filter(uid=Monitor.OWN).first()
    meal.save()
    return meal


@transaction.atomic
def remove_meal(meal: Meal, now_s: float) -> None:
    if not meal.by_hand:
        raise UserError("Only a meal that was entered by hand can be removed. Make this one nobody's instead.")
    meal.publication_set.update(meal=None)
    publish_meal(meal, removed=True)
    Removal.objects.create(type="meal", item=meal.uid, why="removed", time_s=now_s)
    Entry.objects.filter(meal=meal).update(meal=None)
    meal.delete()
