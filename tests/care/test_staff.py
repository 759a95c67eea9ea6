"""Who may do what, logins, the history, and what staff record, against real processes."""

import csv
import json
import re

import pytest

from helpers import eventually, refusal, swallowd
from homes import PASSWORD, HomeProcess, Staff
from staging import hearing
from swallow_care.api.routes import api
from swallow_care.web.urls import ROUTES, urlpatterns
from swallow_daemon.config import load_config

pytestmark = pytest.mark.live

RESTING = {"kind": "simulator", "seed": 800_001, "script": "rest"}

# Carer, nurse, manager, therapist, an app with a token, and nobody (0). After a POST's address comes its action.
MAY = {
    "cnmta0": """
        GET /login; POST /login; GET /setup; POST /setup; GET /static/page.css; POST /pair; GET /api/v1/openapi.json
    """,
    "cnmt": """
        GET /; GET /aim; GET /view.jpg; GET /trace.png; GET /live.json; GET /states.json;
        GET /tests; POST /tests rsst; POST /tests check; GET /tests/N; GET /tests/N.json; POST /tests/N stop;
        POST /tests/N confirm; POST /tests/N cancel; GET /alerts; GET /residents; GET /residents/N; GET /meals;
        GET /meals/U; GET /review; GET /review/U.png; GET /account; POST /account; POST /awake;
        GET /commissioning; GET /commissioning/evidence; GET /commissioning/evidence.json
    """,
    "cnm": """
        POST /seat; POST /seat observe; POST /seat take_back; POST /seat stop_recording; POST /pause; POST /alerts;
        GET /meals/new; POST /meals/new; POST /meals/U; POST /meals/U reassign; POST /meals/U split;
        POST /meals/U remove; POST /review; GET /commissioning/camera; POST /commissioning/camera moved;
        POST /commissioning/camera start; POST /commissioning/camera finish; GET /commissioning/volunteers/U;
        POST /commissioning/volunteers/U record; POST /commissioning/volunteers/U resume;
        GET /commissioning/recordings/U; GET /commissioning/recordings/U.json; GET /commissioning/recordings/U/page.css;
        POST /commissioning/recordings/U press; POST /commissioning/recordings/U stop;
        POST /commissioning/recordings/U save; POST /commissioning/recordings/U done
    """,
    "nmt": "POST /tests/N withdraw; GET /residents/N/report; GET /residents/N/meals.csv; GET /caseload",
    "nm": """
        POST /residents; POST /residents/N details; POST /residents/N baseline; GET /notifications;
        POST /notifications; POST /commissioning add; POST /commissioning evaluate; POST /commissioning try_again;
        POST /commissioning use; POST /commissioning erase_crops; POST /commissioning/camera choose;
        POST /commissioning/volunteers/U erase; POST /commissioning/recordings/U erase
    """,
    "nt": "POST /tests twst; POST /tests tomass; POST /residents/N advice",
    "m": """
        POST /residents/N same; POST /residents/N erase; POST /residents/N/export; GET /erased; GET /monitors;
        POST /monitors invite; POST /monitors remove; GET /staff; POST /staff; GET /staff/N; POST /staff/N;
        GET /history; GET /history.csv; GET /apps; POST /apps add; POST /apps revoke;
        POST /commissioning export; POST /commissioning import
    """,
    "a": """
        GET /api/v1/residents; GET /api/v1/meals; GET /api/v1/alerts; GET /api/v1/tests; GET /api/v1/monitors;
        GET /api/v1/erasures; GET /api/v1/commissioning; POST /api/v1/alerts/N/acknowledge
    """,
    "0acnmt": "POST /lock; POST /logout",
}
TABLE = {entry.strip(): who for who, entries in MAY.items() for entry in entries.split(";")}


