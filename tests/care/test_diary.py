from django.db import connection
from django.test.utils import CaptureQueriesContext

from swallow_care.policy.local_time import LocalTime
from swallow_care.records import diary
from swallow_care.records.models import Meal, Monitor, Observation
from swallow_care.simulated import add_days, simulated_resident

NOW_S = 1_800_000_000


def test_each_meal_gets_its_own_coughs_from_one_query(records):
    seat, other_seat = (Monitor.objects.create(uid=name, name=name) for name in "ab")
    resident, other = (simulated_resident(name, "model", 0) for name in "AB")
    add_days(resident, [1, 1], NOW_S, LocalTime(), 0, [seat])
    meals = list(Meal.objects.order_by("start_s"))
    meals[2].resident = None
    for meal, who, where in ((1, resident, seat), (1, resident, seat), (1, other, seat), (2, None, seat)):
        Observation.objects.create(sign="cough", resident=who, monitor=where, start_s=meals[meal].start_s + 5)
    Observation.objects.create(sign="cough", resident=resident, monitor=other_seat, start_s=meals[3].start_s + 5)
    with CaptureQueriesContext(connection) as queries:
        found = diary.observations_in_each(meals)
    assert ([len(found[meal]) for meal in meals], len(queries)) == ([0, 2, 1, 0, 0, 0], 1)
