import json
import os
import random
import shutil
import sqlite3
import time
from contextlib import closing, suppress

import pytest

from helpers import eventually, refusal, swallowd, write_config
from swallow_core.errors import UserError
from swallow_daemon import state_folder
from swallow_daemon.clock import DAY_S
from swallow_daemon.journal.file import PAGE
from swallow_daemon.journal.history import history
from swallow_daemon.journal.keeper import Journal

STATUS = {"type": "status", "state": "watching", "detail": None, "last_seq": 0}


class Driven(Journal):
    """Called as its writer's thread would."""

    def store(self, message):
        return self.append([message | self.clock.now().fields()])[0]

    def beat(self):
        self.clock.step_s()
        self.keep_up(self.clock.now())
        return self.problem

    def close(self):
        super().close(self.clock.now())


def opened(folder, retention_days=400):
    folder.mkdir(exist_ok=True)
    return closing(Driven(folder, retention_days))


def fill(folder, count):
    with opened(folder) as journal:
        return [journal.store({"type": "swallow", "text": "x" * 200}) for _ in range(count)][-1]


def seqs(page):
    return [json.loads(body)["seq"] for body in page.bodies]


@pytest.fixture
def clocks(monkeypatch):
    """Moves the wall clock, and with `running` the steady one too."""
    offsets, wall, steady = [0, 0], time.time, time.clock_gettime
    monkeypatch.setattr(time, "time", lambda: wall() + offsets[0])
    monkeypatch.setattr(time, "clock_gettime", lambda which: steady(which) + offsets[1])

    def move(days, *, running=True):
        offsets[0] += days * DAY_S
        offsets[1] += days * DAY_S * running

    return move


def test_replay_comes_in_pages(tmp_path):
    fill(tmp_path, PAGE + 2)
    with opened(tmp_path) as journal:
        first, second = journal.page(1), journal.page(PAGE + 1)
    assert (seqs(first), first.more, first.missing) == (list(range(2, PAGE + 2)), True, [])
    assert (seqs(second), second.more, second.missing) == ([PAGE + 2], False, [])


def test_old_messages_expire_and_seq_carries_on(tmp_path, clocks):
    with opened(tmp_path) as journal:
        for days in (0, 0, 300, 101):
            clocks(days)
            journal.store(STATUS)
        journal.beat()
        assert (seqs(journal.page(0)), journal.page(1).missing) == ([3, 4], [{"first": 2, "last": 2, "why": "expired"}])
        clocks(401)
        journal.beat()
        assert seqs(journal.page(0)) == []
    with opened(tmp_path) as again:
        assert (again.id, again.store(STATUS)["seq"]) == (journal.id, 5)


@pytest.mark.parametrize("restart", [False, True])
def test_a_wrong_date_expires_nothing(tmp_path, clocks, restart):
    with opened(tmp_path, 7) as journal:
        journal.store(STATUS)
        for days in (9000, -30_000 + 1000, 20_000):
            clocks(days, running=False)
            if restart:
                journal.close()
                journal.__init__(tmp_path, 7)
            for _ in range(2):
                clocks(0.001)
                journal.beat()
        assert seqs(journal.page(0))[0] == 1


def test_time_that_the_daemon_was_down_is_known(tmp_path, clocks):
    for _ in range(2):
        with opened(tmp_path) as journal:
            journal.store(STATUS)
            clocks(0.5)
            journal.store(STATUS | {"state": "obscured"})
            clocks(0.25)
        clocks(2)
    spans = [(span.state, round(span.seconds / DAY_S, 2)) for span in history(tmp_path, 0, time.time())]
    assert spans == [("watching", 0.5), ("obscured", 0.25), ("down", 2)] * 2
    text = swallowd("history", "--config", write_config(tmp_path, state_dir="."), "--days", 9).stdout
    assert "4 days, 0:00:0" in text


def test_a_newer_journal_is_refused_untouched(tmp_path):
    (tmp_path / "state").mkdir()
    with closing(sqlite3.connect(path := tmp_path / "state/journal.sqlite")) as db:
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA user_version = 2")
    before, config = path.read_bytes(), write_config(tmp_path)
    with pytest.raises(UserError, match="newer swallowd"):
        Journal(path.parent, 1)
    for command in (["backup", tmp_path / "b"], ["history"]):
        assert "newer swallowd" in refusal(swallowd(*command, "--config", config))
    assert ([*path.parent.iterdir()], path.read_bytes()) == ([path], before)


