"""Decisions as scripted timelines: no model, no frames."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from swallow_core.detection.events import ActivityTracker, Detection, EventDetector, Scores
from swallow_core.labels.matching import f1_score, match
from swallow_core.labels.tables import Label
from swallow_core.preprocessing.framing import Evidence, SteadyView
from swallow_core.preprocessing.windows import fixed_samples, nearest, random_samples
from swallow_core.settings import Detector, Window


def detect(middles_s, reach_s=0.35, score=0.99, kinds=None):
    """Each event with the middle of the window that brought it."""
    detector, events = EventDetector(Detector()), []
    for time_s in np.arange(0, 10, 0.2):
        middle_s = min(middles_s, key=lambda middle_s: abs(middle_s - time_s))
        level = score if abs(middle_s - time_s) <= reach_s else 0.01
        classes = {kind: share * level for kind, share in (kinds or {"drinking": 1}).items()}
        events += [(found, time_s) for found in detector.step(Scores(time_s, classes, middle_s, 1.2))]
    return events


@pytest.mark.parametrize("middle_s", np.arange(3, 3.2, 0.03))
def test_one_swallow_is_one_prompt_event(middle_s):
    ((found, decided_s),) = detect([middle_s])
    assert (found.start_s, found.end_s) == pytest.approx((middle_s - 0.6, middle_s + 0.6))
    assert (found.kind, found.confidence) == ("drinking", pytest.approx(0.99))
    assert decided_s <= middle_s + 0.26


@pytest.mark.parametrize("reach_s", [0.35, 0.6])
def test_swallows_a_second_apart_are_separate_even_if_the_score_never_falls(reach_s):
    assert [found.middle_s for found, _ in detect([3, 4, 5], reach_s)] == pytest.approx([3, 4, 5])


def test_one_window_or_a_weak_score_is_no_event():
    assert detect([3], reach_s=0.05) == []
    assert detect([3], score=Detector().threshold - 0.01) == []


def test_an_unsure_kind_is_unknown():
    assert detect([3], kinds={"eating": 0.6, "saliva": 0.4})[0][0].kind == "unknown"


def test_the_activity_follows_the_last_seconds():
    tracker, seen = ActivityTracker(), []
    for index, name in enumerate(["chewing"] * 10 + ["vowel_a"] + ["chewing"] * 5 + ["talking"] * 10):
        tracker.step(Scores(0.2 * index, {name: 1.0}, 0, 1))
        seen.append(tracker.activity)
    assert seen[:17] == ["chewing"] * 17
    assert seen[-1] == "talking"


def test_chewing_makes_a_swallow_and_the_one_that_clears_it_eating():
    detector, kinds = EventDetector(Detector()), []
    for time_s in np.arange(0, 14, 0.2):
        middle_s = min((4, 6, 12), key=lambda middle_s: abs(middle_s - time_s))
        classes = {"chewing" if time_s < 3.2 else "rest": 1.0}
        if abs(middle_s - time_s) < 0.35:
            classes = {"saliva": 0.5, "eating": 0.5}
        kinds += [found.kind for found in detector.step(Scores(time_s, classes, middle_s, 1))]
    assert kinds == ["eating", "eating", "unknown"]


def views(*evidence):
    steady = SteadyView()
    return [steady.update(Evidence(*pair), 0.2 * index)[0] for index, pair in enumerate(evidence)]


def test_a_passing_spoon_changes_no_state_but_a_hand_that_stays_does():
    seen, hidden, empty = (1, 0), (0, 0), (0, 1)
    assert views(seen, hidden, seen, seen, hidden, hidden, hidden, empty, empty, empty) == list("wwwwoooonn")


def test_a_glimpse_of_a_covered_throat_is_not_a_view_of_it():
    assert set(views(*[(0.1, 0), (0.1, 0), (0.9, 0)] * 5, *[(0.55, 0.45)] * 9)) == {"o"}


def test_tsn_takes_two_frames_from_each_of_four_snippets():
    rng = np.random.default_rng(0)
    draws = np.array([fixed_samples(Window())] + [random_samples(Window(), rng) for _ in range(50)])
    assert (np.floor((draws + 0.5) * 4) == [0, 0, 1, 1, 2, 2, 3, 3]).all()
    assert (np.diff(draws) > 0).all()
    assert draws[1:].std(axis=0).min() > 0.03
    assert np.diff(draws[0]) * Window().length_s == pytest.approx(Window().hop_s)


def test_nearest_frames():
    assert nearest(np.array([1.0, 2.0, 4.0]), np.array([0, 1.4, 1.6, 3.1, 9])).tolist() == [0, 0, 1, 2, 2]


def at(middle_s):
    return Detection(middle_s - 0.5, middle_s + 0.5, "unknown", 1)


@pytest.mark.parametrize("seed", range(30))
def test_matching_finds_as_many_pairs_as_an_assignment_solver(seed):
    truths_s, found_s = np.random.default_rng(seed).uniform(0, 15, (2, 12))
    allowed = abs(truths_s[:, None] - found_s) <= 0.75
    matches = match([Label(time_s, time_s, "swallow") for time_s in truths_s], [at(time_s) for time_s in found_s])
    pairs = allowed[linear_sum_assignment(allowed, maximize=True)].sum()
    assert (len(matches.hits), len(matches.misses), len(matches.false_alarms)) == (pairs, 12 - pairs, 12 - pairs)


def test_what_was_out_of_view_or_unsure_is_not_scored():
    labels = [Label(1, 2, "eating"), Label(1.8, 9, "hidden"), Label(10, 15, "unsure"), Label(20, 21, "eating")]
    matches = match(labels, [at(1.5), at(6), at(12)])
    assert (matches.hits, matches.misses, matches.unscored) == ([], [labels[3]], [labels[0]])
    assert matches.false_alarms == [at(6)]


def test_f1():
    assert (f1_score(43, 9, 3), f1_score(0, 0, 0)) == (pytest.approx(0.878, abs=5e-4), None)
