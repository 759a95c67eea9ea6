"""Storing the meals that are found, and the changes that staff make to them."""

import math
from itertools import groupby

from django.db import transaction

from swallow_care.policy.figures import TEXTURES
from swallow_care.policy.meals import FEWEST_SWALLOWS, KINDS, Episode, Found
from swallow_care.policy.timeline import At
from swallow_care.records import sittings
from swallow_care.records.database import NotFoundError
from swallow_care.records.models import Entry, Meal, Monitor, Publication, Removal, Resident
from swallow_care.records.publishing import publish_meal, retract_meal
from swallow_core.errors import UserError
from swallow_daemon.journal.erasing import Span

COUGHING = ("none", "once or twice", "often")
HELP = ("none", "prompted", "fed")
LONGEST_NOTE = 1000

_JOINS_WITHIN_S = 900.0
_DRUNK_TEXTURES = range(4)  # On such a diet, a meal looks like a drink.


def find(uid: str) -> Meal:
    if not (meal := Meal.objects.select_related("resident", "monitor").filter(uid=uid).first()):
        raise NotFoundError("There is no such meal. It may have been joined to another, or have expired unclaimed.")
    return meal


def store_episode(monitor: Monitor, at: At, episode: Episode, now_s: float, *, ended: bool) -> None:
    """As one meal for each person whom it may have been. The meals that are under way are its earlier state."""
    times_s = [*episode.signs_s[:1], *episode.chews[:1], at.clock_s]
    seated = sittings.overlapping(monitor.id, Span(at.journal, min(times_s), at.clock_s + 1e-6))
    # Between two breaks in the view, there may have been no time to ask who it was.
    seated[1:-1] = [one for one in seated[1:-1] if one.resident or episode.holds_any(one.from_s, sittings.end_s(one))]
    owners = [next(group) for _, group in groupby(seated, lambda one: (one.resident_id, one.erased))]
    edges_s = [-math.inf, *(sitting.from_s for sitting in owners[1:]), math.inf]
    earlier = list(Meal.objects.filter(monitor=monitor, under_way=True).order_by("from_s"))
    for index, found in enumerate(episode.parts(edges_s)):
        if not found or (owners and owners[index].erased):
            continue
        same = [meal for meal in earlier if edges_s[index] <= meal.from_s + 0.5 < edges_s[index + 1]]
        earlier = [meal for meal in earlier if meal not in same]
        meal = same[0] if same else Meal(monitor=monitor, journal=at.journal, input=at.input, model=at.model)
        for other in same[1:]:
            _absorb(meal, other, now_s)
            other.delete()
        meal.start_s = at.wall_s - at.clock_s + found.start_s
        _store(meal, found, owners[index].resident if owners else None, now_s, ended)
    for meal in earlier:
        if not (meal.note or meal.coughing or meal.help):
            meal.delete()
        elif ended:
            end_as_it_is(meal)


def end_as_it_is(meal: Meal) -> None:
    """Where no more of its messages will come."""
    meal.under_way = False
    meal.cut_after = True
    meal.save()
    if not meal.withheld:
        publish_meal(meal)


@transaction.atomic
def annotate(meal: Meal, *, kind: str, texture: int | None, coughing: str, helped: str, note: str) -> None:
    if coughing not in ("", *COUGHING) or helped not in ("", *HELP) or kind not in KINDS:
        raise UserError("Choose the kind, coughing and help from their lists.")
    note = note.replace("\r\n", "\n").strip()
    if len(note) > max(LONGEST_NOTE, len(meal.note)):
        raise UserError(f"A note takes up to {LONGEST_NOTE} characters.")
    meal.refresh_from_db()
    was_their_level = texture == meal.texture and not meal.texture_entered
    meal.texture = checked_texture(texture)
    meal.texture_entered = texture is not None
    meal.coughing, meal.help, meal.note = coughing, helped, note
    if kind != meal.kind and not meal.under_way:
        changes_level = "drink" in (kind, meal.kind) or texture is None
        meal.kind = kind
        if was_their_level and changes_level:
            meal.texture, meal.texture_entered = _usual_level(kind, meal.resident), False
        publish_meal(meal)
    meal.save()