@pytest.mark.parametrize("seed", range(25))
def test_whatever_the_damage_storing_goes_on_and_no_number_is_used_twice(tmp_path, seed):
    rng, last, path = random.Random(seed), fill(tmp_path, 40), tmp_path / "journal.sqlite"
    content = bytearray(path.read_bytes())
    start = rng.choice([0, rng.randrange(100, len(content)), 4096 * rng.randrange(len(content) // 4096)])
    content[start : start + 3000] = rng.choice([rng.randbytes(3000), bytes(3000)])
    path.write_bytes(content[: rng.choice([start, len(content)])])
    with opened(tmp_path) as journal:
        with suppress(sqlite3.Error, UnicodeDecodeError):
            journal.page(0)
        journal.beat()
        stored = journal.store(STATUS)
        assert stored["seq"] > (last["seq"] if stored["journal"] == last["journal"] else 0)


def test_damage_that_nobody_asks_for_is_found_and_the_file_is_kept(tmp_path, caplog):
    fill(tmp_path, 100)
    with (tmp_path / "journal.sqlite").open("r+b") as file:
        file.seek(9 * 4096)
        file.write(b"\xff" * 4096)
    with opened(tmp_path) as journal:
        assert "is kept as" in eventually(lambda: journal.beat())
    assert b"x" * 200 in (tmp_path / "journal-damaged-1.sqlite").read_bytes()
    assert "was damaged" in caplog.text


@pytest.mark.parametrize("way", ["an old file", "an old folder", "a folder in its place", "a lost log"])
def test_a_journal_that_has_gone_back_gets_a_new_id(tmp_path, way):
    state, copy = tmp_path / "state", tmp_path / "copy"
    first = fill(state, 3)
    shutil.copytree(state, copy)
    with opened(state) as journal:
        assert journal.store(STATUS)["journal"] == first["journal"]
        without_its_log = (state / "journal.sqlite").read_bytes()
    if way == "an old folder":
        shutil.copytree(copy, state, dirs_exist_ok=True)
    elif way == "a folder in its place":
        shutil.rmtree(state)
        shutil.copytree(copy, state)
    else:
        old = (copy / "journal.sqlite").read_bytes()
        (state / "journal.sqlite").write_bytes(old if way == "an old file" else without_its_log)
    fourth = fill(state, 1)
    assert (fourth["seq"], fourth["journal"] == first["journal"]) == (4, False)


def test_changing_permissions_owner_or_times_keeps_the_id(tmp_path):
    first = fill(tmp_path, 3)
    for path in tmp_path.iterdir():
        path.chmod(0o700)
        os.chown(path, os.getuid(), os.getgid())
        os.utime(path, (0, 0))
    assert fill(tmp_path, 1)["journal"] == first["journal"]


@pytest.mark.parametrize(("age_s", "kept"), [(0, True), (60, False)])
def test_the_mark_of_the_first_release_is_taken_over_unless_it_was_copied(tmp_path, age_s, kept):
    first = fill(tmp_path, 3)
    (tmp_path / "journal.mark-3").unlink()
    (tmp_path / "journal.mark").write_text(f"{first['journal']} 3 {time.time() - age_s}".ljust(128))
    assert [fill(tmp_path, 1)["journal"] == first["journal"] for _ in range(2)] == [kept, kept]
    assert [path.name for path in tmp_path.glob("journal.mark*")] == ["journal.mark-5"]


def test_a_sleep_is_down_time_in_its_true_place_even_if_the_clock_is_set_later(tmp_path, clocks):
    began_s = time.time() + 0.125 * DAY_S
    with opened(tmp_path) as journal:
        journal.store(STATUS)
        clocks(0.01)
        asleep = journal.clock.now()
        clocks(1 / 3)
        journal.store(STATUS | {"state": "camera_fault", "gap": asleep.fields()})
        clocks(0.125, running=False)
        journal.store(STATUS | {"clock_step_s": journal.clock.step_s()})
    spans = history(tmp_path, 0, time.time())[:2]
    assert [span.state for span in spans] == ["watching", "down"]
    assert [span.start_s - began_s for span in spans] == pytest.approx([0, 0.01 * DAY_S], abs=30)
    assert [span.seconds for span in spans] == pytest.approx([0.01 * DAY_S, DAY_S / 3], abs=30)


def test_a_journal_that_is_deleted_in_use_is_started_again(tmp_path):
    with opened(tmp_path) as journal:
        first = journal.store(STATUS)
        for path in tmp_path.iterdir():
            path.unlink()
        assert journal.store(STATUS)["journal"] != first["journal"]
        assert seqs(journal.page(0)) == [1]


def test_backup_and_restore(tmp_path):
    config, state, ids = write_config(tmp_path), tmp_path / "state", set()
    with opened(state) as journal, state_folder.claimed(state):
        saved = [journal.store(STATUS) for _ in range(3)]
        assert swallowd("backup", tmp_path / "b", "--config", config).exit_code == 0
        journal.store(STATUS)
        assert "Stop" in refusal(swallowd("restore", tmp_path / "b", "--config", config))
    assert "not empty" in refusal(swallowd("backup", tmp_path / "b", "--config", config))
    assert not any(path.stat().st_mode & 0o077 for path in (tmp_path / "b", *(tmp_path / "b").iterdir()))
    for number in (1, 2):
        assert f"journal-replaced-{number}.sqlite" in swallowd("restore", tmp_path / "b", "--config", config).stdout
        with opened(state) as journal:
            assert [json.loads(body) for body in journal.page(0).bodies] == saved
            ids.add(journal.store(STATUS)["journal"])
    assert len(ids | {saved[0]["journal"]}) == 3

    before = (state / "journal.sqlite").read_bytes()
    os.truncate(tmp_path / "b/journal.sqlite", 9000)
    assert "is damaged" in refusal(swallowd("restore", tmp_path / "b", "--config", config))
    assert (state / "journal.sqlite").read_bytes() == before
