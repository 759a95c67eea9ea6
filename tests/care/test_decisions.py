"""Care's decisions as scripted timelines, with no video."""

import csv
import io
import random
import resource
import sqlite3
import time
from contextlib import closing
from datetime import datetime, timezone
from zoneinfo import ZoneInfo

import pytest
from swallow_daemon.care import alerts, bedside, editing, upkeep
from swallow_daemon.care.local_time import LocalTime
from swallow_daemon.care.meals import MealFinder
from swallow_daemon.care.records import Record, Swallow
from swallow_daemon.care.rules import MealRules
from swallow_daemon.care.seat import Seat
from swallow_daemon.care.simulated import add_days, simulated_resident
from swallow_daemon.care.spreadsheet import meals_csv
from swallow_daemon.care.store import Store
from swallow_daemon.care.trends import sustained_change, trends

from care_rig import Rig
from helpers import eventually, refusal, swallowd, write_config
from swallow_core.errors import UserError
from swallow_daemon.clock import DAY_S, rfc3339
from swallow_daemon.config import Config

NOW_S = datetime(2027, 4, 2, 9, tzinfo=timezone.utc).timestamp()
LONDON = LocalTime(ZoneInfo("Europe/London"))


@pytest.fixture
def store(tmp_path):
    (tmp_path / "state").mkdir()
    with closing(Store.create(tmp_path / "state")) as store:
        yield store


def with_days(store, slowness, seed=0, name="A", end_s=NOW_S):
    resident = simulated_resident(store, name, "model", 0)
    add_days(store, resident, slowness, end_s, LONDON, seed)
    return resident


def found_in(times_s, kind="unknown"):
    finder, meals, waiting = MealFinder(), [], sorted(times_s, reverse=True)
    finder.see(True, 0)
    for now_s in range(int(max(times_s)) + 400):
        while waiting and waiting[-1] <= now_s:
            finder.swallow(Swallow(waiting.pop(), kind))
        meals += filter(None, [finder.step(now_s)])
    return [(round(meal.start_s), round(meal.record.seconds), len(meal.record.swallows)) for meal in meals]


def test_pureed_food_makes_a_meal_and_a_pause_ends_it_but_swallows_at_rest_make_none():
    lunch, tea = [*range(1000, 1200, 20), *range(1400, 1600, 20)], range(2000, 2200, 20)
    assert found_in([900, *lunch, 1700, *tea]) == [(999, 582, 20), (1999, 182, 10)]
    assert found_in(range(100, 110, 2), "drinking") == []
    rng = random.Random(0)
    assert found_in([rng.uniform(0, 36_000) for _ in range(180)]) == []


def test_no_figure_spans_unseen_time():
    swallows = [Swallow(time_s, "eating") for time_s in (10, 12, 29, 32, 100, 110)]
    chews = [*range(4, 10), *range(23, 29), *range(93, 100), *range(104, 110)]
    figures = Record(120, swallows, [(0, 30), (31, 40), (92, 120)], chews).figures()
    assert (figures.longest_gap_s, figures.repeated_swallows, figures.chews_per_swallow) == (17, 1, 6)
    assert (figures.visible_share, figures.swallows_per_minute) == (0.558, 5.37)
    assert (figures.first_third_per_minute, figures.last_third_per_minute) == (6.15, 4.29)
    unseen = Record(120, [], [(0, 5)], []).figures()
    assert unseen.swallows_per_minute is unseen.longest_gap_s is unseen.last_third_per_minute is None


def test_chewing_is_not_added_up_across_a_swallow_or_a_lost_view():
    for interrupt in (None, MealRules.view_lost, lambda rules: rules.repeated_too_often(Swallow(0, "eating"))):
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


@pytest.mark.parametrize(
    ("timeline", "changed"),
    [("wwwweeeewwwweeee", False), ("wwwweeeee", True), ("wwwweeeweee", True), ("o" * 60, False), ("o" * 99, True)],
)
def test_when_the_seat_may_have_changed_hands(timeline, changed):
    seat = Seat()
    assert any(seat.may_have_changed(s, watching=c == "w", empty=c == "e") for s, c in enumerate(timeline)) == changed


@pytest.mark.parametrize("seed", range(4))
def test_ninety_steady_days_raise_nothing_and_a_decline_raises_the_alert_on_its_third_day(store, seed):
    resident = with_days(store, [1.0] * 90 + [2.0] * 3, seed)
    raised = [bool(sustained_change(store, resident, NOW_S - back * DAY_S, LONDON)) for back in range(93, -1, -1)]
    assert raised == [False] * 93 + [True]


