import numpy as np
import pytest
from PIL import Image

from helpers import refusal, swallowd
from swallow_core.preprocessing.preprocessor import Preprocessor
from swallow_core.preprocessing.throat_trace import COLUMN_S, UNSEEN_COLOUR, ThroatTrace, ThroatTracer
from swallow_simulator.meshes import bell
from swallow_simulator.scene import Scene, Simulation


def during(trace, start_s, end_s):
    return trace.movement[:, round(start_s / COLUMN_S) : round(end_s / COLUMN_S)]


@pytest.mark.parametrize("seed", range(800_000, 800_004))
def test_a_weak_slow_swallow_shows_a_sway_does_not_and_a_hand_is_unseen(engine, seed):
    simulation = Simulation(Scene(seed, 17, "rest", "paper"))
    curves, times_s = simulation.motion.curves, simulation.times_s
    curves["lift"] += 11 * bell(times_s, 4, 0.7)
    simulation._body_offsets += bell(times_s, 10, 0.7)[:, None] * [4, 11, 8]
    curves["hand"][times_s > 14.5] = 1
    preprocessor, tracer = Preprocessor(simulation.camera, engine.model.settings, engine.finder), ThroatTracer()
    for frame in simulation.frames():
        preprocessor.step(frame)
        tracer.step(preprocessor.ring)
    trace = tracer.finish(17)
    swallow, sway = (during(trace, at_s - 0.3, at_s + 0.3).mean(axis=1) for at_s in (4, 10))
    assert np.nanargmax(swallow) < np.nanargmin(swallow), "The skin comes forward above where it sinks."
    assert np.nanmax(swallow) - np.nanmin(swallow) > 2 * (np.nanmax(sway) - np.nanmin(sway))
    assert np.isnan(during(trace, 15.5, 17)).all()
    assert not np.isnan(during(trace, 1, 14)).all(axis=0).any()


def test_unseen_has_a_colour_of_its_own_and_the_two_sides_differ_in_blue():
    sunk, still, forward, unseen = ThroatTrace(np.array([[-0.5, 0, 0.5, np.nan]])).colours()[0].astype(int)
    assert tuple(unseen) == UNSEEN_COLOUR != tuple(still)
    assert sunk[2] - forward[2] > 100


def test_analyze_draws_the_trace(meal, tmp_path):
    assert swallowd("analyze", meal, "--trace", tmp_path / "trace.png").exit_code == 0
    red, _, blue = np.array(Image.open(tmp_path / "trace.png"), int).transpose(2, 0, 1)
    assert min((red > blue + 80).sum(), (blue > red + 80).sum()) > 300
    assert "no folder" in refusal(swallowd("analyze", meal, "--trace", tmp_path / "none/trace.png"))
    assert "must end in .png" in refusal(swallowd("analyze", meal, "--trace", meal))
