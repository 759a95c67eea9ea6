"""The page in a real headless Chromium, against the real daemon."""

import csv
import re
import signal
import subprocess
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect

from browsing import NAME, NOTE, double_tap, go, looked_at, make_manager, press
from helpers import SWALLOWD, eventually, swallowd
from homes import PASSWORD, HomeProcess, Staff
from staging import Stage
from swallow_care.policy import bedside
from swallow_care.policy.local_time import LocalTime
from swallow_care.records import alerts, residents
from swallow_care.records.database import opened
from swallow_care.records.models import BedsideTest, Meal, Resident
from swallow_care.simulated import add_days, simulated_resident
from swallow_daemon.config import load_config
from swallow_daemon.security.keys import password_hash

REST = {"kind": "simulator", "seed": 800_001, "script": "rest"}

GREEN_SQUARE = """() => view.getContext("2d").getImageData(0, 0, 320, 240).data
  .some((red, i, all) => i % 4 == 0 && all[i + 1] > Math.max(red + 60, all[i + 2] + 30))"""


@pytest.fixture
def page(device):
    return device()


def set_up(page, url, config):
    make_manager(page, url, swallowd("setup-code", "--config", config).stdout.strip())


def test_aiming_a_meal_a_note_a_review_an_rsst_and_a_report(page, stage):
    with stage.run("", source={"kind": "simulator", "seed": 800_001}, care={"clips": True}) as daemon:
        set_up(page, daemon.url, stage.config)
        go(page, "Aim")
        expect(page.locator("#advice")).to_contain_text(re.compile("Good. The throat is in view, (29|30|31) cm"))
        page.wait_for_function(GREEN_SQUARE)
        looked_at(page, "aim")

        go(page, "Residents")
        page.get_by_label("Pseudonym, not").fill(NAME)
        page.get_by_label("Who gave consent").fill(NOTE)
        page.get_by_label("Food (IDDSI)").select_option("6")
        page.get_by_label("short depth clips").check()
        press(page, "Add")
        expect(page.locator("h1")).to_have_text(f"{NAME} (simulated)")
        expect(page.get_by_text("Their counts are unverified")).to_be_visible()
        go(page, "Now")
        press(page, "=1+1")
        expect(page.locator("#seat")).to_contain_text(NAME)
        expect(page.locator("#levels")).to_contain_text("Food: level 6")
        expect(page.locator("#meal")).to_contain_text(re.compile("Swallows so far: [2-9]"))
        page.wait_for_function("() => throat.getContext('2d').getImageData(0, 0, 999, 999).data.some((v) => v)")
        double_tap(page, "Wet voice")
        looked_at(page, "now")

        page.locator("#meal").click()
        expect(page.locator("h1")).to_contain_text(NAME)
        assert int(page.locator("#swallows").inner_text()) >= 2
        expect(page.get_by_text("Wet voice at")).to_have_count(1)
        page.get_by_label("Note").fill(NOTE)
        page.get_by_label("Coughing").select_option("often")
        press(page, "Save")
        expect(page.get_by_text("Saved.", exact=True)).to_be_visible()
        expect(page.get_by_label("Note")).to_have_value(NOTE)
        meal_url = page.url

        go(page, "Tests")
        looked_at(page, "tests")
        press(page, "Start: Repetitive")
        expect(page.locator("#cue")).to_have_text("Go")
        looked_at(page, "timer")
        expect(page.locator("#camera-count")).to_have_text(re.compile("^[1-9]$"))
        looked_at(page, "confirm")
        page.get_by_label("Swallows").fill("2")
        press(page, "Confirm")
        expect(page.locator("#tests")).to_contain_text("2 swallows in 30 s, which is fewer than 3")
        looked_at(page, "resident")

        go(page, "Review")
        page.wait_for_function("() => position.max > 20 && position.value > 3")
        looked_at(page, "review")
        eventually(lambda: page.reload() and "1 waiting" not in page.inner_text("main"))
        double_tap(page, "A swallow")
        assert len(list(stage.state.glob("reviewed/*/*.mcap"))) == 1
        press(page, "Undo")
        eventually(lambda: not list(stage.state.glob("reviewed/*/*.mcap")))

        go(page, "Now")
        double_tap(page, "Pause")
        assert page.inner_text("#state-title") == "Paused"
        expect(page.locator("#seat")).to_contain_text("Not confirmed")
        press(page, "Resume")
        expect(page.locator("#state-title")).to_have_text("Watching")
        eventually(lambda: [message["resident"] for message in daemon.stored() if "meal" in message] == [NAME])
        page.goto(meal_url)
        looked_at(page, "meal")
        page.get_by_label("Split into two").fill("0.05")
        press(page, "Split")
        expect(page.get_by_text("The meal was split")).to_be_visible()
        page.get_by_label("Whose meal").select_option("")
        press(page, "Reassign")
        expect(page.locator("h1")).to_contain_text("Unassigned meal")
        go(page, "Meals")
        expect(page.locator("tr", has_text="(unverified)")).not_to_have_count(0)
        looked_at(page, "meals")

        page.goto(daemon.url + "/residents/1")
        with page.expect_download() as download:
            page.get_by_role("link", name="Meals as CSV").click()
        (row,) = csv.DictReader(Path(download.value.path()).read_text("utf-8-sig").splitlines())
        assert (row["resident"], row["note"], row["coughing"], row["verified"]) == (
            f"'{NAME}",
            f"'{NOTE}",
            "often",
            "no",
        )
        page.get_by_role("link", name="Referral summary").click()
        for text in (NAME, NOTE, "2 swallows in 30 s", "Simulated"):
            expect(page.locator("body")).to_contain_text(text)
        # The first seconds, which the split left them, may be a drink. The summary gives no counts for drinks.
        assert ("unverified" in page.inner_text("body")) == ("Meals recorded: 1" in page.inner_text("body"))
        looked_at(page, "report")
        assert "=1+1" not in daemon.get("/metrics")[1] + daemon.log

        page.goto(daemon.url + "/residents/1")
        with page.expect_download() as download:
            press(page, "Download all")
        assert zipfile.is_zipfile(download.value.path())
        page.get_by_text("Erase this resident").click()
        page.get_by_label("Type their pseudonym").fill(NAME)
        press(page, "Erase everything")
        expect(page.locator("h1")).to_have_text("Erased")
        assert not any(b"onerror" in path.read_bytes() for path in stage.state.rglob("*") if path.is_file())

        go(page, "Now")
        expect(page.locator("#state-title")).to_have_text("Watching")
        daemon.process.send_signal(signal.SIGSTOP)
        expect(page.locator("#state-title")).to_have_text("Not monitoring")
        looked_at(page, "silent")
        daemon.process.send_signal(signal.SIGCONT)


