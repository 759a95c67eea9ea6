"""Meals, chews, the RSST and the trend alert against simulated truth.

Usage: python benchmarks/care.py [meals] [trends]
"""

import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
from acts import dine, sit, swallow_on_command, truth_of
from django_ready import opened
from screenings import screening
from swallow_care.policy.local_time import LocalTime
from swallow_care.records import bedside_tests, residents
from swallow_care.records.models import Meal
from swallow_care.simulated import add_days, simulated_resident
from swallow_daemon.clock import DAY_S
from swallow_training.tables import table

PEOPLE, RESIDENTS = range(710_000, 710_012), range(720_000, 720_100)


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
        meal, (start_s, end_s, swallows) = Meal.objects.get(kind="meal"), truth_of(*played)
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
            meal.resident or "nobody",
            len(show.of_type("alert")),
        ]


def meals(folder):
    head = ["Person", "Start off, s", "End off, s", "Swallows", "Chews each", "RSST", "Credited to", "Alerts"]
    print(table(head, [one_meal(folder / str(seed), seed) for seed in PEOPLE]))


def trends(folder):
    now_s, local, rows = time.time(), LocalTime(), []
    with opened(folder, create=True):
        for name, slowness in {
            "90 steady days": [1] * 90,
            "3 days twice as slow": [1] * 10 + [2] * 3,
            "7 days 1.5 times as slow": [1] * 10 + [1.5] * 7,
        }.items():
            raised = 0
            for seed in RESIDENTS:
                add_days(resident := simulated_resident("A", "model", 0), slowness, now_s, local, seed)
                history, days = residents.history(resident), range(len(slowness) - 9)
                raised += any(history.sustained_change(["model"], now_s - back * DAY_S, local) for back in days)
                resident.delete()
            rows.append([name, f"{raised} of {len(RESIDENTS)}"])
    print(table(["After a baseline", "Residents with an alert"], rows))


if __name__ == "__main__":
    for part in sys.argv[1:] or ["meals", "trends"]:
        with tempfile.TemporaryDirectory() as name:
            {"meals": meals, "trends": trends}[part](Path(name))
