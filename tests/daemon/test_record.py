"""`record` and `review` in a real terminal."""

import shutil
import time

import pexpect
import pytest

from helpers import SWALLOWD, Daemon, eventually, refusal, swallowd, terminal, write_config
from swallow_core.labels.tables import Label, read_labels
from swallow_core.recordings import open_recording
from swallowd.recording.review import Editor

pytestmark = pytest.mark.live


def record_two_marks(folder, config):
    with terminal("record", folder, "--person", "Volunteer 1", "--config", config) as screen:
        screen.expect("The throat is in view")
        screen.send("\x13")  # Ctrl-S holds the terminal, as a slow link would, so frames pile up before the start.
        screen.expect(pexpect.TIMEOUT, timeout=2)
        screen.send("\x11\r")
        began_s = time.monotonic()
        for marks, left_s in ((1, 18), (2, 16)):
            screen.expect_exact(f"SIT STILL, AND BREATHE AS USUAL  ({left_s} s)")
            screen.send(" ")
            screen.expect(f"{marks} marks")
        assert time.monotonic() - began_s > 2.5, "The prompts ran ahead of the clock."
        screen.send("q")
        screen.expect("Wrote .* and 2 marks")
        screen.expect(pexpect.EOF)
    path = folder / "Volunteer 1/session-1.mcap"
    source = open_recording(path)
    marks_s = [label.start_s for label in read_labels(path.with_suffix(".csv"), source.duration_s) if label.is_swallow]
    assert marks_s == pytest.approx([2, 4], abs=1)
    assert (source.input, source.simulated_person) == ("simulated", "simulated-900000")
    assert sum(1 for _ in source.frames()) > 30
    assert path.stat().st_mode & 0o077 == 0


def test_record_opens_the_source_itself(tmp_path):
    record_two_marks(tmp_path, write_config(tmp_path, source={"kind": "simulator"}))


def test_record_shares_the_running_services_camera(tmp_path):
    with Daemon(SWALLOWD, "run", "--config", write_config(tmp_path, source={"kind": "simulator"})) as daemon:
        eventually(lambda: daemon.get("/healthz")[0] == 200)
        # The file now names a camera that is not there, so frames can only come from the service.
        record_two_marks(tmp_path, write_config(tmp_path, source={"serial": "none-such"}))
        assert daemon.get("/healthz")[0] == 200


def test_a_pseudonym_cannot_leave_the_folder(tmp_path):
    assert "pseudonym" in refusal(swallowd("record", tmp_path, "--person", "../x", "--rehearse", 1))


def test_review_removes_a_mark_and_keeps_the_first_table(meal, tmp_path):
    folder = shutil.copytree(meal.parent, tmp_path / "person")
    table = folder / meal.with_suffix(".csv").name
    before = read_labels(table)
    with terminal("review", folder / meal.name) as screen:
        for expected, key in (("no mark near", "n"), ("marked at", "x"), ("no mark near", "q")):
            screen.expect(expected)
            screen.send(key)
        screen.expect("Wrote")
        screen.expect(pexpect.EOF)
    assert set(before) - set(read_labels(table)) == {next(label for label in before if label.is_swallow)}
    assert read_labels(table.with_suffix(".csv.bak")) == before


def test_a_late_mark_is_moved_and_a_missed_one_added():
    editor = Editor([Label(5, 5, "drinking"), Label(10, 17, "unsure")], end_s=20)
    for key in ["n", "m", *["left"] * 10, "h", "n", "up", "m"]:
        editor.press(key)
    assert [(round(label.start_s, 3), label.name) for label in sorted(editor.labels)] == [
        (4, "drinking"),
        (12, "swallow"),
    ]
