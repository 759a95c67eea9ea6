"""Everything that is stored about one resident: handing it over, and erasing it."""

import json
import sqlite3
import time
import zipfile
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import IO

from swallow_core.errors import UserError
from swallow_daemon import database
from swallow_daemon.care import clips
from swallow_daemon.care.local_time import LocalTime
from swallow_daemon.care.spreadsheet import meals_csv
from swallow_daemon.care.store import Resident, Store
from swallow_daemon.journal.file import NAME as JOURNAL
from swallow_daemon.messages import EVENTS

_JSON_COLUMNS = ("figures", "record", "result", "measures")
_BATCH = 500  # The daemon's own writes wait for no more than this many rows.
_LOG_TRIES = 300


def export(store: Store, resident: Resident, file: IO[bytes], local: LocalTime) -> None:
    """A ZIP file: their records, their meals as CSV, the journal's messages about them, and their clips."""
    records: dict[str, object] = {"resident": vars(resident)}
    for table in ("meals", "baselines", "alerts", "tests", "clips"):
        rows = map(dict, store.rows(f"SELECT * FROM {table} WHERE resident = ?", resident.id))
        records[table] = [
            {
                name: json.loads(value) if name in _JSON_COLUMNS else value
                for name, value in row.items()
                if name != "strip"
            }
            for row in rows
        ]
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("records.json", json.dumps(records, ensure_ascii=False))
        archive.writestr("meals.csv", meals_csv(resident, store.meals_of(resident), local))
        with archive.open("messages.jsonl", "w") as lines:
            for _, body in _messages(store, resident):
                lines.write(body.encode() + b"\n")
        for (path,) in store.rows("SELECT path FROM clips WHERE resident = ?", resident.id):
            for part in (store.state_dir / path).parent.glob(f"{Path(path).stem}.*"):
                archive.write(part, f"clips/{part.name}", zipfile.ZIP_STORED)


def erase(store: Store, resident: Resident) -> str:
    """Returns what to tell whoever asked. The resident goes last, so that an erasure cut short can be run again."""
    journal = store.state_dir / JOURNAL
    clips.delete_clips(store, "resident = ?", resident.id)
    if journal.exists():
        seqs = [(seq,) for seq, _ in _messages(store, resident)]
        with database.named_errors(journal), closing(database.connect(journal)) as db:
            for start in range(0, len(seqs), _BATCH):
                with db:
                    db.executemany("DELETE FROM messages WHERE seq = ?", seqs[start : start + _BATCH])
                time.sleep(0.01)
            _empty_log(db)
    store.write("DELETE FROM residents WHERE id = ?", resident.id)
    clips.sweep(store, spare_s=0)
    # An index may keep a stale copy of a key in a page's free space.
    store.db.execute("VACUUM")
    _empty_log(store.db)
    text = "They are erased here. Backups, trained models and what subscribers have received are not."
    if kept := sorted(path.name for path in store.state_dir.glob("*-*-*.sqlite")):
        text += f" Nor are these files in the state folder, which an admin should delete: {', '.join(kept)}."
    return text


def _empty_log(db: sqlite3.Connection) -> None:
    """The write-ahead log holds pages as they were."""
    db.execute("PRAGMA busy_timeout = 50")  # While it waits for readers, it holds up the daemon's writes.
    for _ in range(_LOG_TRIES):
        if not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            return
        time.sleep(0.1)
    raise UserError("Another program is reading the database, so its log still holds old pages. Restart the service.")


def _messages(store: Store, resident: Resident) -> Iterator[tuple[int, str]]:
    """The events of their sittings and meals, and what names them or one of their meals."""
    if not (path := store.state_dir / JOURNAL).exists():
        return
    meals, owners = set[str](), dict[tuple[str, int] | str, int]()
    for meal_id, owner, journal, swallows in store.db.execute(
        "SELECT id, resident, journal, json_extract(record, '$.swallows') FROM meals WHERE resident IS NOT NULL"
    ):
        # A meal that staff have given to someone else overrides the sitting that it lies in.
        owners |= {key if isinstance(key, str) else (journal, key): owner for *_, key in json.loads(swallows)}
        if owner == resident.id:
            meals.add(meal_id)
    sittings = defaultdict(list)
    for row in store.rows("SELECT * FROM sittings WHERE resident = ? ORDER BY first_seq", resident.id):
        sittings[row["journal"]].append((row["first_seq"], row["last_seq"]))

    def sat(journal: str, seq: int) -> bool:
        index = bisect_right(sittings[journal], seq, key=lambda sitting: sitting[0])
        return bool(index and seq <= sittings[journal][index - 1][1])

    with database.named_errors(path), database.reading(path) as db:
        for seq, body, fields in db.execute(
            "SELECT seq, body, json_extract(body, '$.type', '$.journal', '$.resident', '$.meal', '$.id') "
            "FROM messages WHERE json_extract(body, '$.type') != 'status'"
        ):
            kind, journal, name, meal_id, message_id = json.loads(fields)
            if kind in EVENTS:
                owner = owners.get((journal, seq)) or owners.get(message_id)
                theirs = owner == resident.id if owner else sat(journal, seq)
            else:
                theirs = name == resident.name or meal_id in meals
            if theirs:
                yield seq, body
