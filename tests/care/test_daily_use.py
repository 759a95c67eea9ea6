"""Two devices, double taps and restarts, in a real browser at a home that has no camera yet."""

import time

import pytest
from django.db.models import F
from playwright.sync_api import expect

from browsing import NAME, NOTE, double_tap, go, log_in, looked_at, press
from homes import PASSWORD, HomeProcess, Staff
from swallow_care.policy.local_time import LocalTime
from swallow_care.records import alerts
from swallow_care.records.database import opened
from swallow_care.records.models import BedsideTest, Meal, Monitor, Resident
from swallow_care.simulated import add_days, simulated_resident

COUNT_CHIMES = "() => { window.chimes = 0; const real = chime; chime = (pitches) => (window.chimes++, real(pitches)) }"


@pytest.fixture
def home(tmp_path, request, device):
    """After `device`, since Django has other connections inside Playwright's event loop."""
    with HomeProcess(tmp_path / "home", **getattr(request, "param", {})) as home:
        manager = Staff(home.url).log_in(home.state)
        for name in ("Nurse", "Therapist"):
            manager.post("/staff", name=name, role=name.lower(), password=PASSWORD)
        with opened(home.state):
            for seed, name in enumerate((NAME, "Resident B")):
                add_days(simulated_resident(name, "model", 0), [1.0] * 9, time.time(), LocalTime(), seed)
            yield home


def start(page, url, resident, title):
    page.goto(f"{url}/tests?resident={resident}")
    for warning in page.locator("form", has_text=title).get_by_label("I judge this test safe").all():
        warning.check()
    press(page, f"Start: {title}")
    expect(page.locator("#cue")).to_be_visible()


def test_two_tablets_keep_their_tests_apart_across_a_restart_and_a_result_can_be_corrected(home, device):
    first, second = log_in(device(), home.url, "Nurse"), log_in(device(), home.url, "Therapist")
    first.goto(home.url + "/tests?resident=1")
    expect(first.get_by_text("Their food level is 6, which excludes a cracker")).to_be_visible()
    looked_at(first, "tests-with-warning")
    start(first, home.url, 1, "Test of masticating")
    assert first.locator("#stop").is_disabled()
    second.goto(home.url + "/tests?resident=1")
    press(second, "Start: Repetitive")
    expect(second.get_by_role("alert").first).to_contain_text("A test is under way")
    press(first, "Stop the timer")
    start(second, home.url, 2, "Repetitive")
    home.kill()
    home.start()
    for label, count in (("Swallows", "4"), ("Bites", "1"), ("Chews", "50")):
        first.get_by_label(label).fill(count)
    double_tap(first, "Confirm")
    expect(first.locator("#tests")).to_contain_text("1 bite, 50 chews and 4 swallows")
    assert first.locator("#tests .faint").inner_text() != ""
    BedsideTest.objects.filter(result__isnull=True).update(start_s=F("start_s") - 40)
    second.get_by_label("Swallows").fill("2")
    press(second, "Confirm")
    second.get_by_role("link", name="Correct it").click()
    second.get_by_label("Swallows").fill("5")
    press(second, "Confirm")
    expect(second.locator("#tests")).to_contain_text("5 swallows in 30 s")
    stored = [(t.resident_id, t.kind, t.result["swallows"], t.examiner) for t in BedsideTest.objects.order_by("id")]
    assert stored == [(1, "tomass", 4, "Nurse"), (2, "rsst", 5, "Therapist")]

    start(first, home.url, 2, "Timed water")
    press(first, "Stop the timer")
    expect(first.get_by_label("Water left")).to_have_value("")


