"""Meals and alerts as messages. Each waits in the records until its monitor has stored it."""

from swallow_care.records.models import Alert, Meal, Publication, Resident, new_uid
from swallow_daemon.clock import rfc3339
from swallow_daemon.messages import Message


def publish_meal(meal: Meal) -> None:
    if not meal.under_way:
        _queue(_meal_message(meal), meal.monitor_id, meal.resident, meal=meal)


def retract_meal(gone: Meal, kept: Meal) -> None:
    """Subscribers replace a meal by its id, so one that has been joined to another goes out again, empty."""
    nothing = {"duration_s": 0, "visible_share": 0, "swallows": 0, "repeated_swallows": 0}
    message = _meal_message(gone) | dict.fromkeys(vars(gone.figures)) | nothing
    _queue(message | {"resident": None, "verified": False, "joined_to": kept.uid}, gone.monitor_id, None, meal=kept)


def publish_alert(alert: Alert) -> None:
    resident = alert.resident
    message = {
        "type": "alert",
        "alert": alert.id,
        "rule": alert.rule,
        "resident": resident and resident.name,
        "text": alert.text,
        "start": rfc3339(alert.start_s),
    }
    if resident:
        message["input"] = "simulated" if resident.simulated else "live"
    if alert.late:
        message["late"] = True
    _queue(message, alert.monitor_id, resident, alert=alert)


def _meal_message(meal: Meal) -> Message:
    return {
        "type": meal.message_type,
        "meal": meal.uid,
        "kind": meal.kind,
        "input": meal.input,
        "resident": meal.resident and meal.resident.name,
        "verified": meal.verified,
        "start": rfc3339(meal.start_s),
        "model": meal.model,
        "cut_short": meal.cut_short,
        **vars(meal.figures),
    }


def _queue(message: Message, monitor: int | None, named: Resident | None, **about: Meal | Alert) -> None:
    if monitor is not None:
        key = new_uid()
        Publication.objects.create(monitor_id=monitor, key=key, named=named, unsent=message | {"id": key}, **about)
