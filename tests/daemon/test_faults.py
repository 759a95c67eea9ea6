"""Faults staged around the real daemon process. Each must fire, be reported, and be recovered from."""

import json
import resource
import signal
import sqlite3
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from itertools import pairwise

import jsonschema
import psutil
import pytest

from helpers import ROOT, eventually, swallowd
from staging import hearing
from swallow_daemon.client import Client
from swallow_daemon.clock import from_rfc3339

SCHEMA = json.loads((ROOT / "daemon/swallow_daemon/messages.schema.json").read_text())
SIMULATOR = {"kind": "simulator", "seed": 800_001, "script": "rest"}

# What is staged, words of the report, and the remedies that it takes.
CAMERA_FAULTS = [
    ("silent until restart", "frames", ["restart"]),
    ("frozen until reset", "frozen", ["restart", "reset"]),
    ("zeros until respawn", "nearly all holes", ["restart", "reset", "respawn"]),
    ("hung until reset", "frames", ["reset"]),
    ("crashed until respawn", "process has ended", ["respawn"]),
    ("same number until restart", "frames", ["restart"]),
    ("error until restart", "frames", ["restart"]),
    ("usb2 until reset", "Too few frames", ["restart", "reset"]),
    ("loop until restart", "repeats old frames", ["restart"]),
    ("bursts", "Too few frames", []),
    ("counter", "counter has started over", []),
    ("unplugged", "plugged in", ["restart"]),
]


@pytest.mark.parametrize("faults", [CAMERA_FAULTS[0::2], CAMERA_FAULTS[1::2]], ids=["odd", "even"])
def test_a_failing_camera_is_reported_and_comes_back(rs, stage, faults):
    with stage.run("camera,impatient") as daemon, hearing(daemon.endpoint) as heard:
        # The camera's clock wraps in this time.
        heard.wait_for(lambda status: status["stream_s"] > 3, state="watching")
        for fault, words, remedies in faults:
            before, last = len(stage.camera_log()), heard[-1]
            heard.skip()
            stage.set("fault", fault)
            heard.wait_for(lambda status, words=words: words.lower() in status["detail"].lower(), state="camera_fault")
            if fault in ("unplugged", "bursts"):
                assert daemon.get("/healthz")[0] == 503
                stage.clear("fault")
            back = heard.wait_for(state="watching")
            heard.wait_for(lambda status, back=back: status["stream_s"] > back["stream_s"] + 1, state="watching")
            stage.clear("fault")
            log = stage.camera_log()[before:]
            assert f"fired {fault.partition(' until')[0]}" in log
            assert [line for line in log if not line.startswith("fired")] == remedies, fault
            assert back["stream_s"] > last["stream_s"]
        assert daemon.metric("swallowd_camera_remedies_total", "restart") >= 3
        assert len(psutil.Process(daemon.process.pid).children()) == 2  # The other is the home.
        assert daemon.metric("swallowd_camera_process_resident_memory_bytes") > 1e7
        assert ("USB SCP overflow" if "counter" in faults[-1] else "is on USB 2") in daemon.log
        assert "SDK" in daemon.log.upper()
    jsonschema.validate(heard, {"items": SCHEMA})


@pytest.mark.parametrize("fault", ["absent", "refuses", "silent until reset"])
def test_a_camera_that_fails_from_boot_is_picked_up_later(rs, stage, fault):
    stage.set("fault", fault)
    with stage.run("camera,impatient") as daemon, hearing(daemon.endpoint) as heard:
        heard.wait_for(state="camera_fault")
        eventually(lambda: any(line.startswith("fired") for line in stage.camera_log()))
        if "until" not in fault:
            stage.clear("fault")
        heard.wait_for(state="watching")
        assert [m["state"] for m in daemon.stored() if "state" in m][:2] == ["starting", "camera_fault"]


def test_it_stops_although_the_sdk_hangs(rs, stage):
    with stage.run("camera") as daemon:
        eventually(lambda: daemon.metric("swallowd_frames_total"))
        stage.set("fault", "hung")
        eventually(lambda: "fired hung" in stage.camera_log())
        daemon.process.terminate()
        assert daemon.wait() == 0


