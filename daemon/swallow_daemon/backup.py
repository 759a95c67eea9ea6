"""Copying the state folder's databases while the daemon runs, and putting a copy back."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from swallow_core import atomic
from swallow_core.errors import UserError
from swallow_daemon import database, state_folder
from swallow_daemon.care import store as care_store
from swallow_daemon.journal import file as journal_file

DATABASES = {journal_file.NAME: journal_file.FORMAT, care_store.NAME: care_store.FORMAT}


def back_up(state_dir: Path, folder: Path) -> None:
    """The folder appears whole or not at all."""
    if folder.exists() and any(folder.iterdir()):
        raise UserError(f"{folder} is not empty. Name a new folder.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with atomic.replacing(folder) as draft:
        _checked_copy(state_dir, draft)


def restore(folder: Path, state_dir: Path) -> list[Path]:
    """Returns where the databases that were in use are kept."""
    if state_folder.in_use(state_dir):
        raise UserError(f"A daemon is using {state_dir}. Stop it first.")
    with state_folder.claimed(state_dir), tempfile.TemporaryDirectory(dir=state_dir) as scratch:
        _checked_copy(folder, draft := Path(scratch, "draft"))
        kept = [database.set_aside(path, "replaced") for name in DATABASES if (path := state_dir / name).exists()]
        owner = state_dir.stat()
        for path in draft.iterdir():
            if os.geteuid() == 0:
                os.chown(path, owner.st_uid, owner.st_gid)
            atomic.move(path, state_dir / path.name)
    return kept


def _checked_copy(source: Path, target: Path) -> None:
    if not (source / journal_file.NAME).is_file():
        raise UserError(f"There is no {journal_file.NAME} in {source}.")
    target.mkdir(mode=0o700)
    for name, known_format in DATABASES.items():
        if not (path := source / name).exists():
            continue
        (target / name).touch(0o600)
        with database.named_errors(path), closing(sqlite3.connect(target / name)) as copy:
            database.refuse_newer(path, known_format)
            with database.reading(path) as db:
                database.check(db)
                db.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")
            if name == journal_file.NAME:
                # Without an id, a copy gets a new one wherever and however often it is put back.
                with copy:
                    copy.execute("DELETE FROM journal")
