"""The MQTT bridge in this process, against a real Mosquitto and the real journal."""

import socket
import threading
from contextlib import closing

import pytest

from helpers import eventually
from mosquitto import Mosquitto
from swallow_daemon.clock import DAY_S, Moment
from swallow_daemon.config import MqttConfig
from swallow_daemon.journal.file import PAGE
from swallow_daemon.journal.keeper import Journal
from swallow_daemon.outputs.mqtt.bridge import Bridge
from swallow_daemon.outputs.mqtt.connection import Broker

TOPIC = "swallowd/room"


@pytest.fixture
def broker(program, tmp_path, monkeypatch):
    monkeypatch.setattr("swallow_daemon.outputs.mqtt.bridge._RETRY_EVERY_S", 0.1)
    with Mosquitto(program("mosquitto"), tmp_path) as broker:
        yield broker


@pytest.fixture
def journal(tmp_path):
    with closing(Journal(tmp_path, 400)) as journal:
        yield journal


def bridged(keys, journal):
    return closing(Bridge(Broker.load(MqttConfig(**keys)), "room", journal))


def store(journal, kind, names, age_s=0):
    now = journal.clock.now()
    fields = Moment(now.wall_s - age_s, now.clock_s).fields()
    return journal.append([{"type": kind, "name": name, "id": f"{kind}-{name}", **fields} for name in names])


def beating(bridge, condition):
    return eventually(lambda: bridge.hear({"type": "status", "state": "watching"}) or condition())


def names(heard):
    return [message["name"] for message in heard]


def test_what_is_refused_is_reported_and_sent_later_even_after_a_restart_and_holds_up_nothing(broker, journal, caplog):
    with broker.heard(f"{TOPIC}/alert") as alerts, broker.heard(f"{TOPIC}/swallow") as swallows:
        with bridged(broker.keys, journal) as bridge:
            store(journal, "alert", ["before"])
            beating(bridge, lambda: alerts)
            broker.deny(f"{TOPIC}/alert", f"{TOPIC}/open_alerts")
            changes = iter(range(10_000))
            beating(bridge, lambda: bridge.show_alerts(["trend"] * next(changes)) or bridge.refused)
            for number in range(3):
                store(journal, "alert", [number])
                store(journal, "swallow", range(number * PAGE, (number + 1) * PAGE))
            beating(bridge, lambda: len(swallows) == 3 * PAGE)
            assert (names(alerts), bridge.refused) == (["before"], 2)
        assert f"refuses {TOPIC}/alert: Not authorized" in caplog.text
        with bridged(broker.keys, journal) as bridge:
            store(journal, "alert", [3])
            beating(bridge, lambda: bridge.refused)
            broker.deny()
            beating(bridge, lambda: len(alerts) == 5 and not bridge.refused)
            store(journal, "alert", ["after"])
            beating(bridge, lambda: len(alerts) == 6)
    assert (names(alerts), names(swallows)) == (["before", 0, 1, 2, 3, "after"], list(range(3 * PAGE)))


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_old_messages_are_marked_late_and_one_that_was_held_comes_once(broker, journal, version):
    store(journal, "alert", ["old"], age_s=90 * DAY_S)
    with broker.heard(f"{TOPIC}/alert") as heard, bridged(broker.keys | {"version": version}, journal) as bridge:
        beating(bridge, lambda: heard)
        bridge.hear({"type": "alert", "name": "held", "id": "alert-held", "seq": None, **journal.clock.now().fields()})
        beating(bridge, lambda: len(heard) == 2)
        store(journal, "alert", ["held", "new"])
        beating(bridge, lambda: "new" in names(heard))
    assert [(m["name"], m.get("late")) for m in heard] == [("old", True), ("held", None), ("new", None)]


def test_open_alerts_are_retained_and_put_back_after_the_brokers_restart(broker, journal):
    with bridged(broker.keys, journal) as bridge:
        for rules in (["trend", "long_chewing", "trend"], []):
            bridge.show_alerts(rules)
            broker.__exit__()
            broker.__enter__()
            beating(bridge, lambda: bridge.connected)
            with broker.heard(f"{TOPIC}/open_alerts") as heard:
                beating(bridge, lambda: heard)
            assert heard[-1] == {"count": len(rules), "rules": sorted(set(rules))}


def test_a_broker_without_mqtt_5_is_named_with_the_cure(journal, caplog):
    with socket.create_server(("127.0.0.1", 0)) as server:
        keys = {"host": "127.0.0.1", "port": server.getsockname()[1], "tls": False}
        with bridged(keys, journal), server.accept()[0] as connection:
            connection.recv(999)
            connection.sendall(bytes([0x20, 2, 0, 1]))  # MQTT 3.1.1's "unacceptable protocol version".
            eventually(lambda: "set mqtt.version to 3.1.1" in caplog.text)


def test_a_backlog_holds_up_no_open_alert(broker, journal, monkeypatch):
    store(journal, "swallow", range(3 * PAGE))
    read_page, pages = journal.page, []

    def page(since):
        pages.append(since)
        if len(pages) == 1:
            eventually(lambda: bridges)[0].show_alerts(["trend"])
        else:
            answered.wait()
        return read_page(since)

    bridges, answered = [], threading.Event()
    monkeypatch.setattr(journal, "page", page)
    with broker.heard(f"{TOPIC}/open_alerts") as heard, bridged(broker.keys, journal) as bridge:
        bridges.append(bridge)
        eventually(lambda: heard)
        answered.set()
    assert heard == [{"count": 1, "rules": ["trend"]}]
