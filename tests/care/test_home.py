"""Real monitors and a real home, as processes."""

import json
import os
import signal
import sqlite3
import ssl
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import psutil
import pytest

from helpers import ROOT, SWALLOWD, Daemon, eventually, refusal, swallowd, write_config
from homes import HomeProcess, Staff
from staging import hearing
from swallow_care.records.database import opened
from swallow_care.records.models import Meal, Monitor
from swallow_daemon.client import Client, Notice
from swallow_daemon.home_link.pairing import Pairing

pytestmark = pytest.mark.live

EATING = {"kind": "simulator", "seed": 800_001}
RESTING = EATING | {"script": "rest"}


def pair(home, config, *options):
    invitation = swallowd("invite", "--config", home.config).stdout.strip()
    assert "is paired with" in swallowd("pair", invitation, "--config", config, *options).stdout
    return invitation


def position(state):
    with closing(sqlite3.connect(state / "care.sqlite")) as db:
        return max(json.loads(db.execute("SELECT position FROM records_monitor").fetchone()[0]).values(), default=0)


def child_of(daemon):
    def found():
        children = psutil.Process(daemon.process.pid).children()
        return [child for child in children if child.status() != "zombie" and "swallow_care" in child.cmdline()]

    return eventually(found)[0]


def test_disturbed_meals_equal_undisturbed_ones(request, tmp_path):
    runs = request.config.getoption("--disturbed-runs")
    command = [sys.executable, ROOT / "tests/support/disturbances.py", tmp_path, "800000", str(runs)]
    outcome = json.loads(subprocess.check_output(command))
    assert outcome["wrong"] == {}
    assert min(outcome["done"][fault] for fault in ("monitors killed", "homes killed", "links cut", "names given")) > 0


def test_whatever_happens_to_its_home_a_monitor_loses_nothing_and_the_home_catches_up(stage):
    with stage.run("impatient_with_the_home", source=EATING) as daemon, hearing(daemon.endpoint) as heard:
        staff = Staff(daemon.url)

        def recovers():
            last = heard.wait_for(type="swallow")["seq"]
            staff.log_in(stage.state)
            eventually(lambda: staff.ask("/meals")[0] == 200 and position(stage.state) >= last)

        def only_the_page_is_down():
            eventually(lambda: "The camera is working" in staff.ask("/")[1])
            assert (daemon.get("/healthz")[0], daemon.metric("swallowd_journal_failing")) == (200, 1)

        recovers()
        (hung := child_of(daemon)).suspend()
        eventually(lambda: daemon.metric("swallowd_journal_failing"))
        only_the_page_is_down()
        eventually(lambda: not hung.is_running())
        recovers()

        child_of(daemon).kill()
        recovers()

        (doomed := child_of(daemon)).suspend()
        for path in stage.state.glob("care.sqlite*"):
            path.write_bytes(b"damaged" * 9999)
        doomed.kill()
        eventually(lambda: "care-damaged-1.sqlite" in staff.ask("/login")[1])
        recovers()
        assert "care-damaged-1.sqlite" in staff.get("/meals")

        heard.wait_for(type="swallow", kind="eating")
        recovers()
        metrics, stored = daemon.metrics(), daemon.stored()
        assert metrics["swallowd_frames_dropped_total", "ring"] == metrics["swallowd_windows_shed_total",] == 0
        assert {message["state"] for message in stored if "state" in message} == {"starting", "watching"}
        sent = [message for message in heard if "seq" in message and message["seq"] <= len(stored)]
        assert sent == stored[sent[0]["seq"] - 1 :][: len(sent)]
        assert "django" not in " ".join(one.path for one in psutil.Process(daemon.process.pid).memory_maps())
        orphan = child_of(daemon)
    eventually(lambda: not orphan.is_running() or orphan.status() == "zombie")
    with opened(stage.state):
        swallows = [message for message in stored if message["type"] == "swallow"]
        assert Meal.objects.get().swallows >= len(swallows) - 1 > 3


