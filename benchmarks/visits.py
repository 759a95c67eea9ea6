"""What `home.py` asks of a home: each address and form, and the volunteers and clips that some of them need."""

import shutil
import time
import uuid
from datetime import datetime, timedelta

import django_ready  # noqa: F401
from homes import PASSWORD
from swallow_care.commissioning import volunteers
from swallow_care.commissioning.state import Result, Round, SiteModel
from swallow_care.commissioning.store import Store
from swallow_care.records import clips
from swallow_care.records.models import Alert, BedsideTest, Clip, Meal, Resident, Token
from swallow_export.model.folder import BUNDLED
from swallow_simulator.scene import Scene, Simulation
from swallow_training.data.marking import write_pictures

ADDRESSES = """
    / /?seat=1 /live.json /live.json?seat=1&trace=1 /states.json /aim?seat=1 /view.jpg?seat=1 /trace.png?seat=1
    /residents /residents/1 /residents/1/report /residents/1/report?days=365 /residents/1/meals.csv?days=365
    /meals /meals?page=9000 /meals?who=nobody /meals/new /meals/{meal} /tests /tests/1 /tests/1.json /review
    /review/{clip}.png /alerts /caseload /monitors /history /history?resident=1 /history.csv /staff /staff/1 /apps
    /notifications /account /login /metrics /static/page.css /commissioning /commissioning/camera?seat=1
    /commissioning/volunteers/{volunteer} /commissioning/recordings/{round} /commissioning/recordings/{round}.json
    /commissioning/recordings/{round}/0.jpg /commissioning/evidence?model=1 /commissioning/evidence.json?model=1
    /api/v1/residents /api/v1/meals /api/v1/meals?resident=1 /api/v1/meals?changed_since={today} /api/v1/tests
    /api/v1/alerts /api/v1/monitors /api/v1/commissioning /api/v1/erasures /api/v1/openapi.json
"""
ROUNDS_OF_FORMS = 4
"""Each round uses up two of the smaller home's residents, and a volunteer."""


