"""Scripted meals at many seats of one home, with gaps, cut links and `kill -9` of both services, all from seeds.

Usage: disturbances.py FOLDER FIRST_SEED COUNT. It prints what differs from undisturbed runs, and what was done.
It must be a process of its own, because it forks the monitors.
"""

import asyncio
import json
import mmap
import os
import random
import signal
import sys
import threading
import time
import traceback
from collections import Counter
from contextlib import suppress
from copy import deepcopy
from pathlib import Path

from django_ready import opened
from homes import HomeProcess, Staff
from hurried_monitor import BELIEVE_THE_MONITOR, play_plot
from plots import random_meal
from seats import Player
from swallow_care.policy.timeline import EpisodeEnded, Timeline
from swallow_care.records.models import Meal, Monitor, Publication
from swallow_daemon.config import Config
from swallow_daemon.home_link.pairing import Endpoints, Link, Pairing, new_key_pair
from swallow_daemon.journal import database

SPEED = 40
WALL_S = time.time() - 86400
ALIVE_S = 6.2  # A monitor notes that it is alive every five seconds, at a tick.


class Run:
    def __init__(self, folder, seed):
        self.seed, self.folder, self.rng = seed, folder / str(seed), random.Random(seed)
        self.plot = random_meal(self.rng)
        self.progress = memoryview(mmap.mmap(-1, 8)).cast("d")
        first_s, last_s = self.plot.swallows[0][0], self.plot.swallows[-1][1]
        moments_s = sorted(self.rng.uniform(first_s, last_s) for _ in range(5))
        self.kills = [(s, self.rng.choice([2, 6, 15, 40])) for s in moments_s[: self.rng.randint(1, 2) * 2 : 2]]
        self.cuts = [(s, s + self.rng.choice([20, 100, 600])) for s in moments_s[1 : self.rng.randint(2, 4) : 2]]
        self.unseen = [(s := self.rng.uniform(first_s, last_s), s + self.rng.choice([0.6, 3, 12])) for _ in range(3)]
        self.links, self.pid, self.connections = set(), None, 0
        self.disturbed = deepcopy(self.plot)
        state_at, gaps = self.plot.state_at, list(self.unseen)
        self.disturbed.state_at = lambda s: None if any(a <= s < b for a, b in gaps) else state_at(s)

    @property
    def cut(self):
        return any(a <= self.progress[0] < min(b, self.plot.seconds) for a, b in self.cuts)

    def pair(self):
        (public, secret), (home_public, home_secret) = new_key_pair(), new_key_pair()
        self.folder.mkdir()
        self.endpoints = Endpoints(*(f"ipc://{self.folder}/{use}" for use in "abc"))
        Pairing(endpoints=self.endpoints, secret_key=secret, peer_key=home_public, home_url="").save(self.folder)
        through = Endpoints(*(f"{endpoint}-link" for endpoint in self.endpoints))
        link = Link(endpoints=through, secret_key=home_secret, peer_key=public)
        self.id = Monitor.objects.create(uid=str(self.seed), name=str(self.seed), link=link.model_dump()).id

    def play(self):
        ports = {"endpoint": f"ipc://{self.folder}/e", "replay_endpoint": f"ipc://{self.folder}/r"}
        config = Config(device=str(self.seed), state_dir=self.folder, events=ports, http={"listen": "127.0.0.1:0"})
        play_plot(config, self.disturbed, WALL_S, self.progress, SPEED)