@transaction.atomic
def reassign(meal: Meal, resident: Resident | None, now_s: float) -> Meal:
    """Returns the meal, or the one that it has been joined to: the other part of it, across a break in the view."""
    meal = _ended(meal)
    if meal.resident == resident:
        return meal
    if resident:
        _check_owner(meal, resident)
    _set_owner(meal, resident, now_s)
    meal.save()
    if meal.monitor_id and meal.journal:
        sittings.give(meal.monitor_id, span_of(meal), resident, now_s)
        if resident:
            _release_other_seats(meal, meal.monitor_id, resident, now_s)
    parts = [other for other in neighbours(meal) if resident and _cut_from_each_other(meal, other)]
    for other in parts:
        meal = join(meal, other, now_s)
    if not parts:
        publish_meal(meal)
    return meal


@transaction.atomic
def split(meal: Meal, after_s: float, now_s: float) -> Meal:
    """Returns the later part. The cut moves to the nearest time between two mouthfuls."""
    meal = _ended(meal)
    if not (record := meal.read_record()):
        raise UserError("This meal has no timeline that can be read, so it cannot be split.")
    if not (0 < after_s < record.seconds and 1 <= (after_s := record.between_mouthfuls(after_s)) <= record.seconds - 1):
        raise UserError(f"Choose a time between two mouthfuls, within the meal's {record.seconds / 60:.1f} minutes.")
    kept = ("resident", "monitor", "journal", "input", "model", "kind", "message_type", "texture", "texture_entered")
    later = Meal(**{name: getattr(meal, name) for name in kept}, from_s=meal.from_s + after_s)
    later.start_s = meal.start_s + after_s
    later.cut_after, meal.cut_after = meal.cut_after, False
    if not meal.resident:
        meal.unclaimed_s = later.unclaimed_s = now_s
    meal.save_with(record.between(0, after_s))
    later.save_with(record.between(after_s, record.seconds))
    publish_meal(meal)
    publish_meal(later)
    return later


@transaction.atomic
def join(one: Meal, other: Meal, now_s: float) -> Meal:
    """Undoes a split. What staff entered for either is kept."""
    first, second = sorted((_ended(one), _ended(other)), key=lambda meal: meal.from_s)
    records = first.read_record(), second.read_record()
    if second not in neighbours(first) or not (records[0] and records[1]):
        raise UserError("Only meals of one person that follow each other at one seat can be joined.")
    _absorb(first, second, now_s)
    first.cut_after = second.cut_after
    if second.kind == "meal" or first.swallows + second.swallows >= FEWEST_SWALLOWS:
        first.kind = "drink" if first.kind == second.kind == "drink" else "meal"
    first.save_with(records[0].followed_by(records[1], second.from_s - first.from_s))
    assert first.monitor_id
    sittings.give(first.monitor_id, span_of(first), first.resident, now_s)
    Publication.objects.filter(meal=second).update(meal=first)
    retract_meal(second, first)
    second.delete()
    publish_meal(first)
    return first


def neighbours(meal: Meal) -> list[Meal]:
    """The same person's meals just before and after it at the same seat."""
    if not (meal.monitor_id and meal.journal):
        return []
    here = Meal.objects.filter(monitor_id=meal.monitor_id, journal=meal.journal)
    before = here.filter(from_s__lt=meal.from_s).order_by("from_s").last()
    after = here.filter(from_s__gt=meal.from_s).order_by("from_s").first()
    return [
        other
        for other in (before, after)
        if other
        and (other.resident_id, other.model, other.under_way) == (meal.resident_id, meal.model, False)
        and max(other.from_s - meal.to_s, meal.from_s - other.to_s) <= _JOINS_WITHIN_S
    ]


def span_of(meal: Meal) -> Span:
    return Span(meal.journal, meal.from_s, meal.to_s)


