"""What an admin does over the months, as root in the machine that check_systemd.py boots. Standard library only."""

import json
import os
import re
import shutil
import signal
import subprocess
import threading
import time
import traceback
import urllib.request
from contextlib import contextmanager
from pathlib import Path

FIRST, SECOND = "swallowd@room-12", "swallowd@room-13"
CONFIG, CURRENT = Path("/etc/swallowd/room-12.yaml"), Path("/opt/swallowd/current")
SETTINGS = """
device: room-12
source: {kind: recording, path: /src/empty, fps: 10, loop: true}
state_dir: /var/lib/swallowd/room-12
http: {listen: "127.0.0.1:9556"}
"""


def run(*command, check=True):
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert not (check and result.returncode), result.stdout
    return result


def install(source, *arguments, check=True):
    return run(f"/src/{source}/scripts/install", "--no-training", *arguments, check=check)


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


def sees_the_empty_chair():
    return eventually(lambda: metric('state{state="no_subject"}'))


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


def upgrade_from_the_first_release():
    CONFIG.parent.mkdir()
    CONFIG.write_text(SETTINGS)
    Path("/src/pins.txt").write_text("av<19\n")
    run("env", "PIP_CONSTRAINT=/src/pins.txt", "/src/released/scripts/install", "room-12")
    sees_the_empty_chair()
    before, pid = journal(), show(FIRST, "MainPID")
    install("new", "room-12")
    eventually(Path("/var/lib/swallowd/room-12/before-upgrade/care.sqlite").exists)
    eventually(lambda: metric("home_silent_seconds") < 6)
    assert (show(FIRST, "ActiveState"), show(FIRST, "MainPID") != pid) == ("active", True)
    after = journal()
    assert after[: len(before)] == before
    assert (after[-1]["journal"], "id" in after[-1]) == (before[0]["journal"], True)


def roll_back_and_forward():
    before = journal()
    for is_new in (False, True):
        if not is_new:  # The changelog's step.
            run("systemctl", "stop", FIRST)
            run("sh", "-c", "cd /var/lib/swallowd/room-12 && rm care.sqlite* && mv before-upgrade/care.sqlite .")
        install("new", "--roll-back")
        run("systemctl", "start", FIRST)
        sees_the_empty_chair()
        after = journal()
        assert (after[: len(before)] == before, "id" in after[-1]) == (True, is_new)
        assert ("nvidia-modprobe" in show(FIRST, "ExecStartPre")) == is_new


def a_second_instance():
    pid, release = show(FIRST, "MainPID"), CURRENT.readlink()
    install("new", "room-13")
    assert (show(FIRST, "MainPID"), CURRENT.readlink(), show(SECOND, "ActiveState")) == (pid, release, "active")
    eventually(lambda: "No RealSense camera is plugged in" in run("journalctl", "-u", SECOND).stdout)
    eventually(lambda: metric('state{state="camera_fault"}', 9558))


def a_home_for_the_second_instance():
    install("new", "--home")
    home = ["--config", "/etc/swallowd/home/home.yaml"]
    invitation = run("swallowd", "invite", *home).stdout.strip()
    run("swallowd", "pair", invitation, "--config", "/etc/swallowd/room-13.yaml")
    eventually(lambda: metric('home_monitor_up{monitor="room-13"}', 9555))
    assert "room-13 answers" in run("runuser", "-u", "swallowd", "--", "swallowd", "doctor", *home, check=False).stdout
    run("systemctl", "reload", "swallowd-home")
    eventually(lambda: "Reloaded" in run("journalctl", "-u", "swallowd-home").stdout)
    run("systemctl", "disable", "--now", "swallowd-home")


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
    sees_the_empty_chair()
    pid = show(FIRST, "MainPID")
    os.kill(int(pid), signal.SIGSTOP)
    eventually(lambda: show(FIRST, "NRestarts") == "1" and show(FIRST, "ActiveState") == "active")
    assert "Watchdog timeout" in run("journalctl", "-u", FIRST).stdout
    sees_the_empty_chair()
    text = run("runuser", "-u", "swallowd", "--", "swallowd", "history", "--json", "--config", CONFIG).stdout
    assert [span for span in map(json.loads, text.splitlines()) if span["state"] == "down"][-1]["seconds"] > 15


def upgrades_that_fail():
    pid, release = show(FIRST, "MainPID"), CURRENT.readlink()
    shutil.copytree("/src/new", "/src/later")
    with Path("/src/later/daemon/swallow_daemon/__init__.py").open("a") as file:
        file.write("# A later release.\n")
    (refused := CONFIG.with_name("a-room.yaml")).write_text("no_longer_a_key: 1")
    assert "failed its check" in install("later", "room-12", check=False).stdout
    assert (show(FIRST, "MainPID"), CURRENT.readlink()) == (pid, release)
    refused.unlink()

    # Only the release that is in use may start.
    (override := Path("/etc/systemd/system/swallowd@.service.d/check.conf")).parent.mkdir()
    override.write_text(f"[Service]\nExecStartPre=/bin/sh -c 'readlink {CURRENT} | grep -q {release}'")
    assert "the earlier one is back" in install("later", "room-12", check=False).stdout
    assert (CURRENT.readlink(), show(FIRST, "ActiveState"), show(SECOND, "ActiveState")) == (release, *["active"] * 2)
    override.unlink()


def an_upgrade_of_both_instances():
    pids, release = {show(unit, "MainPID") for unit in (FIRST, SECOND)}, CURRENT.readlink()
    install("later", "room-12")
    assert not pids & {show(unit, "MainPID") for unit in (FIRST, SECOND)}
    assert CURRENT.with_name("previous").readlink() == release
    assert len(list(Path("/opt/swallowd/releases").iterdir())) == 2
    sees_the_empty_chair()


def a_first_install():
    run("systemctl", "disable", "--now", FIRST, SECOND)
    for folder in ("/etc/swallowd", "/var/lib/swallowd", "/var/cache/swallowd-engines"):
        shutil.rmtree(folder)
    # The environment that was built is kept, since building one takes many minutes here.
    for link in Path("/opt/swallowd").iterdir():
        if link.is_symlink():
            link.unlink()
    run("userdel", "swallowd")
    install("later", "room-13")
    eventually(lambda: metric('state{state="camera_fault"}'))
    doctor = ["swallowd", "doctor", "--config", "/etc/swallowd/room-13.yaml"]
    lines = run("runuser", "-u", "swallowd", "--", *doctor, check=False).stdout.splitlines()
    assert [line.split()[1] for line in lines if line.startswith("PROBLEM")] == ["camera"], lines


STEPS = (
    upgrade_from_the_first_release,
    roll_back_and_forward,
    a_second_instance,
    a_home_for_the_second_instance,
    readiness_and_the_gpu_helper,
    reload,
    the_watchdog,
    upgrades_that_fail,
    an_upgrade_of_both_instances,
    a_first_install,
)

if __name__ == "__main__":
    print(run("systemctl", "--version").stdout.splitlines()[0], "under", run("systemd-detect-virt").stdout.strip())
    failed = 0
    for step in STEPS:
        began_s = time.monotonic()
        try:
            step()
        except Exception:  # A run takes too long to stop at the first failure.
            print(run("journalctl", "--lines", "40").stdout, traceback.format_exc())
            failed += 1
        else:
            print(f"ok: {step.__name__.replace('_', ' ')}, in {time.monotonic() - began_s:.0f} s")
    print(f"{failed} steps failed." if failed else "All steps passed.")
