"""Opening the care records: creating them, upgrading them, and setting them aside when they are damaged."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import django
from django.apps import apps
from django.conf import settings
from django.db import Error as DjangoDatabaseError
from django.db import connection, transaction

from swallow_core.errors import UserError
from swallow_daemon.journal import database as sqlite_files

NAME, FORMAT = "care.sqlite", 2
BEFORE_UPGRADE = "before-upgrade"
"""The folder that holds the records as an earlier release left them, for a few days."""

FAILURES = (DjangoDatabaseError, sqlite3.Error, OSError)

_NOTE_THE_TIME = """
CREATE TRIGGER IF NOT EXISTS {table}_{event} AFTER {event} ON {table} BEGIN
    UPDATE {table} SET changed_s = (julianday('now') - 2440587.5) * 86400 WHERE id = NEW.id;
END
"""

_state_dir = Path()


class NotFoundError(UserError):
    """It was never there, or has expired or been erased."""


def state_dir() -> Path:
    return _state_dir


def set_up_django() -> None:
    if not apps.ready:
        os.environ["DJANGO_SETTINGS_MODULE"] = "swallow_care.settings"
        django.setup()


def open_records(folder: Path, *, create: bool = False) -> None:
    """Make these the process's records. Other threads must have closed their connections."""
    global _state_dir
    path = folder.resolve() / NAME
    if not (create or path.exists()):
        raise UserError(f"There are no care records in {folder}. Give the service's --config, and run as its user.")
    set_up_django()
    connection.close()
    _state_dir = path.parent
    connection.settings_dict["NAME"] = f"{path.as_uri()}?mode=rw"
    if not path.exists():
        path.touch(0o600)
    if _version(path) != FORMAT:
        _upgrade(path)
    from swallow_care.records.models import Site
    from swallow_care.records.rights import personal_data

    settings.SECRET_KEY = Site.objects.get().secret
    personal_data.erase_again()


@contextmanager
def opened(folder: Path, *, create: bool = False) -> Iterator[None]:
    """For a command, which ends with the cause where the service would carry on."""
    try:
        open_records(folder, create=create)
        yield
    except (DjangoDatabaseError, sqlite3.Error) as error:
        raise UserError(f"{folder / NAME} {'is damaged' if damage(folder) else 'cannot be used'} ({error}).") from None
    finally:
        if apps.ready:
            connection.close()
        _hand_over(folder)


def is_current(folder: Path) -> bool:
    """Whether there are records that open with no upgrade."""
    try:
        return _version(folder / NAME) == FORMAT
    except sqlite3.Error:
        return False


def damage(folder: Path, name: str = NAME) -> str | None:
    """What a check of every page finds. An error of our own, such as a wrong query, proves nothing."""
    try:
        with sqlite_files.reading(folder / name) as db:
            sqlite_files.check(db)
    except sqlite3.OperationalError as error:  # It is locked or absent, or the disk is full.
        return str(error) if str(error).startswith(("malformed", "unsupported")) else None
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        return str(error)
    return None


def damaged_copies() -> list[Path]:
    return sorted(_state_dir.glob("care-damaged-*.sqlite"))


def _version(path: Path) -> int:
    with sqlite_files.reading(path) as db:
        sqlite_files.refuse_version(path, db, FORMAT)
        return int(db.execute("PRAGMA user_version").fetchone()[0])


def _upgrade(path: Path) -> None:
    """The version changes last, so an upgrade that is cut short is done again."""
    from django.core.management import call_command

    from swallow_care.records.importing import format_1
    from swallow_care.records.models import Followed, Site
    from swallow_care.records.rights import erasures

    with (path.parent / "care.lock").open("w") as lock:
        os.fchmod(lock.fileno(), 0o600)
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (version := _version(path)) == FORMAT:
            return
        if version and not (copy := path.parent / BEFORE_UPGRADE / NAME).exists():
            copy.parent.mkdir(0o700, exist_ok=True)
            sqlite_files.checked_copy(path, copy)
        with closing(sqlite_files.connect(path)) as db:
            db.execute("PRAGMA journal_mode = WAL")
        erasures.create()
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        with transaction.atomic(), connection.cursor() as cursor:
            Site.objects.get_or_create()
            if version == 1:
                format_1.convert(connection.connection, path.parent)
            for table in (model._meta.db_table for model in Followed.__subclasses__()):
                # A migration that rebuilds a table drops its triggers.
                for event in ("INSERT", "UPDATE"):
                    cursor.execute(_NOTE_THE_TIME.format(table=table, event=event))
                cursor.execute(f"UPDATE {table} SET changed_s = 0 WHERE changed_s = 0")
            cursor.execute(f"PRAGMA user_version = {FORMAT}")


def _hand_over(folder: Path) -> None:
    """What root has made in the folder goes to the folder's owner, or the service could not open it."""
    if os.geteuid() == 0 and folder.is_dir() and (owner := folder.stat()).st_uid:
        for _, folders, files, descriptor in os.fwalk(folder):
            for name in folders + files:
                found = os.stat(name, dir_fd=descriptor, follow_symlinks=False)
                if found.st_uid == 0 and (name in folders or found.st_nlink == 1):
                    os.chown(name, owner.st_uid, owner.st_gid, dir_fd=descriptor, follow_symlinks=False)
