"""What an admin does over the months, as root in the machine that check_systemd.py boots. Standard library only."""

import json
import os
import re
import shutil
import signal
import subprocess
import threading
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

FIRST, SECOND = "swallowd@room-12", "swallowd@room-13"
CONFIG, CURRENT = Path("/etc/swallowd/room-12.yaml"), Path("/opt/swallowd/current")
SIMULATOR = "device: room-12\nsource: {kind: simulator, seed: 800001}\nstate_dir: /var/lib/swallowd/room-12\n"


def run(*command, check=True):
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert not (check and result.returncode), result.stdout
    return result


def install(source, *arguments, check=True):
    return run(f"/src/{source}/scripts/install", *arguments, check=check)


def show(unit, name):
    return run("systemctl", "show", "--value", "--property", name, unit).stdout.strip()


def eventually(condition):
    deadline = time.monotonic() + 600
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.5)
    return value


def metric(name, port=9556):
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as response:
        found = re.search(rf"^swallowd_{re.escape(name)} (\S+)", response.read().decode(), re.MULTILINE)
    return found and float(found[1])


def watching():
    return eventually(lambda: metric('state{state="watching"}'))


@contextmanager
def listening():
    """Every message so far and from now on, through the installed client."""
    heard = []
    with subprocess.Popen(["swallowd", "listen", "--json", "--since", "0"], stdout=subprocess.PIPE) as process:
        threading.Thread(
            target=lambda: [heard.append(json.loads(line)) for line in process.stdout], daemon=True
        ).start()
        try:
            eventually(lambda: any("seq" not in message for message in heard))
            yield heard
        finally:
            process.terminate()


def journal():
    with listening() as heard:
        return [message for message in heard if message.get("seq")]


def variant(name, path, addition):
    """A later release, with this at the end of one file."""
    shutil.copytree("/src/new", f"/src/{name}")
    with Path("/src", name, path).open("a") as file:
        file.write(addition)


def upgrade_from_the_first_release():
    CONFIG.parent.mkdir()
    CONFIG.write_text(SIMULATOR + "# The ports are the defaults: :5556\n")
    install("released", "room-12")
    eventually(lambda: metric('events_total{type="swallow"}'))
    before, pid = journal(), show(FIRST, "MainPID")
    install("new", "room-12")
    assert (show(FIRST, "ActiveState"), show(FIRST, "MainPID") != pid) == ("active", True)
    after = journal()
    assert after[: len(before)] == before
    assert (after[-1]["journal"], "id" in after[-1]) == (before[0]["journal"], True)


def roll_back_and_forward():
    before = journal()
    for is_new in (False, True):
        install("new", "--roll-back")
        watching()
        after = journal()
        assert (after[: len(before)] == before, "id" in after[-1]) == (True, is_new)
        assert ("nvidia-modprobe" in show(FIRST, "ExecStartPre")) == is_new


def a_second_instance():
    pid, release = show(FIRST, "MainPID"), CURRENT.readlink()
    install("new", "room-13")
    assert (show(FIRST, "MainPID"), CURRENT.readlink(), show(SECOND, "ActiveState")) == (pid, release, "active")
    eventually(lambda: "No RealSense camera is plugged in" in run("journalctl", "-u", SECOND).stdout)
    eventually(lambda: metric('state{state="camera_fault"}', 9558))


def readiness_and_the_gpu_helper():
    helper = Path("/usr/bin/nvidia-modprobe")
    helper.write_text('#!/bin/sh\necho "$* $(id -u) $(grep NoNewPrivs /proc/self/status)" >/run/helper\nexit 1\n')
    helper.chmod(0o755)
    run("systemctl", "restart", FIRST)
    assert metric("frames_total") is not None  # It answers as soon as systemd calls it started.
    assert Path("/run/helper").read_text().split() == ["-u", "-c", "0", "0", "NoNewPrivs:", "0"]
    helper.unlink()
    engines = "from swallow_core.places import *; print(engine_dir())"
    assert run("runuser", "-u", "swallowd", "--", "/opt/swallowd/bin/python", "-c", engines).stdout.endswith(
        "d-engines\n"
    )


