"""Meals and alerts as messages. Each waits in the records until its monitor has stored it."""

from collections.abc import Container, Iterable

from swallow_care.records.models import Alert, Meal, Publication, Resident, new_uid
from swallow_daemon.clock import rfc3339
from swallow_daemon.messages import Message

_ALERT_TYPES = {"coughing": "cough_alert", "cannot_count": "count_alert"}


def unsent(monitors: Container[int]) -> list[Publication]:
    """Oldest first. Asked for some monitors, SQLite would read all that was ever sent to them."""
    waiting = Publication.objects.filter(unsent__isnull=False).order_by("id")
    return [publication for publication in waiting if publication.monitor_id in monitors]


def publish_meal(meal: Meal, *, removed: bool = False) -> None:
    if removed:
        _queue(_meal_message(meal) | {"removed": True}, meal.monitor_id, meal.resident)
    elif not meal.under_way:
        _queue(_meal_message(meal), meal.monitor_id, meal.resident, meal=meal)


def retract_meal(gone: Meal, kept: Meal) -> None:
    """Subscribers replace a meal by its id, so one that has been joined to another goes out again, empty."""
    nothing = {"duration_s": 0, "visible_share": 0, "swallows": 0, "repeated_swallows": 0}
    message = _meal_message(gone) | dict.fromkeys(vars(gone.figures)) | nothing
    _queue(
        message | {"resident": None, "resident_id": None, "verified": False, "joined_to": kept.uid},
        gone.monitor_id,
        None,
        meal=kept,
    )


def publish_alert(alert: Alert) -> None:
    resident = alert.resident
    message = {
        "type": _ALERT_TYPES.get(alert.rule, "alert"),
        "alert": alert.id,
        "rule": alert.rule,
        "resident": resident and resident.name,
        "resident_id": alert.resident_id,
        "text": alert.text,
        "start": rfc3339(alert.start_s),
    }
    if resident:
        message["input"] = "simulated" if resident.simulated else "live"
    if alert.late:
        message["late"] = True
    _queue(message, alert.monitor_id, resident, alert=alert)


def publish_acknowledgement(alert: Alert, time_s: float) -> None:
    said = {"by": alert.acknowledged_by, "done": alert.done, "acknowledged": rfc3339(time_s)}
    message = {"type": "acknowledgement", "alert": alert.id, "rule": alert.rule, **said}
    _queue(message, alert.monitor_id, None, alert=alert)


def publish_erasure(resident_id: int, monitors: Iterable[int]) -> None:
    for monitor in monitors:
        _queue({"type": "erasure", "resident_id": resident_id}, monitor, None)


def _meal_message(meal: Meal) -> Message:
    return {
        "type": meal.message_type,
        "meal": meal.uid,
        "kind": meal.kind,
        "input": meal.input,
        "resident": meal.resident and meal.resident.name,
        "resident_id": meal.resident_id,
        "verified": meal.verified,
        "start": rfc3339(meal.start_s),
        "model": meal.model,
        "cut_short": meal.cut_short,
        **meal.known_figures,
    }


def _queue(message: Message, monitor: int | None, named: Resident | None, **about: Meal | Alert) -> None:
    if monitor is not None:
        key = new_uid()
        Publication.objects.create(monitor_id=monitor, key=key, named=named, unsent=message | {"id": key}, **about)
