"""Against a real Mosquitto, with TLS and a password."""

import getpass
import json
import socket
import subprocess
from contextlib import contextmanager

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from helpers import eventually, swallowd
from staging import free_ports

TOPIC = "swallowd/room-12"


def test_a_persistent_subscriber_gets_every_stored_message_through_outages_of_both_ends(program, stage, tmp_path):
    (port,) = free_ports(1)
    swallowd("keys", tmp_path / "keys")
    subprocess.run(
        [program("mosquitto_passwd", "mosquitto"), "-c", "-b", tmp_path / "users", "room", "secret"], check=True
    )
    (tmp_path / "password").write_text("secret\n")
    (tmp_path / "broker.conf").write_text(
        f"user {getpass.getuser()}\npersistence true\npersistence_location {tmp_path}/\nmax_queued_messages 0\n"
        f"password_file {tmp_path}/users\nlistener {port} 127.0.0.1\n"
        f"certfile {tmp_path}/keys/tls.crt\nkeyfile {tmp_path}/keys/tls.key\n"
    )

    @contextmanager
    def broker():
        def answers():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        with subprocess.Popen([program("mosquitto"), "-c", tmp_path / "broker.conf"]) as process:
            try:
                eventually(answers)
                yield
            finally:
                process.terminate()

    heard, subscribed = [], []
    subscriber = Client(CallbackAPIVersion.VERSION2, "app", clean_session=False)
    subscriber.tls_set(str(tmp_path / "keys/tls.crt"))
    subscriber.username_pw_set("room", "secret")
    subscriber.reconnect_delay_set(1, 1)
    subscriber.on_message = lambda client, data, message: heard.append((message.topic, message.payload.decode()))
    subscriber.on_subscribe = lambda *_: subscribed.append(True)

    def received():
        journal = [
            json.loads(body)
            for topic, body in heard
            if topic.startswith(TOPIC) and not topic.endswith(("state", "ty", "open_alerts"))
        ]
        # At least once: a repeat has the same number.
        return list({message["seq"]: message for message in journal}.values())

    def availability():
        return [body for topic, body in heard if topic == f"{TOPIC}/availability"][-1:]

    mqtt = {
        "host": "127.0.0.1",
        "port": port,
        "ca_file": "keys/tls.crt",
        "username": "room",
        "password_file": "password",
    }
    keys = {"source": {"kind": "simulator", "script": "rest"}, "mqtt": mqtt}
    try:
        with broker():
            subscriber.connect("127.0.0.1", port)
            subscriber.subscribe("#", 1)
            subscriber.loop_start()
            eventually(lambda: subscribed)
        with stage.run("chatter", **keys) as daemon:
            eventually(lambda: "cannot be reached" in daemon.log)
            for _ in range(2):
                waiting = len(daemon.stored()) + 30
                eventually(lambda waiting=waiting: len(daemon.stored()) > waiting)
                assert daemon.metric("swallowd_mqtt_connected") == 0
                with broker():
                    eventually(lambda waiting=waiting: len(received()) > waiting)
            with broker():
                eventually(lambda: daemon.metric("swallowd_mqtt_connected") and subscriber.is_connected())
                eventually(lambda: availability() == ["online"])
                daemon.process.kill()
                eventually(lambda: availability() == ["offline"])
        with broker(), stage.run("", **keys) as daemon:
            eventually(lambda: daemon.get("/healthz")[0] == 200)
            stored = daemon.stored()
            eventually(lambda: len(received()) >= len(stored))
    finally:
        subscriber.loop_stop()
    assert received()[: len(stored)] == stored
    entities = [json.loads(body) for topic, body in heard if topic.startswith("homeassistant/")]
    assert {entity["name"] for entity in entities} == {
        "State",
        "Commissioned",
        "Swallow",
        "Meal",
        "Alert",
        "Open alerts",
    }
    assert {f"{TOPIC}/state", f"{TOPIC}/swallow"} <= {entity["state_topic"] for entity in entities} & dict(heard).keys()
