import sqlite3

import numpy as np
import pytest

from swallow_core.errors import UserError
from swallow_core.frames import Camera, Frame
from swallow_daemon.frame_ring import FrameRing
from swallow_daemon.journal import PAGE, Journal


def frame(number, lost=0):
    return Frame(np.full((2, 2), number, np.uint16), number, Camera(2, 2), lost)


def test_a_full_ring_drops_its_oldest_and_never_the_frame_in_use():
    ring = FrameRing(3)
    ring.put(frame(0))
    in_use = ring.get(0)
    for number in range(1, 9):
        ring.put(frame(number, lost=number == 4))
    assert (in_use.depth == 0).all()
    assert (ring.received, ring.dropped, ring.lost) == (9, 5, 1)
    ring.close()
    assert not ring.drained
    assert [ring.get(0).depth[0, 0] for _ in range(3)] == [6, 7, 8]
    assert (ring.get(60), ring.drained) == (None, True)


def test_replay_comes_in_pages():
    journal = Journal(None)
    for number in range(PAGE + 2):
        journal.store({"number": number})
    page, more = journal.since(1)
    assert (len(page), more, page[0]) == (PAGE, True, {"number": 1, "seq": 2})
    assert journal.since(page[-1]["seq"]) == ([{"number": PAGE + 1, "seq": PAGE + 2}], False)


def test_a_message_that_cannot_be_stored_has_no_seq_and_uses_none(tmp_path):
    journal = Journal(tmp_path / "j")
    journal._db.execute("PRAGMA max_page_count = 6")
    assert [journal.store({"text": "x" * size})["seq"] for size in (1, 100_000, 1)] == [1, None, 2]
    assert journal.failures == 1


def test_a_newer_or_damaged_journal_is_refused_untouched(tmp_path):
    database = sqlite3.connect(tmp_path / "newer")
    database.execute("PRAGMA user_version = 2")
    database.close()
    (tmp_path / "damaged").write_text("not a database" * 99)
    for name, message in (("newer", "newer swallowd"), ("damaged", "Move it aside")):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(UserError, match=message):
            Journal(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before
