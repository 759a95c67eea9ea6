"""The real daemon at 30 fps on a simulated meal, as a subscriber sees it: drops, memory and delay.

Usage: python benchmarks/live.py [SECONDS [SEED [CONDITIONS]]]
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import zmq

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
from helpers import SWALLOWD, Daemon, connected, write_config
from swallow_core.detection.events import Detection
from swallow_core.labels.matching import match
from swallow_daemon.messages import EVENTS
from swallow_simulator.scene import Scene, Simulation
from swallow_training.tables import table


def main(seconds="600", seed="700001", conditions="paper"):
    seconds = float(seconds)
    scene = Scene(int(seed), seconds + 5, conditions=conditions)
    source = {"kind": "simulator", "seed": scene.seed, "seconds": scene.seconds, "conditions": conditions}
    heard_s, origin_s, stream_s, peak_bytes = {}, np.inf, 0, 0
    with (
        tempfile.TemporaryDirectory() as folder,
        Daemon(SWALLOWD, "run", "--config", write_config(Path(folder), source=source)) as daemon,
        connected(zmq.SUB, daemon.endpoint) as subscriber,
    ):
        process = psutil.Process(daemon.process.pid)
        while stream_s < seconds:
            message = json.loads(subscriber.recv_multipart()[1])
            now_s = time.monotonic()
            if message["type"] in EVENTS:
                heard_s[Detection(message["start_s"], message["end_s"], message["kind"], 0)] = now_s
            elif message["type"] == "status" and (stream_s := message["stream_s"]):
                # The promptest status dates the stream's start to within the time that one frame takes.
                origin_s = min(origin_s, now_s - stream_s)
                peak_bytes = max(peak_bytes, sum(p.memory_info().rss for p in (process, *process.children())))
        metrics = daemon.metrics()

    matches = match([label for label in Simulation(scene).motion.labels if label.end_s < seconds - 1], list(heard_s))
    delays_s = [heard_s[found] - origin_s - label.end_s for label, found in matches.hits]
    rows = [
        ["Frames", round(metrics["swallowd_frames_total",])],
        ["Dropped frames", round(sum(metrics["swallowd_frames_dropped_total", where] for where in ("source", "ring")))],
        ["Skipped windows", round(metrics["swallowd_windows_shed_total",])],
        ["Peak resident memory, MB", round(peak_bytes / 1e6)],
        ["Swallows found", f"{len(matches.hits)} of {len(matches.hits) + len(matches.misses)}"],
        ["False alarms", sum(found.end_s < seconds - 1 for found in matches.false_alarms)],
        ["From a swallow's end to its event, median, s", np.median(delays_s)],
        ["The same, 95th percentile, s", np.percentile(delays_s, 95)],
    ]
    rows += [
        [f"{key[1].capitalize()} stage, ms for each second of video", f"{1000 * value / stream_s:.1f}"]
        for key, value in metrics.items()
        if key[0] == "swallowd_stage_duration_seconds_sum"
    ]
    print(table(["Figure", "Value"], rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
