"""From a monitor's messages and staff's presses to meals and alerts, as scripted timelines."""

import random

import pytest

from plots import Plot, random_meal
from seats import LONDON, NOW_S, Seat, meals, resident
from swallow_care.records import alerts, bedside_tests, count_checks, sittings
from swallow_care.records import meals as editing
from swallow_care.records.models import Alert, Meal, Monitor
from swallow_care.web.report import referral_html
from swallow_core.errors import UserError
from swallow_daemon.clock import DAY_S, from_rfc3339


@pytest.fixture
def seat(records):
    return Seat(records, own=True).play(Plot().sit(5))


def seated(seat):
    sitting = sittings.current(seat.id)
    return sitting and sitting.resident and sitting.resident.name


def test_gaps_lower_the_visible_share_and_end_nothing(seat):
    seat.choose(resident("A")).play(Plot().eat(5).gap(0.8).eat(5).gap(0.8).eat(4).sit(310))
    assert (meals("kind", "cut_short"), seated(seat)) == ([("A", 14, "meal", False)], "A")
    assert 0.98 < Meal.objects.get().visible_share < 1
    assert [(m["resident"], m["swallows"]) for m in seat.stored("meal")] == [("A", 14)]


def test_a_quick_restart_keeps_the_meal_and_the_name(seat):
    seat.choose(resident("A")).play(Plot().eat(7)).restart(6).play(Plot().eat(7).leave())
    assert meals("cut_short") == [("A", 14, False)]
    assert Meal.objects.get().visible_share == pytest.approx(1 - 6 / 203, abs=0.01)


@pytest.mark.parametrize("lose", [lambda seat: seat.restart(30), lambda seat: seat.play(Plot().hide(95))])
@pytest.mark.parametrize("answer", ["A", "B", None, "A, afterwards"])
def test_after_a_longer_break_what_follows_is_unassigned_until_staff_answer(seat, lose, answer):
    people = {name: resident(name) for name in "AB"}
    seat.choose(people["A"]).play(Plot().eat(7))
    lose(seat).play(Plot().eat(3))
    assert (seated(seat), meals("under_way")) == (None, [("A", 7, True), (None, 3, True)])
    editing.annotate(
        Meal.objects.get(resident=None), kind="meal", texture=None, coughing="often", helped="", note="Peas"
    )
    if answer in people:
        seat.choose(people[answer])
    seat.play(Plot().eat(4).leave())
    if answer == "A, afterwards":
        editing.reassign(Meal.objects.get(resident=None), people["A"], seat.home_s)
    if answer in ("B", None):
        assert meals("kind", "cut_short", "note") == [("A", 7, "meal", True, ""), (answer, 7, "meal", True, "Peas")]
    else:
        assert meals("cut_short", "note", "coughing") == [("A", 14, False, "Peas", "often")]
        assert Meal.objects.get().read_record().seen_s == pytest.approx(197, abs=2)
    latest = {message["meal"]: message["swallows"] for message in seat.deliver().stored("meal")}
    assert sum(latest.values()) == 14


def test_a_meal_that_an_outage_cuts_off_does_not_look_whole(seat):
    seat.choose(resident("A")).play(Plot().eat(11)).restart(200).play(Plot().leave())
    (message,) = seat.stored("meal")
    assert (message["swallows"], message["cut_short"], message["visible_share"] < 0.8) == (11, True, True)


def test_an_outage_of_ten_minutes_in_a_meal_does_not_end_it(seat):
    seat.play(Plot().eat(7)).restart(600).play(Plot().eat(7).leave())
    assert meals() == [(None, 14)]


@pytest.mark.parametrize("seed", range(10))
def test_a_home_that_catches_up_afterwards_finds_what_one_that_listens_does(records, seed):
    rng, found = random.Random(seed), []
    plots = [
        random_meal(rng),
        Plot().sit(rng.uniform(1, 400)).eat(3, kind="drinking").gap(rng.uniform(1, 200)).sit(9).leave(),
    ]
    for linked in (True, False):
        seat = Seat(records / str(linked), str(linked))
        seat.linked = linked
        for plot in plots:
            seat.play(plot).restart(50)
        seat.linked = True
        seat.play(Plot().leave())
        found.append([(m.start_s, m.kind, m.figures) for m in Meal.objects.filter(monitor=seat.id).order_by("start_s")])
    assert (found[0], len(found[0])) == (found[1], 2)


