"""Baselines, the trend alert, and the referral."""

import csv
import io
import re

import pytest
from django.db.models import F

from helpers import refusal, swallowd, write_config
from seats import LONDON, NOW_S
from swallow_care.records import alerts, residents, upkeep
from swallow_care.records.models import Meal, Monitor, Publication, Resident
from swallow_care.simulated import add_days, simulated_resident
from swallow_care.web.report import referral_csv, referral_html
from swallow_daemon.clock import DAY_S
from swallow_daemon.site_config import SiteConfig

pytestmark = pytest.mark.usefixtures("records")


def with_days(slowness, seed=0, name="A", **options):
    resident = simulated_resident(name, "model", 0)
    add_days(resident, slowness, NOW_S, LONDON, seed, **options)
    return resident


def change(resident, now_s=NOW_S):
    return residents.history(resident).sustained_change(["model"], now_s, LONDON)


def raised_after_upkeep(now_s=NOW_S):
    upkeep.keep_up(SiteConfig(timezone="Europe/London"), now_s)
    return alerts.shown().count()


@pytest.mark.parametrize("seed", range(4))
def test_ninety_steady_days_raise_nothing_and_a_decline_raises_the_alert_on_its_third_day(seed):
    history = residents.history(with_days([1.0] * 90 + [2.0] * 3, seed))
    raised = [bool(history.sustained_change(["model"], NOW_S - back * DAY_S, LONDON)) for back in range(93, -1, -1)]
    assert raised == [False] * 93 + [True]


def test_swallows_that_grow_smaller_and_slower_at_the_same_rate_raise_the_alert():
    resident = with_days([1.0] * 13)
    assert change(resident) is None
    Meal.objects.filter(start_s__gt=NOW_S - 3.3 * DAY_S).update(
        rise_mm=F("rise_mm") * 0.7, length_s=F("length_s") * 1.4
    )
    assert re.match("Length of a swallow.*Rise of the throat", change(resident))


def test_longer_swallows_raise_it_though_one_day_was_not_measured_and_another_was_within_the_limit():
    resident = with_days([1.0] * 15)
    Meal.objects.update(length_s=2)
    newest = list(Meal.objects.order_by("-start_s").values_list("id", flat=True))
    for lengths_s, raised in (
        ((2.5, 2.3, None, 2.6, 2.5), True),
        ((2.5, None, None, 2.6, 2.5), False),
        ((2.3, 2.3, 2.3, 2.3, 2.5), False),
        ((2, 2, 2, 2, 6), False),
    ):
        for day, length_s in enumerate(lengths_s):
            Meal.objects.filter(id__in=newest[3 * day :][:3]).update(length_s=length_s)
        assert bool(change(resident)) == raised


def test_a_trend_compares_like_with_like_and_its_alert_goes_out_through_the_last_seat():
    seats = [Monitor.objects.create(uid=name, name=name) for name in "12"]
    resident = with_days([1.0] * 10 + [2.0] * 5, seats=seats)
    for other in ({"texture": 4}, {"model": "new"}, {"kind": "snack"}, {"kind": "drink"}):
        Meal.objects.filter(start_s__gt=NOW_S - 3.5 * DAY_S).update(**other)
        assert change(resident) is None
        Meal.objects.update(texture=6, model="model", kind="meal")
    Resident.objects.update(verified_models=[])
    assert raised_after_upkeep() == 0
    Resident.objects.update(verified_models=["model"])
    assert raised_after_upkeep() == raised_after_upkeep() == 1
    alerts.acknowledge(1, "Nurse", "", NOW_S)
    assert (raised_after_upkeep(), Publication.objects.first().monitor) == (1, Meal.objects.latest("start_s").monitor)

    # The baseline outlives its meals, until it is reset.
    (trend,) = residents.history(resident).trends(NOW_S)
    Meal.objects.filter(start_s__lte=trend.baseline.until_s).delete()
    assert residents.history(resident).trends(NOW_S)[0].baseline.until_s == trend.baseline.until_s
    residents.reset_baseline(resident, NOW_S - 2 * DAY_S)
    assert residents.history(resident).trends(NOW_S)[0].baseline is None


def test_the_referral_says_how_many_meals_are_unverified():
    resident = with_days([1.0] * 3)
    assert "unverified" not in referral_html(resident, 14, NOW_S, LONDON).decode()
    Meal.objects.update(model="another")
    assert "9 of these meals are unverified" in referral_html(resident, 14, NOW_S, LONDON).decode()


def test_eating_with_few_swallows_stays_in_the_trend_but_makes_no_baseline():
    resident = with_days([1.0] * 13)
    Meal.objects.filter(start_s__gt=NOW_S - 3.5 * DAY_S).update(kind="eating", swallows=2, swallows_per_minute=0.1)
    assert "Swallows per minute in view: 0.1" in change(resident)
    assert "At 9 of them they were eating, but few" in referral_html(resident, 14, NOW_S, LONDON).decode()
    Meal.objects.update(kind="eating")
    assert residents.history(resident).baselines == {}


@pytest.mark.parametrize(
    ("other", "days", "label"),
    [
        ({"texture": 4}, 0.8, "Texture level 4"),
        ({"model": "new"}, 0.8, "New model"),
        ({"texture": 4}, 9, "Texture level 4"),
    ],
)
def test_after_a_new_texture_or_model_the_referral_still_shows_the_decline_before_it(other, days, label):
    resident = with_days([1.0] * 10 + [2.0] * (4 + int(days)))
    Meal.objects.filter(start_s__gt=NOW_S - days * DAY_S).update(**other)
    page = referral_html(resident, 14, NOW_S, LONDON).decode()
    assert (page.count("<circle"), label in page, "Not enough data" in page) == (Meal.objects.count(), True, False)
    assert re.search(r"Level 6: Soft.*\(changed", page, re.DOTALL)


def test_times_are_local_across_a_change_of_the_clocks_and_text_stays_text_in_csv(tmp_path):
    resident = with_days([1.0] * 7, name="=cmd|' /C calc'!A0")
    notes = ["+1", "-1", "@SUM(1)", 'say "hi",\nthen;=1+1', "=1", "<b>日本語</b>"]
    for meal, note in zip(Meal.objects.order_by("start_s"), notes, strict=False):
        Meal.objects.filter(id=meal.id).update(note=note)
    content = referral_csv(resident, 99, NOW_S, LONDON)
    rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))
    assert [row["note"] for row in rows[:6]] == ["'+1", "'-1", "'@SUM(1)", 'say "hi",\nthen;\'=1+1', "'=1", notes[5]]
    assert rows[0]["resident"] == "'" + resident.name
    assert [(row["start"][8:13], row["start"][-6:]) for row in rows[3:9:3]] == [
        ("27T08", "+00:00"),
        ("28T08", "+01:00"),
    ]

    config = write_config(tmp_path, timezone="Europe/London")
    assert swallowd("report", "--config", config, "--days", 9999, "--out", tmp_path / "a.CSV").exit_code == 0
    assert (tmp_path / "a.CSV").read_bytes() == content
    assert "exists" in refusal(swallowd("report", "--config", config, "--out", tmp_path / "a.CSV"))
    assert "Name one of" in refusal(swallowd("report", "nobody", "--config", config))
    page = swallowd("report", "--config", config, "--days", 9999).stdout
    assert ("&lt;b&gt;日本語" in page, "08:1" in page, "<b>" in page) == (True, True, False)
