"""The sequence model's input and events, as scripted timelines with no network."""

import numpy as np
import pytest

from swallow_core.detection import sequence
from swallow_core.detection.events import Scores
from swallow_core.detection.sequence import EndDetector, SequenceReader, scores_of
from swallow_core.preprocessing.windows import offsets_s, random_samples
from swallow_core.settings import Detector, Window

SETTINGS = Detector(vote_threshold=0.3, threshold=0.6, min_votes=1, kind_threshold=0.6)


def events(swallows, score=0.9, kinds=(0.8, 0.1, 0.1)):
    """Each with the time at which it came, from a model that scores the windows around each swallow's end."""
    detector, found = EndDetector(SETTINGS), []
    for time_s in np.arange(0, 20, 0.2):
        start_s, end_s = min(swallows, key=lambda swallow: abs(swallow[1] - time_s))
        ending = score if -0.3 < time_s - end_s < 0.5 else 0.01
        classes = dict(zip(("eating", "drinking", "saliva"), ending * np.array(kinds), strict=True))
        scores = Scores(time_s, classes, (start_s + end_s) / 2, end_s - start_s, 0.4, 12)
        found += [(one, time_s) for one in detector.step(scores)]
    return found


@pytest.mark.parametrize("swallows", [[(2, 6.5)], [(2, 3), (3, 4), (4, 5)], [(1, 4.1), (4.3, 8.3)]])
def test_each_swallow_gives_one_event_soon_after_its_end(swallows):
    found = events(swallows)
    assert [(one.start_s, one.end_s) for one, _ in found] == [pytest.approx(swallow) for swallow in swallows]
    assert all(-0.21 < time_s - one.end_s < 0.31 for one, time_s in found)
    assert {(one.kind, one.rise_mm, one.time_to_top_s) for one, _ in found} == {("eating", 12, 0.4)}


def test_a_weak_score_gives_no_event_and_a_split_one_no_kind():
    assert events([(2, 4)], score=0.5) == []
    assert [one.kind for one, _ in events([(2, 4)], kinds=(0.5, 0.4, 0.1))] == ["unknown"]


def test_a_fall_in_two_steps_is_one_swallow():
    assert len(events([(2, 4.2), (2, 5.6)])) == 1


@pytest.mark.parametrize(("error", "measures", "rise_mm"), [(0.1, True, 15), (0.5, True, None), (0.1, False, None)])
def test_a_rise_is_given_only_if_the_model_was_taught_it_and_is_sure(error, measures, rise_mm):
    outputs = np.zeros(sequence.OUTPUTS, np.float32)
    outputs[sequence.LOG_RISE_ERROR] = np.log(error)
    assert scores_of(5, outputs, measures=measures).rise_mm == rise_mm


@pytest.mark.parametrize("value", [-1e6, 1e6])
def test_wild_outputs_give_a_swallow_of_a_possible_size(value):
    scores = scores_of(5, np.full(sequence.OUTPUTS, value, np.float32), measures=True)
    assert 0.4 < scores.duration_s < 7
    assert sum(scores.classes.values()) == pytest.approx(1)


@pytest.mark.parametrize("hop_s", [0.2, 0.1, 0.04])
def test_the_model_sees_windows_at_its_own_pace_whatever_the_hop(hop_s):
    shown = []
    reader = SequenceReader(lambda x: shown.append(x) or np.zeros(sequence.OUTPUTS, "f4"), 7, hop_s, measures=True)
    for time_s in np.arange(1, round(10 / hop_s) + 1) * hop_s:
        reader.read(time_s, np.full(sequence.window_outputs(7), time_s, np.float32))
    times_s, scored = shown[-1][0, [0, -1]]
    np.testing.assert_allclose(times_s[scored == 1], np.arange(1, 51) * 0.2, atol=1e-5)
    reader.clear()
    reader.read(11, np.ones(sequence.window_outputs(7), np.float32))
    assert not shown[-1][..., :-1].any()


def test_a_growing_window_holds_both_time_scales_and_ends_now():
    window, rng = Window(length_s=3.4, snippets=7, frames_per_snippet=1, growth=1.4), np.random.default_rng(0)
    assert offsets_s(window) == pytest.approx([-2.79, -1.88, -1.22, -0.75, -0.41, -0.17, 0], abs=0.01)
    assert all((np.diff(random_samples(window, rng)) > 0).all() for _ in range(50))
