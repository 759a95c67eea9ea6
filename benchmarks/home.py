"""One home on one core, with two residents a monitor and a year of meals: catching up, pages, forms and memory.

Usage: python benchmarks/home.py [MONITORS]

It runs with that many monitors, 100 unless given, and with a tenth of them. Each has a real journal and real sockets,
and replays a scripted day. They share the other core.
"""

import os
import random
import statistics
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import psutil
from django.db import connection

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
import visits
from django_ready import opened
from helpers import swallowd
from homes import HomeProcess, Staff
from plots import Plot, a_day
from seats import Player
from swallow_care.records.models import Alert, BedsideTest, Entry, Meal, MealRecord, Monitor, Publication, Sitting
from swallow_care.simulated import simulated_record, simulated_resident
from swallow_daemon.clock import DAY_S
from swallow_daemon.home_link.command_server import CommandServer
from swallow_daemon.home_link.commands import Commands
from swallow_daemon.home_link.pairing import Endpoints, Link, new_key_pair
from swallow_daemon.journal.keeper import Journal
from swallow_daemon.journal.outbox import Outbox
from swallow_daemon.outputs.sockets import EventSockets
from swallow_training.tables import table

MONITORS = int(sys.argv[1]) if sys.argv[1:] else 100
DAYS, TRIES = 365, 10


