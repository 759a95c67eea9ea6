"""The numbered messages, kept in SQLite so that a subscriber can fetch what it missed."""

import json
import logging
import sqlite3
import threading
import uuid
from pathlib import Path
from typing import Any

from swallow_core.errors import UserError

log = logging.getLogger(__name__)

Message = dict[str, Any]

FORMAT = 1
PAGE = 500


class Journal:
    def __init__(self, path: Path | None) -> None:
        """Without a path, the journal lives in memory."""
        self._lock = threading.Lock()
        self.failures = 0
        try:
            self._db = sqlite3.connect(path or ":memory:", check_same_thread=False)
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                self._db.close()
                raise UserError(f"{path} was written by a newer swallowd. Upgrade, or use another state_dir.")
            self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")
            if version == 0:
                self._db.executescript(
                    f"""BEGIN;
                    CREATE TABLE journal (id TEXT NOT NULL);
                    INSERT INTO journal VALUES ('{uuid.uuid4()}');
                    CREATE TABLE messages (seq INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT NOT NULL);
                    PRAGMA user_version = {FORMAT};
                    COMMIT;"""
                )
            self.id: str = self._db.execute("SELECT id FROM journal").fetchone()[0]
            self.last_seq: int = self._db.execute("SELECT coalesce(max(seq), 0) FROM messages").fetchone()[0]
        except sqlite3.Error as error:
            raise UserError(
                f"The journal {path} cannot be opened ({error}). Move it aside to start a new one."
            ) from None

    def store(self, message: Message) -> Message:
        """Returns the message with its `seq`, which is null if it could not be stored."""
        with self._lock:
            try:
                with self._db:
                    seq = self._db.execute("INSERT INTO messages (body) VALUES (?)", [json.dumps(message)]).lastrowid
                self.last_seq = seq or 0
            except sqlite3.Error as error:
                log.error("A message could not be stored, so it cannot be replayed: %s.", error)
                self.failures, seq = self.failures + 1, None
        return _numbered(message, seq)

    def since(self, seq: int) -> tuple[list[Message], bool]:
        """A page of the messages after `seq`, and whether more follow."""
        with self._lock:
            rows = self._db.execute(
                "SELECT seq, body FROM messages WHERE seq > ? ORDER BY seq LIMIT ?", [seq, PAGE + 1]
            ).fetchall()
        return [_numbered(json.loads(body), seq) for seq, body in rows[:PAGE]], len(rows) > PAGE

    def close(self) -> None:
        self._db.close()


def _numbered(message: Message, seq: int | None) -> Message:
    return message | {"seq": seq} | ({"last_seq": seq} if seq and "last_seq" in message else {})
