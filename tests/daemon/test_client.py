"""The client, against the real sockets and journal in this process."""

import json
import queue
import threading
from contextlib import closing, contextmanager

import pytest

from helpers import eventually
from swallow_core.errors import UserError
from swallow_daemon.client import Client, Notice
from swallow_daemon.journal.file import PAGE
from swallow_daemon.journal.keeper import Journal
from swallow_daemon.outputs.sockets import EventSockets
from swallow_daemon.site_config import SiteConfig
from swallowd.backup import back_up, restore


class Rig:
    def __init__(self, folder):
        self.state, self.endpoints = folder / "state", (f"ipc://{folder}/e", f"ipc://{folder}/r")
        self.state.mkdir()

    @contextmanager
    def serving(self):
        with (
            closing(Journal(self.state, 1)) as journal,
            closing(EventSockets(*self.endpoints, None, journal)) as sockets,
        ):
            self.journal, self.send = journal, sockets.send
            yield

    def store(self, *names):
        now = self.journal.clock.now().fields()
        return self.journal.append([{"type": "swallow", "name": name, "id": f"id-{name}", **now} for name in names])

    def follow(self, client):
        self.items = items = queue.SimpleQueue()

        def follow():
            try:
                for item in client:
                    items.put(item)
            except UserError as error:
                items.put(Notice("error", str(error)))

        threading.Thread(target=follow, daemon=True).start()

    def settled(self):
        """What the client yields up to a fresh status: the names of messages, and the kinds of notices."""
        got, token = [], object()

        def arrived():
            self.send({"type": "status", "journal": self.journal.id, "last_seq": self.journal.last_seq, "n": id(token)})
            while not self.items.empty():
                item = self.items.get()
                if isinstance(item, Notice):
                    got.append(item.kind)
                elif "name" in item:
                    got.append(item["name"])
                elif item["n"] == id(token):
                    return True
            return "error" in got

        self.tokens = [*getattr(self, "tokens", []), token]
        eventually(arrived)
        return [name for name in got if name != "silence"]


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path)


def test_gaps_are_filled_in_order_and_nothing_comes_twice(rig):
    with rig.serving():
        rig.store("before")
        rig.follow(client := Client(*rig.endpoints))
        assert rig.settled() == []
        messages = rig.store(*range(PAGE + 9))
        for index in (0, 3, 3, 1, PAGE + 5):
            rig.send(messages[index])
        rig.send({"type": "swallow", "journal": rig.journal.id, "seq": None, "name": "unstored"})
        assert rig.settled() == [*range(PAGE + 6), "unstored", *range(PAGE + 6, PAGE + 9)]
        assert client.position == {rig.journal.id: PAGE + 10}


def test_it_carries_on_from_a_saved_position_across_a_restore(rig, tmp_path):
    with rig.serving():
        rig.store("a", "b", "c")
        back_up(rig.state, tmp_path / "backup")
        rig.store("lost")
        position = {rig.journal.id: 2}
    restore(tmp_path / "backup", SiteConfig(state_dir=rig.state))
    with rig.serving():
        rig.store("d")
        rig.follow(Client(*rig.endpoints, position=position))
        assert rig.settled() == ["new_journal", "c", "d"]


def test_a_message_that_is_stored_late_comes_once_even_across_the_apps_restart(rig):
    with rig.serving():
        rig.follow(client := Client(*rig.endpoints, position=0))
        assert rig.settled() == []
        for name in ("held", "lost"):
            rig.send({"type": "swallow", "journal": rig.journal.id, "seq": None, "name": name, "id": f"id-{name}"})
        assert rig.settled() == ["held", "lost"]
        saved = json.dumps(client.position)
        rig.store("missed", "held")
        assert rig.settled() == ["missed"]
        rig.follow(restarted := Client(*rig.endpoints, position=json.loads(saved)))
        assert rig.settled() == ["missed"]
        rig.send(*rig.store("next"))
        assert rig.settled() == ["next"]
        assert restarted.position == {rig.journal.id: 3}


def test_what_is_no_longer_stored_is_said(rig):
    with rig.serving():
        rig.store("a", "b", "c", "d")
        rig.journal._file._db.executescript("DELETE FROM messages WHERE seq != 3; UPDATE progress SET expired_to = 1")
        rig.follow(Client(*rig.endpoints, position=0))
        assert rig.settled() == ["missing", "missing", "c", "missing"]


@pytest.mark.parametrize(
    ("replay", "position", "expected"),
    [("ipc:///nowhere", 0, ["replay_failed"]), (None, 0, ["missing"]), (None, 9, ["error"])],
)
def test_a_gap_that_cannot_be_filled_is_said(rig, replay, position, expected):
    with rig.serving():
        rig.store("a")
        rig.follow(Client(rig.endpoints[0], replay, position=position, silence_s=0.05))
        assert rig.settled() == expected


def test_silence_is_noticed(rig):
    with closing(iter(Client(*rig.endpoints, silence_s=0.01))) as items:
        assert next(items).kind == "silence"
