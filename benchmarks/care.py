"""Meals, chews, the RSST and the trend alert against simulated truth, and the pages' speed with a year stored.

Usage: python benchmarks/care.py [meals] [trends] [pages]
"""

import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
from swallow_daemon.care.local_time import LocalTime
from swallow_daemon.care.simulated import add_days, simulated_resident
from swallow_daemon.care.store import Store
from swallow_daemon.care.trends import sustained_change

from care_rig import Rig, dine, sit, swallow_on_command, truth_of
from helpers import SWALLOWD, Daemon, eventually, write_config
from swallow_daemon.clock import DAY_S
from swallow_export.model.folder import Model
from swallow_export.pipeline.engine import Engine
from swallow_training.tables import table

PEOPLE, RESIDENTS = range(710_000, 710_012), range(720_000, 720_100)


def meals(folder):
    engine, rows = Engine(Model.load(), "auto"), []
    for seed in PEOPLE:
        with closing(Rig(folder / str(seed), engine)) as rig:
            rig.play(seed, sit(2))
            rig.room.choose(rig.resident("A"))
            rig.room.start_trial("rsst")
            rig.play(seed, swallow_on_command(count := 1 + seed % 10))
            rsst = rig.room.trial.count(rig.room.trial.swallows)
            rig.play(seed, None, script="empty", seconds=15)
            motion, began_s = rig.play(seed, dine(16, covered_s=15))
            rig.monitor.fault("")
            rig.wait(1)
            (meal,), (start_s, end_s, swallows) = rig.store.meals("1"), truth_of(motion, began_s)
            found_s, figures = meal.start_s - rig.began_s, meal.figures
            errors_s = round(found_s - start_s, 1), round(found_s + figures.duration_s - end_s, 1)
            pairs = (
                (figures.swallows, swallows),
                (figures.chews_per_swallow, round(len(motion.chews_s) / 12, 1)),
                (rsst, count),
            )
            rows.append(
                [
                    seed,
                    *errors_s,
                    *(f"{a} of {b}" for a, b in pairs),
                    meal.resident or "nobody",
                    len(rig.of_type("alert")),
                ]
            )
    print(
        table(["Person", "Start off, s", "End off, s", "Swallows", "Chews each", "RSST", "Credited to", "Alerts"], rows)
    )


def trends(folder):
    now_s, local, rows = time.time(), LocalTime(), []
    with closing(Store.create(folder)) as store:
        for name, slowness in {
            "90 steady days": [1] * 90,
            "3 days twice as slow": [1] * 10 + [2] * 3,
            "7 days 1.5 times as slow": [1] * 10 + [1.5] * 7,
        }.items():
            raised = 0
            for seed in RESIDENTS:
                resident = simulated_resident(store, "A", "model", 0)
                add_days(store, resident, slowness, now_s, local, seed)
                days = range(len(slowness) - 9)
                raised += any(sustained_change(store, resident, now_s - back * DAY_S, local) for back in days)
                store.write("DELETE FROM residents")
            rows.append([name, f"{raised} of {len(RESIDENTS)}"])
    print(table(["After a baseline", "Residents with an alert"], rows))


def pages(folder):
    (folder / "state").mkdir()
    with closing(Store.create(folder / "state")) as store:
        for seed in range(4):
            add_days(store, simulated_resident(store, str(seed), "model", 0), [1] * 365, time.time(), LocalTime(), seed)
        meal = store.meals("1 LIMIT 1")[0].id
    paths = ["/", "/aim", "/live.json", "/residents", "/residents/1", "/meals", "/meals?page=280", f"/meals/{meal}"]
    paths += [
        "/tests",
        "/review",
        "/alerts",
        "/residents/1/report",
        "/residents/1/report?days=365",
        "/residents/1/meals.csv?days=365",
    ]
    with Daemon(SWALLOWD, "run", "--config", write_config(folder, source={"kind": "simulator"})) as daemon:
        eventually(lambda: daemon.get("/healthz")[0] == 200)
        rows = []
        for path in paths:
            marks_s = [time.perf_counter()]
            for _ in range(10):
                assert daemon.get(path)[0] == 200
                marks_s.append(time.perf_counter())
            taken_ms = 1000 * np.diff(marks_s)
            rows.append([path.replace(meal, "ID"), round(statistics.median(taken_ms)), round(max(taken_ms))])
    print(table(["Page", "Median, ms", "Slowest, ms"], rows))


if __name__ == "__main__":
    for part in sys.argv[1:] or ["meals", "trends", "pages"]:
        with tempfile.TemporaryDirectory() as name:
            {"meals": meals, "trends": trends, "pages": pages}[part](Path(name))
