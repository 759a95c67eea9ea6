"""Care's decisions, with no records and no video."""

import random
from itertools import pairwise

import pytest
from pydantic import TypeAdapter

from plots import Plot, random_meal
from seats import Player
from swallow_care.policy import bedside
from swallow_care.policy.alerts import MealRules
from swallow_care.policy.figures import Record, Swallow
from swallow_care.policy.meals import MealFinder
from swallow_care.policy.timeline import EpisodeEnded, SittingEnded, Timeline


def found_in(times_s, kind="unknown"):
    finder, meals, waiting = MealFinder(), [], sorted(times_s, reverse=True)
    for now_s in range(1, int(max(times_s)) + 400):
        finder.spend("watching", now_s - 1, now_s)
        while waiting and waiting[-1] <= now_s:
            finder.swallow(Swallow(waiting.pop(), kind))
        if episode := finder.step(now_s):
            meals += filter(None, episode.parts([0, 1e9]))
    return [(one.kind, round(one.start_s), round(one.record.seconds), len(one.record.swallows)) for one in meals]


def test_pureed_food_makes_a_meal_and_a_pause_ends_it():
    lunch, tea = [*range(1000, 1200, 20), *range(1400, 1600, 20)], range(2000, 2200, 20)
    assert found_in([900, *lunch, 1700, *tea]) == [("meal", 999, 582, 20), ("meal", 1999, 182, 10)]
    assert found_in(range(100, 110, 2), "drinking") == [("drink", 99, 10, 5)]


@pytest.mark.parametrize("every_s", [30, 36, 59, 75, 110, 170])
def test_a_slow_meal_is_still_a_meal(every_s):
    assert found_in(range(100, 100 + 30 * every_s, every_s)) == [("meal", 99, 29 * every_s + 2, 30)]


def test_swallows_at_rest_make_no_meal():
    rng = random.Random(0)
    assert [one for one in found_in([rng.uniform(0, 100 * 3600) for _ in range(1200)]) if one[0] == "meal"] == []


def test_no_figure_spans_unseen_time():
    swallows = [Swallow(time_s, "eating") for time_s in (10, 12, 29, 32, 100, 110)]
    chews = [*range(4, 10), *range(23, 29), *range(93, 100), *range(104, 110)]
    figures = Record(120, swallows, [(0, 30), (31, 40), (92, 120)], chews).figures()
    assert (figures.longest_gap_s, figures.repeated_swallows, figures.chews_per_swallow) == (17, 1, 6)
    assert (figures.visible_share, figures.swallows_per_minute) == (0.558, 5.37)
    assert (figures.first_third_per_minute, figures.last_third_per_minute) == (6.15, 4.29)
    unseen = Record(120, [], [(0, 5)], []).figures()
    assert unseen.swallows_per_minute is unseen.longest_gap_s is unseen.last_third_per_minute is None


def test_slow_swallows_are_repeats_by_the_pause_between_them_and_keep_their_chews():
    swallows = [Swallow(time_s, "eating", 3.5) for time_s in (12, 17, 42, 49)]
    figures = Record(60, swallows, [(0, 60)], [*range(3, 9), *range(33, 39)]).figures()
    assert (figures.repeated_swallows, figures.chews_per_swallow) == (1, 6)


def test_chewing_is_not_added_up_across_a_swallow_or_a_lost_view():
    for interrupt in (
        None,
        lambda rules: rules.view_lost(50),
        lambda rules: rules.repeated_too_often(Swallow(50, "eating")),
    ):
        rules, fired = MealRules(), False
        for time_s in range(100):
            if time_s == 50 and interrupt:
                interrupt(rules)
            fired |= rules.chewed_too_long(time_s)
        assert fired == (interrupt is None)


@pytest.mark.parametrize(
    ("kind", "gap_s", "every_s", "fires"),
    [
        ("eating", 2, 60, True),
        ("unknown", 3, 60, True),
        ("eating", 2, 400, False),
        ("drinking", 2, 60, False),
        ("unknown", 1.3, 60, False),
    ],
)
def test_runs_of_repeated_swallows(kind, gap_s, every_s, fires):
    rules = MealRules()
    swallows = [Swallow(run * every_s + index * gap_s, kind) for run in range(3) for index in range(9)]
    assert sum(map(rules.repeated_too_often, swallows)) == fires


