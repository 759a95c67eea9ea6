"""What a meal costs does not depend on how many came before it. SQLite's own steps are counted, and not time."""

from django.db import connection

from plots import Plot
from seats import NOW_S, Seat, resident
from swallow_care.records.models import Meal, Publication, Sitting


def steps_of_a_meal(seat, person):
    steps = []
    seat.play(Plot().sit(5)).choose(person)
    connection.connection.set_progress_handler(lambda: steps.append(1), 10)
    seat.play(Plot().eat(9, chew_s=8)).play(Plot().eat(9).leave())
    connection.connection.set_progress_handler(None, 0)
    return len(steps)


def store_earlier_meals(numbers):
    meal = Meal.objects.first()
    whose = {"resident": meal.resident, "monitor": meal.monitor, "journal": meal.journal}
    places = [whose | {"start_s": NOW_S - n * 30_000, "from_s": -n * 30_000} for n in numbers]
    meals = Meal.objects.bulk_create(Meal(**place, **vars(meal.figures)) for place in places)
    Sitting.objects.bulk_create(Sitting(**place, to_s=place["from_s"] + 1800) for place in places)
    Publication.objects.bulk_create(Publication(monitor=meal.monitor, meal=one, named=meal.resident) for one in meals)


def test_a_meal_takes_no_more_work_after_a_year_than_after_three_days(records):
    seat, person = Seat(records, own=True), resident("A")
    steps_of_a_meal(seat, person)
    store_earlier_meals(range(1, 10))
    at_first = steps_of_a_meal(seat, person)
    store_earlier_meals(range(10, 1000))
    assert steps_of_a_meal(seat, person) < 1.1 * at_first
