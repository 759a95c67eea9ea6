"""The writer's thread and its bound, with the real journal."""

import json
import random
import sqlite3
import threading
import time
from contextlib import closing

import pytest

from helpers import eventually
from swallow_daemon.journal import outbox as module
from swallow_daemon.journal.history import history
from swallow_daemon.journal.keeper import Journal
from swallow_daemon.journal.outbox import Outbox


class Rig:
    def __init__(self, folder):
        self.sent, self.disk = [], threading.Event()
        self.journal = Journal(folder, 400)
        append = self.journal.append
        self.journal.append = lambda messages: self.disk.wait() and append(messages)
        self.outbox = Outbox(self.journal, self.sent.append, lambda: None)
        self.disk.set()

    def message(self, name, kind="swallow"):
        status = {"state": "watching", "detail": None, "last_seq": 0} if kind == "status" else {}
        return {"type": kind, "name": name, **status, **self.outbox.clock.now().fields()}

    def store(self, *arguments):
        self.outbox.store(self.message(*arguments))

    def stored(self):
        eventually(lambda: self.outbox.deliver() or self.outbox.empty)
        return [json.loads(body) for body in self.journal.page(0).bodies]

    def close(self):
        self.outbox.close()
        self.disk.set()


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(module, "PROMPT_S", 0.003)
    monkeypatch.setattr(module, "_CLOSE_WITHIN_S", 0.5)


@pytest.mark.parametrize("seed", range(10))
def test_whenever_the_disk_stalls_each_message_is_sent_once_stored_once_and_in_order(tmp_path, seed):
    rng = random.Random(seed)
    with closing(Rig(tmp_path)) as rig:
        rig.store("first", "status")
        for number in range(300):
            if number % 30 == 0:
                (rig.disk.clear if number % 60 else rig.disk.set)()
            rig.store(number)
            if rng.random() < 0.2:
                rig.outbox.beat(rig.message(None, "status"))
            time.sleep(rng.choice([0, 0.002]))
            rig.outbox.deliver()
        rig.disk.set()
        stored = rig.stored()
    sent = [message for message in rig.sent if "seq" in message]
    assert [message["name"] for message in stored if message["name"] is not None] == ["first", *range(300)]
    assert [message["id"] for message in sent] == [message["id"] for message in stored]
    assert any(message["seq"] is None for message in sent)
    # A status never tells of a message that has yet to go out, which the client would fetch and then hear again.
    count = 0
    for message in rig.sent:
        count += "seq" in message
        assert message.get("last_seq", 0) <= count


def test_what_cannot_be_held_is_still_sent_and_that_time_is_recorded_as_a_gap(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "MOST_HELD", 3)
    with closing(Rig(tmp_path)) as rig:
        rig.disk.clear()
        for number in range(6):
            rig.store(number, "swallow" if number else "status")
        rig.outbox.flush()
        assert [(message["name"], message["seq"]) for message in rig.sent] == [(number, None) for number in range(6)]
        rig.disk.set()
        rig.stored()
        rig.outbox.beat(rig.message("after", "status"))
        stored = rig.stored()
    assert [message["name"] for message in stored] == [0, 1, 2, "after"]
    assert stored[-1]["gap"]["clock_s"] == rig.sent[3]["clock_s"]
    assert [span.state for span in history(tmp_path, 0, time.time())] == ["watching", "down", "watching", "down"]


def test_a_restart_under_a_lock_keeps_the_id_and_counts_what_was_lost_as_down(tmp_path):
    with closing(sqlite3.connect(tmp_path / "journal.sqlite")) as other:
        with closing(Rig(tmp_path)) as first:
            first.store("stored", "status")
            (last,) = first.stored()
            first.journal._file._db.execute("PRAGMA busy_timeout = 0")
            other.execute("BEGIN IMMEDIATE")
            first.store("lost")
            first.outbox.beat(first.message(None, "status"))
            first.outbox.flush()
        second = Rig(tmp_path)
        second.store("next", "status")
        second.outbox.flush()
        assert [(m["journal"], m["seq"]) for m in second.sent] == [(last["journal"], None)]
    with closing(second):
        assert [(m["name"], m.get("gap", {}).get("time")) for m in second.stored()[1:]] == [("next", last["time"])]