def test_a_tablet_logs_in_over_tls_and_the_fullest_report_fits_one_page(page, stage):
    config = stage.configure(source=REST, pipeline={"detector": {"min_votes": 2}})
    config.write_text("# Ours.\n" + config.read_text())
    assert "only on this machine" in swallowd("tablet", "127.0.0.1", "--config", config).stdout
    assert (load_config(config).http.listen, config.read_text()[:7]) == ("127.0.0.1:0", "# Ours.")
    (stage.folder / "keys/password.sha256").write_text(password_hash("shared-in-version-one"))
    keys = {"listen": "127.0.0.1:0", "keys": "keys"}
    with stage.run("", source=REST, http=keys, pipeline={"detector": {"min_votes": 2}}) as daemon:
        make_manager(page, daemon.url + "/meals", "SHARED-IN-VERSION-ONE")
        again = {"code": "shared-in-version-one", "name": "Second", "password": PASSWORD}
        assert page.request.post(daemon.url + "/setup", form=again).status == 400
        expect(page.get_by_text("not yet proven")).to_be_visible()
        looked_at(page, "uncommissioned")

        with opened(stage.state):
            resident, now_s = simulated_resident("W" * residents.LONGEST_NAME, "model", 0), time.time()
            add_days(resident, [1.0] * 10 + [2.0] * 4, now_s, LocalTime(), 0)
            Meal.objects.update(note="Wide words " * 90, coughing="often", help="fed")
            for texture, meal in enumerate(Meal.objects.order_by("-start_s")[:3]):
                Meal.objects.filter(id=meal.id).update(texture=texture, kind="eating")
            Resident.objects.update(verified_models=[])
            for kind in bedside.KINDS:
                result = bedside.result_of(kind, dict.fromkeys(("swallows", "left_ml", "bites", "chews"), 2), 30, None)
                BedsideTest.objects.create(resident=resident, kind=kind, start_s=now_s, result=result)
            for rule in ("trend", "long_chewing", "repeated_swallows"):
                alerts.raise_for(resident, rule, "An explanation of some length. " * 6, None, now_s)
        # They appear with no reload.
        expect(page.locator(".alert")).to_have_count(3)
        double_tap(page, "Acknowledge")
        assert page.locator(".alert").count() == 2
        page.get_by_role("link", name="How to get it ready").click()
        looked_at(page, "commissioning")
        for path in ("alerts", "residents/1", "residents/1/report"):
            page.goto(f"{daemon.url}/{path}")
            looked_at(page, "full-" + path.replace("/", "-"))
        for paper in ("A4", "Letter"):
            assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format=paper))) == 1
        page.go_back()
        press(page, "Log out")
        expect(page.get_by_label("Password")).to_be_visible()
        assert page.request.get(daemon.url + "/live.json").status == 401