def nursery(runs, orders, pids):
    """Forks a monitor for each order. It has no threads, unlike its parent."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for line in os.fdopen(orders):
        if not (pid := os.fork()):
            try:
                runs[int(line)].play()
            except Exception:
                traceback.print_exc()
            finally:
                os._exit(1)
        os.write(pids, b"%10d" % pid)
    os.killpg(0, signal.SIGKILL)


async def carry(runs):
    """The links, which are broken and refused while they are cut."""

    async def pour(reader, writer):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                writer.write(data)
        writer.close()

    def link_to(run, path):
        async def link(reader, writer):
            with suppress(OSError):
                if not run.cut:
                    far_reader, far_writer = await asyncio.open_unix_connection(path)
                    run.links |= {writer, far_writer}
                    await asyncio.gather(pour(reader, far_writer), pour(far_reader, writer))
                    run.links -= {writer, far_writer}
            writer.close()

        return link

    for run in runs:
        for path in (endpoint.removeprefix("ipc://") for endpoint in run.endpoints):
            await asyncio.start_unix_server(link_to(run, path), f"{path}-link")
    while True:
        for run in runs:
            if run.cut and run.links:
                run.connections += 1
                while run.links:
                    run.links.pop().close()
        await asyncio.sleep(0.02)


def undisturbed(run):
    timeline, found = Timeline(), []
    for message in Player().play(run.plot).unstored:
        found += timeline.on_message(message | {"journal": "j"})
    found += timeline.clear(ends_meal=True)
    (episode,) = [one.episode for one in found if isinstance(one, EpisodeEnded)]
    return episode.parts([-1e9, 1e9])[0]


def differences(run):
    """Between its meals and the undisturbed one, beyond what the unseen time explains."""
    meals, whole = list(Meal.objects.filter(monitor=run.id).order_by("from_s")), undisturbed(run)
    if [(meal.kind, meal.under_way, meal.resident_id) for meal in meals] != [("meal", False, run.resident)]:
        yield f"meals {[(m.kind, m.under_way, m.resident_id, round(m.from_s), m.swallows) for m in meals]}"
        return
    meal, record = meals[0], meals[0].read_record()

    def unseen(time_s, slack_s):
        return any(a - slack_s <= time_s <= b + slack_s for a, b in run.unseen)

    got = [meal.from_s + one.time_s for one in record.swallows]
    wanted = [whole.start_s + one.time_s for one in whole.record.swallows]
    if missing := [s for s in wanted if not any(abs(s - t) < 0.05 for t in got) and not unseen(s, 1.3)]:
        yield f"swallows lost at {missing}, with {run.unseen} unseen"
    if len(got) > len(set(got)) or [t for t in got if not any(abs(s - t) < 0.05 for s in wanted)]:
        yield f"swallows added: {got} against {wanted}"
    for second in range(
        int(max(meal.from_s, whole.start_s)) + 1, int(min(meal.to_s, whole.start_s + whole.record.seconds))
    ):
        seen = {any(a <= second + d - meal.from_s < b for a, b in record.seen) for d in (-0.5, 0, 0.5)}
        was = any(a <= second - whole.start_s < b for a, b in whole.record.seen)
        if (unseen(second, -0.6) and False not in seen) or (was and not unseen(second, ALIVE_S) and True not in seen):
            yield f"second {second} is wrongly {'seen' if True in seen else 'unseen'}, with {run.unseen} unseen"
            break
    if abs(meal.start_s - WALL_S - meal.from_s) > 0.1:
        yield f"it is dated {meal.start_s - WALL_S - meal.from_s} s late"
    with database.reading(run.folder / "journal.sqlite") as db:
        sent = [
            m for (body,) in db.execute("SELECT body FROM messages ORDER BY seq") if "meal" in (m := json.loads(body))
        ]
    latest = {message["meal"]: message["swallows"] for message in sent}
    if {uid: count for uid, count in latest.items() if count} != {meal.uid: meal.swallows}:
        yield f"subscribers were told {latest}"
    if len({message["id"] for message in sent}) < len(sent):
        yield "a message was published twice"


def main(folder, seeds):
    runs, done = [Run(folder, seed) for seed in seeds], Counter()
    home = HomeProcess(folder / "home", patches=BELIEVE_THE_MONITOR)
    home.state.mkdir()
    with opened(home.state, create=True):
        for run in runs:
            run.pair()
    orders, pids = os.pipe(), os.pipe()
    if not os.fork():
        os.setsid()
        os.close(orders[1])
        nursery(runs, orders[0], pids[1])

    def start(run):
        os.write(orders[1], b"%d\n" % runs.index(run))
        run.pid = int(os.read(pids[0], 10))

    def kill_the_monitors():
        while any(run.kills for run in runs):
            for run in (run for run in runs if run.kills and run.progress[0] >= run.kills[0][0]):
                os.kill(run.pid, signal.SIGKILL)
                while Path(f"/proc/{run.pid}").exists():
                    time.sleep(0.002)
                run.unseen.append((run.progress[0], run.progress[0] + (down_s := run.kills.pop(0)[1])))
                run.progress[0] += down_s
                done["monitors killed"] += 1
                start(run)
            time.sleep(0.01)

    threading.Thread(target=asyncio.run, args=[carry(runs)], daemon=True).start()
    with home:
        staff, rng = Staff(home.url).log_in(home.state), random.Random(seeds[0])
        for run in runs:
            run.resident = staff.add_resident(str(run.seed))
        for run in runs:
            start(run)
        threading.Thread(target=kill_the_monitors, daemon=True).start()
        kill_s = time.monotonic() + rng.uniform(2, 5)
        while any(run.progress[0] < run.plot.seconds or run.kills for run in runs):
            run = rng.choice(runs)
            if staff.live(run.id).get("asking"):
                done["names given"] += staff.ask("/seat", {"seat": run.id, "resident": run.resident})[0] == 200
            if time.monotonic() > kill_s:
                home.kill()
                home.start()
                kill_s = time.monotonic() + rng.uniform(2, 5)
                done["homes killed"] += 1
            time.sleep(0.03)
        with opened(home.state):
            deadline_s = time.monotonic() + 90

            def wait_while(condition):
                while condition() and time.monotonic() < deadline_s:
                    time.sleep(0.2)

            def behind():
                heard_s = {one.id: json.loads(one.timeline).get("now_s", 0) for one in Monitor.objects.all()}
                return any(heard_s[run.id] < run.plot.seconds - 36 for run in runs)

            wait_while(behind)
            for run in runs:  # Staff say whose the rest was.
                while meal := Meal.objects.filter(monitor=run.id, resident=None, under_way=False).first():
                    staff.post(f"/meals/{meal.uid}", action="reassign", resident=run.resident)
                    done["meals reassigned"] += 1
            wait_while(Publication.objects.filter(unsent__isnull=False).exists)
            done["links cut"] = sum(run.connections for run in runs)
            done["gaps"] = 3 * len(runs)
            wrong = {run.seed: found for run in runs if (found := list(differences(run)))}
    print(json.dumps({"wrong": wrong, "done": done}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), range(int(sys.argv[2]), int(sys.argv[2]) + int(sys.argv[3])))
