"""Which alert goes to whom, and when. The queue is in the records, so a restart loses nothing."""

from django.db import transaction

from swallow_care.notifications.channels import Notice, channels_of
from swallow_care.policy.alerts import RULES
from swallow_care.records.models import Alert, Delivery
from swallow_care.records.residents import one_line
from swallow_daemon.clock import DAY_S, rfc3339
from swallow_daemon.site_config import Contact, NotificationsConfig

_SENDS_EACH = 2  # Before the next contact is tried.
_SLOWER = 6  # Once everyone has been tried, all are reminded this much less often.
_FIRST_RETRY_S, _LONGEST_RETRY_S = 2.0, 60.0


def queue_what_is_due(config: NotificationsConfig, now_s: float) -> None:
    acknowledged = Alert.objects.filter(notify_s__isnull=False, acknowledged_s__isnull=False)
    # Beyond a day lies only what a wrong clock has put there.
    due = Alert.objects.filter(notify_s__isnull=False).exclude(notify_s__range=(now_s, now_s + DAY_S))
    if not (acknowledged.exists() or due.exists()):
        return
    with transaction.atomic():
        for alert in acknowledged:
            Delivery.objects.filter(alert=alert).delete()
            for contact in config.contacts[: -(-alert.notified // _SENDS_EACH)]:
                _queue(
                    [name for name in channels_of(contact) if name.endswith(", webhook")],
                    "acknowledgement",
                    now_s,
                    alert,
                )
        acknowledged.update(notify_s=None)
        for alert in due:
            _send_again(alert, config, now_s)


def queue_a_test(config: NotificationsConfig, now_s: float) -> None:
    with transaction.atomic():
        _queue([name for contact in config.contacts for name in channels_of(contact)], "test", now_s)


def retry_after_s(tries: int) -> float:
    return min(_FIRST_RETRY_S * 2.0 ** min(tries, 10), _LONGEST_RETRY_S)


def notice_for(delivery: Delivery, config: NotificationsConfig) -> Notice:
    if not (alert := delivery.alert):
        text = "This is a test. Alerts from swallowd reach you here."
        return Notice(delivery.key, "swallowd: test", text, {"type": "test"})
    seat = one_line(alert.monitor.name) if alert.monitor else None
    title = RULES[alert.rule].title + (f" at {seat}" if seat else "")
    fields: dict[str, object] = {"type": delivery.event, "alert": alert.id, "rule": alert.rule, "seat": seat}
    fields |= {"start": rfc3339(alert.start_s), "late": alert.late, "reminder": delivery.reminder}
    text = "Open the swallowd page to see whom it is about, and to acknowledge it."
    if not alert.resident and alert.rule == "monitoring_down":
        text = alert.text
    elif alert.resident and config.name_residents:
        text, fields["resident"] = f"{alert.resident.name}: {alert.text}", alert.resident.name
    if delivery.event == "acknowledgement":
        return Notice(delivery.key, f"Acknowledged: {title}", "It has been dealt with.", fields)
    if alert.late:
        text += " It happened a while ago, and was found late."
    return Notice(delivery.key, f"Still waiting: {title}" if delivery.reminder else title, text, fields)


def _send_again(alert: Alert, config: NotificationsConfig, now_s: float) -> None:
    assert alert.notify_s is not None
    turn = alert.notified // _SENDS_EACH
    contacts: list[Contact] = config.contacts[turn : turn + 1] or config.contacts
    _queue([name for contact in contacts for name in channels_of(contact)], "alert", now_s, alert)
    wait_s = config.repeat_after_s * (1 if turn < len(config.contacts) else _SLOWER)
    # On time after a short restart, and with no rush of reminders after a long one.
    next_s = alert.notify_s + wait_s if abs(now_s - alert.notify_s) < wait_s else now_s + wait_s
    given_up = not contacts or (turn >= len(config.contacts) and now_s - alert.start_s > DAY_S)
    Alert.objects.filter(id=alert.id).update(
        notified=alert.notified + bool(contacts), notify_s=None if given_up else next_s
    )


def _queue(channels: list[str], event: str, now_s: float, alert: Alert | None = None) -> None:
    """One that is still waiting for its channel is not doubled."""
    for channel in channels:
        values = {"due_s": now_s, "reminder": bool(alert and alert.notified and event == "alert")}
        Delivery.objects.get_or_create(values, channel=channel, event=event, alert=alert)