def store_volunteers_and_clips(state_dir, monitors):
    """A volunteer with three rounds for each two monitors, a model that has passed, and two clips a monitor."""
    store, pictures = Store(state_dir), state_dir.with_name("pictures")
    write_pictures(Simulation(Scene(730_000, 12, conditions="paper")), pictures)
    with store.changing() as state:
        for number in range(max(monitors // 2, ROUNDS_OF_FORMS + 1)):
            volunteer = volunteers.add(state, f"Volunteer {number}", "Filed", 0)
            volunteer.rounds = [
                Round(monitor="", started_s=1, simulated=True, stage="to mark", seconds=180) for _ in range(3)
            ]
        each = {one.person: {"swallows": 21, "found": 21} for one in state.volunteers}
        counts = dict.fromkeys(("swallows", "found"), 21 * len(each)) | {"false_alarms": 0, "quiet_false_alarms": 0}
        passed = {"passed": True, "chewing_passed": True, "missing": [], "shortfalls": [], "each_person": each}
        run = {"input": "simulated", "model": "model", "precision": "fp32", "minutes": 27, "quiet_minutes": 25}
        state.models.append(SiteModel(number=1, origin="copied", made_s=1, result=Result(**counts, **passed, **run)))
        shutil.copytree(BUNDLED, store.model(1))
        for _, one in state.rounds:
            shutil.copytree(pictures, store.pictures(one))
    (state_dir / clips.WAITING).mkdir(parents=True)
    for meal in Meal.objects.filter(resident=1)[: 2 * monitors]:
        place = {name: getattr(meal, name) for name in ("resident", "monitor", "journal", "from_s")}
        event = {"why": "unsure", "event_from_s": 1, "event_to_s": 2, "seconds": 4, "start_s": time.time()}
        clip = Clip.objects.create(uid=uuid.uuid4().hex, strip=(pictures / "trace.png").read_bytes(), **place, **event)
        (state_dir / clips.WAITING / f"{clip.uid}.mcap").touch()


def addresses(state_dir):
    volunteer, one = Store(state_dir).state.rounds[0]
    known = {"meal": Meal.objects.first().uid, "clip": clips.to_review().first().uid, "today": time.strftime("%F")}
    return {title: title.format(**known, volunteer=volunteer.id, round=one.id) for title in ADDRESSES.split()}


def forms(state_dir, staff, number):
    """The title, address and fields of each. Some rest on the page that the one before has led to."""
    yield "Log in", "/login", {"name": "Manager", "password": PASSWORD}
    yield "Change a PIN", "/account", {"current": PASSWORD, "pin": "2468"}
    yield "Add a member of staff", "/staff", {"name": f"Carer {number}", "role": "carer", "password": PASSWORD}
    yield "Change their role", f"/staff/{number + 2}", {"role": "nurse", "active": "on"}
    yield "Add an app", "/apps", {"action": "add", "name": f"App {number}"}
    yield "Revoke an app", "/apps", {"action": "revoke", "app": Token.objects.get(name=f"App {number}").id}
    yield "Stay logged in", "/awake", {}
    yield "Invite a monitor", "/monitors", {"action": "invite"}
    yield "Remove a monitor", "/monitors", {"action": "remove", "seat": 6 + number}

    yield "Say who is in a seat", "/seat", {"seat": 1, "resident": 1 + number % 2}
    yield "Record a cough", "/seat", {"action": "observe", "seat": 1, "sign": "cough"}
    yield "Take it back", "/seat", {"action": "take_back", "seat": 1, "noted": staff.at.rpartition("=")[2]}
    yield "Stop recording at a seat", "/seat", {"action": "stop_recording", "seat": 3}
    yield "Pause", "/pause", {"seat": 2, "pause": "yes"}
    yield "Resume", "/pause", {"seat": 2, "pause": "no"}
    first, second = Alert.objects.filter(resident=1).order_by("id")[2 * number : 2 * number + 2]
    Alert.objects.filter(id__in=(first.id, second.id)).update(acknowledged_s=None, raised=True)
    yield "Acknowledge an alert", "/alerts", {"alert": first.id, "done": "Sat them up"}
    yield "The same through the API", f"/api/v1/alerts/{second.id}/acknowledge", {}
    yield "Judge a clip", "/review", {"clip": clips.to_review().first().uid, "verdict": "swallow"}

    start = f"{datetime.now().astimezone() - timedelta(hours=3):%Y-%m-%dT%H:%M}"
    yield "Enter a meal", "/meals/new", {"resident": 2, "start": start, "minutes": 20}
    yield "Remove it", staff.at.partition("?")[0], {"action": "remove"}
    meal = f"/meals/{Meal.objects.filter(resident=2).order_by('id')[number].uid}"
    yield "Add a note to a meal", meal, {"note": "Ate well"}
    yield "Split a meal", meal, {"action": "split", "minutes": 2}
    yield "Reassign a meal", meal, {"action": "reassign", "resident": 1}
    yield "Start a test", "/tests", {"action": "rsst", "resident": 3 + number}
    yield "Cancel it", staff.at, {"action": "cancel"}
    test = f"/tests/{BedsideTest.objects.filter(resident=2).first().id}"
    yield "Correct a test", test, {"action": "confirm", "swallows": 2}
    yield "Withdraw a test", test, {"action": "withdraw"}

    details = {"consent": "Them", "name": f"New {number}"}
    yield "Add a resident", "/residents", details
    yield "Change a resident", "/residents/2", details | {"action": "details", "name": f"Renamed {number}"}
    yield "Reset a baseline", "/residents/2", {"action": "baseline", "sure": "on"}
    yield "Export a resident", "/residents/1/export", {}
    yield "Join two residents", f"/residents/{7 + number}", {"action": "same", "other": 11 + number}
    name = Resident.objects.get(id=3 + number).name
    yield "Erase a resident", f"/residents/{3 + number}", {"action": "erase", "confirmation": name}

    yield "Add a volunteer", "/commissioning", details | {"action": "add", "agreed": "on", "new": "on"}
    yield "Note that a camera was moved", "/commissioning/camera?seat=1", {"action": "moved"}
    volunteer = Store(state_dir).state.volunteers[1]
    recording = f"/commissioning/recordings/{volunteer.rounds[0].id}"
    yield "Mark a swallow", recording, {"action": "press", "at_s": 5}
    yield "Finish marking", recording, {"action": "done", "marks_s": "5 9", "before_s": "5"}
    yield "Erase a recording", recording, {"action": "erase"}
    yield "Erase a volunteer", f"/commissioning/volunteers/{volunteer.id}", {"action": "erase"}
    yield "Erase the crops", "/commissioning", {"action": "erase_crops"}

    yield "Log in as a nurse", "/login", {"name": f"Carer {number}", "password": PASSWORD}
    yield "Give advice", "/residents/2", {"action": "advice", "advice": "Small spoonfuls"}
    yield "Lock", "/lock", {}
    yield "Log out", "/logout", {}