def test_a_stale_form_is_refused_with_both_peoples_words_and_no_button_drops_what_was_typed(home, device):
    first, second = log_in(device(), home.url, "Nurse"), log_in(device(), home.url, "Manager")
    for page in (first, second):
        page.goto(home.url + "/residents/2")
    first.get_by_label("Depth clips may be kept").uncheck()
    double_tap(first, "Save")
    second.get_by_label("Pseudonym, not").fill("Resident C")
    press(second, "Save")
    expect(second.locator("main > .bad")).to_contain_text("Nurse has changed this")
    looked_at(second, "stale")
    press(second, "Save")
    expect(second.locator("h1")).to_contain_text("Resident C")
    assert not Resident.objects.get(id=2).clips

    meal = Meal.objects.filter(resident=1).first()
    for page in (first, second):
        page.goto(f"{home.url}/meals/{meal.uid}")
    first.get_by_label("Note").fill("Choked on bread")
    press(first, "Save")
    second.get_by_label("Note").fill(NOTE)
    second.get_by_label("Whose meal").select_option("2")
    press(second, "Save")
    expect(second.locator("main > .bad")).to_contain_text("Note: Choked on bread")
    expect(second.get_by_label("Note")).to_have_value(NOTE)
    press(second, "Save")
    expect(second.locator("main")).to_contain_text(f"Note: Choked on bread → {NOTE}")
    meal.refresh_from_db()
    assert (meal.resident_id, meal.note) == (2, NOTE)

    second.get_by_label("Note").fill("Tired")
    second.get_by_label("Split into two").fill("6")
    double_tap(second, "Split")
    expect(second.get_by_text("The meal was split")).to_be_visible()
    assert (Meal.objects.get(id=meal.id).note, Meal.objects.count()) == ("Tired", 55)

    first.goto(home.url + "/residents")
    first.get_by_label("Pseudonym, not").fill("Resident D")
    first.get_by_label("Who gave consent").fill("Them")
    double_tap(first, "Add")
    expect(first.locator("h1")).to_have_text("Resident D")


@pytest.mark.parametrize("home", [{"care": {"lock_after_s": 8}}], indirect=True)
def test_an_idle_tablet_locks_names_nobody_still_sounds_and_opens_with_a_pin(home, device):
    page = log_in(device(), home.url + "/account", "Nurse")
    page.get_by_label("A PIN").fill("2468")
    page.get_by_label("Your present password").fill(PASSWORD)
    press(page, "Save")
    page.goto(home.url + "/residents/2")
    page.get_by_label("New advice").fill("Half typed")
    expect(page.get_by_text("swallowd is locked")).to_be_visible()
    page.evaluate(COUNT_CHIMES)
    page.mouse.click(5, 5)
    alerts.raise_for(Resident.objects.get(id=2), "trend", "Resident B is slower.", None, time.time())
    page.wait_for_function("() => window.chimes === 1")
    expect(page.get_by_text("Change from baseline")).to_be_visible()
    assert "Resident B" not in page.content()
    looked_at(page, "locked")
    home.kill()
    page.wait_for_function("() => window.chimes === 2")
    expect(page.locator("#down")).to_contain_text("lost touch")
    home.start()
    assert Staff(home.url).ask("/login", {"name": "Nurse", "password": "2468"})[0] == 400
    log_in(page, None, "Nurse", "2468")
    expect(page.get_by_label("New advice")).to_have_value("Half typed")
    page.evaluate("audio.suspend()")
    expect(page.get_by_text("This page cannot sound alerts")).to_be_visible()
    press(page, "Turn sound on")  # The tap must land on it, and not on what it covers.
    expect(page.get_by_text("This page cannot sound alerts")).to_be_hidden()


def test_the_diary_and_the_managers_pages_fit_every_size_and_keep_text_as_text(home, device):
    Monitor.objects.create(uid="old", name="Lounge")
    page = log_in(device(), home.url + "/residents/1", "Therapist")
    page.get_by_label("New advice").fill(NOTE)
    press(page, "Add the advice")
    expect(page.locator("#advice")).to_contain_text(NOTE)
    press(page, "Lock")
    log_in(page, None, "Manager")
    go(page, "Meals")
    page.get_by_role("link", name="Enter a meal by hand").click()
    page.get_by_label("Whose meal").select_option("1")
    page.get_by_label("How many minutes").fill("25")
    page.get_by_label("Note").fill(NOTE)
    looked_at(page, "new-meal")
    double_tap(page, "Save")
    expect(page.get_by_text("entered by hand. No camera counted it")).to_be_visible()
    assert Meal.objects.filter(note=NOTE).count() == 1
    looked_at(page, "entered-meal")
    alerts.raise_for(Resident.objects.get(id=1), "trend", "They are slower.", None, time.time())
    for path in ("caseload", "residents", "staff", "staff/2", "apps", "notifications", "account", "nonesuch"):
        page.goto(f"{home.url}/{path}")
        looked_at(page, path.replace("/", "-"))
    page.goto(home.url + "/caseload")
    expect(page.locator("tr").nth(1)).to_contain_text("Change from baseline alert: 1")
    page.goto(home.url + "/history?resident=1&did=added")
    expect(page.locator("tr", has_text=NOTE)).to_have_count(2)
    looked_at(page, "history")
    press(page, "Log out")
    looked_at(page, "login")
