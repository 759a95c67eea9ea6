"""Start-up and one replay page of the real daemon, with a thousand stored messages and with a million.

Usage: python benchmarks/journal.py
"""

import json
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
from helpers import SWALLOWD, Daemon, eventually, write_config
from swallow_training.tables import table

SIZES = (1_000, 1_000_000)


def timed(action):
    began_s = time.perf_counter()
    action()
    return time.perf_counter() - began_s


def measure(config, size):
    began_s = time.perf_counter()
    with Daemon(SWALLOWD, "run", "--config", config) as daemon:
        eventually(lambda: daemon.get("/healthz")[0] == 200)
        start_s = time.perf_counter() - began_s
        pages_s = [timed(lambda part=part: daemon.ask({"since": (size - 600) * part // 9})) for part in range(10)]
    return start_s, statistics.median(pages_s)


def main(folder):
    configs = {}
    for size in SIZES:
        (folder / str(size)).mkdir()
        configs[size] = write_config(folder / str(size), source={"kind": "simulator", "seconds": 60})
        with Daemon(SWALLOWD, "run", "--config", configs[size]) as daemon:
            body = json.dumps(eventually(daemon.stored)[0])
        with closing(sqlite3.connect(folder / f"{size}/state/journal.sqlite")) as db, db:
            db.executemany("INSERT INTO messages (body) VALUES (?)", ([body] for _ in range(size)))
    rounds = [[measure(configs[size], size) for size in SIZES] for _ in range(5)]
    rows = []
    for index, name in enumerate(("From launch to watching", "A page of 500")):
        small, large = (1000 * statistics.median(one[which][index] for one in rounds) for which in (0, 1))
        rows.append([name, small, large, large / small])
    print(table(["", "A thousand, ms", "A million, ms", "Ratio"], rows))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
