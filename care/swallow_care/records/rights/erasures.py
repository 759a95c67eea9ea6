"""The list of what has been erased. It has a file of its own, which a restore adds to and never replaces.

It holds random ids and times, and no name.
"""

import sqlite3
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from swallow_care.records import database
from swallow_daemon.journal import database as sqlite_files
from swallow_daemon.journal.erasing import Selection

NAME, FORMAT = "erasures.sqlite", 1

_SCHEMA = """
CREATE TABLE IF NOT EXISTS residents (uid TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS messages (
    number INTEGER PRIMARY KEY AUTOINCREMENT, uid TEXT UNIQUE, monitor TEXT, selection TEXT, expired_s REAL);
CREATE INDEX IF NOT EXISTS messages_of ON messages (monitor, number)
"""
_ITEMS_AT_ONCE = 10_000


@contextmanager
def _opened(folder: Path | None = None) -> Iterator[sqlite3.Connection]:
    path = (folder or database.state_dir()) / NAME
    with sqlite_files.named_errors(path):
        if path.exists():
            with sqlite_files.reading(path) as db:
                sqlite_files.refuse_version(path, db, FORMAT)
        with closing(sqlite_files.open_database(path, _SCHEMA, FORMAT)) as db, db:
            yield db


def create() -> None:
    with _opened():
        pass


def add(selections: Mapping[str, Selection], residents: Sequence[str] = (), expired_s: float | None = None) -> None:
    """`selections` is by monitor. `expired_s` is the time, where they have expired and nobody asked."""
    with _opened() as db:
        db.executemany("INSERT OR IGNORE INTO residents VALUES (?)", [(uid,) for uid in residents])
        rows = [(uuid.uuid4().hex, to, one.model_dump_json(), expired_s) for to, one in selections.items() if one]
        db.executemany("INSERT INTO messages (uid, monitor, selection, expired_s) VALUES (?, ?, ?, ?)", rows)


def residents() -> set[str]:
    with _opened() as db:
        return {uid for (uid,) in db.execute("SELECT uid FROM residents")}


def latest_numbers(after: int = 0) -> dict[str, int]:
    """By monitor, of those that have any beyond `after`."""
    with _opened() as db:
        query = "SELECT monitor, max(number) FROM messages WHERE number > ? GROUP BY +monitor"
        return dict(db.execute(query, [after]))


def pending(monitor: str, after: int) -> tuple[Selection, int]:
    """As many as fit in one command, and the number of the last."""
    selection = Selection()
    with _opened() as db:
        query = "SELECT number, selection FROM messages WHERE monitor = ? AND number > ? ORDER BY number"
        for number, text in db.execute(query, [monitor, after]).fetchall():
            one, after = Selection.model_validate_json(text), number
            selection.spans += one.spans
            selection.keys += one.keys
            if len(selection.spans) + len(selection.keys) > _ITEMS_AT_ONCE:
                break
    return selection, after


def forget_expiries(before_s: float) -> None:
    """Their messages would have gone by now in any case."""
    with _opened() as db:
        db.execute("DELETE FROM messages WHERE expired_s < ?", [before_s])


def add_from(source: Path, folder: Path, own_monitor: str = "") -> None:
    """Add the list in `source` to the one in `folder`. What was for its own monitor is then for `own_monitor`."""
    if not (source / NAME).exists():
        return
    with sqlite_files.named_errors(source / NAME), sqlite_files.reading(source / NAME) as other:
        sqlite_files.refuse_version(source / NAME, other, FORMAT)
        people = other.execute("SELECT uid FROM residents").fetchall()
        query = "SELECT uid, iif(monitor = '', ?, monitor), selection, expired_s FROM messages ORDER BY number"
        messages = other.execute(query, [own_monitor]).fetchall()
    with _opened(folder) as db:
        db.executemany("INSERT OR IGNORE INTO residents VALUES (?)", people)
        db.executemany("INSERT OR IGNORE INTO messages VALUES (NULL, ?, ?, ?, ?)", messages)
