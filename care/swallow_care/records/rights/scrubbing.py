"""Rewriting the care records after an erasure.

What is deleted is overwritten at once, but a page's free space may keep a stale copy of a row that once moved.
"""

import time
from pathlib import Path

from django.db import connection

from swallow_care.records import database
from swallow_care.records.models import Meal, new_uid
from swallow_daemon.journal import database as sqlite_files

_OWED = "scrub-owed-"
_BRIEF_BYTES = 50_000_000  # Records of this size are rewritten in a second or two.
_SILENT_S = 600.0  # A meal whose monitor went off stays under way, and must not hold it up.


def owe() -> None:
    """Within the erasure's transaction. Each has a file, so that a rewrite that began earlier cannot clear it."""
    (database.state_dir() / (_OWED + new_uid())).touch(0o600)


def owed() -> list[Path]:
    return list(database.state_dir().glob(f"{_OWED}*"))


def scrub() -> None:
    """If one is owed. No alert can be stored meanwhile, so a long one waits until nobody is eating."""
    if not (marks := owed()):
        return
    eating = Meal.objects.filter(under_way=True, changed_s__gt=time.time() - _SILENT_S).exists()
    brief = (database.state_dir() / database.NAME).stat().st_size <= _BRIEF_BYTES
    if brief or not eating:
        connection.connection.execute("VACUUM")
        for mark in marks:
            mark.unlink(missing_ok=True)
    sqlite_files.empty_log(connection.connection)
