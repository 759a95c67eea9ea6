"""`swallowd analyze` on a data set of 2000 short clips, killed part of the way and resumed.

Usage: python benchmarks/data_set.py
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from swallow_simulator.scene import Scene
from swallow_training.data.simulating import recording_path, write_scene

CLIPS, SCENE = 2000, Scene(750_000, 1, conditions="paper")


def main(folder):
    write_scene(folder, SCENE)
    (folder / "data").mkdir()
    for number in range(CLIPS):
        os.link(recording_path(folder, SCENE), folder / f"data/{number}.mcap")
    command = [Path(sys.executable).with_name("swallowd"), "analyze", "data", "--out", "found"]
    options = {"cwd": folder, "env": {"HOME": str(folder)}, "stdout": subprocess.DEVNULL}
    began_s = time.monotonic()
    with subprocess.Popen(command, start_new_session=True, **options) as first:
        while (done := len(list(folder.glob("found/reports/*")))) < CLIPS / 4:
            assert first.poll() is None
            time.sleep(0.5)
        os.killpg(first.pid, signal.SIGKILL)
    print(f"Killed after {done} clips of one second, and {time.monotonic() - began_s:.0f} s.")
    for what in ("The rest", "Again, with nothing to do"):
        began_s = time.monotonic()
        subprocess.run(command, check=True, **options)
        rows = len((folder / "found/recordings.csv").read_text().splitlines()) - 1
        print(f"{what}: {time.monotonic() - began_s:.0f} s, and {rows} rows.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