def test_drinks_and_snacks_get_types_of_their_own(seat):
    seat.play(
        Plot().eat(3, kind="drinking").sit(400).eat(2, chew_s=9).sit(400).chew(55).sit(12).chew(55).sit(9).leave()
    )
    assert [(m["type"], m["swallows"]) for m in seat.stored() if "meal" in m] == [
        ("drink", 3),
        ("snack", 2),
        ("eating", 0),
    ]


def test_a_long_drink_is_a_meal_to_subscribers_and_to_someone_on_a_liquid_diet(seat):
    seat.choose(resident("A", texture=6)).play(Plot().eat(12, kind="drinking").leave().sit(5))
    seat.choose(resident("B", texture=3)).play(Plot().eat(12, kind="drinking").leave())
    assert [(m["resident"], m["kind"]) for m in seat.stored("meal")] == [("A", "drink"), ("B", "meal")]


@pytest.mark.parametrize(("commissioned", "verified", "count", "raised"), [(0, 1, 0, 0), (1, 0, 1, 0), (1, 1, 1, 1)])
def test_candidates_and_unverified_counts_raise_nothing(records, commissioned, verified, count, raised):
    seat = Seat(records, passes=(commissioned, commissioned)).play(Plot().sit(5))
    seat.choose(resident("A", verified=verified)).play(Plot().eat(12, repeats=2).leave())
    assert (len(seat.stored("meal")), len(seat.stored("alert"))) == (count, raised)


@pytest.mark.parametrize("proven", [True, False])
def test_long_chewing_needs_a_pass_that_tested_chewing(records, proven):
    seat = Seat(records, passes=(True, proven)).play(Plot().sit(5))
    seat.choose(resident("A")).play(Plot().chew(50).swallow().chew(50).hide(2).chew(50).swallow())
    assert seat.stored("alert") == []
    seat.play(Plot().chew(70))
    assert [message["rule"] for message in seat.stored("alert")] == ["long_chewing"] * proven


def test_a_recording_is_credited_to_nobody(records):
    with pytest.raises(UserError, match="cannot be credited"):
        Seat(records, source="recording").play(Plot().sit(5)).choose(resident("A"))


def test_every_occurrence_is_recorded_while_earlier_ones_wait(seat):
    person = resident("A")
    for _ in range(3):
        seat.play(Plot().sit(5)).choose(person).play(Plot().eat(12, repeats=2).leave()).restart(DAY_S)
    seat.play(Plot().leave())
    rules = sorted(message["rule"] for message in seat.stored("alert"))
    assert (rules, alerts.waiting().count()) == (["monitoring_down"] * 3 + ["repeated_swallows"] * 3, 6)


def test_an_alert_that_is_found_while_catching_up_is_marked_late(seat):
    seat.choose(resident("A")).linked = False
    seat.play(Plot().eat(12, repeats=2))
    seat.linked = True
    (message,) = seat.deliver().stored("alert")
    assert (message["late"], from_rfc3339(message["start"])) == (True, pytest.approx(NOW_S + 40, abs=1))


def test_what_was_noticed_before_the_name_was_given_is_raised_with_it(seat):
    seat.play(Plot().eat(4, repeats=2))
    assert seat.stored("alert") == []
    assert [(m["resident"], "late" in m) for m in seat.choose(resident("A")).stored("alert")] == [("A", False)]


def test_a_long_fault_raises_one_alert_whose_words_change_when_it_ends(seat):
    seat.choose(resident("A")).play(Plot().gap(130)).play(Plot().gap(500))
    assert (seated(seat), Alert.objects.get().text[:33]) == (None, "Nothing has been monitored since ")
    seat.play(Plot().sit(5))
    assert (Alert.objects.get().text[:27], len(seat.stored("alert"))) == ("Nothing was monitored from ", 1)