def test_a_wrong_query_sets_nothing_aside(tmp_path):
    wrong = "from swallow_care.monitors import recorder; recorder.Recorder._record = lambda _: recorder.db.cursor().execute('SELECT nonesuch FROM records_meal')"  # noqa: E501
    with HomeProcess(tmp_path, patches=wrong) as home:
        eventually(lambda: "no such column" in Staff(home.url).ask("/healthz")[1])
        time.sleep(2.5)
        assert "no such column" in Staff(home.url).log_in(home.state).get("/meals")
    assert list(home.state.glob("*damaged*")) == []


def test_with_a_state_folder_that_cannot_be_written_the_page_still_gives_the_state(stage):
    command = ["prlimit", "--fsize=0:unlimited", SWALLOWD, "run", "--config", stage.configure(source=RESTING)]
    with Daemon(*command) as daemon:
        staff = Staff(daemon.url)
        assert "cannot be stored" in eventually(lambda: "Watching" in (page := staff.get("/")) and page)
        for process in (psutil.Process(daemon.process.pid), child_of(daemon)):
            process.rlimit(psutil.RLIMIT_FSIZE, (-1, -1))
        assert "Who is in the seat" in staff.log_in(stage.state).get("/")


def test_a_pause_outlives_a_kill_straight_after_it(stage):
    with stage.run("", source=RESTING) as daemon:
        staff = Staff(daemon.url).log_in(stage.state)
        eventually(lambda: staff.live()["state"] == "watching")
        staff.post("/pause", pause="yes")
    with stage.run("", source=RESTING) as daemon, hearing(daemon.endpoint) as heard:
        assert 3500 < heard.wait_for(state="paused")["pause_s"] <= 3600
        assert [message["state"] for message in daemon.stored()][-3:] == ["paused", "starting", "paused"]
        Staff(daemon.url).log_in(stage.state).post("/pause", pause="no")
        heard.wait_for(state="watching")


def test_without_care_there_is_no_home_and_no_page(stage):
    with stage.run("", source=RESTING, care={"enabled": False}) as daemon:
        eventually(lambda: daemon.get("/healthz")[0] == 200)
        assert (daemon.get("/")[0], psutil.Process(daemon.process.pid).children()) == (404, [])
    assert not (stage.state / "care.sqlite").exists()


def test_pairing_over_tls_a_silent_monitor_and_an_erasure_that_waits_for_it(stage, tmp_path):
    swallowd("keys", tmp_path / "home/keys")
    impatient = "from swallow_care.monitors import recorder; recorder.DOWN_S = 4"
    home = HomeProcess(tmp_path / "home", patches=impatient, keys="keys")
    with home, stage.run("chatter", source=RESTING) as daemon:
        staff = Staff(home.url, ssl.create_default_context(cafile=tmp_path / "home/keys/tls.crt")).log_in(home.state)
        own_home = child_of(daemon)
        invitation = swallowd("invite", "--config", home.config).stdout.strip()
        for wrong, words in (
            (invitation[:-1] + "?", "is not the home"),
            (invitation.replace("https", "ftp"), "no whole"),
        ):
            assert words in refusal(swallowd("pair", wrong, "--config", stage.config))
        assert "has been used" in refusal(swallowd("pair", pair(home, stage.config), "--config", stage.config))
        (tmp_path / "other").mkdir()
        assert "has a monitor called room-12" in refusal(
            swallowd("pair", invitation, "--config", write_config(tmp_path / "other"))
        )
        eventually(lambda: "Watching" in staff.get("/") and not own_home.is_running())
        assert home.url in daemon.get("/")[1]
        assert "room-12 answers" in swallowd("doctor", "--config", home.config).stdout
        # Without the home's key, nothing is heard on the pairing's ports.
        assert isinstance(next(iter(Client(*Pairing.load(stage.state).endpoints[:2], silence_s=1.5))), Notice)

        number = staff.add_resident("Wren-7f3a")
        staff.post("/seat", seat=1, resident=number)
        eventually(lambda: staff.live(1)["meal"])
        staff.post("/pause", seat=1, pause="yes")
        eventually(lambda: any(message.get("resident") == "Wren-7f3a" for message in daemon.stored()))
    with home:
        eventually(lambda: "has not answered since" in staff.get("/"))
        assert "did not answer" in swallowd("erase", "Wren-7f3a", "--yes", "--config", home.config).stdout
        assert "still has messages to erase" in staff.get("/monitors")
        assert "room-12 does not answer" in swallowd("doctor", "--config", home.config).stdout
        assert swallowd("backup", tmp_path / "backup", "--config", home.config).exit_code == 0
        with stage.run("", source=RESTING) as daemon:
            eventually(lambda: "still has messages" not in staff.get("/monitors"))
            paired_at = min(m["seq"] for m in daemon.stored() if m["type"] == "status" and m["state"] == "paused")
            assert not any("Wren" in json.dumps(message) for message in daemon.stored())
            assert daemon.ask({"since": paired_at - 2})["missing"][0]["why"] == "erased"
            eventually(lambda: [m["rule"] for m in daemon.stored() if "rule" in m] == ["monitoring_down"])
            assert "did not answer from" in staff.get("/alerts")
            staff.post("/monitors", action="remove", seat=1)
            eventually(lambda: "No monitor has been paired" in staff.get("/"))
            swallowd("pair", "--undo", "--config", stage.config)
            child_of(daemon)