def store_a_year(seats):
    rng, now_s = random.Random(730_000), time.time()
    records = [simulated_record(rng, rng.lognormvariate(0, 0.2)) for _ in range(200)]
    stock = [(vars(record.figures()), MealRecord.of(None, record).packed) for record in records]
    for number in range(2 * len(seats)):
        resident, seat = simulated_resident(f"Resident {number}", "model", 0), seats[number // 2]
        starts_s = [
            now_s - (day + 1.4 + meal / 5 + number % 2 / 30) * DAY_S for day in range(DAYS) for meal in range(3)
        ]
        chosen = [rng.choice(stock) for _ in starts_s]
        places = [
            {"resident": resident, "monitor": seat, "journal": "old", "start_s": s, "from_s": s} for s in starts_s
        ]
        kept = {"input": "simulated", "model": "model", "texture": 6}
        meals = Meal.objects.bulk_create(
            Meal(**place, **kept, **one[0]) for place, one in zip(places, chosen, strict=True)
        )
        MealRecord.objects.bulk_create(
            MealRecord(meal=meal, packed=one[1]) for meal, one in zip(meals, chosen, strict=True)
        )
        Sitting.objects.bulk_create(Sitting(**place, to_s=place["from_s"] + 1800) for place in places)
        Publication.objects.bulk_create(Publication(monitor=seat, meal=meal, named=resident) for meal in meals)
        Alert.objects.bulk_create(
            Alert(**place, rule="long_chewing", text="Text", acknowledged_s=1) for place in places[::20]
        )
        BedsideTest.objects.bulk_create(
            BedsideTest(**place, kind="rsst", seconds=30, camera={}, result={"swallows": 4, "seconds": 30})
            for place in places[::90]
        )
        Entry.objects.bulk_create(
            Entry(time_s=start_s, who="Carer", action="viewed", subject="a meal", resident=resident)
            for start_s in starts_s[::3]
        )


class Replayed:
    """A day lies in its journal. From then on, somebody eats."""

    def __init__(self, folder, name, day, stack):
        folder.mkdir()
        self.journal = journal = Journal(folder, 400)
        journal.append([message | {"device": name, "run": "1"} for message in day.unstored])
        self.player = Player(name, day.offset_s, "simulated")
        self.player.now_s = self.player.began_s = day.now_s
        self.player.run.id, self.player.unstored, self.began_s = "1", [], time.monotonic()
        self.day_s, self.player.run.clock.now = day.now_s, journal.clock.now
        journal.clock.carry_on_from(day.run.clock.now(), longest_s=DAY_S)
        (public, secret), (home_public, home_secret), endpoints = new_key_pair(), new_key_pair(), Endpoints.private()
        keys = Link(endpoints=endpoints, secret_key=secret, peer_key=home_public).keys
        sockets = stack.enter_context(closing(EventSockets(*endpoints[:2], keys, journal)))
        self.outbox = stack.enter_context(closing(Outbox(journal, sockets.send, lambda: None)))
        self.commands = Commands(journal, self.outbox, self.player.run, lambda: None)
        self.commands.attach(self.player.monitor, None)
        config, source = SimpleNamespace(state_dir=folder), SimpleNamespace(input="simulated", serials=())
        self.commands.set_up.prepared = SimpleNamespace(engine=self.player.monitor.engine, config=config, source=source)
        stack.enter_context(closing(CommandServer(endpoints.commands, sockets, self.commands.table)))
        link = Link(endpoints=endpoints, secret_key=home_secret, peer_key=public)
        self.row = Monitor.objects.create(uid=name, name=name, link=link.model_dump())

    def tick(self, second):
        self.player.play(Plot().swallow().sit(-0.6) if second % 15 == 14 else Plot().chew(1))
        while self.player.unstored:
            self.outbox.store(self.player.unstored.pop(0))
        self.outbox.beat(self.player.monitor.status())


def keep_running(monitors, stopped):
    began_s, second = time.monotonic(), 0
    while not stopped.wait(0.02):
        due = time.monotonic() - began_s >= second
        for monitor in monitors:
            if due:
                monitor.tick(second)
            monitor.commands.carry_out()
            monitor.outbox.deliver()
        second += due


def fetch_ms(staff, token, path, form=None):
    """A form's time includes the page that it leads to."""
    headers = {"Authorization": f"Bearer {token}"} if path.startswith("/api") else {}
    time.sleep(0.02)
    began_s = time.perf_counter()
    status, text = staff.ask(path, form, **headers)
    assert status in (200, 204), (path, form, text)
    return 1000 * (time.perf_counter() - began_s)


def measured(folder, count, cores):
    """The milliseconds of each try of each address and form."""
    home = HomeProcess(folder / "home", prefix=["taskset", "-c", str(cores[0])])
    home.state.mkdir()
    with ExitStack() as stack:
        stack.enter_context(opened(home.state, create=True))
        days = [Player(wall_s=time.time() - DAY_S, source="simulated").play(a_day(730_000 + seed)) for seed in range(5)]
        monitors = [Replayed(folder / str(n), f"Seat {n}", days[n % 5], stack) for n in range(count)]
        store_a_year([monitor.row for monitor in monitors])
        visits.store_volunteers_and_clips(home.state, count)
        stored, messages = Meal.objects.count(), sum(monitor.journal.last_seq for monitor in monitors)
        thread = threading.Thread(target=keep_running, args=[monitors, stopped := threading.Event()])
        thread.start()
        stack.callback(thread.join)
        stack.callback(stopped.set)

        began_s = time.monotonic()
        process = psutil.Process(stack.enter_context(home).process.pid)
        of_the_day = Meal.objects.filter(id__gt=stored, under_way=False)
        while of_the_day.count() < 6 * count or Publication.objects.filter(unsent__isnull=False).exists():
            time.sleep(0.5)
        print(f"{count} monitors, {stored} stored meals in {(home.state / 'care.sqlite').stat().st_size >> 20} MB.")
        print(f"Caught up on {messages} messages and {of_the_day.count()} meals in {time.monotonic() - began_s:.0f} s.")
        time.sleep(60)  # After catching up, it checks every page of the records and each resident's trend.
        process.cpu_percent()
        time.sleep(30)
        print(f"With somebody eating at every seat, it takes {process.cpu_percent():.0f}% of its core.")
        staff = Staff(home.url).log_in(home.state)
        token = swallowd("token", "app", "--config", home.config).stdout.strip()
        taken_ms = {
            title: [fetch_ms(staff, token, path) for _ in range(TRIES)]
            for title, path in visits.addresses(home.state).items()
        }
        for number in range(visits.ROUNDS_OF_FORMS):
            for title, path, form in visits.forms(home.state, staff, number):
                taken_ms.setdefault(title, []).append(fetch_ms(staff, token, path, form))
        peak = next(line for line in Path(f"/proc/{process.pid}/status").read_text().splitlines() if "VmHWM" in line)
        print(f"It has held at most {int(peak.split()[1]) / 1000:.0f} MB.")
        began_s = time.monotonic()
        connection.cursor().execute("VACUUM")
        print(f"The rewrite that an erasure leaves for between meals takes {time.monotonic() - began_s:.0f} s.")
    return taken_ms


def main():
    cores, runs = sorted(os.sched_getaffinity(0)), []
    os.sched_setaffinity(0, cores[-1:])
    for count in (MONITORS // 10, MONITORS):
        with tempfile.TemporaryDirectory() as name:
            runs.append(measured(Path(name), count, cores))
    rows = []
    for path, large_ms in runs[1].items():
        usual, large = statistics.median(runs[0][path]), statistics.median(large_ms)
        rows.append([path, round(usual), round(large), f"{large / usual:.1f}", round(max(large_ms))])
    print(table(["Address or form", "Median, ms", "At ten times the size", "Ratio", "Slowest there"], rows))


if __name__ == "__main__":
    main()