def test_overload_sheds_windows_before_frames_and_says_so(stage):
    with stage.run("overload", source=SIMULATOR, buffer_frames=90) as daemon, hearing(daemon.endpoint) as heard:
        heard.wait_for(state="watching")
        stage.set("overload", "")
        assert "overloaded" in heard.wait_for(state="camera_fault")["detail"]
        eventually(lambda: daemon.metric("swallowd_windows_shed_total") > 5)
        stage.clear("overload")
        heard.wait_for(state="watching")
        assert daemon.metric("swallowd_frames_dropped_total", "ring") == 0
        assert "overloaded" in daemon.log


def test_a_failed_gpu_ends_the_process_and_a_stale_engine_is_rebuilt(stage, tmp_path):
    env = {"CACHE_DIRECTORY": str(tmp_path / "cache")}
    for fault, words in (("poisoned", "cudaErrorIllegalAddress"), ("nan", "not numbers")):
        stage.clear("gpu")
        with stage.run("gpu", source=SIMULATOR, env=env) as daemon, hearing(daemon.endpoint) as heard:
            heard.wait_for(state="watching", runtime="tensorrt")
            stage.set("gpu", fault)
            assert daemon.wait() == 1
        assert words in daemon.log.splitlines()[-1]
        assert ("cached TensorRT engine does not load" in daemon.log) == (fault == "nan")
        (engine,) = tmp_path.glob("cache/engines/*")
        assert engine.read_bytes().startswith(b"plan")
        engine.write_bytes(b"from the last JetPack")


def history(stage):
    return [json.loads(line) for line in swallowd("history", "--config", stage.config, "--json").stdout.splitlines()]


def test_a_boot_in_1970_corrupts_neither_order_nor_durations(stage):
    began_s = time.time()
    stage.set("clock", 60 - began_s)
    with stage.run("wall_clock", source=SIMULATOR) as daemon, hearing(daemon.endpoint) as heard:
        assert heard.wait_for(state="watching")["time"].startswith("1970")
        stage.set("clock", 0)
        assert heard.wait_for(lambda m: "clock_step_s" in m)["clock_step_s"] == pytest.approx(began_s, abs=70)
        assert daemon.metric("swallowd_clock_steps_total") == 1
        stored = daemon.stored()
        daemon.process.terminate()
        daemon.wait()
    assert [message["seq"] for message in stored] == [1, 2, 3]
    assert all(0 <= b[key] - a[key] < 60 for a, b in pairwise(heard) for key in ("clock_s", "stream_s"))
    spans = history(stage)
    assert [span["state"] for span in spans] == ["starting", "watching", "watching", "down"]
    assert all(began_s < from_rfc3339(span["time"]) < time.time() and 0 <= span["seconds"] < 60 for span in spans)


def test_on_a_full_disk_publishing_goes_on_and_all_is_stored_once_there_is_room(stage):
    with stage.run("chatter", source=SIMULATOR) as daemon, hearing(daemon.endpoint) as heard:
        first = heard.wait_for(type="swallow")
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (1000, -1))
        heard.wait_for(type="swallow", seq=None)
        assert "Check the disk" in heard.wait_for(lambda m: m.get("journal_problem"))["journal_problem"]
        assert daemon.metric("swallowd_journal_failing") == 1
        assert daemon.metric("swallowd_journal_failures_total") > 0
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (-1, -1))
        heard.wait_for(lambda m: m["type"] == "swallow" and m["seq"])
        heard.wait_for(type="status", journal_problem=None)
        sent, stored = [m for m in heard if "seq" in m], daemon.stored()
        assert daemon.metric("swallowd_journal_failing") == 0
    assert [m["id"] for m in sent] == [m["id"] for m in stored[sent[0]["seq"] - 1 :][: len(sent)]]
    assert all(m == stored[m["seq"] - 1] for m in sent if m["seq"])
    assert [(m["journal"], m["seq"]) for m in stored] == [(first["journal"], i + 1) for i in range(len(stored))]
    assert daemon.log.count("Messages cannot be stored") == 1


@contextmanager
def locked(stage):
    with ExitStack() as stack:
        for name in ("journal.sqlite", "care.sqlite"):
            eventually((stage.state / name).exists)
            stack.enter_context(closing(sqlite3.connect(stage.state / name, timeout=60))).execute("BEGIN IMMEDIATE")
        yield


@contextmanager
def stalled(stage):
    stage.set("stall", "")
    yield
    stage.clear("stall")
    assert (stage.folder / "stalled-journal").exists()


