"""The base install outside the checkout: from a wheel on Python 3.10, and from a git URL on 3.15. Neither is pinned."""

import ctypes.util
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import ROOT, Daemon, events, eventually, write_config
from swallow_core.recordings.video_writer import VideoWriter
from swallow_vfss.phantom.study import Phantom
from swallow_vfss.study import PHANTOM_MARK


def call(*command, cwd=None):
    # Without the tests' own cache folder, so that pip finds what it has already downloaded.
    env = {name: value for name, value in os.environ.items() if name != "XDG_CACHE_HOME"}
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, cwd=cwd, env=env)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_the_demo_finds_swallows_and_recordings_and_videos_are_read(way, tmp_path, lacking, meal):
    version, variable = ("3.10", "PYTHON_310") if way == "wheel" else ("3.15", "PYTHON_315")
    python = os.environ.get(variable, f"python{version}")
    if not shutil.which(python) or subprocess.run([python, "--version"], capture_output=True).returncode:
        lacking(f"Install python{version}, or name it in {variable}.")
    if way == "wheel":
        call(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
        (requirement,) = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        requirement = f"git+file://localhost{ROOT}"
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
    if way == "git":  # pip has built the same wheel from it.
        return

    scene = "sim:meal,people=800001,seconds=8,conditions=paper"
    results = [
        subprocess.run([programs / "swallow-model", *words], capture_output=True, text=True, cwd=tmp_path)
        for words in (["evaluate", scene], ["train", scene, "--out", "model"])
    ]
    assert "No pass for simulated input" in results[0].stdout
    assert ".[train]" in results[1].stderr

    (tmp_path / "pyrealsense2.py").unlink()
    recordings = {meal: 420}
    if samples := os.environ.get("SWALLOWD_SAMPLES"):
        recordings[Path(samples, "mannequin")] = 90
        if ctypes.util.find_library("usb-1.0"):
            recordings[Path(samples, "d435-office.bag")] = 2
    for path, frames in recordings.items():
        assert f"read {frames} frames" in call(programs / "swallowd", "analyze", path, cwd=tmp_path)
        config = write_config(tmp_path, source={"kind": "recording", "path": str(path), "loop": True})
        with Daemon(programs / "swallowd", "run", "--config", config, cwd=tmp_path) as daemon:
            eventually(lambda frames=frames: (daemon.metric("swallowd_frames_total") or 0) > min(frames, 100))

    call(
        programs / "pip",
        "install",
        "--no-compile",
        f"swallowd[vfss] @ {requirement.as_uri()}",
    )
    phantom = Phantom(800_001)
    with VideoWriter(tmp_path / "study.mp4", phantom.fps, PHANTOM_MARK) as writer:
        for frame in phantom.frames():
            writer.write(frame)
    verdict = json.loads(call(programs / "swallow-vfss", "read", "study.mp4", "--json", cwd=tmp_path))
    assert verdict["verdict"] == "positive"

    shutil.copy(meal, tmp_path / "lunch.mcap")
    (tmp_path / "ratings.csv").write_text("video,A,B\n1,yes,yes\n2,no,no\n")
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    ending = "print([[event.end_s for event in one.events] for one in (analysis, streamed)])"
    *_, verdict, kappa, ends_s = call(
        programs / "python", "-c", "".join([*examples, ending]), cwd=tmp_path
    ).splitlines()
    printed = call(programs / "swallowd", "analyze", "lunch.mcap", "--json", cwd=tmp_path).splitlines()
    assert json.loads(ends_s) == [[event[2] for event in events(map(json.loads, printed))]] * 2 != [[], []]
    assert (verdict.split()[0], kappa) == ("positive", "1.0")
