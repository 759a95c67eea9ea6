"""Converting the care records of version 0.1.0, in the transaction of the upgrade. Every id is kept."""

import json
import math
import sqlite3
import uuid
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from swallow_care.policy.figures import NOTHING_SEEN, Figures, Record, Swallow
from swallow_care.records import sittings
from swallow_care.records.models import (
    Alert,
    BedsideTest,
    Clip,
    FixedBaseline,
    Meal,
    MealRecord,
    Monitor,
    Publication,
    Resident,
    Site,
    Sitting,
)
from swallow_care.records.publishing import publish_alert, publish_meal
from swallow_daemon.clock import from_rfc3339
from swallow_daemon.journal import database as sqlite_files
from swallow_daemon.journal.erasing import Span
from swallow_daemon.journal.file import NAME as JOURNAL
from swallow_daemon.messages import EVENTS, Message, happened_s, message_key

_Value = TypeVar("_Value")
Row = dict[str, Any]

_TABLES = ("facts", "sittings", "meals", "baselines", "alerts", "tests", "clips", "residents")
_EDGE_S = 0.001
_ONLY_DRINKS = range(3)  # These IDDSI levels.


class _Journal:
    """The old records point at messages by number, and the new ones by the journal's clock."""

    def __init__(self, path: Path) -> None:
        self.device = "monitor"
        self.position: dict[str, int] = {}
        self.events: dict[str, list[tuple[int, float, float]]] = defaultdict(list)
        """By journal: each one's `seq`, and when it happened by that clock and by the wall clock."""
        self.by_id: dict[str, int] = {}
        self.ours: list[Message] = []
        with suppress(sqlite3.Error), sqlite_files.reading(path) as db:
            for (body,) in db.execute("SELECT CAST(body AS BLOB) FROM messages ORDER BY seq"):
                with suppress(ValueError, KeyError, TypeError):
                    self._note(json.loads(body))

    def _note(self, message: Message) -> None:
        self.device = message["device"]
        self.position[message["journal"]] = message["seq"]
        if message["type"] in EVENTS:
            time_s = happened_s(message)
            wall_s = from_rfc3339(message["time"]) - message["clock_s"] + time_s
            self.events[message["journal"]].append((message["seq"], time_s, wall_s))
            if "id" in message:
                self.by_id[message["id"]] = message["seq"]
        elif message["type"] in ("meal", "alert"):
            self.ours.append(message)

    def between(self, journal: str, first_seq: int, last_seq: int) -> list[tuple[int, float, float]]:
        events = self.events[journal]
        return events[bisect_left(events, (first_seq,)) : bisect_right(events, (last_seq, math.inf))]


def convert(db: sqlite3.Connection, folder: Path) -> None:
    journal = _Journal(folder / JOURNAL)
    monitor = Monitor.objects.create(uid=Monitor.OWN, name=journal.device, position=journal.position)
    facts = {row["name"]: row["value"] for row in _rows(db, "facts")}
    Site.objects.update(believed_s=facts.get("believed_s"), undated_s=facts.get("undated_s"))
    for row in _rows(db, "residents"):
        verified = [model] if (model := row.pop("verified_model")) else []
        row["drink_level"] = row["texture"] if row["texture"] in _ONLY_DRINKS else None
        Resident.objects.create(**row, uid=_uid("resident", row["id"], row["consent_s"]), verified_models=verified)
    for row in _rows(db, "sittings"):
        if events := journal.between(row["journal"], row["first_seq"], row["last_seq"]):
            _paint(monitor, Span(row["journal"], events[0][1], events[-1][1] + _EDGE_S), events[0][2], row["resident"])
    meals = [(row, _meal(row, monitor, journal)) for row in _rows(db, "meals ORDER BY start_s")]
    for row in _rows(db, "baselines"):
        if measures := _parsed(json.loads, row.pop("measures")):
            FixedBaseline.objects.create(resident_id=row.pop("resident"), measures=measures, **row)
    alerts = [(row, _alert(row, monitor)) for row in _rows(db, "alerts ORDER BY id")]
    for row in _rows(db, "tests"):
        _test(row, monitor)
    for row in _rows(db, "clips"):
        kept = {name: row[name] for name in ("why", "seconds", "strip")}
        own = {"event_from_s": row["from_s"], "event_to_s": row["to_s"], "verdict": row["verdict"] or ""}
        Clip.objects.create(uid=row["id"], **kept, **own, **_place(row, monitor))

    _note_publications(monitor, journal)
    for row, meal in meals:
        # A backup from the middle of a meal holds less of it than subscribers have.
        if row["stage"] == "ended" or (row["stage"] == "open" and not Publication.objects.filter(meal=meal).exists()):
            publish_meal(meal)
    for row, alert in alerts:
        if not row["published"]:
            publish_alert(alert)
    # A number that an erased resident or an expired alert had is not given out again.
    for old, new in (("residents", Resident), ("alerts", Alert), ("tests", BedsideTest)):
        if db.execute("SELECT 1 FROM sqlite_sequence WHERE name = ?", [old]).fetchone():
            db.execute("DELETE FROM sqlite_sequence WHERE name = ?", [new._meta.db_table])
            db.execute("UPDATE sqlite_sequence SET name = ? WHERE name = ?", [new._meta.db_table, old])
    for table in _TABLES:
        db.execute(f"DROP TABLE {table}")


