"""Our recordings against those of 0.1.0, each through its own release's commands, and a data set of short clips.

Usage: python benchmarks/recordings.py [formats] [clips]
"""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from swallow_training.tables import table

ROOT, RELEASED = Path(__file__).parents[1], "30baf7e"
SEEDS, SECONDS, CLIPS = (750_000, 750_001, 750_002), 40, 2000
ANALYZE = {"0.1.0": "swallow_daemon.cli", "Now": "swallowd.cli"}


def run(folder, release, module, *arguments, **options):
    """In a clean environment. Returns the CPU time and the elapsed time."""
    roots = [] if release == "Now" else (folder / "released").iterdir()
    env = {"HOME": str(folder), "PYTHONPATH": os.pathsep.join(map(str, roots))}
    command = [sys.executable, "-c", f"from {module} import main; main()", *map(str, arguments)]
    before, began_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.monotonic()
    subprocess.run(command, env=env, cwd=folder, check=True, capture_output=True, **options)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, time.monotonic() - began_s


def formats(folder):
    (folder / "released").mkdir()
    tree = subprocess.check_output(["git", "archive", RELEASED], cwd=ROOT)
    subprocess.run(["tar", "x", "-C", folder / "released"], input=tree, check=True)
    rows = []
    for seed in SEEDS:
        figures = {}
        for release, module in ANALYZE.items():
            options = "--seed", seed, "--seconds", SECONDS, "--conditions", "paper"
            run(folder, release, "swallow_training.cli", "simulate", release, *options)
            path = next(path for path in folder.glob(f"{release}/simulated-{seed}/*") if path.suffix != ".csv")
            times_s = [run(folder, release, module, "analyze", path) for _ in range(1 + (seed == SEEDS[0]))]
            figures[release] = path.stat().st_size / 1e6, *times_s[-1]
        pairs = zip(*figures.values(), strict=True)
        rows.append([seed, *(f"{old:.1f} to {new:.1f} ({old / new:.1f} times)" for old, new in pairs)])
    print(table(["Person", "Size, MB", "analyze: CPU, s", "analyze: elapsed, s"], rows))


def clips(folder):
    run(
        folder,
        "Now",
        "swallow_training.cli",
        "simulate",
        "one",
        "--seconds",
        1,
        "--seed",
        SEEDS[0],
        "--conditions",
        "paper",
    )
    (folder / "data").mkdir()
    for number in range(CLIPS):
        os.link(next(folder.glob("one/*/*.mcap")), folder / f"data/{number}.mcap")
    command = [shutil.which("swallowd"), "analyze", "data", "--out", "found"]
    began_s = time.monotonic()
    with subprocess.Popen(command, cwd=folder, start_new_session=True) as first:
        while (done := len(list(folder.glob("found/reports/*")))) < CLIPS / 4:
            time.sleep(0.5)
        os.killpg(first.pid, 9)
    print(f"Killed after {done} clips of one second, and {time.monotonic() - began_s:.0f} s.")
    for what in ("The rest", "Again, with nothing to do"):
        _, elapsed_s = run(folder, "Now", ANALYZE["Now"], *command[1:])
        rows = len((folder / "found/recordings.csv").read_text().splitlines()) - 1
        print(f"{what}: {elapsed_s:.0f} s, and {rows} rows.")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["formats", "clips"]:
        with tempfile.TemporaryDirectory() as name:
            {"formats": formats, "clips": clips}[part](Path(name))