def test_the_table_lists_every_route():
    found = {"GET /api/v1/openapi.json"}
    for route in ROUTES:
        path = "/" + re.sub("<uid.*?>", "U", re.sub("<number.*>", "N", route.address)).replace("<str:name>", "page.css")
        found |= {f"POST {path} {action}".strip() for action in route.post} | ({f"GET {path}"} if route.get else set())
    for path, methods in api.get_openapi_schema(path_prefix="/api/v1/")["paths"].items():
        found |= {f"{method.upper()} {path.replace('{number}', 'N')}" for method in methods}
    assert (found, len(urlpatterns)) == (set(TABLE), len(ROUTES) + 1)


def test_every_route_as_each_role_and_as_nobody(stage):
    with stage.run("", source=RESTING) as daemon:
        manager = Staff(daemon.url).log_in(stage.state)
        manager.add_resident("A")
        people = {role[0]: manager.colleague(role, role) for role in ("carer", "nurse", "therapist")}
        people |= {"m": manager, "a": Staff(daemon.url), "0": Staff(daemon.url)}
        token = swallowd("token", "app", "--config", stage.config).stdout.strip()
        for entry, allowed in TABLE.items():
            method, path, *action = entry.split()
            for letter, person in people.items():
                form = {"action": action[0]} if action else {} if method == "POST" else None
                headers = {"Authorization": f"Bearer {token}"} if letter == "a" else {}
                status, _ = person.ask(path.replace("N", "1").replace("U", "0" * 32), form, **headers)
                assert (status not in (401, 403), status in (405, 500)) == (letter in allowed, False), (entry, letter)
        swallowd("token", "app", "--revoke", "--config", stage.config)
        assert people["a"].ask("/api/v1/meals", Authorization=f"Bearer {token}")[0] == 401


def test_logging_out_ends_the_session_and_wrong_tries_are_limited(tmp_path):
    with HomeProcess(tmp_path) as home:
        manager = Staff(home.url).log_in(home.state)
        cookie = "; ".join(f"{one.name}={one.value}" for one in manager.cookies)
        carer = manager.colleague("Carer", "carer")
        assert "needs one manager" in manager.ask("/staff/1", {"role": "carer", "active": "on"})[1]
        manager.post("/staff/2", role="carer")
        assert (carer.ask("/meals")[0], Staff(home.url).ask("/meals", Cookie=cookie)[0]) == (401, 200)
        manager.post("/logout")
        manager.post("/login", name="Manager", password=PASSWORD)
        # An answer to the old cookie leaves the new one alone.
        assert (manager.ask("/live.json", Cookie=cookie)[0], manager.ask("/live.json")[0]) == (401, 200)
        tries = [manager.ask("/login", {"name": "manager", "password": word})[0] for word in ["wrong"] * 5 + [PASSWORD]]
        assert tries == [400] * 5 + [429]


def test_the_history_has_earlier_values_and_commands_and_an_erasure_leaves_only_the_facts(tmp_path):
    def history(query=""):
        rows = csv.DictReader(manager.get(f"/history.csv{query}").lstrip("\ufeff").splitlines())
        return [(row["who"], row["action"], row["resident"], row["changes"]) for row in rows]

    with HomeProcess(tmp_path) as home:
        manager = Staff(home.url).log_in(home.state)
        nurse = manager.colleague("=Nurse", "nurse")
        nurse.add_resident("Wren-7f3a")
        start = re.search(r'name="start" value="([^"]+)', nurse.get("/meals/new"))[1]
        nurse.post("/meals/new", resident=1, start=start, minutes=20, note="Choked on bread")
        meal = nurse.at.partition("?")[0]
        form = nurse.form(meal)
        for _ in range(2):
            nurse.post(meal, note="Fine", **form)
        assert history("?did=changed") == [("'=Nurse", "changed", "Wren-7f3a", "Note: Choked on bread → Fine")]
        assert "Tick the box" in nurse.ask("/residents/1", {"action": "baseline"})[1]
        assert "baseline was reset on" in nurse.post("/residents/1", action="baseline", sure="on")
        swallowd("report", "--config", home.config)
        before = history("?resident=1")
        assert {action for _, action, *_ in before} == {"added", "viewed", "changed", "exported"}
        swallowd("erase", "Wren-7f3a", "--yes", "--config", home.config)
        erased = [row for row in history() if row[2] == "(erased)"]
        assert erased == [(who, action, "(erased)", "") for who, action, *_ in before]
        assert len(history("?did=erased")) == 1
        assert not any(re.search(b"Wren|Choked", path.read_bytes()) for path in home.state.iterdir() if path.is_file())


