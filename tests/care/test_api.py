"""The API of a real home."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from helpers import ROOT, swallowd
from homes import HomeProcess, Staff
from swallow_care.policy.local_time import LocalTime
from swallow_care.records import alerts, bedside_tests
from swallow_care.records.database import opened
from swallow_care.records.models import Meal, Monitor
from swallow_care.simulated import add_days, simulated_resident
from swallow_daemon.clock import rfc3339

pytestmark = pytest.mark.live


@pytest.fixture
def home(tmp_path):
    with HomeProcess(tmp_path / "home") as home:
        home.staff = Staff(home.url).log_in(home.state)
        home.token = swallowd("token", "app", "--config", home.config).stdout.strip()
        with opened(home.state):
            seat, now_s = Monitor.objects.create(uid="a", name="Lounge"), time.time()
            for seed, name in enumerate("AB"):
                add_days(resident := simulated_resident(name, "model", 0), [1.0] * 3, now_s, LocalTime(), seed, [seat])
            alerts.raise_for(resident, "trend", "Text", seat, now_s)
            bedside_tests.confirm(bedside_tests.start_unseen(resident, "rsst", now_s - 60), {"swallows": 3}, now_s)
            yield home


def fetch(home, path):
    items, path = [], f"/api/v1/{path}"
    while path:
        page = json.loads(Staff(home.url).ask(path, Authorization=f"Bearer {home.token}")[1])
        items, path = items + page["items"], page["next"] and page["next"].removeprefix(home.url)
    return items


def test_schemathesis_finds_no_server_error_and_no_answer_outside_the_description(home, tmp_path):
    checks = "not_a_server_error,response_schema_conformance,status_code_conformance"
    options = ["--checks", checks, "--seed", "1", "--max-examples", "15", "--phases", "coverage,fuzzing"]
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{home.url}/api/v1/openapi.json", *options]
    result = subprocess.run(
        [*command, "-H", f"Authorization: Bearer {home.token}"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (result.returncode, "Tested: 8" in result.stdout) == (0, True), result.stdout


def test_the_manuals_example_fetches_yesterdays_meals(home):
    code = re.search(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL)[1]
    command = [sys.executable, "-c", code.replace("http://127.0.0.1:9556", home.url)]
    lines = subprocess.check_output(command, env=os.environ | {"TOKEN": home.token}, text=True).splitlines()
    assert (len(lines), len(code.splitlines()) <= 10) == (6, True)


def test_an_app_follows_changes_and_erasures(home):
    assert len({meal["id"] for meal in fetch(home, "meals?limit=4")}) == 18
    since, uid = rfc3339(time.time()), Meal.objects.first().uid
    home.staff.post(f"/meals/{uid}", note="Coughed")
    assert [(meal["id"], meal["note"]) for meal in fetch(home, f"meals?changed_since={since}")] == [(uid, "Coughed")]
    assert [len(fetch(home, f"{kind}?resident=2")) for kind in ("residents", "meals", "tests", "alerts")] == [
        1,
        9,
        1,
        1,
    ]
    swallowd("erase", "B", "--yes", "--config", home.config)
    assert [(one["type"], one["item"]) for one in fetch(home, f"erasures?changed_since={since}")] == [("resident", "2")]
    assert [one["name"] for one in fetch(home, "residents")] == ["A"]
