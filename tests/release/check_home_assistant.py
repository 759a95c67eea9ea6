"""The real daemon, a real Mosquitto and a real Home Assistant."""

import json
import os
import subprocess
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path

from helpers import eventually
from mosquitto import Mosquitto
from staging import Heard, free_ports
from swallow_care.records import alerts
from swallow_care.records.database import opened
from swallow_care.records.models import Monitor
from swallow_care.simulated import simulated_resident
from swallow_daemon.clock import DAY_S, Moment
from swallow_daemon.journal.keeper import Journal

SWALLOW, ALERT = "event.room_12_swallow", "event.room_12_alert"
STATE, OPEN_ALERTS = "sensor.room_12_state", "binary_sensor.room_12_open_alerts"


@contextmanager
def home_assistant(folder, broker):
    """The changes of its entities."""
    (folder / "configuration.yaml").touch()
    script, changes = Path(__file__).with_name("home_assistant_core.py"), Heard()
    command = [os.environ["HOME_ASSISTANT_PYTHON"], script, folder, str(broker.port), str(free_ports(1)[0])]
    with (
        (folder / "home-assistant.log").open("w") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as process,
    ):
        threading.Thread(
            target=lambda: [changes.append(json.loads(line)) for line in process.stdout], daemon=True
        ).start()
        try:
            yield changes
        finally:
            process.kill()
            print((folder / "home-assistant.log").read_text())


def latest(changes, entity):
    return next((change for change in reversed(changes) if change["entity"] == entity), {"state": None})


def test_states_events_and_alerts_reach_it_and_old_messages_fire_nothing(program, stage, tmp_path):
    def raise_alert(rule, text):
        with opened(stage.state):
            alerts.raise_for(simulated_resident(text, "model", 0), rule, text, Monitor.objects.get(), time.time())

    def shows(entity, state):
        return eventually(lambda: latest(changes, entity)["state"] == state)

    stage.state.mkdir()
    with closing(Journal(stage.state, 400)) as journal:
        long_ago = Moment(time.time() - 90 * DAY_S, 0).fields()
        journal.append([{"type": "alert", "rule": "trend", "text": "Old", **long_ago}])
        journal.keep_up(journal.clock.now())
    broker = Mosquitto(program("mosquitto"), tmp_path)
    keys = {"source": {"kind": "simulator", "seed": 800_001}, "mqtt": broker.keys}
    with broker, home_assistant(tmp_path, broker) as changes, broker.heard("swallowd/room-12/alert") as sent:
        # The old alert is held back until Home Assistant is listening, or it could not fire whatever we sent.
        broker.deny("swallowd/room-12/alert")
        with stage.run("", **keys) as daemon:
            shows(STATE, "watching")
            shows("binary_sensor.room_12_commissioned", "on")
            shows(OPEN_ALERTS, "off")
            assert changes.wait_for(entity=SWALLOW, event_type="simulated")["confidence"] > 0.9
            assert (daemon.metric("swallowd_mqtt_refused_topics"), sent) == (1, [])
            broker.deny()
            assert eventually(lambda: sent)[0]["text"] == "Old"

            raise_alert("monitoring_down", "New")
            eventually(lambda: latest(changes, ALERT).get("text") == "New")
            assert {change.get("text") for change in changes if change["entity"] == ALERT} == {None, "New"}
            shows(OPEN_ALERTS, "on")
            with opened(stage.state):
                alerts.acknowledge(1, "Nurse", "", time.time())
            shows(OPEN_ALERTS, "off")

            broker.__exit__()
            raise_alert("long_chewing", "While the broker was away")
            time.sleep(2)
            broker.__enter__()
            shows(OPEN_ALERTS, "on")
            eventually(lambda: latest(changes, OPEN_ALERTS).get("rules") == ["long_chewing"])
            assert latest(changes, OPEN_ALERTS)["device_class"] == "problem"
            shows(STATE, "watching")
        shows(STATE, "unavailable")
    assert "template" not in (tmp_path / "home-assistant.log").read_text().lower()
