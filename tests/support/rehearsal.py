"""Simulated staff who commission a fresh site on a tablet. The observer presses late, and misses some swallows."""

import json
import re
from collections import Counter

import psutil
from playwright.sync_api import expect

from browsing import go, looked_at, make_manager, press
from helpers import eventually
from swallow_core.labels.protocol import ROUND_S
from swallow_simulator.observer import key_presses
from swallow_simulator.scene import Simulation
from volunteer_camera import round_of

LONG_MS = 3_600_000
_FAR_OFF_S = 0.4


class Rehearsal:
    def __init__(self, stage, page, *, atypical):
        self.stage, self.page, self.atypical = stage, page, atypical
        self.done = Counter()
        self._looked_at = set()
        self._touch = page.context.new_cdp_session(page)
        self._touch.send("Emulation.setTouchEmulationEnabled", {"enabled": True})
        self.order(seed=800_050)

    def order(self, **order):
        self._order = {"atypical": self.atypical, "take": 0, "until_s": 0} | order
        self.stage.set("orders", json.dumps(self._order))

    def look(self, name):
        if name not in self._looked_at:
            self._looked_at.add(name)
            looked_at(self.page, name)
            self.page.set_viewport_size({"width": 820, "height": 1100})

    def begin(self, daemon):
        """The code is the one that the installer prints."""
        self.daemon = daemon
        (self.stage.state / "setup-code").write_text("code")
        make_manager(self.page, daemon.url, "code")
        self.page.get_by_role("link", name="How to get it ready").click()
        expect(self.page.locator("#progress")).to_contain_text("50 swallows in view; there are 0")
        self.look("set-up-fresh")
        self.page.get_by_role("link", name="Aim or check it").click()
        expect(self.page.locator("#advice")).to_contain_text("Good.")
        self.look("camera")

    def kill_the_home(self):
        for child in psutil.Process(self.daemon.process.pid).children():
            child.kill()

    def volunteer(self, seed, name, *, restart=False):
        self.add_volunteer(name)
        for take in range(3):
            self.round(seed, take, restart=restart and take == 1)

    def add_volunteer(self, name):
        page = self.page
        go(page, "Set-up")
        if not page.get_by_label("Pseudonym, not").is_visible():
            page.get_by_text("Add a volunteer").click()
        page.get_by_label("Pseudonym, not").fill(name)
        page.get_by_label("They have agreed").check()
        page.get_by_label("They have never").check()
        page.get_by_label("Where their consent").fill("The office")
        press(page, "Add the volunteer")

    def round(self, seed, take, *, restart):
        swallows = self._record(seed, take, restart=restart)
        self._check_marks([label.middle_s for label in swallows])

    def _record(self, seed, take, *, restart):
        page = self.page
        labels = Simulation(round_of(seed, take, self.atypical)).motion.labels
        swallows = [label for label in labels if label.is_swallow]
        presses_s = key_presses(labels, 3 * seed + take)
        self.done["swallows"] += len(swallows)
        self.order(seed=seed, take=take)
        page.wait_for_timeout(1000)  # They sit down.
        expect(page.locator("#advice")).to_contain_text("Good.")
        self.look("volunteer")
        press(page, "Start recording")
        expect(page.locator("#prompt")).to_contain_text("Sit still")
        for number, press_s in enumerate(presses_s):
            if restart and number == 1:
                self._play_until(press_s - 1.5)
                self.order(seed=seed, take=take, until_s=press_s, in_real_time=True)
                self.kill_the_home()
                page.wait_for_function("(atS) => elapsedS() >= atS", arg=press_s)
            else:
                self._play_until(press_s)
            page.get_by_role("button", name="Swallow", exact=True).click()
            page.wait_for_function("(count) => stored.length === count", arg=number + 1)
            self.look("recording")
        self.order(seed=seed, take=take, until_s=ROUND_S + 1)
        expect(page.get_by_role("heading", name="Check the marks")).to_be_visible(timeout=300_000)
        assert max(abs(a - b) for a, b in zip(self._marks_s(), presses_s, strict=True)) < 1
        return swallows

    def _play_until(self, time_s):
        self.order(seed=self._order["seed"], take=self._order["take"], until_s=time_s)
        path = f"{self.page.url}.json"
        eventually(lambda: self.page.request.get(path).json().get("elapsed_s", 0) > time_s - 0.25)
        self.page.wait_for_function("(atS) => Math.abs(elapsedS() - atS) < 0.2", arg=time_s)

    def _marks_s(self):
        labels = self.page.locator(".mark").evaluate_all("(all) => all.map((one) => one.ariaLabel)")
        return sorted(float(re.search(r"[\d.]+", label)[0]) for label in labels)

    def _check_marks(self, middles_s):
        """They know the truth, which a person would have to read from the trace."""
        page = self.page
        self.look("marking")
        for middle_s in middles_s:
            nearest_s = min(self._marks_s(), key=lambda mark_s: abs(mark_s - middle_s))
            if abs(nearest_s - middle_s) > 1.5:
                self._swipe(middle_s, middle_s, on_a_mark=False)
                press(page, "Add a mark here")
                self.done["marks added"] += 1
            elif abs(nearest_s - middle_s) > _FAR_OFF_S:
                self._swipe(nearest_s, middle_s, on_a_mark=True)
                self.done["marks dragged"] += 1
        if not self.done["marks removed"]:
            self._swipe(10, 10, on_a_mark=False)
            press(page, "Add a mark here")
            press(page, "Remove this mark")
            self.done["marks removed"] += 1
            expect(page.locator("#saving")).to_have_text(f"Saved, with {len(middles_s)} marks.")
            page.evaluate("() => saving")
            page.reload()
        assert max(abs(a - b) for a, b in zip(self._marks_s(), middles_s, strict=True)) <= _FAR_OFF_S + 0.1
        press(page, "The marks are right")
        expect(page.locator("#rounds")).to_contain_text("Marks checked")

    def _swipe(self, from_s, to_s, *, on_a_mark):
        row = self.page.locator(".row").nth(int(from_s // 30))
        row.evaluate("(row) => row.scrollIntoView({block: 'end'})")
        box = row.bounding_box()

        def point(time_s):
            return [{"x": box["x"] + box["width"] * (time_s / 30 - from_s // 30), "y": box["y"] + 0.6 * box["height"]}]

        self._touch.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": point(from_s)})
        # A browser takes a very short movement for a tap.
        for time_s in (from_s + 2, to_s) if on_a_mark else ():
            self._touch.send("Input.dispatchTouchEvent", {"type": "touchMove", "touchPoints": point(time_s)})
            self.page.wait_for_timeout(50)
        self._touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        self.page.wait_for_timeout(100)

    def check_the_model(self, number):
        """Returns whether it passed."""
        page = self.page
        go(page, "Set-up")
        page.get_by_role("button", name="Check the model").click(timeout=LONG_MS)
        result = page.locator(f"#models h3:has-text('Model {number}') + p")
        expect(result).to_contain_text(re.compile("It passed|It fell short"), timeout=LONG_MS)
        print(result.inner_text())
        return "It passed" in result.inner_text()

    def count_a_meal(self, seed):
        page = self.page
        expect(page.locator("#progress")).to_contain_text("Every camera counts swallows")
        self.look("set-up-ready")
        page.get_by_role("link", name="What the pass rests on").first.click()
        self.look("evidence")
        self.order(seed=seed, eating=True)
        go(page, "Residents")
        page.get_by_label("Pseudonym, not").fill("Resident A")
        page.get_by_label("Who gave consent").fill("They did")
        press(page, "Add")
        go(page, "Now")
        expect(page.locator("#state-title")).to_have_text("Watching")
        press(page, "Resident A")
        expect(page.locator("#meal")).to_contain_text("Meal under way", timeout=180_000)
        print(page.locator("#meal").inner_text(), dict(self.done))