def checked_texture(level: int | None) -> int | None:
    if level is not None and level not in TEXTURES:
        raise UserError("A texture level is from 0 to 7.")
    return level


def _store(meal: Meal, found: Found, resident: Resident | None, now_s: float, ended: bool) -> None:
    meal.from_s = found.start_s
    meal.kind = found.kind
    if found.kind == "drink" and found.meal_sized and resident and resident.texture in _DRUNK_TEXTURES:
        meal.kind = "meal"
    _set_owner(meal, resident, now_s)
    meal.message_type = "meal" if found.meal_sized else found.kind
    meal.cut_before = found.cut_before
    meal.cut_after = found.cut_after or meal.withheld
    meal.under_way = not ended
    meal.save_with(found.record)
    if not meal.withheld:
        publish_meal(meal)


def _usual_level(kind: str, resident: Resident | None) -> int | None:
    if not resident:
        return None
    return resident.drink_level if kind == "drink" else resident.texture


def _set_owner(meal: Meal, resident: Resident | None, now_s: float) -> None:
    if not meal.texture_entered:
        meal.texture = _usual_level(meal.kind, resident)
    if meal.pk and meal.resident != resident:
        # An entry that names the earlier owner has them as `other`, and the rest is the new owner's.
        Entry.objects.filter(meal=meal).update(resident=resident)
    meal.resident = resident
    meal.unclaimed_s = None if resident else now_s


def _check_owner(meal: Meal, resident: Resident) -> None:
    if not resident.accepts(meal.input):
        raise UserError(f"This meal is {meal.input} input, which cannot be credited to {resident.name}.")
    if resident.withdrawn_s is not None:
        raise UserError(f"{resident.name} has withdrawn their consent.")
    if meal.by_hand:
        return
    end_s = meal.start_s + meal.duration_s
    theirs = Meal.objects.filter(resident=resident, start_s__range=(meal.start_s - 4 * 3600, end_s))
    for other in theirs.exclude(monitor=meal.monitor).exclude(journal="").select_related("monitor"):
        if other.monitor and min(end_s, other.start_s + other.duration_s) - max(meal.start_s, other.start_s) > 2:
            raise UserError(
                f"{resident.name} has a meal at {other.monitor.name} at the same time. Put that right first."
            )


def _release_other_seats(meal: Meal, monitor_id: int, resident: Resident, now_s: float) -> None:
    for other in sittings.elsewhere(resident, monitor_id, meal.start_s):
        if other.start_s < meal.start_s + meal.duration_s and other.monitor_id:
            from_s = other.from_s + meal.start_s - other.start_s
            span = Span(other.journal, max(from_s, other.from_s), min(from_s + meal.duration_s, sittings.end_s(other)))
            sittings.give(other.monitor_id, span, None, now_s)


def _cut_from_each_other(one: Meal, other: Meal) -> bool:
    first, second = sorted((one, other), key=lambda meal: meal.from_s)
    return first.cut_after and second.cut_before


def _absorb(meal: Meal, other: Meal, now_s: float) -> None:
    """Take over what staff entered for a meal that is about to go. Where the two differ, the graver entry stands."""
    Entry.objects.filter(meal=other).update(meal=meal, resident=meal.resident)
    Removal.objects.create(type="meal", item=other.uid, why="joined", time_s=now_s)
    meal.note = "\n".join(dict.fromkeys(filter(None, (meal.note, other.note))))
    meal.coughing = max(meal.coughing, other.coughing, key=("", *COUGHING).index)
    meal.help = max(meal.help, other.help, key=("", *HELP).index)
    if other.texture_entered and not meal.texture_entered:
        meal.texture, meal.texture_entered = other.texture, True
    elif other.texture_entered and other.texture != meal.texture:
        meal.note = f"{meal.note}\nPart of it was entered as texture level {other.texture}.".strip()


def _ended(meal: Meal) -> Meal:
    """As it is now stored."""
    meal = find(meal.uid)
    if meal.under_way:
        raise UserError("This meal is still going on. Say who is in the seat on its Now page.")
    return meal