def test_coughs_raise_an_alert_and_someone_who_withdraws_is_not_recorded_even_after_a_restart(stage):
    with stage.run("chatter", source=RESTING) as daemon, hearing(daemon.endpoint) as heard:
        staff = Staff(daemon.url).log_in(stage.state)
        wrong, right = staff.add_resident("A"), staff.add_resident("B")
        eventually(lambda: staff.live().get("meal"))
        for number in (wrong, right):
            staff.post("/seat", resident=number)
        for _ in range(3):
            staff.post("/seat", action="observe", sign="cough")
        alert = heard.wait_for(type="cough_alert", resident="B")
        staff.post("/alerts", alert=alert["alert"], done="Sat them up")
        heard.wait_for(type="acknowledgement", alert=alert["alert"], by="Manager", done="Sat them up")
        assert "No meals have been recorded" in staff.get(f"/residents/{wrong}")

        staff.post(f"/residents/{right}", action="details", name="B", consent="Them", withdrawn="on")
        staff.post("/seat", resident=right)
        last = heard.wait_for(not_recording=True)["last_seq"]
    with stage.run("chatter", source=RESTING) as daemon:
        eventually(lambda: (daemon.metric("swallowd_frames_total") or 0) > 200)
        assert Staff(daemon.url).log_in(stage.state).live()["title"] == "Not recording"
        assert {"swallow", "chews"} & {message["type"] for message in daemon.stored()[last:]} == set()


def test_an_unproven_monitor_gives_hints_that_can_be_followed_and_pages_can_be_narrowed(stage):
    with stage.run("", source=RESTING, pipeline={"detector": {"min_votes": 2}}) as daemon:
        staff = Staff(daemon.url).log_in(stage.state)
        eventually(lambda: staff.live()["state"] == "watching")
        staff.add_resident("A"), staff.add_resident("B")
        page = staff.get("/residents/1")
        assert ("entered by hand</a>" in page, "count check</a>" in page) == (True, False)
        staff.post("/tests", action="rsst", resident=1)
        assert "has not begun" in staff.ask(staff.at, {"action": "stop"})[1]
        start = re.search(r'name="start" value="([^"]+)', staff.get("/meals/new"))[1]
        staff.post("/meals/new", resident=1, start=start, minutes=20)
        assert ["Entered by hand" in staff.get(f"/meals?who={number}") for number in (1, 2)] == [True, False]
        page = staff.get("/residents/1/report?days=90")
        assert ("selected>90 days" in page, ">Print</button>" in page) == (True, True)
        assert staff.ask("/nonesuch")[1].lstrip().startswith("<!doctype html>")


def test_tablet_leaves_another_rooms_keys_and_refuses_what_is_no_address(tmp_path):
    def secrets():
        return {path.name: path.read_bytes() for path in (tmp_path / "keys").glob("*") if path.is_file()}

    for room in "12":
        (tmp_path / f"{room}.yaml").write_text(json.dumps({"device": room}).strip("{}") + "\n")
    assert "every network" in swallowd("tablet", "192.0.2.7", "--config", tmp_path / "1.yaml").stdout
    before = secrets()
    swallowd("tablet", "192.0.2.7", "--config", tmp_path / "2.yaml")
    assert (secrets(), load_config(tmp_path / "2.yaml").http.listen) == (before, "0.0.0.0:9556")
    assert "is no IP address" in refusal(swallowd("tablet", "192.0.2.300", "--config", tmp_path / "1.yaml"))
