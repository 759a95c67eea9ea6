"""The one list of residents, and each one's meals over time."""

import unicodedata
from dataclasses import dataclass

from django.db import transaction

from swallow_care.policy.figures import DRINK_LEVELS, FOOD_LEVELS, Figures
from swallow_care.policy.trends import FIXED_AFTER_S, Baseline, Group, History, Point
from swallow_care.records import clips
from swallow_care.records.database import NotFoundError
from swallow_care.records.meals import LONGEST_NOTE
from swallow_care.records.models import (
    FIGURES,
    Advice,
    Alert,
    BedsideTest,
    Clip,
    Entry,
    FixedBaseline,
    Meal,
    Observation,
    Publication,
    Removal,
    Resident,
    Sitting,
)
from swallow_core.errors import UserError

LONGEST_NAME, LONGEST_CONSENT = 60, 200


def everyone() -> list[Resident]:
    return sorted(Resident.objects.all(), key=lambda resident: resident.name.casefold())


def present() -> list[Resident]:
    return [resident for resident in everyone() if not resident.archived]


def find(number: int) -> Resident:
    if not (resident := Resident.objects.filter(id=number).first()):
        raise NotFoundError("There is no such resident.")
    return resident


def named(name: str) -> Resident | None:
    wanted = one_line(name).casefold()
    numbers = (number for number, known in Resident.objects.values_list("id", "name") if known.casefold() == wanted)
    return Resident.objects.filter(id=next(numbers, 0)).first()


@transaction.atomic
def add(name: str, consent: str, now_s: float, *, simulated: bool) -> Resident:
    name = checked_line(name, "A pseudonym", LONGEST_NAME)
    consent = checked_line(consent, "Who gave consent", LONGEST_CONSENT)
    if named(name):
        raise UserError(f"There is already a resident called {name}.")
    return Resident.objects.create(name=name, simulated=simulated, consent=consent, consent_s=now_s)


@dataclass(frozen=True)
class Details:
    name: str
    consent: str
    identifier: str = ""
    texture: int | None = None
    drink_level: int | None = None
    clips: bool = False
    withdrawn: bool = False
    archived: bool = False


@transaction.atomic
def set_details(resident: Resident, details: Details, now_s: float) -> None:
    if details.name != resident.name:
        resident.name = checked_line(details.name, "A pseudonym", LONGEST_NAME)
    if named(resident.name) not in (None, resident):
        raise UserError(f"There is already a resident called {resident.name}.")
    if details.consent != resident.consent:
        resident.consent = checked_line(details.consent, "Who gave consent", LONGEST_CONSENT)
    resident.identifier = details.identifier and checked_line(details.identifier, "An identifier", LONGEST_NAME)
    if resident.identifier and Resident.objects.filter(identifier=resident.identifier).exclude(id=resident.id):
        raise UserError("Another resident has that identifier.")
    if details.texture not in (None, resident.texture, *FOOD_LEVELS) or details.drink_level not in (
        None,
        *DRINK_LEVELS,
    ):
        raise UserError("Food is at a level from 3 to 7, and drinks from 0 to 4.")
    if details.texture != resident.texture:
        resident.texture, resident.texture_s = details.texture, now_s
    if details.drink_level != resident.drink_level:
        resident.drink_level, resident.drink_level_s = details.drink_level, now_s
    resident.withdrawn_s = (resident.withdrawn_s or now_s) if details.withdrawn else None
    resident.clips = details.clips and not details.withdrawn
    resident.archived = details.archived
    resident.save()
    _apply_clip_consent(resident)


def _apply_clip_consent(resident: Resident) -> None:
    theirs = Clip.objects.filter(resident=resident).defer("strip")
    if resident.clips:
        clips.put_away(theirs)
    else:
        clips.delete(theirs)


def add_advice(resident: Resident, who: str, text: str, now_s: float, *, by_therapist: bool) -> None:
    if len(text := text.replace("\r\n", "\n").strip()) > LONGEST_NOTE:
        raise UserError(f"Advice takes up to {LONGEST_NOTE} characters.")
    Advice.objects.create(resident=resident, time_s=now_s, who=who, text=text, by_therapist=by_therapist)


@transaction.atomic
def reset_baseline(resident: Resident, now_s: float) -> None:
    resident.baseline_from_s = now_s
    resident.save(update_fields=["baseline_from_s"])
    FixedBaseline.objects.filter(resident=resident).delete()


@transaction.atomic
def combine(kept: Resident, other: Resident, now_s: float) -> None:
    """They are one person. Where their details differ, those of `kept` stand, but clips need the consent of both."""
    if kept == other or kept.simulated != other.simulated:
        raise UserError("Choose another resident. A simulated one and a real one cannot be the same person.")
    for table in (Sitting, Meal, Alert, BedsideTest, Clip, Observation, Advice, Entry):
        table._default_manager.filter(resident=other).update(resident=kept)
    Publication.objects.filter(named=other).update(named=kept)
    Entry.objects.filter(other=other).update(other=kept)
    kept.former_uids += [other.uid, *other.former_uids]
    kept.verified_models = sorted({*kept.verified_models, *other.verified_models})
    kept.consent = "; ".join(dict.fromkeys((kept.consent, other.consent)))
    kept.baseline_from_s = max(kept.baseline_from_s, other.baseline_from_s)
    kept.merged_from = ""
    kept.withdrawn_s = kept.withdrawn_s or other.withdrawn_s
    kept.clips = kept.clips and other.clips
    kept.identifier = kept.identifier or other.identifier
    if kept.texture is None:
        kept.texture, kept.texture_s = other.texture, other.texture_s
    if kept.drink_level is None:
        kept.drink_level, kept.drink_level_s = other.drink_level, other.drink_level_s
    kept.save()
    # The earliest baseline is furthest from any decline.
    both = FixedBaseline.objects.filter(resident__in=(kept, other))
    earliest = {
        (one.texture, one.model): one.id for one in both.filter(until_s__gte=kept.baseline_from_s).order_by("-until_s")
    }
    both.exclude(id__in=earliest.values()).delete()
    both.update(resident=kept)
    _apply_clip_consent(kept)
    Removal.objects.create(type="resident", item=str(other.id), why="joined", time_s=now_s)
    other.delete()


def history(resident: Resident) -> History:
    """Drinks and snacks have no part in it."""
    meals = Meal.objects.filter(resident=resident, under_way=False, kind__in=("meal", "eating"), texture__isnull=False)
    rows = meals.order_by("start_s").values_list(
        "start_s", "texture", "model", "kind", "cut_before", "cut_after", *FIGURES
    )
    points = [Point(row[0], Group(*row[1:3]), row[3], row[4] or row[5], Figures(*row[6:])) for row in rows]
    fixed = {
        Group(one.texture, one.model): Baseline(one.until_s, one.measures)
        for one in FixedBaseline.objects.filter(resident=resident)
    }
    return History(points, fixed, resident.baseline_from_s)


def fix_baselines(resident: Resident, found: History, now_s: float) -> None:
    for group, baseline in found.baselines.items():
        if now_s - baseline.until_s > FIXED_AFTER_S:
            values = {"until_s": baseline.until_s, "measures": baseline.measures}
            FixedBaseline.objects.get_or_create(values, resident=resident, **group._asdict())


def one_line(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def checked_line(text: str, what: str, longest: int) -> str:
    if not 0 < len(line := one_line(text)) <= longest:
        raise UserError(f"{what} takes from 1 to {longest} characters.")
    return line
