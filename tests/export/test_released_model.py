"""A model folder as 0.1.0 wrote it. The events are those that 0.1.0 gave."""

import json

import pytest

from helpers import RELEASED_MODEL, play
from swallow_daemon.passes import Passes, passes_of
from swallow_export.model.folder import CARD, Model
from swallow_export.pipeline.engine import Engine
from swallow_simulator.scene import Scene, Simulation

EVENTS = {
    800_001: [
        (2.585, 4.125, "unknown"),
        (5.387, 6.681, "unknown"),
        (10.891, 12.609, "unknown"),
        (20.478, 21.855, "eating"),
    ],
    800_014: [
        (3.976, 5.411, "unknown"),
        (9.622, 11.068, "unknown"),
        (11.245, 12.621, "unknown"),
        (12.53, 14.014, "unknown"),
        (18.321, 19.698, "unknown"),
    ],
}


@pytest.fixture(scope="module")
def released():
    return Engine(Model.load(RELEASED_MODEL), "openvino")


def test_it_keeps_its_pass_but_not_for_chewing(released):
    assert passes_of(released, "simulated") == Passes(True, False)


def test_its_card_is_written_back_with_nothing_that_the_release_cannot_read(released):
    written = json.loads(released.model.card.model_dump_json())
    assert written == json.loads((RELEASED_MODEL / CARD).read_text()) | {"kind": "depth"}


@pytest.mark.parametrize("seed", EVENTS)
def test_it_gives_the_same_events(released, seed):
    found, _ = play(released, Simulation(Scene(seed, 25)).frames())
    assert [(one.start_s, one.end_s, one.kind) for one in found] == [
        pytest.approx(one, abs=0.004) for one in EVENTS[seed]
    ]
    assert {(one.rise_mm, one.time_to_top_s) for one in found} == {(None, None)}