def test_a_silence_that_turns_out_to_be_an_outage_is_one_alert(seat):
    alerts.monitor_silent(Monitor.objects.get(), seat.home_s, seat.home_s + 121, LONDON)
    seat.restart(600).play(Plot().sit(5))
    assert [(alert.ongoing, alert.text[:21]) for alert in Alert.objects.all()] == [(False, "Nothing was monitored")]
    assert len(seat.stored("alert")) == 1


def test_a_pause_ends_the_meal_clears_the_name_and_outlives_restarts_for_an_hour(seat):
    seat.choose(resident("A")).play(Plot().eat(9)).pause()
    assert (meals("under_way"), seated(seat)) == ([("A", 9, False)], None)
    assert seat.restart(1000).restart(1000).play(Plot().sit(1590)).monitor.state == "paused"
    assert seat.play(Plot().sit(20)).monitor.state == "watching"


def test_a_wrong_name_can_be_put_right_at_once_but_a_later_name_is_another_person(seat):
    a, b = resident("A"), resident("B")
    seat.play(Plot().eat(9)).choose(b).play(Plot().sit(1)).choose(a).play(Plot().eat(9))
    seat.choose(b).play(Plot().eat(8)).choose(None).play(Plot().eat(8)).choose(None).play(Plot().eat(8).leave())
    assert meals() == [("A", 18), ("B", 8), (None, 8), (None, 8)]


@pytest.mark.parametrize("linked", [True, False])
def test_nobody_is_in_two_seats_at_once(records, linked):
    person, first, second = resident("A"), Seat(records / "1", "1"), Seat(records / "2", "2")
    first.play(Plot().sit(5)).choose(person).play(Plot().eat(9))
    first.linked = linked
    first.play(Plot().sit(100))
    second.play(Plot().leave(200).sit(40)).choose(person)
    assert (seated(first), seated(second)) == (None, "A")
    first.linked = True
    for one in (first, second):
        one.play(Plot().eat(10).leave())
    assert sorted(meals("monitor_id"), key=str) == [("A", 10, second.id), ("A", 9, first.id), (None, 10, first.id)]
    with pytest.raises(UserError, match="has a meal at 2 at the same time"):
        editing.reassign(Meal.objects.get(resident=None), person, second.home_s)


@pytest.mark.parametrize("wrong_s", [420, -3 * DAY_S, -NOW_S])
def test_a_monitor_whose_clock_is_wrong_gives_right_times(records, wrong_s):
    seat = Seat(records, wall_s=NOW_S + wrong_s).play(Plot().leave(100))
    seat.linked = False
    for _ in range(2):  # The home never hears the middle one of these three runs.
        seat.play(Plot().eat(9).leave(65)).restart(50)
    seat.linked = True
    seat.play(Plot().eat(9).leave())
    assert [from_rfc3339(m["start"]) - NOW_S for m in seat.stored("meal")] == pytest.approx([100, 350, 600], abs=1)


def test_after_a_boot_on_the_last_saved_time_the_name_goes_meals_move_and_the_power_cut_is_reported(seat):
    seat.choose(resident("A")).play(Plot().eat(9))
    seat.restart(0, boot="second").play(Plot().eat(9).leave())
    before_s = [start_s for *_, start_s in meals("start_s")]
    assert (meals(), seat.stored("alert")) == ([("A", 9), (None, 9)], [])
    seat.home_offset_s += 3 * 3600
    seat.deliver()
    assert [start_s for *_, start_s in meals("start_s")] == pytest.approx([before_s[0], before_s[1] + 3 * 3600])
    assert from_rfc3339(seat.stored("meal")[-1]["start"]) == pytest.approx(before_s[1] + 3 * 3600, abs=0.01)
    assert [message["rule"] for message in seat.stored("alert")] == ["monitoring_down"]


def test_a_wild_step_moves_nothing_that_a_synchronised_clock_dated(seat):
    seat.synchronised = True
    seat.play(Plot().eat(9).leave(4000))
    before = meals("start_s")
    seat.home_offset_s += 900 * DAY_S
    seat.deliver()
    assert meals("start_s") == before


def test_a_new_model_ends_the_meal_that_the_old_one_counted(seat):
    seat.play(Plot().eat(9))
    seat.model = "new"
    seat.restart(3).play(Plot().eat(9).leave())
    assert meals("model") == [(None, 9, "model"), (None, 9, "new")]