def test_a_trend_compares_like_with_like_and_its_alert_does_not_repeat(store):
    resident, config = with_days(store, [1.0] * 10 + [2.0] * 5), Config(timezone="Europe/London")
    for column, other in (("texture", 4), ("model", "new")):
        store.write(f"UPDATE meals SET {column} = ? WHERE start_s > ?", other, NOW_S - 3.5 * DAY_S)
        assert sustained_change(store, resident, NOW_S, LONDON) is None
        assert trends(store, resident, NOW_S)[0].means["swallows_per_minute"] == [None] * 3
        store.write("UPDATE meals SET texture = 6, model = 'model'")

    def raised_after_upkeep():
        upkeep.keep_up(store, config, NOW_S)
        return len(alerts.alerts(store, "kind = 'trend'"))

    store.write("UPDATE residents SET verified_model = NULL")
    assert raised_after_upkeep() == 0
    store.write("UPDATE residents SET verified_model = 'model'")
    assert raised_after_upkeep() == raised_after_upkeep() == 1
    alerts.acknowledge(store, 1, NOW_S)
    assert raised_after_upkeep() == 1

    # The baseline outlives its meals, until it is reset.
    baseline = trends(store, resident, NOW_S)[0].baseline
    store.write("DELETE FROM meals WHERE start_s <= ?", baseline.until_s)
    assert trends(store, resident, NOW_S)[0].baseline == baseline
    editing.reset_baseline(store, resident, NOW_S - 2 * DAY_S)
    assert trends(store, store.resident(resident.id), NOW_S)[0].baseline is None


def test_unassigned_meals_expire_early_and_a_wrong_date_expires_little(store):
    with_days(store, [1.0] * 10)
    store.write("UPDATE meals SET resident = NULL WHERE rowid % 3 = 0")
    upkeep.keep_up(store, Config(), NOW_S)
    assert [len(store.meals(f"resident IS {test}")) for test in ("NULL", "NOT NULL")] == [3, 20]
    upkeep.keep_up(store, Config(), NOW_S + 9000 * DAY_S)
    assert len(store.meals("1")) == 23
    upkeep.keep_up(store, Config(retention_days=2.2), NOW_S)
    assert len(store.meals("1")) == 6


def test_a_split_keeps_every_swallow_and_only_live_input_goes_to_a_real_resident(store):
    with_days(store, [1.0])
    meal, real = store.meals("1")[0], editing.add_resident(store, " Real  one ", "Them", 0, simulated=False)
    later = editing.split(store, meal, 300)
    assert store.meal(meal.id).figures.swallows + later.figures.swallows == meal.figures.swallows
    assert (later.start_s - meal.start_s, later.figures.duration_s + 300) == pytest.approx(
        (300, meal.figures.duration_s)
    )
    for action, words in (
        (lambda: editing.reassign(store, later, real), "cannot be credited"),
        (lambda: editing.split(store, later, float("nan")), "Choose a time"),
        (lambda: editing.add_resident(store, "REAL ONE", "Them", 0, simulated=False), "already"),
        (lambda: editing.add_resident(store, "B", " ", 0, simulated=False), "consent"),
    ):
        with pytest.raises(UserError, match=words):
            action()


def test_times_are_local_across_a_change_of_the_clocks_and_text_stays_text_in_csv(store, tmp_path):
    resident = with_days(store, [1.0] * 7, name="=cmd|' /C calc'!A0")
    notes = ["+1", "-1", "@SUM(1)", 'say "hi",\nthen;=1+1', "\t=1", "<b>日本語</b>"]
    for meal, note in zip(store.meals_of(resident), notes, strict=False):
        editing.annotate(store, meal, texture=6, coughing="", helped="", note=note)
    rows = list(csv.DictReader(io.StringIO(meals_csv(resident, store.meals_of(resident), LONDON).decode("utf-8-sig"))))
    assert [row["note"] for row in rows[:6]] == ["'+1", "'-1", "'@SUM(1)", 'say "hi",\nthen;\'=1+1', "'=1", notes[5]]
    assert rows[0]["resident"] == "'" + resident.name
    assert [(row["start"][8:13], row["start"][-6:]) for row in rows[3:9:3]] == [
        ("27T08", "+00:00"),
        ("28T08", "+01:00"),
    ]

    config = write_config(tmp_path, timezone="Europe/London")
    assert swallowd("report", "--config", config, "--days", 9999, "--out", tmp_path / "a.CSV").exit_code == 0
    assert (tmp_path / "a.CSV").read_bytes() == meals_csv(resident, store.meals_of(resident), LONDON)
    assert "exists" in refusal(swallowd("report", "--config", config, "--out", tmp_path / "a.CSV"))
    assert "Name one of" in refusal(swallowd("report", "nobody", "--config", config))
    page = swallowd("report", "--config", config, "--days", 9999).stdout
    assert ("&lt;b&gt;日本語" in page, "08:1" in page, "<b>" in page) == (True, True, False)


