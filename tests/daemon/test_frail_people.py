"""The bundled model on simulated residents whom it was neither trained nor tuned on, and on real necks."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from helpers import MEAL, messages_of, play, swallowd
from swallow_core.frames import Camera, Frame
from swallow_core.labels.matching import match
from swallow_core.labels.tables import read_labels
from swallow_core.preprocessing.finder import Orientation
from swallow_daemon.home_link.viewfinder import Snapshot
from swallow_simulator.scene import Scene, Simulation
from swallow_training.data.takes import find_takes
from swallow_training.evaluation.outcomes import evaluate
from swallow_training.evaluation.report import figures


def test_it_finds_and_measures_frail_swallows(engine):
    takes = find_takes(["sim:meal,people=800100-800123,seconds=45,conditions=home,swallowing=frail"], {})
    found = figures(evaluate(takes, engine.model, "auto"))
    assert found["swallows"] > 50
    assert found["f1"] >= 0.9
    assert found["rise_given"] >= 0.7
    assert found["median_rise_error_mm"] < 3
    assert found["median_length_error"] < 0.15


def test_events_carry_the_measures(meal):
    events = [message for message in messages_of(swallowd("analyze", meal, "--json")) if "start_s" in message]
    swallows = [label for label in read_labels(meal.with_suffix(".csv")) if label.is_swallow]
    for event, swallow in zip(events, swallows, strict=True):
        rise_mm, time_to_top_s = Simulation(MEAL).motion.rise_in(swallow)
        assert event["rise_mm"] == pytest.approx(rise_mm, rel=0.3)
        assert event["time_to_top_s"] == pytest.approx(time_to_top_s, abs=0.25)


@pytest.mark.parametrize(("turns", "words"), [(1, "on its side"), (2, "upside down"), (3, "on its side")])
def test_a_camera_on_its_side_or_upside_down_finds_the_same_swallows(engine, turns, words):
    simulation, pipeline, found, views = Simulation(MEAL), engine.pipeline(), [], set()
    for frame in simulation.frames():
        depth = np.rot90(frame.depth, turns).copy()
        frame = Frame(depth, frame.time_s, replace(frame.camera, height=depth.shape[0], width=depth.shape[1]))
        found += pipeline.step(frame)
        views.add(pipeline.view)
    advice = Snapshot(frame, None, pipeline.preprocessor.sighting, pipeline.view).advice
    matches = match(simulation.labels(), found + pipeline.finish())
    assert (len(matches.hits) > 0, matches.misses, matches.false_alarms) == (True, [], [])
    assert "no_subject" not in views
    assert (advice[0], words in advice[1]) == (True, True)


def test_a_way_up_that_has_proven_itself_is_not_given_up_for_a_passing_likeness():
    orientation = Orientation()
    for _ in range(100):
        orientation.saw_throat()
    for _ in range(20):
        orientation.tried(0.99)
    assert orientation.turns == 0
    for _ in range(5):
        orientation.tried(0.99)
    assert orientation.turns == 1


def test_an_empty_chair_in_an_open_room_is_nobody(engine):
    views = []
    for seed in range(800_000, 800_020):
        simulation = Simulation(Scene(seed, 1.5, "empty", "home"))
        simulation._walls *= 0
        frames = [replace(frame, depth=frame.depth.copy()) for frame in simulation.frames()]
        if np.count_nonzero(frames[-1].depth) > 0.05 * frames[-1].depth.size:
            views.append(play(engine, frames)[1][-1])
    assert views.count("no_subject") >= 0.9 * len(views) > 10


def test_real_bare_throats_are_watched(engine, samples):
    stills = [np.array(Image.open(path), np.uint16) for path in sorted((samples / "necks").glob("*.png"))]
    views = [play(engine, (Frame(still, step / 15, Camera()) for step in range(15)))[1][-1] for still in stills]
    assert views.count("watching") >= 0.85 * len(views) > 0
