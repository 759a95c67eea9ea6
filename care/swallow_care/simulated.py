"""Made-up meals for the demo, tests and benchmarks. No video lies behind them."""

import random
from collections.abc import Sequence
from datetime import datetime, time, timedelta

from django.db import transaction

from swallow_care.policy.figures import Record, Swallow
from swallow_care.policy.local_time import LocalTime
from swallow_care.records import residents
from swallow_care.records.models import Meal, MealRecord, Monitor, Resident

_MEAL_TIMES = (time(8, 10), time(12, 30), time(17, 20))
_MEASURE_SPREAD = 0.1  # Between meals, of the length and the rise of a swallow. Days differ by half as much.


def simulated_record(rng: random.Random, slowness: float, length_s: float = 1.3, rise_mm: float = 18) -> Record:
    """At a `slowness` of 1, a mouthful takes about 16 s and 14 chews."""
    seconds, now_s = rng.uniform(12, 24) * 60, 0.0
    swallows, chews = list[Swallow](), list[float]()
    while now_s < seconds:
        if rng.random() < 0.12:
            swallows += [Swallow(now_s + 2 + 1.3 * gulp, "drinking") for gulp in range(rng.randint(1, 3))]
        else:
            chews += [now_s + chew / 1.5 for chew in range(round(14 * slowness * rng.uniform(0.6, 1.4)))]
            swallows.append(Swallow(chews[-1] + 1.2, "eating"))
            while rng.random() < 0.1 * slowness:
                swallows.append(Swallow(swallows[-1].time_s + rng.uniform(1.8, 3), "eating"))
        now_s = swallows[-1].time_s + 4.5 + rng.expovariate(1 / (2 * slowness))
    seen, start_s = [], 0.0
    while start_s < now_s:
        seen.append((start_s, end_s := start_s + rng.uniform(40, 300)))
        start_s = end_s + rng.uniform(3, 30)

    def visible(time_s: float) -> bool:
        return any(a <= time_s < b for a, b in seen)

    swallows = [
        Swallow(
            time_s,
            kind,
            round(length_s * rng.lognormvariate(0, 0.15), 2),
            round(rise_mm * rng.lognormvariate(0, 0.2), 1),
        )
        for time_s, kind, *_ in swallows
        if visible(time_s)
    ]
    return Record(0, swallows, seen, list(filter(visible, chews))).between(0, swallows[-1].time_s + 1)


def simulated_resident(name: str, model: str, now_s: float) -> Resident:
    resident = residents.add(name, "Simulated", now_s, simulated=True)
    resident.texture, resident.drink_level = 6, 0
    resident.texture_s = resident.drink_level_s = now_s
    resident.clips = True
    resident.verified_models = [model]
    resident.save()
    return resident


@transaction.atomic
def add_days(
    resident: Resident,
    slowness: Sequence[float],
    end_s: float,
    local: LocalTime,
    seed: int,
    seats: Sequence[Monitor | None] = (None,),
) -> None:
    """Three meals on each of the whole days before `end_s`. Days vary by a tenth, and meals by a sixth."""
    rng, today = random.Random(seed), local.at(end_s).date()
    meals, records = list[Meal](), []
    for back, usual in zip(range(len(slowness), 0, -1), slowness, strict=True):
        usual *= rng.lognormvariate(0, 0.1)
        sizes = [size * rng.lognormvariate(0, _MEASURE_SPREAD / 2) for size in (1.3, 18)]
        for hour in _MEAL_TIMES:
            meal = Meal(resident=resident, input="simulated", model=resident.verified_models[0])
            meal.start_s = datetime.combine(today - timedelta(back), hour, local.zone).timestamp() + rng.uniform(0, 900)
            meal.texture = resident.texture
            meal.monitor = seats[len(meals) % len(seats)]
            measures = (size * rng.lognormvariate(0, _MEASURE_SPREAD) for size in sizes)
            records.append(record := simulated_record(rng, usual * rng.lognormvariate(0, 0.16), *measures))
            meal.figures = record.figures()
            meals.append(meal)
    Meal.objects.bulk_create(meals)
    MealRecord.objects.bulk_create(map(MealRecord.of, meals, records))
