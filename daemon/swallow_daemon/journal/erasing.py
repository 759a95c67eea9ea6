"""Finding and erasing the messages about a person. The home says which they are, and names nobody."""

import json
import sqlite3
import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from swallow_daemon.journal import database
from swallow_daemon.messages import CHEWS, EVENTS, Message, happened_s, message_key

_BATCH = 500  # The monitor's own writes wait for no more than this many rows.
_LONGEST_LAG_S = 60


class Span(NamedTuple):
    """On one journal's clock. It holds its start, and not its end."""

    journal: str
    from_s: float
    to_s: float


class Selection(BaseModel):
    spans: list[Span] = []
    """Every event and summary of chews that happened in these."""
    keys: list[str] = []
    """And the messages that have these keys."""

    def __bool__(self) -> bool:
        return bool(self.spans or self.keys)

    def covers(self, journal: str, time_s: float) -> bool:
        spans = self._by_journal.get(journal, [])
        index = bisect_right(spans, time_s, key=lambda span: span.from_s)
        return index > 0 and time_s < spans[index - 1].to_s

    def holds(self, message: Message) -> bool:
        if message["type"] in (*EVENTS, CHEWS):
            return self.covers(message["journal"], happened_s(message))
        return message_key(message) in self._key_set

    @cached_property
    def _key_set(self) -> set[str]:
        return set(self.keys)

    @cached_property
    def _by_journal(self) -> dict[str, list[Span]]:
        """In order, with those that overlap joined."""
        spans: dict[str, list[Span]] = defaultdict(list)
        for span in sorted(self.spans):
            joined = spans[span.journal]
            if joined and span.from_s <= joined[-1].to_s:
                joined[-1] = joined[-1]._replace(to_s=max(joined[-1].to_s, span.to_s))
            else:
                joined.append(span)
        return spans


def find(path: Path, selection: Selection, since: int = 0) -> Iterator[Message]:
    first_s = min((span.from_s for span in selection.spans), default=0)
    last_s = max((span.to_s + _LONGEST_LAG_S for span in selection.spans), default=-1)
    with database.named_errors(path), database.reading(path) as db:
        # SQLite passes over most messages, so that Python need not parse them.
        for (body,) in db.execute(
            "SELECT body FROM messages WHERE seq > ? AND CASE WHEN json_extract(body, '$.type') IN (?, ?, ?) "
            "THEN json_extract(body, '$.clock_s') BETWEEN ? AND ? ELSE json_extract(body, '$.type') != 'status' END",
            [since, *EVENTS, CHEWS, first_s, last_s],
        ):
            if selection.holds(message := json.loads(body)):
                yield message


def erase(path: Path, selection: Selection) -> int:
    """Returns how many messages there were. They are overwritten in the file and its log."""
    seqs = [(message["seq"],) for message in find(path, selection)]
    with database.named_errors(path), closing(database.connect(path)) as db:
        for start in range(0, len(seqs), _BATCH):
            _delete(db, seqs[start : start + _BATCH])
        database.empty_log(db)
    return len(seqs)


def _delete(db: sqlite3.Connection, seqs: list[tuple[int]]) -> None:
    with db:
        db.executemany("DELETE FROM messages WHERE seq = ?", seqs)
    time.sleep(0.01)
