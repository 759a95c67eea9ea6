"""A real headless Chromium, and what is checked on every page that it is shown."""

import os
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from homes import PASSWORD

NAME = """=1+1 <img src=x onerror="window.ran=1"> 'Ω' 日本 مرحبا"""
NOTE = """@SUM(A1)</textarea><script>window.ran=1</script> {{ 7*7 }} "quoted", &amp;"""

# The weakest contrast of any text, by WCAG's formula.
CONTRAST = """() => {
  const parts = (colour) => colour.match(/[\\d.]+/g).map(Number);
  const linear = (v) => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4;
  const light = (colour) => [0.2126, 0.7152, 0.0722].reduce((s, w, i) => s + w * linear(parts(colour)[i] / 255), 0.05);
  const behind = (node) => {
    const colour = node ? getComputedStyle(node).backgroundColor : "rgb(255, 255, 255)";
    return parts(colour)[3] === 0 ? behind(node.parentElement) : colour;
  };
  return Math.min(...[...document.body.querySelectorAll("*:not(script)")]
    .filter((node) => [...node.childNodes].some((child) => child.nodeType === 3 && child.data.trim()))
    .map((node) => light(getComputedStyle(node).color) / light(behind(node)))
    .map((ratio) => Math.max(ratio, 1 / ratio)));
}"""


@contextmanager
def devices(chromium):
    """Yields a function that gives a page on a new device."""
    quiet = ["--disable-background-networking", "--disable-component-update", "--no-proxy-server"]
    errors, hosts = [], set()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=quiet)

        def new():
            page = browser.new_context(viewport={"width": 820, "height": 1100}, ignore_https_errors=True).new_page()
            page.on("pageerror", lambda error: errors.append(error))
            page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname or "127.0.0.1"))
            page.set_default_timeout(60_000)
            return page

        expect.set_options(timeout=60_000)
        yield new
    assert (errors, hosts) == ([], {"127.0.0.1"})


def looked_at(page, name):
    """SWALLOWD_SCREENSHOTS names a folder for pictures at each size."""
    page.wait_for_load_state()
    assert page.evaluate(CONTRAST) >= 4.5
    assert page.evaluate("window.ran") is None
    found = Axe().run(page).response["violations"]
    assert [(one["id"], one["nodes"][0]["html"]) for one in found if one["impact"] in ("serious", "critical")] == []
    for size, width in (("phone", 375), ("desktop", 1366), ("tablet", 820)):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width, (name, size)
        if folder := os.environ.get("SWALLOWD_SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{name}-{size}.png"), full_page=True)


def go(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()
    page.wait_for_load_state()


def press(page, name):
    page.get_by_role("button", name=name).first.click()
    page.wait_for_load_state()


def double_tap(page, name):
    button = page.get_by_role("button", name=name).first
    button.click(trial=True)
    box = button.bounding_box()
    for wait_ms in (350, 1200):
        page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        page.wait_for_timeout(wait_ms)


def log_in(page, url, name, secret=PASSWORD):
    if url:
        page.goto(url)
    page.get_by_label("Your name").fill(name)
    page.get_by_label("Password").fill(secret)
    press(page, "Log in")
    expect(page.locator("header .who")).to_contain_text(name)
    return page


def make_manager(page, url, code):
    page.goto(url)
    page.get_by_label("One-time code").fill(code)
    page.get_by_label("Your name").fill("Manager")
    page.get_by_label("Choose a password").fill(PASSWORD)
    looked_at(page, "setup")
    press(page, "Make the account")
    expect(page.locator("header .who")).to_contain_text("Manager")
