"""Meals, chews, the RSST and the trend alert against simulated truth.

Usage: python benchmarks/care.py [meals] [trends] [rendered]
"""

import sys
import tempfile
import time
from functools import cache
from pathlib import Path

from swallow_training.workers import each

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
from django.db.models import F

from acts import dine, sit, swallow_on_command, truth_of
from django_ready import opened
from screenings import screening
from swallow_care.policy.figures import Record, Swallow
from swallow_care.policy.local_time import LocalTime
from swallow_care.records import bedside_tests, residents
from swallow_care.records.models import Meal
from swallow_care.simulated import add_days, simulated_resident
from swallow_daemon.clock import DAY_S
from swallow_export.model.folder import Model
from swallow_export.pipeline.engine import Engine
from swallow_simulator.scene import Scene, Simulation
from swallow_training.tables import table

PEOPLE, RESIDENTS = range(710_000, 710_012), range(722_000, 722_300)
RENDERED, STEADY_DAYS, DECLINED_DAYS = range(721_100, 721_108), 9, 6


def one_meal(folder, seed):
    count, played = 1 + seed % 10, []

    def script(show):
        yield from show.play(seed, sit(2))
        yield from show.name("A")
        with show.seat() as seat:
            bedside_tests.start(seat, "rsst")
        yield from show.play(seed, swallow_on_command(count))
        yield from show.play(seed, None, script="empty", seconds=15)
        played.extend((yield from show.play(seed, dine(16, covered_s=15))))

    folder.mkdir()
    with screening(folder, script) as show:
        meal, (start_s, end_s, swallows) = Meal.objects.latest("swallows"), truth_of(*played)
        pairs = (
            (meal.swallows, swallows),
            (meal.chews_per_swallow, round(len(played[0].chews_s) / 12, 1)),
            (bedside_tests.unconfirmed().get().camera.get("swallows"), count),
        )
        errors_s = round(meal.from_s - start_s, 1), round(meal.to_s - end_s, 1)
        return [
            seed,
            *errors_s,
            *(f"{a} of {b}" for a, b in pairs),
            sum(Meal.objects.filter(resident__isnull=False).values_list("swallows", flat=True)),
            len(show.of_type("alert")),
        ]


def meals(folder):
    head = [
        "Person",
        "Start off, s",
        "End off, s",
        "Swallows",
        "Chews each",
        "RSST",
        "Credited to the last sitter",
        "Alerts",
    ]
    print(table(head, [one_meal(folder / str(seed), seed) for seed in PEOPLE]))


def trends(folder):
    now_s, local, rows = time.time(), LocalTime(), []
    with opened(folder, create=True):
        for name, (slowness, weak_days) in {
            "90 steady days": ([1] * 90, 0),
            "3 days twice as slow": ([1] * 10 + [2] * 3, 0),
            "7 days 1.5 times as slow": ([1] * 10 + [1.5] * 7, 0),
            "7 days with swallows 20% smaller and 30% longer": ([1] * 17, 7),
        }.items():
            raised = 0
            for seed in RESIDENTS:
                add_days(resident := simulated_resident("A", "model", 0), slowness, now_s, local, seed)
                weak = Meal.objects.filter(start_s__gte=local.parse(f"{local.at(now_s - weak_days * DAY_S):%F}"))
                weak.update(rise_mm=F("rise_mm") * 0.8, length_s=F("length_s") * 1.3)
                history, days = residents.history(resident), range(len(slowness) - 9)
                raised += any(history.sustained_change(["model"], now_s - back * DAY_S, local) for back in days)
                resident.delete()
            rows.append([name, f"{raised} of {len(RESIDENTS)}"])
            print(*rows[-1], file=sys.stderr)
    print(table(["After a baseline", "Residents with an alert"], rows))


@cache
def engine():
    return Engine(Model.load(), "auto")


def measured_meal(job):
    """The median length and rise of the first swallows that the pipeline finds in that meal's video."""
    seed, meal = job
    shares = {"rise_share": 0.7, "length_share": 1.4} if meal >= 3 * STEADY_DAYS else {}
    simulation = Simulation(Scene(seed, 100, "meal", "home", meal, swallowing="impaired", **shares))
    pipeline, found = engine().pipeline(), []
    for frame in simulation.frames(round(simulation.camera.fps / 15)):
        if len(found := found + pipeline.step(frame)) >= 5:
            break
    swallows = [Swallow(one.start_s, one.kind, one.end_s - one.start_s, one.rise_mm) for one in found]
    figures = Record(100, swallows, [(0, 100)], []).figures()
    return {"length_s": figures.length_s, "rise_mm": figures.rise_mm}


def rendered(folder):
    """Each meal has another posture and camera position. The rates are made up, and do not change."""
    now_s, local, days, rows = time.time(), LocalTime(), STEADY_DAYS + DECLINED_DAYS, []
    with opened(folder, create=True):
        for seed in RENDERED:
            add_days(resident := simulated_resident(str(seed), "model", 0), [1] * days, now_s, local, seed)
            numbers = list(Meal.objects.filter(resident=resident).order_by("start_s").values_list("id", flat=True))
            measured = each(measured_meal, [(seed, meal) for meal in range(len(numbers))], "Rendering")
            for number, measures in zip(numbers, measured, strict=True):
                Meal.objects.filter(id=number).update(**measures)
            history = residents.history(resident)
            alerts = [
                history.sustained_change(["model"], now_s - (DECLINED_DAYS - day) * DAY_S, local)
                for day in range(DECLINED_DAYS + 1)
            ]
            rows.append([seed, *next(([day, text] for day, text in enumerate(alerts) if text), ["None", ""])])
    print(table(["Resident", "Smaller and slower days before the alert", "It said"], rows))


if __name__ == "__main__":
    for part in sys.argv[1:] or ["meals", "trends", "rendered"]:
        with tempfile.TemporaryDirectory() as name:
            {"meals": meals, "trends": trends, "rendered": rendered}[part](Path(name))
