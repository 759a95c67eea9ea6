"""What is done to the care records each hour: expiry, baselines, the trend alert, and a rewrite that is owed."""

import shutil
from collections import defaultdict

from django.contrib.sessions.backends.db import SessionStore
from django.db import transaction
from django.db.models import Q

from swallow_care.policy.local_time import LocalTime
from swallow_care.records import alerts, clips, database, history, meals, residents, sittings
from swallow_care.records.models import (
    Alert,
    BedsideTest,
    Clip,
    Entry,
    Invitation,
    Meal,
    Observation,
    Publication,
    Removal,
    Resident,
    Site,
    Sitting,
)
from swallow_care.records.rights import erasures, scrubbing
from swallow_daemon.clock import DAY_S, EARLIEST_S
from swallow_daemon.journal.erasing import Selection, Span
from swallow_daemon.site_config import SiteConfig

EVERY_S = 3600.0

_LONGEST_STRIDE_S = 6 * EVERY_S
_AT_ONCE = 200  # So that other writers never wait long.


def keep_up(config: SiteConfig, now_s: float) -> None:
    if now_s >= EARLIEST_S:
        _keep_up_with_the_date(config, now_s)
    scrubbing.scrub()


def _keep_up_with_the_date(config: SiteConfig, now_s: float) -> None:
    _expire(config, _believed_s(now_s))
    Invitation.objects.filter(expires_s__lt=now_s).delete()
    SessionStore.clear_expired()
    recent = Meal.objects.filter(start_s__gt=now_s - 4 * DAY_S).values("resident")
    for number in list(Resident.objects.filter(id__in=recent).values_list("id", flat=True)):
        _check_trends(number, now_s, LocalTime(config.timezone))


@transaction.atomic
def _believed_s(now_s: float) -> float:
    """Expiry follows the wall clock only a stride at a time, so that one wrong date empties nothing."""
    site = Site.objects.get()
    site.believed_s = min(now_s, (site.believed_s or now_s) + _LONGEST_STRIDE_S)
    # What was stored while the clock was never set has no age, so it gets one from when it is first met.
    undated = Meal.objects.filter(start_s__lt=EARLIEST_S).exists()
    site.undated_s = (site.undated_s or site.believed_s) if undated else None
    site.save()
    for table in (Meal, Sitting):
        table._default_manager.filter(resident=None, unclaimed_s__lt=EARLIEST_S).update(unclaimed_s=site.believed_s)
    return site.believed_s


def _expire(config: SiteConfig, believed_s: float) -> None:
    def cut_s(days: float) -> float:
        return believed_s - min(days, config.retention_days) * DAY_S

    care, folder = config.care, database.state_dir()
    # With the records damaged, what looks unclaimed may well be somebody's.
    if not database.damaged_copies():
        while _expire_unclaimed(cut_s(care.unassigned_days), believed_s):
            pass
    old = Q(start_s__lt=cut_s(config.retention_days))
    if (Site.objects.get().undated_s or believed_s) >= cut_s(config.retention_days):
        old &= Q(start_s__gte=EARLIEST_S)
    for table, ended in (
        (Meal, Q(under_way=False)),
        (Sitting, Q(to_s__isnull=False)),
        (Alert, Q()),
        (BedsideTest, Q()),
        (Observation, Q()),
    ):
        while numbers := list(table._default_manager.filter(old, ended).values_list("pk", flat=True)[:_AT_ONCE]):
            table._default_manager.filter(pk__in=numbers).delete()
    for aged in (Entry, Removal):
        aged._default_manager.filter(time_s__range=(EARLIEST_S, cut_s(config.retention_days))).delete()
    waited = Q(verdict__in=("", "unsure"), start_s__lt=cut_s(care.clip_days))
    clips.delete(Clip.objects.filter(waited | Q(start_s__lt=cut_s(care.reviewed_clip_days))).defer("strip"))
    clips.delete_strays([folder / clips.WAITING], care.clip_days * DAY_S)
    clips.delete_strays(folder.glob(f"{clips.REVIEWED}/*"), care.reviewed_clip_days * DAY_S)
    erasures.forget_expiries(believed_s - 2 * config.retention_days * DAY_S)
    if (copy := folder / database.BEFORE_UPGRADE).exists() and copy.stat().st_mtime < cut_s(care.unassigned_days):
        shutil.rmtree(copy)


@transaction.atomic
def _expire_unclaimed(cut_s: float, now_s: float) -> bool:
    """With their clips, alerts and messages. Returns whether there may be more.

    A site that has no residents names nobody, so it keeps its journals whole.
    """
    unclaimed = Q(resident=None, unclaimed_s__lt=cut_s)
    rows: list[Meal | Sitting] = [*Meal.objects.filter(unclaimed, under_way=False).select_related("monitor")[:_AT_ONCE]]
    if not rows:
        ended = Sitting.objects.filter(unclaimed, to_s__isnull=False).select_related("monitor")
        waiting = [(meal.monitor_id, meals.span_of(meal)) for meal in Meal.objects.filter(resident=None)]
        by_monitor = defaultdict(list)
        for monitor_id, span in waiting:
            by_monitor[monitor_id].append(span)
        for sitting in ended.iterator():
            if not any(_overlap(span, sitting) for span in by_monitor[sitting.monitor_id]):
                rows.append(sitting)
            if len(rows) == _AT_ONCE:
                break
    selections: dict[str, Selection] = defaultdict(Selection)
    for row in rows:
        if row.monitor:
            span = Span(row.journal, row.from_s, row.to_s or row.from_s)
            its_alerts = sittings.alerts_in(row.monitor.id, span).filter(resident=None)
            about = Q(meal=row) if isinstance(row, Meal) else Q(pk=None)
            keys = Publication.objects.filter(about | Q(alert__in=its_alerts)).values_list("key", flat=True)
            selections[row.monitor.uid].keys += keys
            selections[row.monitor.uid].spans.append(span)
            history.blank(Entry.objects.filter(alert__in=its_alerts))
            its_alerts.delete()
            sittings.observations_in(row.monitor.id, span).filter(resident=None).delete()
            clips.delete(sittings.clips_in(row.monitor.id, span).filter(resident=None))
        if isinstance(row, Meal):
            history.blank(Entry.objects.filter(meal=row))
            Removal.objects.create(type="meal", item=row.uid, why="expired", time_s=now_s)
        row.delete()
    if rows and Resident.objects.exists():
        erasures.add(selections, expired_s=now_s)
    return bool(rows)


def _overlap(span: Span, sitting: Sitting) -> bool:
    return span.journal == sitting.journal and span.from_s < sittings.end_s(sitting) and sitting.from_s < span.to_s


@transaction.atomic
def _check_trends(number: int, now_s: float, local: LocalTime) -> None:
    if not (resident := Resident.objects.filter(id=number).first()):
        return
    found = residents.history(resident)
    residents.fix_baselines(resident, found, now_s)
    if text := found.sustained_change(resident.verified_models, now_s, local):
        alerts.raise_for(resident, "trend", text, sittings.last_seat(resident), now_s)
