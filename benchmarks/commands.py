"""Each command on a usual input and on ten times that, in CPU time with its start-up.

Usage: python benchmarks/commands.py
"""

import itertools
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

from swallow_training.data.timelines import Timeline

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
from django_ready import opened
from helpers import terminal
from sdk_reference import record_db3
from swallow_care.policy.local_time import LocalTime
from swallow_care.simulated import add_days, simulated_resident
from swallow_core.recordings import open_recording
from swallow_daemon.journal.keeper import Journal
from swallow_export.model.folder import FINDER, Model
from swallow_simulator.scene import Scene
from swallow_training.cli.judging import NO_PASS
from swallow_training.data.simulating import recording_path, write_scene
from swallow_training.data.takes import find_takes
from swallow_training.data.tracks import load_tracks
from swallow_training.fitting.window_task import WindowTask
from swallow_training.tables import table
from swallow_vfss.phantom.saving import save_frames
from swallow_vfss.phantom.study import Phantom

SECONDS, SEED = 3, 730_000


def cpu_s():
    return sum(os.times()[:4])


def spent_s(work, *arguments):
    """Here, and in the processes that it starts."""
    began_s = cpu_s()
    work(*arguments)
    return cpu_s() - began_s


def run(folder, command):
    program, *words = command.split()
    done = subprocess.run([Path(sys.executable).with_name(program), *words], cwd=folder, stdout=subprocess.DEVNULL)
    assert done.returncode == NO_PASS * ("evaluate" in words), command


def record(folder):
    """With the .db3 played in real time in the camera's place."""
    (folder / "r.yaml").write_text("{state_dir: state, source: {kind: recording, path: a.db3}}")
    with terminal("record", folder / "r", "--person", "A", "--config", folder / "r.yaml") as screen:
        screen.expect("Aim the camera")
        screen.send("\r")
        screen.expect("Wrote")


def crop(folder, data):
    model = Model.load()
    return load_tracks(find_takes([data], {}), model.settings, model.files[FINDER], folder / "crops")


def batches(folder, data, steps):
    task = WindowTask(
        timelines := list(map(Timeline, crop(folder, data))), timelines, Model.load().settings, steps, None
    )
    assert sum(1 for _ in task.epoch(None, 0, 32, np.random.default_rng(0))) == steps


def training_costs(folder, scale):
    write_scene(folder / "one", scene := Scene(SEED, SECONDS))
    (folder / "clips/A").mkdir(parents=True)
    for index, suffix in itertools.product(range(300 * scale), (".mcap", ".csv")):
        (folder / f"clips/A/{index}{suffix}").hardlink_to(recording_path(folder / "one", scene).with_suffix(suffix))
    yield "Training: finding 300 recordings", spent_s(find_takes, [str(folder / "clips")], {})
    yield f"Training: cropping {SECONDS} s of .mcap", spent_s(crop, folder, str(folder / "s"))
    crop(folder, people := f"sim:meal,people={SEED}-{SEED + 2 * scale - 1},seconds=12,conditions=paper")
    yield "Training: 20 batches from 2 people's crops", spent_s(batches, folder, people, 20 * scale)


def prepare_depth(folder, recording):
    (folder / "png").mkdir()
    depths = [frame.depth.copy() for frame in open_recording(folder / recording).frames()]
    for index, depth in enumerate(depths):
        Image.fromarray(depth).save(folder / f"png/{index}.png", compress_level=1)
    record_db3(folder / "a.db3", depths)


def prepare_records(folder, scale):
    (folder / "state").mkdir()
    (folder / "c.yaml").write_text("state_dir: state")
    with opened(folder / "state", create=True), closing(Journal(folder / "state", 400)) as journal:
        add_days(simulated_resident("A", "model", 0), [1] * 36 * scale, time.time(), LocalTime(), SEED)
        fields = {"state": "watching", "detail": None, **journal.clock.now().fields()}
        journal.append([{"type": "swallow" if index % 3 else "status", **fields} for index in range(2000 * scale)])
    rng = random.Random(SEED)
    keys = [(video, rater, session) for video in range(173 * scale) for rater in "ABCD" for session in (1, 2)]
    rows = "".join(f"{video},{rater},{session},{rng.randrange(2)}\n" for video, rater, session in keys)
    (folder / "r.csv").write_text("video,rater,session,rating\n" + rows)


def costs(folder, scale):
    recording = f"s/simulated-{SEED}/meal-0.mcap"
    simulate = f"swallow-model simulate s --seed {SEED} --conditions paper --seconds {SECONDS * scale}"
    yield f"simulate, {SECONDS} s", spent_s(run, folder, simulate)
    prepare_depth(folder, recording)
    prepare_records(folder, scale)
    phantom = Phantom(SEED, seconds=4 * scale, side_px=512)
    save_frames(phantom.frames(), phantom.fps, folder / "x.mp4")
    for name, command in {
        f"analyze, {SECONDS} s of .mcap": f"swallowd analyze {recording}",
        "The same as PNGs": "swallowd analyze png",
        "The same as .db3": "swallowd analyze a.db3",
        "evaluate, the .mcap": "swallow-model evaluate s",
        "report, 36 days": "swallowd report --days 999 --config c.yaml",
        "history, 2000 messages": "swallowd history --config c.yaml",
        "backup": "swallowd backup b --config c.yaml",
        "export": "swallowd export A a.zip --config c.yaml",
        "erase": "swallowd erase A --yes --config c.yaml",
        "A VFSS of 4 s, with its report": "swallow-vfss read x.mp4 --report x",
        "agreement, 173 videos": "swallow-vfss agreement r.csv",
    }.items():
        yield name, spent_s(run, folder, command)
    yield f"record, {SECONDS} s", spent_s(record, folder)
    yield from training_costs(folder, scale)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as usual, tempfile.TemporaryDirectory() as large:
        small, tenfold = dict(costs(Path(usual), 1)), dict(costs(Path(large), 10))
    rows = [
        [name, f"{spent:.1f}", f"{tenfold[name]:.1f}", f"{tenfold[name] / spent:.1f}"] for name, spent in small.items()
    ]
    print(table(["Command and usual size", "CPU, s", "At ten times the size", "Ratio"], rows))
