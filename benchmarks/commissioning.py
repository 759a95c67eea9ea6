"""A site whose volunteers the bundled model fails on reaches a pass and a counted meal, in a real browser.

The home is killed in mid-recording and in mid-training. A second monitor plays 640x480 video while it trains.
Usage: python benchmarks/commissioning.py [FOLDER]. A folder that is named is kept.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
from playwright.sync_api import expect

from browsing import devices, go, press
from helpers import SWALLOWD, Daemon, write_config
from rehearsal import LONG_MS, Rehearsal
from staging import Stage, prepare_frames
from swallow_simulator.scene import Scene
from swallow_training.data.simulating import recording_path, write_scene

FIRST, NEW, RESIDENT = range(1_000_101, 1_000_104), range(1_000_121, 1_000_124), 1_000_130


def losses(daemon):
    wanted = ("frames_total", "frames_dropped_total", "windows_shed_total")
    return {key: value for key, value in daemon.metrics().items() if key[0].removeprefix("swallowd_") in wanted}


def training(folder, staff, daemon):
    page, scene = staff.page, Scene(RESIDENT, 20, conditions="paper")
    write_scene(folder, scene)
    (folder / "beside").mkdir()
    source = {"kind": "recording", "path": str(recording_path(folder, scene)), "loop": True}
    config = write_config(folder / "beside", source=source, care={"enabled": False})
    with Daemon(SWALLOWD, "run", "--config", config) as beside:
        before, began_s = [losses(one) for one in (daemon, beside)], time.monotonic()
        expect(page.locator("#progress")).to_contain_text("last started: 2", timeout=LONG_MS)
        staff.look("set-up-training")
        staff.kill_the_home()
        expect(page.locator("#models")).to_contain_text("Model 2", timeout=LONG_MS)
        print(f"Training took {(time.monotonic() - began_s) / 60:.1f} minutes. Meanwhile, on each monitor:")
        for one, earlier in zip((daemon, beside), before, strict=True):
            print({key: value - earlier.get(key, 0) for key, value in losses(one).items()})


def rehearse(folder):
    stage = Stage(folder, prepare_frames(folder, [Scene(RESIDENT, 0.1, conditions="paper")]))
    with devices(shutil.which("chromium")) as device:
        staff = Rehearsal(stage, device(), atypical=True)
        with stage.run("volunteers", care={"lock_after_s": 86400}) as daemon:
            staff.begin(daemon)
            for seed in FIRST:
                staff.volunteer(seed, f"Volunteer {seed}", restart=seed == FIRST[0])
            assert not staff.check_the_model(1)
            training(folder, staff, daemon)
            for seed in NEW:
                staff.volunteer(seed, f"Volunteer {seed}")
            began_s = time.monotonic()
            assert staff.check_the_model(2)
            print(f"The evaluation took {time.monotonic() - began_s:.0f} s.")
            press(staff.page, "Use model 2")
            go(staff.page, "Set-up")
            staff.count_a_meal(RESIDENT)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        rehearse(Path(sys.argv[1] if sys.argv[1:] else name))