@pytest.mark.parametrize(("observed", "camera", "verified"), [(6, 5, True), (10, 7, False), (3, 3, False)])
def test_a_count_check(store, observed, camera, verified):
    resident = editing.add_resident(store, "A", "Them", 0, simulated=False)
    trial = bedside.Trial("check", resident, "model", True, 0, swallows=list(range(camera)), seen_s=60)
    trial.stop(60)
    bedside.confirm(store, trial, NOW_S, {"swallows": observed})
    assert (store.resident(resident.id).verified_model == "model") == verified
    trial.seen_s = 40
    assert trial.count(trial.swallows) is None


def test_a_water_test_gives_its_speed(store):
    trial = bedside.Trial("twst", editing.add_resident(store, "A", "Them", 0, simulated=False), "model", False, 0)
    trial.stop(20)
    bedside.confirm(store, trial, NOW_S, {"swallows": 8, "left_ml": 30})
    text = "120 mL with 8 swallows in 20 s: 6.0 mL a second, 15 mL and 2.5 s a swallow."
    assert bedside.outcomes(store, trial.resident)[0].text == text


def dine_unseen(rig, kind="swallow", count=12):
    """Events as the monitor would publish them, without its video."""
    rig.room._offset_s, rig.room._frame_s = 0, rig.now_s
    rig.monitor._change_to("watching")
    for _ in range(count):
        rig.wait(10)
        for step in range(3):
            rig.monitor.publish(kind, start_s=rig.now_s + 2 * step, end_s=rig.now_s + 2 * step + 1, kind="eating")
    rig.wait(10)


@pytest.mark.parametrize(
    ("kind", "verified", "meals", "raised"),
    [("candidate", True, 0, 0), ("swallow", False, 1, 0), ("swallow", True, 1, 1)],
)
def test_candidates_and_unverified_counts_raise_nothing(tmp_path, engine, kind, verified, meals, raised):
    with closing(Rig(tmp_path, engine, "live")) as rig:
        dine_unseen(rig, count=0)
        rig.room.choose(rig.resident("A", verified=verified))
        dine_unseen(rig, kind)
        rig.wait(301)
        assert (len(rig.of_type("meal")), len(rig.of_type("alert"))) == (meals, raised)


def test_a_recording_is_credited_to_nobody(tmp_path, engine):
    with closing(Rig(tmp_path, engine, "recording")) as rig, pytest.raises(UserError, match="cannot be credited"):
        rig.room.choose(rig.resident("A"))


def test_a_fault_or_a_pause_clears_the_seat_and_a_long_fault_raises_one_alert(tmp_path, engine):
    with closing(Rig(tmp_path, engine)) as rig:
        resident = rig.resident("A")
        for interrupt in (lambda: rig.room.pause(True), lambda: rig.monitor.fault("Unplugged.")):
            dine_unseen(rig, count=0)
            rig.room.choose(resident)
            interrupt()
            rig.wait(3601 if rig.monitor.paused else 10)
            assert (rig.room.sitting.resident, rig.monitor.paused) == (None, False)
        for _ in range(9):
            rig.wait(100)
            alerts.acknowledge(rig.store, 1, time.time())
        assert [(m["rule"], m["resident"]) for m in rig.of_type("alert")] == [("monitoring_down", None)]


def test_a_meal_outlives_a_crash_and_so_does_a_pause_but_not_the_seat(tmp_path, engine):
    crashed = Rig(tmp_path, engine)
    dine_unseen(crashed)
    crashed.room.choose(crashed.resident("A"))
    crashed.wait(1)
    crashed.store.set_fact("paused_until_s", time.time() + 999)
    with closing(Rig(tmp_path, engine)) as rig:
        rig.wait(1)
        assert [(m["resident"], m["swallows"]) for m in rig.of_type("meal")] == [("A", 36)]
        assert (rig.room.sitting.resident, rig.monitor.state) == (None, "paused")


