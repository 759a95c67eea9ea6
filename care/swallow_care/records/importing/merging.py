"""Adding a lone monitor's care records to a home. Its own folder is left as it is."""

import shutil
import sqlite3
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.db import transaction
from django.db.models import ForeignKey, Model

from swallow_care.policy.local_time import LocalTime
from swallow_care.records import clips, database, residents
from swallow_care.records.models import (
    Advice,
    Alert,
    BedsideTest,
    Clip,
    Entry,
    FixedBaseline,
    Meal,
    MealRecord,
    Monitor,
    Observation,
    Publication,
    Resident,
    Sitting,
)
from swallow_care.records.rights import erasures, personal_data
from swallow_care.records.seats import seat_records
from swallow_core.errors import UserError
from swallow_daemon.journal import database as sqlite_files
from swallow_daemon.journal.file import NAME as JOURNAL

# Each comes after those that it points at.
_TABLES: tuple[type[Model], ...] = (
    Resident,
    Sitting,
    Meal,
    MealRecord,
    FixedBaseline,
    Alert,
    BedsideTest,
    Clip,
    Publication,
    Observation,
    Advice,
    Entry,
)


def merge(source: Path, now_s: float) -> tuple[str, list[Resident]]:
    """Into the open records. Returns the monitor's name, and the residents who came with it."""
    home = database.state_dir()
    if source.resolve() == home:
        raise UserError("That is the home's own folder. Name a monitor's state folder, or a backup of one.")
    try:
        theirs, rows = _read(source, home, now_s)
    finally:
        database.open_records(home)
    with transaction.atomic():
        monitor = _monitor_for(theirs)
        known = {uid for one in Resident.objects.all() for uid in (one.uid, *one.former_uids)}
        again = any(row.uid in known for row in rows[Resident])
        if again or any(Meal.objects.filter(uid=row.uid).exists() for row in rows[Meal]):
            raise UserError(f"The records of {theirs.name} have been merged already.")
        for resident in rows[Resident]:
            resident.name = _free_name(resident.name, theirs.name)
            resident.merged_from = theirs.name if known else ""
        _insert(rows, {(Monitor, theirs.id): monitor.id})
        (home / clips.WAITING).mkdir(0o700, exist_ok=True)
        for path in (path for clip in rows[Clip] for path in clips.files_of(clip.uid, source)):
            shutil.copyfile(path, home / clips.WAITING / path.name)
        clips.put_away(Clip.objects.filter(monitor=monitor).defer("strip"))
        erasures.add_from(source, home, monitor.uid)
    personal_data.erase_again()
    return monitor.name, list(Resident.objects.filter(id__in=[row.id for row in rows[Resident]]))


def _read(source: Path, home: Path, now_s: float) -> tuple[Monitor, dict[type[Model], list[Any]]]:
    """From a copy, which is upgraded if need be."""
    if not (source / database.NAME).is_file():
        raise UserError(f"There is no {database.NAME} in {source}.")
    with tempfile.TemporaryDirectory(dir=home) as scratch:
        with sqlite_files.named_errors(source / database.NAME):
            sqlite_files.checked_copy(source / database.NAME, Path(scratch, database.NAME))
        with suppress(sqlite3.Error):
            sqlite_files.checked_copy(source / JOURNAL, Path(scratch, JOURNAL))
        database.open_records(Path(scratch))
        if list(Monitor.objects.values_list("uid", flat=True)) != [Monitor.OWN]:
            raise UserError(f"{source} belongs to a home, and not to one monitor.")
        with seat_records(Monitor.objects.get().id, LocalTime(), now_s) as seat:
            seat.close()
        return seat.monitor, {table: list(table._default_manager.order_by("pk")) for table in _TABLES}


def _monitor_for(theirs: Monitor) -> Monitor:
    """The same one, if it has been paired already."""
    for known in Monitor.objects.all():
        if set(known.position) & set(theirs.position):
            return known
    if monitor := Monitor.objects.filter(name=theirs.name).first():
        if monitor.position:
            raise UserError(f"Another monitor here is called {theirs.name}. Give one of them another `device`.")
        return monitor
    kept = {name: getattr(theirs, name) for name in ("name", "position", "timeline", "input", "model")}
    return Monitor.objects.create(uid=theirs.name, **kept)


def _free_name(name: str, seat: str) -> str:
    """Two people may have had one pseudonym on two monitors. Only staff can say."""
    candidate, number = name, 1
    while residents.named(candidate):
        candidate = f"{name} ({seat})" if number == 1 else f"{name} ({seat} {number})"
        number += 1
    return candidate


def _insert(rows: dict[type[Model], list[Any]], numbers: dict[tuple[Any, int], int]) -> None:
    """Each row gets a new number, and those that point at it follow."""
    for table in _TABLES:
        for row in rows[table]:
            old = row.pk
            row.pk = None if table is not MealRecord else old
            for field in table._meta.concrete_fields:
                if isinstance(field, ForeignKey) and (target := getattr(row, field.attname)) is not None:
                    # Only a repeat may point at a row that comes later, and it then stands alone.
                    setattr(row, field.attname, numbers.get((field.related_model, target)))
            if table is Publication and row.unsent and row.alert_id:
                row.unsent["alert"] = row.alert_id
            row.save(force_insert=True)
            numbers[table, old] = row.pk
