"""Several real daemons at once, each with its camera process, on prepared 640x480 frames of a person eating.

Usage: python benchmarks/streams.py [STREAMS]
"""

import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
from helpers import eventually
from staging import Stage, prepare_frames
from swallow_simulator.scene import Scene
from swallow_training.tables import table

SECONDS = 60
COUNTS = {
    "Frames": [("swallowd_frames_total",)],
    "Dropped": [("swallowd_frames_dropped_total", where) for where in ("source", "ring")],
    "Windows skipped": [("swallowd_windows_shed_total",)],
}


def main(folder, count):
    frames = prepare_frames(folder, [Scene(700_005, 10, conditions="paper")], 1)
    with ExitStack() as stack:
        daemons = []
        for number in range(count):
            (folder / str(number)).mkdir()
            daemons.append(stack.enter_context(Stage(folder / str(number), frames).run("camera")))
            eventually(lambda: daemons[-1].metric("swallowd_state", "watching"))
        before, _ = [daemon.metrics() for daemon in daemons], psutil.cpu_percent()
        time.sleep(SECONDS)
        busy, pairs = psutil.cpu_percent(), list(zip(before, [daemon.metrics() for daemon in daemons], strict=True))
    rows = [[name, round(sum(b[key] - a[key] for a, b in pairs for key in keys))] for name, keys in COUNTS.items()]
    print(table([f"{count} streams for {SECONDS} s", ""], [*rows, ["The machine was busy", f"{busy:.0f}%"]]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name), int(sys.argv[1]) if sys.argv[1:] else 8)
