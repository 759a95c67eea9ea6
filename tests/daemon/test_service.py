"""The real daemon process."""

import json
import resource
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import zmq

from helpers import CPU_RUNTIME, SWALLOWD, Daemon, connected, events, eventually, messages_of, swallowd, write_config

pytestmark = pytest.mark.live

SIMULATOR = {"kind": "simulator", "seed": 800_001}


def run(config, **options):
    return Daemon(SWALLOWD, "run", "--config", config, **options)


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    config = write_config(tmp_path_factory.mktemp("daemon"), source=SIMULATOR)
    with run(config) as running:
        running.config = config
        eventually(lambda: running.metrics().get(("swallowd_events_total", "swallow")))
        yield running


def test_run_and_analyze_find_the_same_events(tmp_path, meal):
    with run(write_config(tmp_path, source={"kind": "recording", "path": str(meal)}, buffer_frames=600)) as daemon:
        heard = daemon.hear_to_the_end()
        assert daemon.process.returncode == 0
    assert events(heard) == events(messages_of(swallowd("analyze", meal, "--json"))) != []
    assert {message["device"] for message in heard} == {"room-12"}
    assert sum(message["type"] == "status" and "seq" not in message for message in heard) >= 5


def test_metrics_and_health(daemon):
    metrics = daemon.metrics()
    assert metrics["swallowd_frames_total",] > 60
    assert (metrics["swallowd_state", "watching"], metrics["swallowd_state", "obscured"]) == (1, 0)
    assert metrics["swallowd_frames_dropped_total", "source"] == metrics["swallowd_events_total", "candidate"] == 0
    for stage in ("finder", "filters", "crop", "window", "network"):
        assert metrics["swallowd_stage_duration_seconds_sum", stage] > 0
    assert any(key[0] == "swallowd_info" and CPU_RUNTIME in key for key in metrics)
    assert any(key[0] == "swallowd_info" and "int16" in key for key in metrics) == (CPU_RUNTIME == "numba")
    assert daemon.get("/healthz") == (200, '{"healthy": true, "state": "watching"}')
    assert daemon.get("/metrics", Host="another.example")[0] == 403
    assert daemon.get("/nothing")[0] == 404


def test_replay(daemon):
    answer = daemon.ask({"since": 1})
    assert [message["seq"] for message in answer["messages"]][:2] == [2, 3]
    assert (answer["more"], answer["missing"], answer["journal"]) == (False, [], answer["messages"][0]["journal"])
    for request in ({"since": 10**30}, {"since": -1}, {"since": "1"}, {"since": True}, [], b"\xff", b"[" * 1000):
        assert "error" in daemon.ask(request)
    assert daemon.ask({"since": 1})["messages"][0] == answer["messages"][0]


def test_listen(daemon):
    from_the_start = ["--json", "--since", "0", "--replay", daemon.replay_endpoint]
    for options, expected in (([], "room-12 (simulated)"), (from_the_start, '"state": "starting"')):
        with subprocess.Popen([SWALLOWD, "listen", daemon.endpoint, *options], stdout=subprocess.PIPE) as listener:
            assert expected in listener.stdout.readline().decode()
            listener.terminate()


def test_listen_says_when_nothing_is_heard(tmp_path):
    with subprocess.Popen([SWALLOWD, "listen", f"ipc://{tmp_path}/none"], stderr=subprocess.PIPE) as listener:
        assert b"not monitoring" in listener.stderr.readline()
        listener.terminate()


def test_its_state_is_private_and_holds_no_frames(daemon):
    assert resource.prlimit(daemon.process.pid, resource.RLIMIT_CORE) == (0, 0)
    assert int(Path(f"/proc/{daemon.process.pid}/coredump_filter").read_text(), 16) == 0
    state = daemon.config.with_name("state")
    assert not any(path.stat().st_mode & 0o077 for path in (state, *state.iterdir()))
    assert [path for path in state.rglob("*") if ".sqlite" not in path.name and path.stat().st_size > 999] == []


def test_a_clash_of_folder_or_port_is_named(daemon, tmp_path):
    taken_port = write_config(tmp_path, source=SIMULATOR, events={"endpoint": daemon.endpoint})
    for config, message in ((daemon.config, "its own state_dir"), (taken_port, "Change events.endpoint")):
        result = subprocess.run([SWALLOWD, "run", "--config", config], capture_output=True, text=True, timeout=90)
        assert (result.returncode, message in result.stderr.splitlines()[-1]) == (1, True)


def test_a_second_instance_runs_beside_the_first_but_cannot_take_its_socket_file(daemon, tmp_path):
    events = {"endpoint": f"ipc://{tmp_path}/a", "replay_endpoint": f"ipc://{tmp_path}/b"}
    with run(write_config(tmp_path, device="room-13", source=SIMULATOR, events=events)) as second:
        assert [one.stored()[0]["device"] for one in (daemon, second)] == ["room-12", "room-13"]
        third = write_config(tmp_path, state_dir="other", source=SIMULATOR, events=events)
        result = subprocess.run([SWALLOWD, "run", "--config", third], capture_output=True, text=True, timeout=90)
        assert "already in use. Change events.endpoint" in result.stderr
        assert second.stored()


def test_sigterm_stops_it_cleanly_and_seq_carries_on(tmp_path):
    config, journals = write_config(tmp_path, source=SIMULATOR | {"script": "rest"}), set()
    for expected in ([1, 2], [1, 2, 3, 4]):
        with run(config) as daemon:
            eventually(lambda daemon=daemon: daemon.get("/healthz")[0] == 200)
            answer = daemon.ask({"since": 0})
            daemon.process.send_signal(signal.SIGTERM)
            assert daemon.process.wait(30) == 0
        assert [message["seq"] for message in answer["messages"]] == expected
        journals.add(answer["journal"])
    assert len(journals) == 1


def test_without_a_camera_it_stays_up_and_says_so(rs, tmp_path):
    with run(write_config(tmp_path, source={"serial": "none-such"})) as daemon:
        with connected(zmq.SUB, daemon.endpoint) as subscriber:
            eventually(lambda: "plugged in" in (json.loads(subscriber.recv_multipart()[1])["detail"] or ""))
        assert daemon.get("/healthz") == (503, '{"healthy": false, "state": "camera_fault"}')
        daemon.process.terminate()
        assert daemon.process.wait(30) == 0


def test_the_watchdog_is_fed_until_the_pipeline_hangs(stage, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        env = {"NOTIFY_SOCKET": str(tmp_path / "notify")}
        with stage.run("hangs", source=SIMULATOR, buffer_frames=30, env=env) as daemon:
            systemd.settimeout(60)
            assert systemd.recv(99) == b"READY=1"
            assert systemd.recv(99).startswith(b"WATCHDOG=1\nSTATUS=")
            # Capture goes on without the pipeline, and its drops are counted.
            eventually(lambda: "stuck" in daemon.get("/healthz")[1])
            assert daemon.metrics()["swallowd_frames_dropped_total", "ring"] > 0
            systemd.settimeout(0)
            with pytest.raises(BlockingIOError):
                list(iter(lambda: systemd.recv(99), None))
            systemd.settimeout(2)
            with pytest.raises(TimeoutError):
                systemd.recv(99)


def test_importing_the_service_runs_no_kernel():
    """One that ran would load SciPy's BLAS, which takes 30 MB, before the service can keep it out."""
    script = "import sys, swallow_daemon.service; assert 'scipy.linalg' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
