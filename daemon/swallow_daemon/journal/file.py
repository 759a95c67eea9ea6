"""The journal's file. Any call may raise what SQLite or the disk does; `Journal` decides what follows."""

import json
import logging
import sqlite3
import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

from swallow_daemon.clock import Moment, rfc3339
from swallow_daemon.journal import database
from swallow_daemon.journal.mark import Mark
from swallow_daemon.messages import Message

log = logging.getLogger(__name__)

NAME, FORMAT = "journal.sqlite", 1
PAGE = 500

_SCHEMA = """
CREATE TABLE IF NOT EXISTS journal (id TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS messages (seq INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS progress (wall_s REAL, clock_s REAL, expired_to INTEGER NOT NULL);
INSERT INTO progress SELECT NULL, NULL, 0 WHERE NOT EXISTS (SELECT * FROM progress)
"""


class JournalFile:
    def __init__(self, path: Path) -> None:
        database.refuse_newer(path, FORMAT)
        with ExitStack() as stack:
            self._db = db = database.open_database(path, _SCHEMA, FORMAT)
            stack.callback(db.close)
            self._mark = Mark(path.parent)
            self._path, self._inode = path, path.stat().st_ino
            self.id, self.last_seq = position(db)
            self.last_alive = last_alive(db)
            self.last_status = _last_status(db)
            if not self._mark.vouches_for(self.id, self.last_seq):
                if self.last_seq:
                    log.error("%s was restored, copied or cut short, so it gets a new id.", path)
                self.id = str(uuid.uuid4())
                with db:
                    db.execute("DELETE FROM journal")
                    db.execute("INSERT INTO journal VALUES (?)", [self.id])
                self._mark.start(self.id, self.last_seq)
            self.close = stack.pop_all().close

    def append(self, messages: Sequence[Message]) -> list[Message]:
        """All or none. Returns them as stored, with their numbers."""
        stored = [numbered(message, self.id, seq) for seq, message in enumerate(messages, self.last_seq + 1)]
        with self._db:
            self._db.executemany("INSERT INTO messages VALUES (?, ?)", [(m["seq"], json.dumps(m)) for m in stored])
            self.note_alive(Moment.of(stored[-1]))
        self.last_seq += len(stored)
        try:
            self._mark.advance(self.id, self.last_seq)
        except OSError as error:  # The messages are stored all the same.
            log.error("The journal's mark cannot be written: %s.", error)
        return stored

    def note_alive(self, now: Moment) -> None:
        if self._path.stat().st_ino != self._inode:
            raise OSError("the file was replaced while in use")
        with self._db:
            self._db.execute("UPDATE progress SET wall_s = ?, clock_s = ?", now)

    def expire(self, before: Moment, now: Moment) -> bool:
        """Delete up to a page of what is old by both clocks, so that a wrong date alone loses nothing."""
        oldest = self._db.execute(
            "SELECT seq, coalesce(json_extract(body, '$.clock_s'), 0) < ? "
            "AND json_extract(body, '$.time') NOT BETWEEN ? AND ? FROM messages ORDER BY seq LIMIT ?",
            [before.clock_s, rfc3339(before.wall_s), rfc3339(now.wall_s), PAGE],
        )
        expired = list(takewhile(lambda row: row[1], oldest))
        oldest.close()
        if expired:
            with self._db:
                self._db.execute("DELETE FROM messages WHERE seq <= ?", [expired[-1][0]])
                self._db.execute("UPDATE progress SET expired_to = ?", [expired[-1][0]])
        return len(expired) == PAGE


def numbered(message: Message, journal_id: str, seq: int | None) -> Message:
    return message | {"journal": journal_id, "seq": seq} | ({"last_seq": seq} if message["type"] == "status" else {})


def last_alive(db: sqlite3.Connection) -> Moment | None:
    row = db.execute("SELECT wall_s, clock_s FROM progress WHERE wall_s + clock_s IS NOT NULL").fetchone()
    return Moment(*row) if row else None


def _last_status(db: sqlite3.Connection) -> Message | None:
    query = "SELECT body FROM messages WHERE json_extract(body, '$.type') = 'status' ORDER BY seq DESC LIMIT 1"
    row = db.execute(query).fetchone()
    return json.loads(row[0]) if row else None


def position(db: sqlite3.Connection) -> tuple[str, int]:
    journal_id, last_seq = db.execute(
        "SELECT coalesce((SELECT id FROM journal), ''), coalesce((SELECT seq FROM sqlite_sequence), 0)"
    ).fetchone()
    return journal_id, last_seq


class Page(NamedTuple):
    journal: str
    last_seq: int
    bodies: list[str]
    """As JSON, which a replay need not parse."""
    more: bool
    missing: list[dict[str, object]]


def read_page(db: sqlite3.Connection, since: int) -> Page:
    journal_id, last_seq = position(db)
    (expired_to,) = db.execute("SELECT max(expired_to) FROM progress").fetchone()
    since = min(since, last_seq)
    rows = db.execute(
        "SELECT seq, json_set(body, '$.seq', seq) FROM messages WHERE seq > ? ORDER BY seq LIMIT ?", [since, PAGE + 1]
    ).fetchall()
    more, rows = len(rows) > PAGE, rows[:PAGE]
    missing: list[dict[str, object]] = []
    if since < expired_to:
        missing.append({"first": since + 1, "last": expired_to, "why": "expired"})
    edges = [max(since, expired_to), *(seq for seq, _ in rows), *([] if more else [last_seq + 1])]
    missing += [{"first": a + 1, "last": b - 1, "why": "erased"} for a, b in pairwise(edges) if b > a + 1]
    return Page(journal_id, last_seq, [body for _, body in rows], more, missing)
