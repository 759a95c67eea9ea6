"""aarch64 under emulation, against this machine."""

import json
import os
import subprocess
import sys

import debian
import pytest

from helpers import ROOT, events, messages_of, swallowd

FILTER = """
import hashlib, itertools, platform, sys
from pathlib import Path
from swallow_core.recordings import open_recording
from swallow_kernels import DepthFilter
depth_filter = DepthFilter(width=640, height=480, focal_px=385.0, baseline_mm=50.0, depth_unit_m=0.001)
digest = hashlib.sha256()
for frame in itertools.islice(open_recording(Path(sys.argv[1])).frames(), 60):
    digest.update(depth_filter.apply(frame.depth).tobytes())
print(platform.machine(), digest.hexdigest())
"""


def test_the_filters_and_analyze_give_what_they_give_here(tmp_path, meal):
    root, packages = tmp_path / "root", tmp_path / "packages"
    debian.bootstrap(root, ("python3", "libstdc++6", "libgomp1"), "--variant=extract", "--arch=arm64")
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT], check=True, capture_output=True
    )
    wanted = debian.requirements(tmp_path, "aarch64", debian.PYTHON)
    debian.pip("install", "aarch64", "--no-deps", "--target", packages, "-r", wanted, *tmp_path.glob("*.whl"))

    def emulated(*arguments):
        command = ["qemu-aarch64-static", "-cpu", "cortex-a76", "-L", root, root / "usr/bin/python3.11", *arguments]
        env = {"PYTHONPATH": packages, "PYTHONHOME": root / "usr", "HOME": tmp_path, "PATH": os.environ["PATH"]}
        return subprocess.check_output(command, env=env, text=True, cwd=tmp_path)

    digest = subprocess.check_output([sys.executable, "-c", FILTER, meal], text=True).split()[1]
    assert emulated("-c", FILTER, meal).split() == ["aarch64", digest]

    lines = emulated("-c", "from swallowd.cli import main; main()", "analyze", meal, "--json").splitlines()
    there, here = [json.loads(line) for line in lines], messages_of(swallowd("analyze", meal, "--json"))
    assert [m.get("state") for m in there] == [m.get("state") for m in here]
    assert events(there) == [pytest.approx(event, abs=0.002) for event in events(here)] != []
    print(f"60 filtered frames are equal. With {there[0]['runtime']}, analyze finds {events(there)}.")


@pytest.mark.parametrize(
    ("machine", "python", "extra"),
    [
        ("aarch64", "3.10", "tensorrt-cu12"),  # JetPack 6
        ("aarch64", "3.12", "tensorrt-cu13"),  # JetPack 7
        *(("x86_64", python, "vfss") for python in ("3.10", "3.12", "3.13", "3.14")),
    ],
)
def test_each_pin_has_a_wheel(tmp_path, machine, python, extra):
    wanted = debian.requirements(tmp_path, machine, python, "--extra", extra)
    debian.pip("download", machine, "--no-deps", "--dest", tmp_path / "wheels", "-r", wanted, python=python)
    assert list(tmp_path.glob(f"wheels/pyrealsense2*{machine}.whl"))
