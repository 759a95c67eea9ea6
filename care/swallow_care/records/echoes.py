"""The care messages in a monitor's journal: acknowledgements from MQTT, and our own as they come back.

After a restore or a loss of the records, our own show what had been published and whose each meal was.
"""

from contextlib import suppress

from swallow_care.records import alerts, meals, residents
from swallow_care.records.models import Alert, Meal, Publication
from swallow_care.records.seats import SeatRecords
from swallow_core.errors import UserError
from swallow_daemon.clock import from_rfc3339
from swallow_daemon.messages import REQUEST, Message, message_key

_SAME_START_S = 5.0


def on_echo(seat: SeatRecords, message: Message) -> None:
    monitor, key = seat.monitor, message_key(message)
    if not message.get("seq") or Publication.objects.filter(key=key).update(unsent=None):
        return
    if message["journal"] == seat.timeline.journal:
        seat.wait_until(message["clock_s"])
    named = residents.named(message["resident"]) if message.get("resident") else None
    start_s = from_rfc3339(message.get("start") or message["time"])
    near = (start_s - _SAME_START_S, start_s + _SAME_START_S)
    meal = alert = None
    if "meal" in message:
        again = Meal.objects.filter(monitor=monitor, start_s__range=near)
        if again.filter(under_way=True).exists():  # Staff had ended it.
            seat.clear()
        if meal := Meal.objects.filter(uid=message["meal"]).first() or again.first():
            meal = _adopt(meal, message, seat.now_s)
    elif message["type"] in (REQUEST, "acknowledgement"):
        if alert := alerts.shown().filter(monitor=monitor, id=message["alert"]).first():
            alerts.acknowledge(alert.id, message["by"], message["done"], seat.now_s)
        if alert and message["type"] != REQUEST:
            Publication.objects.filter(alert=alert, unsent__type="acknowledgement").delete()
    elif "rule" in message:
        alert = Alert.objects.filter(monitor=monitor, rule=message["rule"], start_s__range=near).first()
        if alert:
            Alert.objects.filter(id=alert.id).update(raised=True)
            Publication.objects.filter(alert=alert, unsent__isnull=False).delete()
    if meal or alert or named:
        Publication.objects.create(monitor=monitor, key=key, meal=meal, alert=alert, named=named)


def _adopt(meal: Meal, message: Message, now_s: float) -> Meal:
    """It has been found a second time. It takes the id and the owner that subscribers know, and is not sent again."""
    meal.uid = message["meal"]
    meal.save()
    owner = residents.named(message["resident"]) if message["resident"] else None
    if owner or not message["resident"]:
        with suppress(UserError):  # Someone else has that pseudonym now.
            meal = meals.reassign(meal, owner, now_s)
    Publication.objects.filter(meal=meal, unsent__isnull=False).delete()
    return meal
