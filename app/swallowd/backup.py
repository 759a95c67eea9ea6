"""Copying the state folder's databases while the service runs, and putting a copy back."""

import json
import os
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

from swallow_care.policy.local_time import LocalTime
from swallow_care.records import database as records
from swallow_care.records.rights import erasures
from swallow_core import atomic, places
from swallow_core.errors import UserError
from swallow_daemon import state_folder
from swallow_daemon.journal import database
from swallow_daemon.journal import file as journal
from swallow_daemon.site_config import SiteConfig

# The records are copied before the journal, so that they never know of a message that its copy lacks.
DATABASES = {records.NAME: records.FORMAT, journal.NAME: journal.FORMAT, erasures.NAME: erasures.FORMAT}
_REPLACEABLE = (journal.NAME, records.NAME)


def back_up(state_dir: Path, folder: Path) -> list[str]:
    """The folder appears whole or not at all. Returns what is wrong with each database that had to be left out."""
    if folder.exists() and any(folder.iterdir()):
        raise UserError(f"{folder} is not empty. Name a new folder.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    problems = []
    with atomic.replacing(folder) as draft:
        draft.mkdir(mode=0o700)
        for name in _present(state_dir):
            try:
                _copy(state_dir / name, draft / name)
            except UserError as error:
                problems.append(str(error))
        if not any((draft / name).exists() for name in _REPLACEABLE):
            raise UserError(" ".join(problems))
        if (models := state_dir / places.SITE_MODELS).is_dir():
            shutil.copytree(models, draft / models.name, ignore=shutil.ignore_patterns(".*"))
    return problems


def restore(folder: Path, config: SiteConfig) -> tuple[list[str], list[Path]]:
    """Returns what was restored, and where the databases that were in use are kept."""
    state_dir, kept = config.state_dir, list[Path]()
    if state_folder.in_use(state_dir):
        raise UserError(f"A daemon is using {state_dir}. Stop it first.")
    with state_folder.claimed(state_dir), tempfile.TemporaryDirectory(dir=state_dir) as scratch:
        names = _to_restore(folder, state_dir)
        for name in names:
            _copy(folder / name, Path(scratch, name))

        def put_back(name: str) -> None:
            if (state_dir / name).exists():
                kept.append(database.set_aside(state_dir / name, "replaced"))
            if os.geteuid() == 0:
                os.chown(Path(scratch, name), state_dir.stat().st_uid, state_dir.stat().st_gid)
            atomic.move(Path(scratch, name), state_dir / name)

        if records.damage(state_dir, erasures.NAME):
            kept.append(database.set_aside(state_dir / erasures.NAME, "damaged"))
        erasures.add_from(folder, state_dir)
        journal_whole = (state_dir / journal.NAME).exists() and not records.damage(state_dir, journal.NAME)
        if journal.NAME in names and not journal_whole:
            put_back(journal.NAME)
        if records.NAME in names:
            put_back(records.NAME)
            with records.opened(state_dir):
                _finish_meals(config, withhold=journal.NAME in names and not journal_whole)
        if journal.NAME in names and journal_whole:
            put_back(journal.NAME)
        if journal.NAME in names and (state_dir / records.NAME).exists():
            with records.opened(state_dir):
                from swallow_care.monitors.reaching import deliver_erasures

                deliver_erasures({"": 0})
    return names, kept


def _present(folder: Path) -> list[str]:
    if not any((folder / name).is_file() for name in _REPLACEABLE):
        raise UserError(f"There is no {journal.NAME} or {records.NAME} in {folder}.")
    return [name for name in DATABASES if (folder / name).is_file()]


def _to_restore(folder: Path, state_dir: Path) -> list[str]:
    """Where one database has been damaged since the backup and the other has not, the sound one stays."""
    names = [name for name in _REPLACEABLE if name in _present(folder)]

    def lost(name: str) -> bool:
        set_aside = state_dir.glob(f"{Path(name).stem}-damaged-*.sqlite")
        since = any(path.stat().st_ctime > (folder / name).stat().st_mtime for path in set_aside)
        return since or not (state_dir / name).exists() or bool(records.damage(state_dir, name))

    return [name for name in names if lost(name)] or names


def _finish_meals(config: SiteConfig, *, withhold: bool) -> None:
    """The journal that is in place knows how the meals of a lone monitor went on after the backup."""
    from swallow_care.monitors import inbox
    from swallow_care.monitors.connection import Heard, Item
    from swallow_care.records.models import Meal, Monitor
    from swallow_care.records.seats import seat_records

    path = config.state_dir / journal.NAME
    if not (path.exists() and (own := Monitor.objects.filter(uid=Monitor.OWN).first())):
        return
    with database.reading(path) as db, seat_records(own.id, LocalTime(config.timezone), time.time()) as seat:
        position = dict(own.position)
        rows = db.execute("SELECT body FROM messages WHERE seq > ? ORDER BY seq", [min(position.values(), default=0)])
        for message in (json.loads(body) for (body,) in rows):
            if message["seq"] > position.get(message["journal"], 0):
                position[message["journal"]] = message["seq"]
                items: list[Item] = [Heard(message, position)]
                inbox.record(seat, items, config.care)
    if withhold:
        Meal.objects.filter(under_way=True).update(withheld=True)


def _copy(path: Path, target: Path) -> None:
    with database.named_errors(path):
        database.refuse_newer(path, DATABASES[path.name])
        with database.reading(path) as db:
            database.refuse_version(path, db, DATABASES[path.name])
        database.checked_copy(path, target)
        if path.name == journal.NAME:
            # Without an id, a copy gets a new one wherever and however often it is put back.
            with closing(sqlite3.connect(target)) as copy, copy:
                copy.execute("DELETE FROM journal")