@contextmanager
def namespaces(ip):
    """Two, joined by one cable."""
    names = [f"swallowd-{os.getpid()}-{side}" for side in ("home", "monitor")]
    try:
        for name in names:
            subprocess.run([ip, "netns", "add", name], check=True, capture_output=True)
        subprocess.run(
            [ip, "-n", names[0], "link", "add", "cable", "type", "veth", "peer", "cable", "netns", names[1]], check=True
        )
        for number, name in enumerate(names, 1):
            for words in (f"address add 192.0.2.{number}/24 dev cable", "link set cable up", "link set lo up"):
                subprocess.run([ip, "-n", name, *words.split()], check=True)
        yield names
    finally:
        for name in names:
            subprocess.run([ip, "netns", "delete", name], capture_output=True)


def test_a_link_that_is_really_cut_loses_no_swallow(program, lacking, stage, tmp_path):
    ip = program("ip", "iproute2")
    if os.geteuid():
        lacking("Network namespaces need root.")
    swallowd("keys", tmp_path / "home/keys", "--host", "192.0.2.1")
    with namespaces(ip) as (at_home, at_seat):
        home = HomeProcess(tmp_path / "home", prefix=[ip, "netns", "exec", at_home], keys="keys", listen="0.0.0.0:9555")
        seated, config = [ip, "netns", "exec", at_seat, SWALLOWD], stage.configure(source=EATING)

        def cable(state):
            subprocess.run([ip, "-n", at_seat, "link", "set", "cable", state], check=True)

        with home:
            invitation = swallowd("invite", "--config", home.config).stdout.strip()
            subprocess.run([*seated, "pair", invitation, "--config", config], check=True)
            with Daemon(*seated, "run", "--config", config) as daemon, hearing(daemon.endpoint) as heard:
                first = heard.wait_for(type="swallow")["seq"]
                eventually(lambda: position(home.state) >= first)
                cable("down")
                cut_s = heard[-1]["clock_s"]
                missed = heard.wait_for(lambda m: m["type"] == "swallow" and m["clock_s"] > cut_s + 25)["seq"]
                assert position(home.state) < missed - 2
                cable("up")
                eventually(lambda: position(home.state) >= missed)
                daemon.process.send_signal(signal.SIGTERM)
                daemon.wait()
    with opened(home.state), closing(sqlite3.connect(stage.state / "journal.sqlite")) as db:
        meal, followed = Meal.objects.get(), max(Monitor.objects.get().position.values())
        stored = [json.loads(body) for (body,) in db.execute("SELECT body FROM messages WHERE seq <= ?", [followed])]
        in_it = [
            m
            for m in stored
            if m["type"] == "swallow" and meal.from_s < m["clock_s"] - m["lag_s"] - 0.3 < meal.to_s + 1
        ]
        assert (meal.swallows, meal.visible_share, meal.to_s > cut_s + 10) == (len(in_it), 1, True)
