"""How soon the real daemon reports each staged camera fault, with its own time limits.

Usage: python benchmarks/faults.py
"""

import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
from staging import Stage, hearing, prepare_frames
from swallow_simulator.scene import Scene
from swallow_training.tables import table

FAULTS = ("unplugged", "hung", "crashed", "frozen", "loop", "zeros", "usb2", "bursts", "counter")


def main(folder):
    stage, rows = Stage(folder, prepare_frames(folder, [Scene(700_003, 5, conditions="paper")])), []
    for fault in ("absent", *FAULTS):
        stage.set("fault", fault * (fault == "absent"))
        with stage.run("camera") as daemon, hearing(daemon.endpoint) as heard:
            if fault != "absent":
                heard.wait_for(lambda status: status["stream_s"] > 1, state="watching")
                stage.set("fault", fault)
            began_s = time.monotonic()
            detail = heard.wait_for(state="camera_fault")["detail"]
            rows.append([fault, time.monotonic() - began_s, detail])
    print(table(["Fault", "Reported after, s", "As"], rows))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
