"""Everything that the home stores about one resident: handing it over, and erasing it."""

import io
import json
import shutil
import time
import zipfile
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from django.db import transaction
from django.db.models import Model, Q
from django.forms import model_to_dict

from swallow_care.policy.local_time import LocalTime
from swallow_care.records import clips, database, history
from swallow_care.records.models import (
    FIGURES,
    Advice,
    Alert,
    BedsideTest,
    Clip,
    Entry,
    FixedBaseline,
    Meal,
    Monitor,
    Observation,
    Publication,
    Removal,
    Resident,
    Sitting,
)
from swallow_care.records.publishing import publish_erasure
from swallow_care.records.rights import erasures, scrubbing
from swallow_care.records.rights.spreadsheet import meals_csv
from swallow_daemon.journal.erasing import Selection, Span


def messages_about(resident: Resident, *, to_hand_over: bool) -> dict[str, Selection]:
    """By monitor. A message about their meal that names someone else is erased with them, but not handed over."""
    theirs = Q(meal__in=Meal.objects.filter(resident=resident)) | Q(alert__in=Alert.objects.filter(resident=resident))
    if to_hand_over:
        wanted = (theirs & (Q(named=resident) | Q(named=None))) | Q(named=resident, meal=None, alert=None)
    else:
        wanted = theirs | Q(named=resident)
    selections: dict[str, Selection] = defaultdict(Selection)
    for monitor, key in Publication.objects.filter(wanted).values_list("monitor__uid", "key"):
        selections[monitor].keys.append(key)
    places = Sitting.objects.filter(resident=resident).values_list("monitor__uid", "journal", "from_s", "to_s")
    for monitor, journal, from_s, to_s in places:
        if to_s is None:
            # Whoever comes next must not be taken for them. The rest is erased when the sitting ends.
            to_s = _heard_until_s(monitor)
        selections[monitor].spans.append(Span(journal, from_s, to_s))
    return selections


def write_records(archive: zipfile.ZipFile, resident: Resident, local: LocalTime) -> None:
    """Their records, their meals as CSV, and their clips."""
    meals = list(Meal.objects.filter(resident=resident).select_related("resident", "monitor").order_by("start_s"))
    their_clips = list(Clip.objects.filter(resident=resident).defer("strip"))
    records = {
        "resident": _fields(resident),
        "baselines": [_fields(one) for one in FixedBaseline.objects.filter(resident=resident)],
        "alerts": [_fields(one) | {"kind": one.rule} for one in Alert.objects.filter(resident=resident, raised=True)],
        "tests": [_fields(one) for one in BedsideTest.objects.filter(resident=resident)],
        "observations": [_fields(one) for one in Observation.objects.filter(resident=resident)],
        "advice": [_fields(one) for one in Advice.objects.filter(resident=resident)],
        "history": [_fields(one) for one in Entry.objects.filter(resident=resident, other=None)],
        "clips": [_fields(one) | {"id": one.uid} for one in their_clips],
    }
    with io.TextIOWrapper(archive.open("records.json", "w"), "utf-8") as file:
        # A meal at a time, since a year's swallows and chews would take tens of megabytes.
        file.write(json.dumps(records, ensure_ascii=False).removesuffix("}") + ', "meals": [')
        for index, meal in enumerate(meals):
            file.write(", " * bool(index) + json.dumps(_meal_fields(meal), ensure_ascii=False))
        file.write("]}")
    archive.writestr("meals.csv", meals_csv(meals, local))
    for path in (path for clip in their_clips for path in clips.files_of(clip.uid)):
        archive.write(path, f"clips/{path.name}", zipfile.ZIP_STORED)


def erase(people: Iterable[Resident]) -> None:
    """They go on the list of erasures first, so that one that is cut short is finished at the next start."""
    for resident in people:
        with transaction.atomic():
            selections = messages_about(resident, to_hand_over=False)
            erasures.add(selections, [resident.uid, *resident.former_uids])
            clips.delete(Clip.objects.filter(resident=resident).defer("strip"))
            clips.delete_strays([database.state_dir() / clips.WAITING, clips.folder_of(resident)], older_than_s=0)
            # A meal that is still being found would otherwise be stored again, as nobody's.
            recent = Q(to_s=None) | Q(monitor__in=Meal.objects.filter(under_way=True).values("monitor"))
            for sitting in Sitting.objects.filter(recent, resident=resident).order_by("-start_s")[:20]:
                Sitting.objects.filter(id=sitting.id).update(resident=None, erased=True, unclaimed_s=sitting.start_s)
            history.blank(history.about(resident))
            Removal.objects.create(type="resident", item=str(resident.id), why="erased", time_s=time.time())
            publish_erasure(resident.id, Monitor.objects.filter(uid__in=list(selections)).values_list("id", flat=True))
            resident.delete()
            scrubbing.owe()
    shutil.rmtree(database.state_dir() / database.BEFORE_UPGRADE, ignore_errors=True)
    scrubbing.scrub()


def erase_again() -> None:
    """Whoever a restore or a merge has brought back."""
    erased = erasures.residents()
    if back := [one for one in Resident.objects.all() if erased.intersection([one.uid, *one.former_uids])]:
        erase(back)


def beyond_reach() -> list[str]:
    """The files in the state folder that may still hold them."""
    return sorted(path.name for path in database.state_dir().glob("*-*-*.sqlite"))


def _heard_until_s(monitor: str) -> float:
    return float(json.loads(Monitor.objects.get(uid=monitor).timeline).get("now_s", 0)) + 1


def _fields(row: Model) -> dict[str, Any]:
    return model_to_dict(row, exclude=["strip", "changed_s", "uid", "former_uids"])


def _meal_fields(meal: Meal) -> dict[str, Any]:
    record = meal.read_record()
    own = {name: value for name, value in _fields(meal).items() if name not in FIGURES}
    return own | {"id": meal.uid, "figures": meal.known_figures, "record": record and vars(record)}