def test_a_meal_waits_out_a_full_disk_and_gets_its_date_when_the_clock_is_set(tmp_path, engine):
    with closing(Rig(tmp_path, engine, began_s=0)) as rig:
        dine_unseen(rig)
        rig.patience_s = 0
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, -1))
        try:
            rig.wait(301)
            eventually(lambda: rig.room.ledger.failing)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
        assert rig.of_type("meal") == []
        rig.patience_s = 60
        rig.step_clock(NOW_S)
        (meal,) = rig.store.meals("stage = 'published'")
        assert (meal.start_s, rig.room.ledger.failing) == (pytest.approx(NOW_S + 10, abs=2), False)


def test_damaged_records_are_kept_and_monitoring_goes_on(tmp_path, engine):
    (tmp_path / "care.sqlite").write_text("not a database" * 99)
    with closing(Rig(tmp_path, engine)) as rig:
        dine_unseen(rig)
        rig.wait(301)
        assert ("care-damaged-1.sqlite" in rig.room.ledger.problem, len(rig.of_type("meal"))) == (True, 1)


def test_a_short_fault_ends_no_meal_and_a_sleep_clears_the_seat_and_raises_an_alert(tmp_path, engine):
    with closing(Rig(tmp_path, engine)) as rig:
        dine_unseen(rig, count=7)
        rig.room.choose(resident := rig.resident("A"))
        rig.monitor.frame_overdue()
        rig.wait(1)
        dine_unseen(rig, count=30)
        assert (rig.room.sitting.resident.id, rig.of_type("meal")) == (resident.id, [])
        asleep = rig.journal.clock.now()
        rig.now_s += 8 * 3600
        rig.monitor.interrupted(asleep)
        rig.wait(1)
        assert (rig.room.sitting.resident, [m["swallows"] for m in rig.of_type("meal")]) == (None, [111])
        assert [m["rule"] for m in rig.of_type("alert") if not m["resident"]] == ["monitoring_down"]


def test_after_a_boot_on_the_last_saved_time_meals_move_and_the_power_cut_is_reported(tmp_path, engine):
    with closing(Rig(tmp_path, engine, began_s=NOW_S)) as rig:
        rig.wait(60)
        dine_unseen(rig)
    # The time was last saved before that meal, and the power was off for three hours.
    with closing(Rig(tmp_path, engine, began_s=NOW_S)) as rig:
        dine_unseen(rig)
        rig.wait(301)
        before_s = [meal.start_s for meal in rig.store.meals("1 ORDER BY rowid")]
        assert rig.of_type("alert") == []
        rig.step_clock(3 * 3600)
        after_s = [meal.start_s for meal in rig.store.meals("1 ORDER BY rowid")]
        assert after_s == pytest.approx([before_s[0], before_s[1] + 3 * 3600])
        assert [m["start"] for m in rig.of_type("meal")] == [rfc3339(before_s[1]), rfc3339(after_s[1])]
        assert [m["rule"] for m in rig.of_type("alert")] == ["monitoring_down"]


def test_a_wild_step_moves_nothing_that_a_synchronised_clock_dated(tmp_path, engine, monkeypatch):
    monkeypatch.setattr("swallow_daemon.capture.hardware.clock_is_synchronised", lambda: True)
    with closing(Rig(tmp_path, engine, began_s=NOW_S)) as rig:
        dine_unseen(rig)
        rig.wait(DAY_S)
        before = rig.store.meals("1")
        rig.step_clock(900 * DAY_S)
        assert rig.store.meals("1") == before != []


def test_events_that_were_stored_late_are_erased_with_their_resident(tmp_path, engine):
    with closing(Rig(tmp_path / "state", engine)) as rig:
        dine_unseen(rig, count=0)
        rig.room.choose(rig.resident("A"))
        rig.patience_s = 0
        with closing(sqlite3.connect(rig.journal.path)) as other:
            other.execute("BEGIN IMMEDIATE")
            dine_unseen(rig, count=3)
            rig.room.choose(None)
        assert [m["seq"] for m in rig.of_type("swallow")] == [None] * 9
        rig.room.settle(60)
        assert sum('"swallow"' in body for body in rig.journal.page(0).bodies) == 9
        swallowd("erase", "A", "--config", write_config(tmp_path), "--yes")
        assert sum('"swallow"' in body for body in rig.journal.page(0).bodies) == 0
