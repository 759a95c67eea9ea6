from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

from swallow_core.detection.events import Detection
from swallow_core.labels.matching import f1_score, match
from swallow_core.labels.tables import Label
from swallow_export.model.card import chewing_shortfall
from swallow_export.model.folder import Model
from swallow_training.data.splits import Split
from swallow_training.data.takes import Take
from swallow_training.data.timelines import Swallow
from swallow_training.evaluation.classification import adjusted_f1, describe_levels, score_levels
from swallow_training.evaluation.commissioning import judge
from swallow_training.evaluation.outcomes import Outcome, Tally, tally
from swallow_training.evaluation.report import figures


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("level", "group_of"), [(2, [0, 0, 1, 1, 1, 1, 1, 1]), (4, [0, 1, 2, 3, 3, 3, 3, 3]), (8, range(8))]
)
def test_clip_metrics_agree_with_scikit_learn(seed, level, group_of):
    rng, group_of = np.random.default_rng(seed), np.array(group_of)
    targets = rng.integers(0, 8, 200)
    shares = rng.dirichlet(np.ones(8), 200) * 0.8 + 0.2 * np.eye(8)[targets]
    truth, answer = group_of[targets], group_of[shares.argmax(axis=1)]
    scores = score_levels(targets, shares)[level]
    for name, metric in (
        ("precision", metrics.precision_score),
        ("recall", metrics.recall_score),
        ("f1", metrics.f1_score),
    ):
        assert scores.mean(name) == pytest.approx(metric(truth, answer, average="macro"))
    grouped = shares @ np.eye(level)[group_of]
    auc = metrics.roc_auc_score(truth, grouped[:, 1] if level == 2 else grouped, multi_class="ovr")
    assert scores.mean("auc") == pytest.approx(auc)
    assert scores.confusion == metrics.confusion_matrix(truth, answer).tolist()
    (_, false_alarms), (misses, hits) = metrics.confusion_matrix(truth == 0, answer == 0)
    assert f1_score(hits, misses, false_alarms) == pytest.approx(metrics.f1_score(truth == 0, answer == 0))


def test_adjusted_f1_is_that_of_balanced_classes():
    wanted = np.arange(1100) < 100
    chosen = np.arange(1100) % 10 < np.where(wanted, 8, 1)
    score, (low, high) = adjusted_f1(wanted, chosen)
    assert score == pytest.approx(2 * 0.8 / (1 + 0.8 + 0.1), abs=0.01)
    assert 0.68 < low < score < high < 0.96


def test_what_cannot_be_computed_is_shown_as_undefined():
    assert "undefined" in describe_levels(score_levels([0, 0], np.eye(8)[:2]))


def test_false_alarms_and_time_are_put_down_to_what_was_going_on():
    labels = [Label(0, 60, "talking"), Label(10, 12, "saliva"), Label(100, 120, "hidden")]
    found = [Detection(10.2, 12, "eating", 1), Detection(30, 31, "unknown", 1), Detection(70, 71, "unknown", 1)]
    result = tally(labels, match(labels, found), np.arange(1200) / 10, ["watching"] * 1200)
    assert result.seconds == pytest.approx({"talking": 58, "swallowing": 2, "rest": 40, "hidden": 20})
    assert (result.alarms_an_hour(["rest"]), result.f1, result.kinds) == (pytest.approx(90), 0.5, {"wrong": 1})
    assert result.errors_s == [pytest.approx((0.2, 0.1, 0))]