@pytest.mark.parametrize("trouble", [locked, stalled])
def test_a_minute_without_the_journal_costs_no_frame_and_no_event(rs, stage, trouble):
    followed = []
    with stage.run("camera,stalls") as daemon, hearing(daemon.endpoint) as heard:
        client = Client(daemon.endpoint, daemon.replay_endpoint, position=0)
        threading.Thread(target=lambda: [followed.append(item) for item in client], daemon=True).start()
        start_s = heard.wait_for(type="candidate")["end_s"]
        with trouble(stage):
            for seconds in (30, 60):
                status = heard.wait_for(lambda m, seconds=seconds: m.get("stream_s", 0) > start_s + seconds)
            assert ("cannot be stored" in status["journal_problem"], daemon.get("/healthz")[0]) == (True, 200)
            assert daemon.metric("swallowd_journal_held_messages") >= 7
        last = heard.wait_for(lambda m: m["type"] == "candidate" and m["seq"])
        eventually(lambda: last in followed)
        stored, metrics = daemon.stored(), daemon.metrics()

    def events(messages):
        ids = [m["id"] for m in messages if isinstance(m, dict) and m["type"] == "candidate"]
        return ids[: ids.index(last["id"])]

    assert events(heard) == events(followed) == events(stored)
    assert len(set(events(stored))) == len(events(stored))
    assert sum(m["type"] == "candidate" and not m["seq"] for m in heard) >= 7
    assert metrics["swallowd_frames_dropped_total", "ring"] == metrics["swallowd_windows_shed_total",] == 0
    assert {m["state"] for m in stored if "state" in m} == {"starting", "watching"}
    jsonschema.validate(heard, {"items": SCHEMA})


@pytest.mark.parametrize(("how", "seconds"), [("stopped", 10), ("slept", 8 * 3600)])
def test_time_when_the_process_did_not_run_is_recorded_as_down(rs, stage, how, seconds):
    stage.set("slept", 0)
    keys = {"source": SIMULATOR} if how == "slept" else {}
    with stage.run("camera,sleeps", **keys) as daemon, hearing(daemon.endpoint) as heard:
        heard.wait_for(lambda status: status["stream_s"] > 1, state="watching")
        began_s = time.time()
        if how == "slept":
            stage.set("slept", seconds)
        else:
            daemon.process.send_signal(signal.SIGSTOP)
            time.sleep(seconds)
            assert history(stage)[-1]["state"] == "down"
            daemon.process.send_signal(signal.SIGCONT)
        assert "stopped, or the computer slept" in heard.wait_for(lambda m: "gap" in m)["detail"]
        heard.wait_for(lambda status: status["stream_s"] > seconds, state="watching")
        assert daemon.metric("swallowd_clock_steps_total") == daemon.metric("swallowd_windows_shed_total") == 0
        spans = history(stage)
    down = next(span for span in spans if span["state"] == "down")
    assert (from_rfc3339(down["time"]), down["seconds"]) == (
        pytest.approx(began_s, abs=2),
        pytest.approx(seconds, abs=3),
    )
    assert sum(span["seconds"] for span in spans if span["state"] == "watching") < 9


def test_a_journal_damaged_in_use_is_kept_and_a_new_one_takes_over(stage):
    with stage.run("chatter", source=SIMULATOR) as daemon, hearing(daemon.endpoint) as heard:
        old = heard.wait_for(lambda m: m.get("seq", 0) > 100)["journal"]
        with closing(sqlite3.connect(stage.state / "journal.sqlite", timeout=60)) as db:
            eventually(lambda: db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0)
        with (stage.state / "journal.sqlite").open("r+b") as file:
            file.seek(7 * 4096)
            file.write(b"\xff" * 8192)
        assert "cannot be read" in daemon.ask({"since": 0})["error"]
        status = heard.wait_for(lambda m: m.get("journal_problem"))
        assert (status["journal"] != old, "journal-damaged-1.sqlite" in status["journal_problem"]) == (True, True)
        heard.wait_for(type="swallow", journal=status["journal"])
        assert daemon.stored()[0]["seq"] == 1
        assert daemon.metric("swallowd_damaged_files") == 1
    assert b"\xff" * 8192 in (stage.state / "journal-damaged-1.sqlite").read_bytes()
    numbers = [(m["journal"], m["seq"]) for m in heard if "seq" in m]
    assert len(set(numbers)) == len(numbers)
