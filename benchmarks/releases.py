"""This checkout against 0.1.0, each through its own commands: simulating, `analyze`, and reading X-ray studies.

Usage: python benchmarks/releases.py
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from swallow_training.tables import table
from swallow_vfss.phantom.saving import save_frames
from swallow_vfss.phantom.study import Phantom

ROOT, RELEASED = Path(__file__).parents[1], "30baf7e"
SEEDS, SECONDS = (750_000, 750_001, 750_002), 120
SWALLOWD = {"0.1.0": "swallow_daemon.cli", "Now": "swallowd.cli"}


def unpack_the_release(folder):
    """With an earlier PyAV, since it does not run on 19."""
    folder.mkdir()
    tree = subprocess.check_output(["git", "archive", RELEASED], cwd=ROOT)
    subprocess.run(["tar", "x", "-C", folder], input=tree, check=True)
    install = ["pip", "install", "--target", "libraries", "av<19"]
    subprocess.run([sys.executable, "-m", *install], cwd=folder, check=True, capture_output=True)


def cpu_s(folder, release, module, *arguments):
    """In a clean environment, with the start-up."""
    roots = [] if release == "Now" else (folder / "released").iterdir()
    env = {"HOME": str(folder), "PYTHONPATH": os.pathsep.join(map(str, roots))}
    command = [sys.executable, "-c", f"from {module} import main; main()", *map(str, arguments)]
    before_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, env=env, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before_s


def measured(folder, release, seed, seconds):
    options = "--seed", seed, "--seconds", seconds, "--conditions", "paper"
    yield "simulate, s", cpu_s(folder, release, "swallow_training.cli", "simulate", release, *options)
    path = next(path for path in folder.glob(f"{release}/simulated-{seed}/*") if path.suffix != ".csv")
    yield "Its recording, MB", path.stat().st_size / 1e6
    yield "analyze, s", cpu_s(folder, release, SWALLOWD[release], "analyze", path)
    if not (study := folder / f"{seed}.dcm").exists():
        phantom = Phantom(seed, seconds=seconds, side_px=512)
        save_frames(phantom.frames(), phantom.fps, study)
    yield "swallow-vfss read, s", cpu_s(folder, release, "swallow_vfss.cli", "read", study)


def main(folder):
    unpack_the_release(folder / "released")
    figures = defaultdict(lambda: defaultdict(list))
    for release in SWALLOWD:
        list(measured(folder, release, SEEDS[0] - 1, 4))  # Compiles the kernels.
    for seed in SEEDS:
        for release in SWALLOWD:
            for name, value in measured(folder, release, seed, SECONDS):
                figures[name][release].append(value)
    rows = []
    for name, values in figures.items():
        ratios = [old / new for old, new in zip(*values.values(), strict=True)]
        spread = f"{statistics.median(ratios):.1f} ({min(ratios):.1f} to {max(ratios):.1f})"
        rows.append([name, *map(statistics.median, values.values()), spread])
    print(table([f"For {SECONDS} s of video", *SWALLOWD, "Ratio"], rows))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