def _meal(row: Row, monitor: Monitor, journal: _Journal) -> Meal:
    """One damaged byte costs at most this meal's timeline or its figures, and either stands in for the other."""
    stored = _parsed(json.loads, row["record"])
    record = _parsed(lambda one: Record(**one | {"swallows": [Swallow(*old[:2]) for old in one["swallows"]]}), stored)
    worked_out = _parsed(Record.figures, record)
    figures = _parsed(lambda text: Figures(**json.loads(text)), row["figures"]) or worked_out or NOTHING_SEEN
    kept = {name: row[name] for name in ("start_s", "input", "model", "texture", "coughing", "help", "note")}
    meal = Meal(uid=row["id"], resident_id=row["resident"], monitor=monitor, **kept, **vars(figures))
    meal.texture_entered = meal.texture is not None
    meal.cut_after = row["stage"] == "open"
    meal.unclaimed_s = None if meal.resident_id else meal.start_s
    timed = []
    for time_s, _, key in stored["swallows"] if stored and worked_out else []:
        seq = journal.by_id.get(key, 0) if isinstance(key, str) else key or 0
        timed += [(time_s, event[1]) for event in journal.between(row["journal"], seq, seq)]
    if timed:
        # How long each message took is not known, so the swallows themselves say where the meal lies.
        meal.journal = row["journal"]
        meal.from_s = min(clock_s - time_s for time_s, clock_s in timed)
        meal.from_s = max(meal.from_s, min(timed[-1][1] + _EDGE_S - meal.duration_s, timed[0][1]))
        earlier = Meal.objects.filter(monitor=monitor, journal=meal.journal, from_s__lt=meal.from_s).order_by("from_s")
        if (last := earlier.last()) and meal.from_s < last.to_s <= timed[0][1]:
            meal.from_s = last.to_s
        span = Span(meal.journal, meal.from_s, max(meal.to_s, timed[-1][1] + _EDGE_S))
        _paint(monitor, span, meal.start_s, meal.resident_id)
    meal.save()
    if record and worked_out:
        MealRecord.of(meal, record).save()
    else:
        MealRecord(meal=meal, packed=str(row["record"]).encode()).save()
    return meal


def _alert(row: Row, monitor: Monitor) -> Alert:
    kept = {name: row[name] for name in ("id", "text", "acknowledged_s")}
    place = _place(row, monitor, in_a_meal=row["kind"] in ("long_chewing", "repeated_swallows"))
    return Alert.objects.create(uid=_uid("alert", row["id"], row["start_s"]), rule=row["kind"], **kept, **place)


def _test(row: Row, monitor: Monitor) -> None:
    result = _parsed(json.loads, row["result"]) or {"damaged": row["result"]}
    test = BedsideTest(id=row["id"], uid=_uid("test", row["id"], row["start_s"]), kind=row["kind"], result=result)
    test.resident_id, test.monitor, test.start_s = row["resident"], monitor, row["start_s"]
    test.model, test.seconds = result.get("model", ""), result.get("seconds")
    test.save()


def _place(row: Row, monitor: Monitor, *, in_a_meal: bool = True) -> Row:
    """What happened during a meal gets its place on the clock, so that it follows the meal from now on."""
    place = {"resident_id": row["resident"], "start_s": row["start_s"], "monitor": monitor}
    theirs = Meal.objects.filter(resident_id=row["resident"], start_s__lte=row["start_s"]).exclude(journal="")
    if (
        in_a_meal
        and (meal := theirs.order_by("start_s").last())
        and row["start_s"] - meal.start_s < meal.duration_s + 3
    ):
        into_s = min(row["start_s"] - meal.start_s, meal.duration_s - _EDGE_S)
        return place | {"journal": meal.journal, "from_s": meal.from_s + into_s}
    return place


def _paint(monitor: Monitor, span: Span, start_s: float, resident: int | None) -> None:
    """A sitting that takes the place of whatever it overlaps."""
    for old in sittings.overlapping(monitor.id, span):
        for from_s, to_s in ((old.from_s, span.from_s), (span.to_s, sittings.end_s(old))):
            if from_s < to_s:
                _add_sitting(
                    monitor, Span(span.journal, from_s, to_s), old.start_s + from_s - old.from_s, old.resident_id
                )
        old.delete()
    _add_sitting(monitor, span, start_s, resident)


def _add_sitting(monitor: Monitor, span: Span, start_s: float, resident: int | None) -> None:
    unclaimed_s = None if resident else start_s
    Sitting.objects.create(
        monitor=monitor, **span._asdict(), start_s=start_s, resident_id=resident, unclaimed_s=unclaimed_s
    )


def _note_publications(monitor: Monitor, journal: _Journal) -> None:
    people = dict(Resident.objects.values_list("name", "id"))
    meals, alerts = dict(Meal.objects.values_list("uid", "id")), set(Alert.objects.values_list("id", flat=True))
    Publication.objects.bulk_create(
        Publication(
            monitor=monitor,
            key=message_key(message),
            meal_id=meals.get(message.get("meal", "")),
            alert_id=message["alert"] if message.get("alert") in alerts else None,
            named_id=people.get(message["resident"]),
        )
        for message in journal.ours
    )


def _rows(db: sqlite3.Connection, table: str) -> list[Row]:
    db.text_factory = lambda text: text.decode(errors="replace")
    try:
        cursor = db.execute(f"SELECT * FROM {table}")
        return [dict(zip((column[0] for column in cursor.description), row, strict=True)) for row in cursor]
    finally:
        db.text_factory = str


def _parsed(parse: Callable[[Any], _Value], stored: object) -> _Value | None:
    try:
        return parse(stored)
    except (ValueError, TypeError, KeyError, AttributeError, IndexError):
        return None


def _uid(kind: str, number: int, time_s: float) -> str:
    """The same each time, so that an erasure still applies after an old backup has been restored."""
    return uuid.uuid5(uuid.NAMESPACE_OID, f"{kind} {number} {time_s!r}").hex
