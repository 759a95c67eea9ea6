"""The real daemon on prepared frames in a loop, to show that memory, descriptors and threads stay flat.

Usage: python benchmarks/soak.py HOURS [--real-time]

The loop is half a meal and half an empty seat, and the camera's 32-bit clock wraps early on and every 72 minutes.
In real time the frames are 640x480 and come through the SDK and the camera's process. At full speed they are
320x240. A client, a scraper and replay requests run throughout. Exits with 1 if anything grows.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
from helpers import eventually
from staging import Stage, prepare_frames
from swallow_daemon.client import Client, Notice
from swallow_simulator.scene import Scene
from swallow_training.tables import table

# How far the last third's median may lie above the second tenth's.
ALLOWED = {"Memory, MB": 8, "Descriptors": 0, "Threads": 0}


def own_mb(process):
    """Without mapped files, which the kernel may drop at any time and so hide a leak."""
    memory = process.memory_info()
    return (memory.rss - memory.shared) / 1e6


def soak(stage, seconds, *, real_time):
    """Readings of each quantity over time, and totals."""
    readings, seqs, faults = [], [], 0
    with stage.run("camera" if real_time else "hurried") as daemon:
        process = psutil.Process(daemon.process.pid)
        # Its home is measured too, once it has started.
        eventually(lambda: (daemon.metric("swallowd_home_silent_seconds") or 9) < 0.5 and daemon.get("/")[0] < 500)
        for item in Client(*stage.endpoints, position=0, silence_s=60):
            assert not isinstance(item, Notice), item
            if "seq" in item:
                seqs.append(item["seq"])
                faults += item.get("state") == "camera_fault"
                continue
            family = [process, *process.children()]
            each = [(own_mb(one), one.num_fds(), one.num_threads()) for one in family]
            readings.append(np.sum(each, axis=0))
            metrics = daemon.metrics()
            daemon.ask({"since": max(seqs[-1] - 100, 0)})
            if item["stream_s"] >= seconds:
                break
    assert seqs == list(range(1, len(seqs) + 1))
    return np.array(readings), {
        "Hours of video": item["stream_s"] / 3600,
        "Frames": round(metrics["swallowd_frames_total",]),
        "Frames dropped": round(sum(metrics["swallowd_frames_dropped_total", where] for where in ("source", "ring"))),
        "Messages stored": len(seqs),
        "Camera faults": faults,
    }


def growth(readings):
    count = len(readings)
    early, late = readings[count // 10 : count // 5 + 1], readings[-count // 3 :]
    return dict(zip(ALLOWED, zip(np.median(early, 0), np.median(late, 0), readings.max(0), strict=True), strict=True))


def leaks(readings):
    return [name for name, (early, late, _) in growth(readings).items() if late - early > ALLOWED[name]]


def main(hours, real_time):
    began_s = time.monotonic()
    with tempfile.TemporaryDirectory() as name:
        scenes = [Scene(700_002, 20, script, "paper") for script in ("meal", "empty")]
        stage = Stage(Path(name), prepare_frames(Path(name), scenes, 1 if real_time else 2))
        readings, totals = soak(stage, 3600 * hours, real_time=real_time)
    rows = growth(readings)
    print(table(["Figure", "Value"], [*totals.items(), ("Minutes taken", (time.monotonic() - began_s) / 60)]))
    print(table(["", "Early", "Late", "Most"], [[name, *values] for name, values in rows.items()]))
    return bool(leaks(readings))


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]), "--real-time" in sys.argv))
