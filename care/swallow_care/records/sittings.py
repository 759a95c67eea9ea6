"""Whose each stretch of time is. Its clips, alerts and messages belong to the same person."""

import math
from copy import copy
from itertools import takewhile

from django.db.models import Q, QuerySet

from swallow_care.records import alerts, clips
from swallow_care.records.models import Alert, Clip, Entry, Meal, Monitor, Observation, Resident, Sitting
from swallow_daemon.journal.erasing import Span

_LONGEST_S = 7 * 86400  # Only so that a search need not read a whole year.


def current(monitor_id: int) -> Sitting | None:
    return Sitting.objects.filter(monitor_id=monitor_id, to_s=None).select_related("resident").first()


def overlapping(monitor_id: int, span: Span) -> list[Sitting]:
    """In order."""
    here = Sitting.objects.filter(monitor_id=monitor_id, journal=span.journal, from_s__lt=span.to_s)
    newest_first = here.select_related("resident").order_by("-from_s").iterator(chunk_size=4)
    return list(takewhile(lambda sitting: end_s(sitting) > span.from_s, newest_first))[::-1]


def at(monitor_id: int, journal: str, time_s: float) -> Sitting | None:
    return next(iter(overlapping(monitor_id, Span(journal, time_s, time_s + 1e-6))), None)


def end_s(sitting: Sitting) -> float:
    return math.inf if sitting.to_s is None else sitting.to_s


def elsewhere(resident: Resident, monitor_id: int, since_s: float) -> list[Sitting]:
    """Their sittings at other seats that reach beyond `since_s`, by the wall clock."""
    recent = Q(start_s__gt=since_s - _LONGEST_S) | Q(to_s=None)
    others = Sitting.objects.filter(recent, resident=resident).exclude(monitor_id=monitor_id)
    return [one for one in others if one.start_s + end_s(one) - one.from_s > since_s]


def last_seat(resident: Resident) -> Monitor | None:
    latest = [
        table._default_manager.filter(resident=resident).exclude(monitor=None).order_by("start_s").last()
        for table in (Sitting, Meal)
    ]
    found = max(filter(None, latest), key=lambda row: row.start_s, default=None)
    return found.monitor if found else None


def give(monitor_id: int, span: Span, resident: Resident | None, now_s: float) -> None:
    """Make this stretch of time theirs, with its clips, alerts and what staff observed."""
    for sitting in overlapping(monitor_id, span):
        if sitting.resident == resident or sitting.erased:
            continue
        if sitting.from_s < span.from_s:
            sitting = _split(sitting, span.from_s)
        if end_s(sitting) > span.to_s:
            _split(sitting, span.to_s)
        sitting.resident = resident
        sitting.named_s = now_s if resident else None
        sitting.unclaimed_s = None if resident else now_s
        sitting.save()
    moved = clips_in(monitor_id, span)
    if resident and not resident.clips:
        clips.delete(moved)
    else:
        moved.update(resident=resident)
        clips.put_away(moved.all())
    observations_in(monitor_id, span).update(resident=resident)
    Entry.objects.filter(alert__in=alerts_in(monitor_id, span)).update(resident=resident)
    alerts_in(monitor_id, span).update(resident=resident)
    for alert in alerts_in(monitor_id, span).filter(raised=False).order_by("from_s"):
        alerts.raise_if_due(alert, now_s)


def clips_in(monitor_id: int, span: Span) -> QuerySet[Clip]:
    return Clip.objects.filter(_within(monitor_id, span)).defer("strip")


def observations_in(monitor_id: int, span: Span) -> QuerySet[Observation]:
    return Observation.objects.filter(_within(monitor_id, span))


def alerts_in(monitor_id: int, span: Span) -> QuerySet[Alert]:
    """Those about whoever sat there."""
    return Alert.objects.filter(_within(monitor_id, span)).exclude(rule="monitoring_down")


def _within(monitor_id: int, span: Span) -> Q:
    return Q(monitor_id=monitor_id, journal=span.journal, from_s__gte=span.from_s, from_s__lt=span.to_s)


def _split(sitting: Sitting, time_s: float) -> Sitting:
    """Returns the later part."""
    later = copy(sitting)
    later.pk = None
    later.start_s += time_s - sitting.from_s
    later.from_s = sitting.to_s = time_s
    sitting.save()
    later.save()
    return later
