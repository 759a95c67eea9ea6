"""The one list of residents, and each one's meals over time."""

import unicodedata

from django.db import transaction

from swallow_care.policy.figures import Figures
from swallow_care.policy.trends import FIXED_AFTER_S, Baseline, Group, History, Point
from swallow_care.records import clips
from swallow_care.records.database import NotFoundError
from swallow_care.records.meals import checked_texture
from swallow_care.records.models import (
    FIGURES,
    Alert,
    BedsideTest,
    Clip,
    FixedBaseline,
    Meal,
    Publication,
    Resident,
    Sitting,
)
from swallow_core.errors import UserError

LONGEST_NAME, LONGEST_CONSENT = 60, 200


def everyone() -> list[Resident]:
    return sorted(Resident.objects.all(), key=lambda resident: resident.name.casefold())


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


@transaction.atomic
def set_details(resident: Resident, *, texture: int | None, keep_clips: bool) -> None:
    resident.texture = checked_texture(texture)
    resident.clips = keep_clips
    resident.save(update_fields=["texture", "clips"])
    if not keep_clips:
        clips.delete(Clip.objects.filter(resident=resident).defer("strip"))


@transaction.atomic
def reset_baseline(resident: Resident, now_s: float) -> None:
    resident.baseline_from_s = now_s
    resident.save(update_fields=["baseline_from_s"])
    FixedBaseline.objects.filter(resident=resident).delete()


@transaction.atomic
def combine(kept: Resident, other: Resident) -> None:
    """They are one person. Where their details differ, those of `kept` stand, but clips need the consent of both."""
    if kept == other or kept.simulated != other.simulated:
        raise UserError("Choose another resident. A simulated one and a real one cannot be the same person.")
    for table in (Sitting, Meal, Alert, BedsideTest, Clip):
        table._default_manager.filter(resident=other).update(resident=kept)
    Publication.objects.filter(named=other).update(named=kept)
    kept.former_uids += [other.uid, *other.former_uids]
    kept.verified_models = sorted({*kept.verified_models, *other.verified_models})
    kept.consent = "; ".join(dict.fromkeys((kept.consent, other.consent)))
    kept.baseline_from_s = max(kept.baseline_from_s, other.baseline_from_s)
    kept.merged_from = ""
    kept.save()
    # The earliest baseline is furthest from any decline.
    both = FixedBaseline.objects.filter(resident__in=(kept, other))
    earliest = {
        (one.texture, one.model): one.id for one in both.filter(until_s__gte=kept.baseline_from_s).order_by("-until_s")
    }
    both.exclude(id__in=earliest.values()).delete()
    both.update(resident=kept)
    texture = other.texture if kept.texture is None else kept.texture
    set_details(kept, texture=texture, keep_clips=kept.clips and other.clips)
    clips.put_away(Clip.objects.filter(resident=kept).defer("strip"))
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
