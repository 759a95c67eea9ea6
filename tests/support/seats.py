"""Decisions as scripted timelines: a monitor's messages go into a real journal and the records, with no socket."""

import json
from datetime import datetime, timezone
from types import SimpleNamespace
from zoneinfo import ZoneInfo

from plots import STEP_S, ScriptedMonitor, frame_at, scripted_engine
from swallow_care.monitors import inbox
from swallow_care.monitors.connection import Heard, Sent
from swallow_care.policy.dating import Reading
from swallow_care.policy.local_time import LocalTime
from swallow_care.records import publishing, residents
from swallow_care.records.models import Meal, Monitor
from swallow_care.records.rights import erasures
from swallow_care.records.seats import seat_records
from swallow_daemon.clock import Moment
from swallow_daemon.journal import database, erasing
from swallow_daemon.journal.file import NAME, JournalFile
from swallow_daemon.monitor import Run
from swallow_daemon.passes import Passes
from swallow_daemon.site_config import CareConfig

NOW_S = datetime(2027, 4, 2, 9, tzinfo=timezone.utc).timestamp()
LONDON = LocalTime(ZoneInfo("Europe/London"))


def resident(name, *, verified=True, simulated=False, **fields):
    made = residents.add(name, "Them", NOW_S, simulated=simulated)
    for field, value in ({"verified_models": ["model"] if verified else []} | fields).items():
        setattr(made, field, value)
    made.save()
    return made


def meals(*fields):
    """Oldest first, as (owner, swallows) and whatever else is asked for."""
    found = Meal.objects.order_by("start_s")
    return [
        (meal.resident and meal.resident.name, meal.swallows, *(getattr(meal, f) for f in fields)) for meal in found
    ]


class Player:
    """Plays plots through the real monitor, and keeps its messages."""

    def __init__(self, name="room", wall_s=NOW_S, source="live", passes=(True, True)):
        self.name, self.source, self.passes, self.model = name, source, Passes(*map(bool, passes)), "model"
        self.now_s, self.offset_s = 0.0, wall_s
        self.unstored = []
        self.start()

    def start(self, gap=None, boot="first", last_status=None):
        self.run = Run(SimpleNamespace(now=lambda: Moment(self.offset_s + self.now_s, self.now_s)))
        self.run.boot, self.began_s = boot, self.now_s
        engine = scripted_engine(self.model)
        self.monitor = ScriptedMonitor(engine, self.passes, device=self.name, source=self.source, run=self.run)
        first, *rest = self.monitor.start(last_status)
        self.unstored += [first | ({"gap": gap.fields()} if gap else {}), *rest]

    def play(self, plot):
        began_s, last_s = self.now_s, 0.0
        while last_s < plot.seconds:
            # Hours of an empty seat pass in strides.
            idle = (
                self.monitor.state == "no_subject" == plot.state_at(last_s) and plot.next_change_s(last_s) > last_s + 20
            )
            plot_s = round(last_s + (10 if idle else STEP_S), 3)
            self.now_s = began_s + plot_s
            if idle:
                self.monitor.stream_s = self.now_s - self.began_s
            if frame := frame_at(plot, plot_s, last_s, self.now_s - self.began_s):
                self.unstored += self.monitor.step(frame)
            elif self.now_s - self.began_s - self.monitor.stream_s > 0.45:
                self.unstored += self.monitor.frame_overdue()
            if int(plot_s) > int(last_s):
                self.unstored += self.monitor.tick()
            last_s = plot_s
        return self


class Seat(Player):
    """`linked` false holds everything back, as a cut link or a stopped home would."""

    def __init__(self, folder, name="room", *, own=False, home_s=NOW_S, **options):
        folder.mkdir(exist_ok=True)
        self.path, self.file = folder / NAME, JournalFile(folder / NAME)
        self.id = Monitor.objects.create(uid="" if own else name, name=name).id
        self.linked, self.home_offset_s, self.synchronised = True, home_s, False
        super().__init__(name, **{"wall_s": home_s} | options)

    @property
    def home_s(self):
        return self.home_offset_s + self.now_s

    def play(self, plot):
        super().play(plot)
        return self.deliver()

    def restart(self, down_s, **options):
        self.store()
        gap = self.run.clock.now()
        self.now_s += down_s
        self.start(gap, last_status=self.stored("status")[-1], **options)
        return self.deliver()

    def pause(self):
        self.unstored += self.monitor.pause()
        return self.deliver()

    def store(self):
        if self.unstored:
            self.file.append(self.unstored)
        self.unstored = []

    def stored(self, *types):
        with database.reading(self.path) as db:
            messages = [json.loads(body) for (body,) in db.execute("SELECT body FROM messages ORDER BY seq")]
        return [message for message in messages if not types or message["type"] in types]

    def records(self):
        return seat_records(self.id, LONDON, self.home_s)

    def deliver(self):
        self.store()
        if self.linked:
            self._follow()
            for publication in publishing.unsent([self.id]):
                self.file.append([self.monitor.message(publication.unsent["type"], **publication.unsent)])
                with self.records() as seat:
                    inbox.record(seat, [Sent(publication.key)], CareConfig())
            if selection := erasures.pending(Monitor.objects.get(id=self.id).uid, 0)[0]:
                erasing.erase(self.path, selection)
        return self

    def _follow(self):
        journal = self.file.id
        with self.records() as seat:
            position = dict(seat.monitor.position)
            items = [Reading(journal, self.run.id, self.now_s, self.home_s, self.synchronised)]
            for message in self.stored():
                if message["seq"] > position.get(message["journal"], 0):
                    position = position | {message["journal"]: message["seq"]}
                    items.append(Heard(message, position))
            items.append(Heard(self.monitor.status() | {"journal": journal}, position))
            inbox.record(seat, items, CareConfig())

    def choose(self, person):
        with self.records() as seat:
            seat.name(person) if person else seat.someone_else()
        return self.deliver()