def reload():
    pid = show(FIRST, "MainPID")
    CONFIG.write_text(CONFIG.read_text().replace("device: room-12", "device: lounge"))
    run("systemctl", "reload", FIRST)
    eventually(lambda: journal()[-1]["device"] == "lounge")
    assert show(FIRST, "MainPID") == pid


def the_watchdog():
    watching()
    pid = show(FIRST, "MainPID")
    os.kill(int(pid), signal.SIGSTOP)
    eventually(lambda: show(FIRST, "NRestarts") == "1" and show(FIRST, "ActiveState") == "active")
    assert "Watchdog timeout" in run("journalctl", "-u", FIRST).stdout
    watching()
    text = run("runuser", "-u", "swallowd", "--", "swallowd", "history", "--json", "--config", CONFIG).stdout
    assert [span for span in map(json.loads, text.splitlines()) if span["state"] == "down"][-1]["seconds"] > 15


def a_disk_frozen_for_a_minute():
    pid = show(FIRST, "MainPID")
    with listening() as heard:
        run("fsfreeze", "--freeze", "/var/lib/swallowd")
        time.sleep(60)
        held = metric("journal_held_messages")
        run("fsfreeze", "--unfreeze", "/var/lib/swallowd")
        eventually(lambda: not metric("journal_held_messages"))
        time.sleep(3)
    ids = [message["id"] for message in heard if "id" in message]
    assert ids == [message["id"] for message in journal() if "id" in message][: len(ids)]
    assert (held > 0, show(FIRST, "MainPID")) == (True, pid)
    assert metric('frames_dropped_total{where="ring"}') == metric("windows_shed_total") == 0
    print(f"{held:.0f} messages were held.")


def upgrades_that_fail():
    pid, release = show(FIRST, "MainPID"), CURRENT.readlink()
    variant("unreadable", "core/swallow_core/video_files.py", "\nopen_video = None\n")
    assert "failed its check" in install("unreadable", "room-12", check=False).stdout
    assert (show(FIRST, "MainPID"), CURRENT.readlink()) == (pid, release)
    variant("unstartable", "daemon/swallow_daemon/service.py", "\nService = None\n")
    assert "the earlier one is back" in install("unstartable", "room-12", check=False).stdout
    assert (CURRENT.readlink(), show(FIRST, "ActiveState"), show(SECOND, "ActiveState")) == (
        release,
        "active",
        "active",
    )


def an_upgrade_of_both_instances():
    pids, release = {show(unit, "MainPID") for unit in (FIRST, SECOND)}, CURRENT.readlink()
    variant("later", "daemon/swallow_daemon/__init__.py", "# Later.\n")
    install("later", "room-12")
    assert not pids & {show(unit, "MainPID") for unit in (FIRST, SECOND)}
    assert (CURRENT.with_name("previous").readlink(), len(list(Path("/opt/swallowd/releases").iterdir()))) == (
        release,
        2,
    )
    watching()


def a_first_install():
    run("systemctl", "disable", "--now", FIRST, SECOND)
    for folder in ("/opt/swallowd", "/etc/swallowd", "/var/cache/swallowd", "/var/cache/swallowd-engines"):
        shutil.rmtree(folder)
    run("userdel", "swallowd")
    install("new", "room-14")
    eventually(lambda: metric('state{state="camera_fault"}'))
    doctor = ["swallowd", "doctor", "--config", "/etc/swallowd/room-14.yaml"]
    lines = run("runuser", "-u", "swallowd", "--", *doctor, check=False).stdout.splitlines()
    assert [line.split()[1] for line in lines if line.startswith("PROBLEM")] == ["camera"], lines


STEPS = (
    upgrade_from_the_first_release,
    roll_back_and_forward,
    a_second_instance,
    readiness_and_the_gpu_helper,
    reload,
    the_watchdog,
    a_disk_frozen_for_a_minute,
    upgrades_that_fail,
    an_upgrade_of_both_instances,
    a_first_install,
)

if __name__ == "__main__":
    print(run("systemctl", "--version").stdout.splitlines()[0], "under", run("systemd-detect-virt").stdout.strip())
    for step in STEPS:
        began_s = time.monotonic()
        try:
            step()
        except Exception:
            print(run("journalctl", "--lines", "60").stdout)
            raise
        print(f"ok: {step.__name__.replace('_', ' ')}, in {time.monotonic() - began_s:.0f} s")
    print("All steps passed.")
