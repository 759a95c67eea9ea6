"""The bundled model on simulated people whom it was neither trained nor tuned on."""

import itertools
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from helpers import MEAL, RELEASED_MODEL, play
from swallow_core.frames import Camera, Frame
from swallow_core.labels.matching import match
from swallow_core.preprocessing.preprocessor import Preprocessor
from swallow_core.recordings import open_recording
from swallow_export.pipeline.engine import Engine
from swallow_simulator.scene import Scene, Simulation
from swallow_training.data.takes import find_takes
from swallow_training.evaluation.outcomes import Tally, evaluate


def test_it_finds_swallows_in_hard_scenes(engine):
    outcomes = evaluate(find_takes(["sim:meal,people=800000-800011,seconds=40"], {}), engine.model, "auto")
    total = Tally.total(outcome.tally for outcome in outcomes)
    assert total.swallows > 40
    assert total.f1 >= 0.9
    assert np.abs(total.errors_s).mean(axis=0).max() < 0.2


def test_it_reports_a_spell_of_talking_and_of_chewing(engine):
    (outcome,) = evaluate(
        find_takes(["sim:protocol,people=800000,seconds=125,conditions=paper"], {}), engine.model, "auto"
    )
    total = outcome.tally
    for activity in ("chewing", "talking"):
        assert total.shown[activity, activity] > 0.5 * total.seconds[activity]


@pytest.mark.parametrize("change", ["half the rate", "a fifth dropped", "finer units", "twice the size"])
def test_other_streams_of_one_meal_give_its_swallows(engine, change):
    simulation, rng = Simulation(MEAL), np.random.default_rng(0)
    frames = {
        "half the rate": itertools.islice(simulation.frames(), 0, None, 2),
        "a fifth dropped": (frame for frame in simulation.frames() if rng.random() > 0.2),
        "finer units": (
            Frame(f.depth * 5, f.time_s, replace(f.camera, depth_unit_m=0.0002)) for f in simulation.frames()
        ),
        "twice the size": (
            Frame(f.depth.repeat(2, 0).repeat(2, 1), f.time_s, Camera(1280, 960, 770)) for f in simulation.frames()
        ),
    }
    found, _ = play(engine, frames[change])
    matches = match(simulation.labels(), found)
    assert matches.hits
    assert not matches.misses + matches.false_alarms


def test_swallows_whose_onsets_are_a_second_apart_are_separate(engine):
    simulation = Simulation(Scene(800_002, 8, "rest", "paper"))
    gulps = (simulation.times_s >= 2) & (simulation.times_s < 5)
    simulation.motion.curves["lift"] += 24 * np.sin(np.pi * simulation.times_s) ** 2 * gulps
    assert [found.middle_s for found in play(engine, simulation.frames())[0]] == pytest.approx([2.5, 3.5, 4.5], abs=0.2)


def test_no_window_spans_a_gap(engine):
    """Two people at rest, joined by a gap. A window that held both would be full of movement."""
    first, second = (Simulation(Scene(seed, 3, "rest", "paper")) for seed in (800_000, 800_001))
    inputs = {}
    joined = engine.pipeline(on_window=lambda scores, window, _: inputs.update({scores.time_s: window.copy()}))
    later = [Frame(frame.depth.copy(), frame.time_s + 3.6, frame.camera) for frame in second.frames()]
    for frame in itertools.chain(first.frames(), later):
        joined.step(frame)
    compared = []
    alone = engine.pipeline(
        on_window=lambda scores, window, _: compared.append((inputs[scores.time_s] == window).all())
    )
    for frame in later:
        alone.step(frame)
    assert len(compared) > 5
    assert all(compared)


@pytest.mark.parametrize("seed", range(800_000, 800_008))
def test_an_empty_scene_gives_nothing(engine, seed):
    found, views = play(engine, Simulation(Scene(seed, 6, "empty")).frames())
    assert not found
    assert "watching" not in views


@pytest.mark.parametrize("seed", range(800_000, 800_004))
def test_a_covered_throat_is_obscured(engine, seed):
    simulation = Simulation(Scene(seed, 6, "rest", "paper"))
    simulation.motion.curves["hand"][60:120] = 1
    found, views = play(engine, simulation.frames())
    assert [label.name for label in simulation.labels()] == ["hidden"]
    assert [view for view, _ in itertools.groupby(views)] == ["watching", "obscured", "watching"]
    assert not found