def test_damage_to_a_timeline_or_a_meal_costs_only_that(seat):
    seat.choose(resident("A")).play(Plot().eat(9).sit(310).eat(9))
    Monitor.objects.update(timeline=Monitor.objects.get().timeline.replace("[", "{", 1))
    first = Meal.objects.order_by("start_s").first()
    first.mealrecord.packed = bytes(first.mealrecord.packed).replace(bytes(first.mealrecord.packed)[40:44], b"oops")
    first.mealrecord.save()
    seat.play(Plot().sit(400)).play(Plot().eat(9).leave())
    assert (meals("cut_short"), first.read_record()) == ([("A", 9, False), ("A", 9, True), (None, 9, False)], None)


def test_a_bedside_test_is_counted_is_no_meal_and_outlives_a_restart(seat):
    with pytest.raises(UserError, match="who is in the seat"), seat.records() as records:
        bedside_tests.start(records, "rsst")
    with seat.choose(resident("A")).records() as records:
        test = bedside_tests.start(records, "rsst")
    with pytest.raises(UserError, match="under way"), seat.records() as records:
        bedside_tests.start(records, "twst")
    seat.play(Plot().sit(4).eat(4, 3)).restart(1).play(Plot().eat(5, 3).sit(15).leave())
    bedside_tests.confirm(test, {"swallows": 8}, seat.home_s)
    assert (bedside_tests.find(test.id).result, meals()) == ({"swallows": 8, "seconds": 30, "camera": 9}, [])


@pytest.mark.parametrize("swapped", [False, True])
def test_a_count_check_verifies_nobody_if_the_seat_changes_hands(seat, swapped):
    person = resident("A", verified=False)
    with seat.choose(person).play(Plot().sit(70)).records() as records:
        test = bedside_tests.start(records, "check")
    seat.play(Plot().sit(4))
    if swapped:
        seat.choose(resident("B"))
    with seat.play(Plot().eat(6, 5)).records() as records:
        bedside_tests.stop(test, records, seat.home_s)
    bedside_tests.confirm(test, {"swallows": 6}, seat.play(Plot().sit(5)).home_s)
    person.refresh_from_db()
    assert person.verified_models == ([] if swapped else ["model"])


def test_someone_else_parts_two_people_even_while_nobody_is_named(seat):
    seat.play(Plot().eat(9)).choose(None).play(Plot().eat(3))
    seat.choose(resident("A")).play(Plot().eat(7).leave())
    assert meals() == [(None, 9), ("A", 10)]


def test_a_count_check_falls_due_without_holding_alerts_back_and_a_failed_one_says_so(seat):
    person = resident("A", verified=False)

    def check(counted):
        with seat.choose(person).play(Plot().sit(70)).records() as records:
            test = bedside_tests.start(records, "check")
        with seat.play(Plot().sit(4).eat(6, 5)).records() as records:
            bedside_tests.stop(test, records, seat.home_s)
        for _ in range(2):
            bedside_tests.confirm(test, {"swallows": counted}, seat.play(Plot().sit(5)).home_s)
        person.refresh_from_db()

    def standing(days=0):
        return count_checks.standing(person, ["model"], seat.home_s + days * 86400).name

    assert standing() == "unverified"
    check(6)
    assert (standing(89), standing(91)) == ("verified", "due")
    alerts.raise_for(person, "trend", "Changed.", None, seat.home_s)
    assert (standing(), person.verified_models) == ("due", ["model"])
    check(6)
    assert standing() == "verified"
    check(12)
    assert (standing(), [alert.rule for alert in alerts.waiting()]) == ("failed", ["cannot_count", "trend"])
    assert b"The camera cannot count for this person" in referral_html(person, 14, seat.home_s, LONDON)


def test_a_swallow_that_went_unseen_does_not_cut_off_the_meals_last_one(seat):
    seat.choose(resident("A")).play(Plot().eat(8, 20).sit(25).eat(2, 20).eat(1, 20, "unknown").sit(60).leave())
    assert meals() == [("A", 11)]