def findings(plot, timeline=None):
    timeline, player = timeline or Timeline(), Player().play(plot)
    messages = [*player.unstored, player.monitor.status()]
    return [one for message in messages for one in timeline.on_message(message | {"journal": "j"})]


@pytest.mark.parametrize(
    ("plot", "cleared"),
    [
        (Plot().sit(4).leave(4).sit(4).leave(4).sit(1), False),
        (Plot().sit(4).leave(5.5), True),
        (Plot().sit(4).leave(3).sit(1).leave(3), True),
        (Plot().sit(4).hide(88).sit(1), False),
        (Plot().sit(4).hide(92), True),
        (Plot().sit(4).gap(9).sit(1).gap(9).sit(1), False),
        (Plot().sit(4).gap(11), True),
    ],
)
def test_when_the_name_is_cleared(plot, cleared):
    assert any(isinstance(one, SittingEnded) for one in findings(plot)) == cleared


@pytest.mark.parametrize(
    ("plot", "kind", "swallows"),
    [
        (Plot().eat(14, chew_s=8), "meal", 14),
        (Plot().eat(3, chew_s=8), "snack", 3),
        (Plot().eat(3, kind="drinking"), "drink", 3),
        (Plot().eat(12, kind="drinking"), "drink", 12),
        (Plot().chew(40).sit(9).chew(50).sit(9).chew(45).sit(20).chew(50), "eating", 0),
        (Plot().chew(50).sit(9).chew(50).swallow().sit(9).chew(45).sit(20).chew(50).swallow(), "eating", 2),
        (Plot().eat(5, 100), "eating", 5),
    ],
)
def test_what_kind_of_eating_it_was(plot, kind, swallows):
    (ended,) = [one for one in findings(plot.sit(10).leave()) if isinstance(one, EpisodeEnded)]
    (found,) = ended.episode.parts([0, 1e9])
    assert (found.kind, len(found.record.swallows)) == (kind, swallows)


def test_talk_that_is_taken_for_chewing_now_and_then_is_no_eating_and_lengthens_no_meal():
    plot = Plot()
    for _ in range(10):
        plot.chew(8).sit(100)
    (alone,) = [one for one in findings(plot.leave()) if isinstance(one, EpisodeEnded)]
    assert alone.episode.parts([0, 1e9]) == [None]
    (after,) = [
        one
        for one in findings(Plot().eat(10).sit(99).chew(8).sit(99).chew(8).sit(9).leave())
        if hasattr(one, "episode")
    ]
    assert after.episode.parts([0, 1e9])[0].record.seconds == pytest.approx(137, abs=1)


@pytest.mark.parametrize("seed", range(5))
def test_a_timeline_can_be_saved_and_read_back_between_any_two_messages(seed):
    plot, adapter = random_meal(random.Random(seed)), TypeAdapter(Timeline)
    timeline, found, player = Timeline(), [], Player().play(plot)
    for message in [*player.unstored, player.monitor.status()]:
        timeline = adapter.validate_json(adapter.dump_json(timeline))
        found += timeline.on_message(message | {"journal": "j"})
    assert found == findings(plot)
    assert any(isinstance(one, EpisodeEnded) for one in found)


def test_chews_are_stored_at_most_once_in_five_seconds():
    sent = [message for message in Player().play(Plot().chew(60).sit(6)).unstored if message["type"] == "chews"]
    assert min(b["clock_s"] - a["clock_s"] for a, b in pairwise(sent)) >= 5
    assert sum(len(message["chews_s"]) for message in sent) == pytest.approx(84, abs=2)


@pytest.mark.parametrize(
    ("observed", "camera", "verified"), [(6, 5, True), (10, 7, False), (3, 3, None), (6, None, None)]
)
def test_a_count_check(observed, camera, verified):
    assert bedside.result_of("check", {"swallows": observed}, 60, camera)["verified"] is verified


def test_results_in_words():
    water = bedside.result_of("twst", {"swallows": 8, "left_ml": 30}, 20, None)
    assert (
        bedside.in_words("twst", water) == "120 mL with 8 swallows in 20 s: 6.0 mL a second, 15 mL and 2.5 s a swallow."
    )
    cracker = bedside.result_of("tomass", {"swallows": 1, "bites": 1, "chews": 30}, 40, None)
    assert bedside.in_words("tomass", cracker) == "1 bite, 30 chews and 1 swallow in 40 s."