@pytest.mark.parametrize("check", [True, False])
@pytest.mark.parametrize(("depth_mm", "view"), [(0, "obscured"), (2000, "no_subject")])
def test_a_blind_camera_is_never_an_empty_seat(engine, check, depth_mm, view):
    engine = Engine(engine.model.with_settings({"crop": {"in_view_check": check}}), "auto")
    frames = (Frame(np.full((480, 640), depth_mm, np.uint16), index / 30, Camera()) for index in range(30))
    assert set(play(engine, frames)[1]) == {view}


@pytest.mark.parametrize("seed", range(800_010, 800_016))
def test_an_empty_seat_is_seldom_asked_about_and_no_newcomer_is_seen_later_for_that(engine, monkeypatch, seed):
    arrival = 91 + 5 * (seed % 6)
    empty, taken = (Simulation(Scene(seed, 4, script, "paper")).frames() for script in ("empty", "rest"))
    frames = itertools.chain(itertools.islice(empty, arrival), itertools.islice(taken, 45))
    frames = [Frame(frame.depth.copy(), index / 30, frame.camera) for index, frame in enumerate(frames)]

    def watch():
        asked = []
        preprocessor = Preprocessor(Camera(), engine.model.settings, lambda x: asked.append(x) or engine.finder(x))
        return [preprocessor.step(frame) or preprocessor.view for frame in frames], len(asked)

    views, looks = watch()
    monkeypatch.setattr("swallow_core.preprocessing.finder._TRUSTED_S", 0)
    ungated_views, ungated_looks = watch()
    assert (views, "watching" in views[:arrival], views[-1]) == (ungated_views, False, "watching")
    assert looks <= ungated_looks - 10


def test_shedding_skips_windows_and_counts_them(engine):
    windows = []
    pipeline = engine.pipeline(on_window=lambda scores, *_: windows.append(scores))
    for frame in Simulation(Scene(800_000, 4, "rest", "paper")).frames():
        pipeline.step(frame, shed=1 < frame.time_s <= 3)
    assert (pipeline.windows_shed, len(windows)) == (10, 10)


@pytest.mark.parametrize(
    ("name", "lens", "check"),
    [("d435-office.bag", {}, True), ("mannequin", {"focal_px": 299}, True), ("mannequin", {"focal_px": 299}, False)],
)
def test_real_video_without_swallows_gives_none_in_a_minute(rs, samples, engine, name, lens, check):
    frames = list(open_recording(samples / name, **lens).frames())
    back_and_forth = zip(range(1800), itertools.cycle(frames + frames[-2:0:-1]), strict=False)
    engine = Engine(engine.model.with_settings({"crop": {"in_view_check": check}}), "auto")
    found, views = play(engine, (replace(frame, time_s=index / 30) for index, frame in back_and_forth))
    assert not found
    if name != "mannequin" or not check:
        assert set(views) == {"watching" if name == "mannequin" else "no_subject"}


@pytest.mark.parametrize("model", [None, RELEASED_MODEL])
def test_a_program_that_has_loaded_blas_with_threads_never_has_them_woken(meal, model):
    script = """
import pathlib, sys, time, numpy
def turns():
    return [(task / "schedstat").read_text() for task in blas]
blas = sorted(pathlib.Path("/proc/self/task").iterdir(), key=lambda task: int(task.name))[1:]
from swallow_core.recordings import open_recording
from swallow_daemon import clock, monitor, passes
from swallow_export.model.folder import Model
from swallow_export.pipeline.engine import Engine
engine = Engine(Model.load(pathlib.Path(sys.argv[2]) if sys.argv[2:] else None), "auto")
watcher = monitor.Monitor(engine, passes.Passes(True, True), device="", source="live", run=monitor.Run(clock.Clock()))
blas = [task for task in blas if task.exists()]
while (before := turns(), time.sleep(0.3))[0] != turns():
    pass
for frame in open_recording(pathlib.Path(sys.argv[1])).frames():
    watcher.step(frame)
assert turns() == before
numpy.ones((999, 999)) @ numpy.ones((999, 999))
assert turns() != before or not blas
"""
    env = os.environ | {"OPENBLAS_NUM_THREADS": "2", "OMP_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", script, *filter(None, [meal, model])], env=env, check=True)
