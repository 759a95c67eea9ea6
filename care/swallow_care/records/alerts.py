"""Raising and acknowledging alerts. Every occurrence is recorded, even while an earlier one waits."""

from django.db import transaction
from django.db.models import Q, QuerySet

from swallow_care.policy.alerts import DOWN_S, RULES
from swallow_care.policy.local_time import LocalTime
from swallow_care.policy.timeline import At, Outage
from swallow_care.records import history
from swallow_care.records.database import NotFoundError
from swallow_care.records.models import Alert, Monitor, Publication, Resident
from swallow_care.records.publishing import publish_acknowledgement, publish_alert
from swallow_core.errors import UserError
from swallow_daemon.messages import LATE_AFTER_S

LONGEST_DONE = 300

_DOWN = "monitoring_down"
_SAME_OUTAGE_S = 15.0


def shown() -> QuerySet[Alert]:
    """Newest first."""
    return (
        Alert.objects.filter(raised=True)
        .select_related("resident", "monitor")
        .defer("monitor__timeline")
        .order_by("-id")
    )


def waiting() -> QuerySet[Alert]:
    return shown().filter(acknowledged_s=None)


@transaction.atomic
def acknowledge(number: int, who: str, done: str, now_s: float) -> Alert:
    """A second acknowledgement changes nothing, but adds what it says was done."""
    if not (alert := shown().filter(id=number).first()):
        raise NotFoundError("There is no such alert.")
    if len(done := " ".join(done.split())) > LONGEST_DONE:
        raise UserError(f"What was done takes up to {LONGEST_DONE} characters.")
    earlier = alert.done
    if alert.acknowledged_s is None:
        alert.acknowledged_s, alert.acknowledged_by, alert.done = now_s, who, done
        publish_acknowledgement(alert, now_s)
    elif done and done not in earlier and len(earlier) < 5 * LONGEST_DONE:
        alert.done = f"{earlier} {who} added: {done}".strip()
    else:
        return alert
    alert.save()
    changes = {"What was done": (earlier, alert.done)} if alert.done else {}
    history.note(who, "acknowledged", f"alert {alert.id}", alert.resident, changes, alert=alert)
    return alert


def rule_met(monitor: Monitor, at: At, rule: str, resident: Resident | None, now_s: float) -> None:
    """It is kept even if it cannot be raised, since staff may yet say whose sitting it was."""
    place = {"monitor": monitor, "journal": at.journal, "from_s": at.clock_s, "start_s": at.wall_s}
    alert = Alert(**place, resident=resident, rule=rule, text=RULES[rule].text, model=at.model, raised=False)
    alert.save()
    raise_if_due(alert, now_s)


def raise_if_due(alert: Alert, now_s: float) -> None:
    if alert.raised:
        return
    resident = alert.resident
    verified = resident is not None and alert.model in resident.verified_models
    alert.repeat_of = _recent(resident, alert.rule, alert.start_s) if resident and verified else None
    if verified and not alert.repeat_of:
        _raise(alert, now_s)
    else:
        alert.save()


def raise_for(resident: Resident, rule: str, text: str, monitor: Monitor | None, now_s: float) -> None:
    """An alert that rests on more than one sitting. It goes out through `monitor`."""
    if not _recent(resident, rule, now_s):
        raise_now(resident, rule, text, monitor, now_s)


def raise_now(resident: Resident, rule: str, text: str, monitor: Monitor | None, now_s: float) -> None:
    _raise(Alert(resident=resident, rule=rule, text=text, monitor=monitor, start_s=now_s), now_s)


def monitor_silent(monitor: Monitor, since_s: float, now_s: float, local: LocalTime) -> None:
    if not _outages(monitor).filter(ongoing=True).exists():
        text = f"The monitor has not answered since {local.words(since_s)}. Check its power and the network."
        _raise(Alert(monitor=monitor, rule=_DOWN, text=text, start_s=now_s, ongoing=True, model="silence"), now_s)


def monitor_back(monitor: Monitor, now_s: float, local: LocalTime) -> None:
    """After it has been caught up with. Had it been down, its messages would have ended the alert."""
    for alert in _outages(monitor).filter(ongoing=True, model="silence"):
        since = local.words(alert.start_s - DOWN_S)
        _end(alert, f"The monitor did not answer from {since} until {local.words(now_s)}, so alerts were held up.")


def outage(monitor: Monitor, found: Outage, now_s: float, local: LocalTime) -> None:
    """One that the home has noticed by the monitor's silence is not raised again."""
    noticed_s = found.from_s + DOWN_S
    during = (noticed_s - _SAME_OUTAGE_S, (found.until_s or now_s) + _SAME_OUTAGE_S)
    known = _outages(monitor).filter(Q(ongoing=True, model="") | Q(model="silence", start_s__range=during)).last()
    if found.until_s is None:
        text = f"Nothing has been monitored since {local.words(found.from_s)}. {found.cause}"
    else:
        text = f"Nothing was monitored from {local.words(found.from_s)} until {local.words(found.until_s)}."
    if known and found.until_s is None:
        Alert.objects.filter(id=known.id).update(text=text, ongoing=True, model="")
    elif known:
        known.model = ""
        _end(known, text)
    else:
        alert = Alert(monitor=monitor, rule=_DOWN, text=text, ongoing=found.until_s is None)
        alert.journal, alert.from_s, alert.start_s = found.at.journal, found.at.clock_s, found.at.wall_s
        _raise(alert, now_s)


def _outages(monitor: Monitor) -> QuerySet[Alert]:
    return Alert.objects.filter(monitor=monitor, rule=_DOWN).order_by("id")


def _end(alert: Alert, text: str) -> None:
    alert.text, alert.ongoing = text, False
    alert.save()
    for publication in Publication.objects.filter(alert=alert, unsent__isnull=False):
        publication.unsent = (publication.unsent or {}) | {"text": text}
        publication.save()


def _recent(resident: Resident, rule: str, time_s: float) -> Alert | None:
    near = (time_s - RULES[rule].quiet_s, time_s + RULES[rule].quiet_s)
    earlier = Alert.objects.filter(resident=resident, rule=rule, raised=True)
    return earlier.filter(Q(start_s__range=near) | Q(acknowledged_s__range=(near[0], time_s))).last()


def _raise(alert: Alert, now_s: float) -> None:
    alert.raised = True
    alert.notify_s = now_s
    alert.late = now_s - alert.start_s > LATE_AFTER_S
    alert.save()
    publish_alert(alert)