def test_another_site_can_neither_read_nor_change_anything(page, stage):
    class Site(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            form = f'<form method=post action="{daemon.url}/pause"><button name=pause value=yes>Go</button></form>'
            self.wfile.write(f'{form}<iframe src="{daemon.url}/"></iframe><img src="{daemon.url}/view.jpg">'.encode())

    with stage.run("", source=REST) as daemon, HTTPServer(("127.0.0.1", 0), Site) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        set_up(page, daemon.url, stage.config)
        eventually(lambda: "Good" in page.request.get(daemon.url + "/live.json?aim=1").text())
        page.goto(f"http://127.0.0.1:{site.server_port}/")
        assert (
            page.evaluate("(url) => fetch(url).then(() => 'read', () => 'refused')", daemon.url + "/live.json")
            == "refused"
        )
        assert page.evaluate("document.images[0].naturalWidth") == 0
        assert "Who is in the seat" not in page.frames[1].content()
        press(page, "Go")
        expect(page.get_by_text("Another web site may not")).to_be_visible()
        assert daemon.get("/", Host="rebound.example")[0] == 403
        assert daemon.metric("swallowd_state", "paused") == 0
        site.shutdown()


def test_five_live_views_drop_no_frame(stage):
    def watch():
        for _ in range(500):
            if len(pictures) > 30:
                return
            staff.get("/live.json?aim=1")
            pictures.add(staff.ask("/view.jpg")[1])
            time.sleep(0.2)

    with stage.run("", source=REST) as daemon, ThreadPoolExecutor(5) as pool:
        pictures, staff = set(), Staff(daemon.url).log_in(stage.state)
        eventually(lambda: daemon.metric("swallowd_frames_total"))
        list(pool.map(lambda _: watch(), range(5)))
        assert daemon.metric("swallowd_frames_dropped_total", "ring") == 0
    assert len(pictures) > 30


def test_one_resident_eats_at_two_seats_and_has_one_trend(page, tmp_path, frames_file):
    with HomeProcess(tmp_path / "home") as home, ExitStack() as stack:
        set_up(page, home.url, home.config)
        go(page, "Manage")
        seats = {}
        for name in ("Dining room", "Room 12"):
            (tmp_path / name).mkdir()
            stage = Stage(tmp_path / name, frames_file)
            config = stage.configure(device=name, source=REST)
            go(page, "Monitors")
            press(page, "Make an invitation")
            swallowd("pair", page.locator("#invitation").inner_text().split()[3], "--config", config)
            seats[name] = stack.enter_context(stage.run("nibbles", device=name, source=REST))
        looked_at(page, "monitors")
        with opened(home.state):
            model = seats["Room 12"].stored()[0]["model"]
            add_days(simulated_resident("Resident A", model, 0), [1.0] * 9, time.time(), LocalTime(), 0)
        go(page, "Seats")
        expect(page.locator(".tile", has_text="Who is this?")).to_have_count(2)
        for name, daemon in seats.items():
            page.get_by_role("link", name=name).click()
            expect(page.locator("#events")).to_contain_text("Swallow")
            press(page, "Resident A")
            page.wait_for_timeout(11_000)  # A rate needs ten seconds.
            expect(page.locator("#meal")).to_contain_text(re.compile(r"Swallows so far: \d\d"))
            go(page, "Seats")
            expect(page.locator(".tile", has_text="Resident A")).to_contain_text(name)
            looked_at(page, "seats")
            page.get_by_role("link", name=name).click()
            press(page, "Pause")
            message = eventually(lambda daemon=daemon: [m for m in daemon.stored() if m.get("resident")])[-1]
            page.goto(f"{home.url}/meals/{message['meal']}")
            page.get_by_label("What it was").select_option("meal")
            press(page, "Save")
            expect(page.get_by_text("Saved.", exact=True)).to_be_visible()
            go(page, "Seats")
        page.goto(home.url + "/residents/1")
        expect(page.locator("#trends h3")).to_have_count(1)
        expect(page.locator("#trends svg").first.locator("circle")).to_have_count(27 + 2)
        for name in seats:
            expect(page.locator("#meals tr", has_text=name)).to_have_count(1)
        looked_at(page, "two-seats")
        go(page, "Seats")
        seats["Room 12"].process.kill()
        expect(page.locator(".tile", has_text="Room 12")).to_contain_text("Not monitoring")


def test_the_demo_shows_several_seats(page):
    with subprocess.Popen(
        [SWALLOWD, "demo", "--seats", "2", "--seconds", "300"], stdout=subprocess.PIPE, text=True
    ) as demo:
        try:
            page.goto(next(found[0] for line in demo.stdout if (found := re.search(r"http://[^/]+/", line))))
            expect(page.locator(".tile", has_text=re.compile("Watching.*Simulated [AB]", re.DOTALL))).to_have_count(2)
            looked_at(page, "demo")
            family = psutil.Process(demo.pid).children(recursive=True)
        finally:
            demo.terminate()
    assert psutil.wait_procs(family, 20)[1] == []
