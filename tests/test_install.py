"""The base install outside the checkout: from a wheel on Python 3.10, and from a git URL."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from helpers import ROOT, Daemon, events


def call(*command, cwd=None):
    # Without the tests' own cache folder, so that pip finds what it has already downloaded.
    env = {name: value for name, value in os.environ.items() if name != "XDG_CACHE_HOME"}
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, cwd=cwd, env=env)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_the_demo_finds_swallows_and_a_plain_subscriber_hears_them(way, tmp_path, lacking):
    python = os.environ.get("PYTHON_310", "python3.10") if way == "wheel" else sys.executable
    if not shutil.which(python) or subprocess.run([python, "--version"], capture_output=True).returncode:
        lacking("Install python3.10, or name it in PYTHON_310.")
    if way == "wheel":
        call(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
        (requirement,) = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        requirement = f"git+{ROOT.as_uri()}"
    else:
        lacking("This is not a git checkout.")
    call(python, "-m", "venv", tmp_path / "venv")
    programs = tmp_path / "venv/bin"
    call(programs / "pip", "install", "--no-compile", requirement)
    assert "torch" not in call(programs / "pip", "list")

    # As on a machine without libusb.
    (tmp_path / "pyrealsense2.py").write_text("raise ImportError('libusb-1.0.so.0')")
    with Daemon(
        programs / "swallowd", "demo", "--seconds", 15, cwd=tmp_path, env={"PYTHONPATH": str(tmp_path)}
    ) as demo:
        heard = events(demo.hear_to_the_end())
        printed = demo.process.stdout.read()
    found, true = re.search(r"Found (\d+) of (\d+) simulated swallows, with 0 false alarms", printed).groups()
    assert int(found) == int(true) > 0
    assert int(found) <= len(heard) == printed.count(" swallow until ")

    scene = "sim:meal,people=800001,seconds=8,conditions=paper"
    results = [
        subprocess.run([programs / "swallow-model", *words], capture_output=True, text=True, cwd=tmp_path)
        for words in (["evaluate", scene], ["train", scene, "--out", "model"])
    ]
    assert "No pass for simulated input" in results[0].stdout
    assert ".[train]" in results[1].stderr