def verdict(
    people=((17, 0),) * 3,
    alarms=2,
    swallowing_alarms=0,
    minutes=(5, 1, 1),
    labels=Path("t.csv"),
    split="person",
    at_rest="rest",
):
    outcomes = []
    for index, (hits, misses) in enumerate(people):
        false_alarms = Counter(talking=alarms * (index == 0), swallowing=swallowing_alarms)
        seconds = Counter(dict(zip(("rest", "talking", "chewing"), 60 * np.array(minutes), strict=True)))
        take = Take(f"p{index}", "real", Path("a.mkv"), labels)
        shown = Counter({(name, "watching"): seconds[name] for name in ("talking", "chewing")})
        shown["rest", "rest"] = 60
        shown["rest", at_rest] += seconds["rest"] - 60
        outcomes.append(Outcome(take, Tally(hits, misses, 0, false_alarms, seconds, shown=shown), [], Tally()))
    card = Model.load().card
    runs = [run.model_copy(update={"split": split}) for run in card.training]
    return judge(outcomes, card.model_copy(update={"training": runs}))


def test_enough_evidence_and_a_good_model_pass():
    assert verdict().passed


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"people": [(30, 0)] * 2, "minutes": (9, 1, 1)}, "3 people"),
        ({"people": [(16, 0)] * 3}, "50 swallows"),
        ({"minutes": (4, 1, 1), "alarms": 0}, "20 watched minutes"),
        ({"at_rest": "no_subject", "alarms": 0}, "20 watched minutes"),
        ({"minutes": (7, 1, 0)}, "labelled chewing"),
        ({"people": [(30, 0), (30, 0), (7, 2)]}, "only 7 of p2's 9"),
        ({"alarms": 3}, "3 false alarms"),
        ({"swallowing_alarms": 6}, "event F1 is 0.836"),
        ({"split": "clip"}, "split by clip"),
    ],
)
def test_each_condition_alone_denies_the_pass(changes, message):
    result = verdict(**changes)
    (reason,) = result.missing + result.shortfalls
    assert (result.passed, message in reason) == (False, True)


def test_trimmed_clips_are_no_evidence():
    assert "continuous video" in verdict(labels="eating").missing[0]


def test_splits_keep_people_apart_and_folds_test_everyone_once():
    clips = [(f"p{person}", clip) for person in range(20) for clip in range(4)]

    def people(split):
        return [{clip[0] for clip in part} for part in split.apply(clips, lambda c: c[0], validation=0.2, test=True)]

    assert [len(part) for part in people(Split())] == [14, 4, 2]
    assert len(set.union(*people(Split()))) == 20
    assert sorted(name for fold in range(5) for name in people(Split(fold=fold, folds=5))[2]) == sorted(
        {c[0] for c in clips}
    )
    training, _, test = people(Split("clip"))
    assert training & test


@pytest.mark.parametrize(
    ("chewing_s", "talking_s", "resting_s", "shortfall"),
    [(50, 5, 5, None), (40, 5, 5, "67% of chewing"), (50, 12, 0, "20% of rest or of talking"), (50, 0, 12, "20% of")],
)
def test_chewing_passes_only_if_it_is_found_and_little_else_is_taken_for_it(chewing_s, talking_s, resting_s, shortfall):
    shown = Counter()
    for doing, seconds in (("chewing", chewing_s), ("talking", talking_s), ("rest", resting_s)):
        shown.update({(doing, "chewing"): seconds, (doing, "moving"): 60 - seconds, (doing, "obscured"): 100})
    outcome = Outcome(Take("p", "real", Path("a.mkv")), Tally(shown=shown), [], Tally())
    reason = chewing_shortfall(figures([outcome]))
    assert shortfall in reason if shortfall else reason is None


def test_a_key_press_is_moved_onto_the_slow_swallow_that_it_marks():
    times_s = np.arange(0, 12, 0.1)
    scores = ((times_s > 4.45) & (times_s < 8.05)) | ((times_s > 0.5) & (times_s < 2))
    marked, unfounded = (Swallow.of(Label(at_s, at_s, "swallow"), trimmed=False, in_view=True) for at_s in (5, 10.5))
    for swallow in (marked, unfounded):
        swallow.place(times_s, 0.9 * scores)
    assert (marked.start_s, marked.end_s) == pytest.approx((4.5, 8))
    assert (unfounded.start_s, unfounded.end_s) == pytest.approx((9.7, 11))
