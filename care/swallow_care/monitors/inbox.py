"""Putting what has come from a monitor into the records."""

import logging

from swallow_care.monitors.connection import Erased, FetchedClip, Heard, Item, Sent
from swallow_care.policy.dating import Reading
from swallow_care.records import clips, sittings
from swallow_care.records.echoes import on_echo
from swallow_care.records.models import Clip, Monitor, Publication
from swallow_care.records.seats import SeatRecords
from swallow_daemon.clock import DAY_S, from_rfc3339
from swallow_daemon.messages import CHEWS, EVENTS, Message
from swallow_daemon.site_config import CareConfig

log = logging.getLogger(__name__)


def record(seat: SeatRecords, items: list[Item], care: CareConfig) -> None:
    """The position is saved with the rest, so each message counts once, whenever the home is stopped."""
    for item in items:
        match item:
            case Heard():
                seat.monitor.position = item.position
                try:
                    _on_message(seat, item.message, care)
                except (KeyError, IndexError, TypeError, ValueError):
                    log.exception("A message from %s makes no sense, and is passed over.", seat.monitor.name)
            case Reading():
                seat.on_reading(item)
            case Sent():
                Publication.objects.filter(key=item.key).update(unsent=None)
            case Erased():
                seat.monitor.erased_through, seat.monitor.erased_journal = item
            case FetchedClip():
                _keep_clip(seat, item, care)


def _on_message(seat: SeatRecords, message: Message, care: CareConfig) -> None:
    # New records beside an old journal begin with what would not have expired yet.
    new_beside_it = seat.monitor.uid == Monitor.OWN and not seat.timeline.journal
    if new_beside_it and seat.now_s - from_rfc3339(message["time"]) > care.unassigned_days * DAY_S:
        return
    if "seq" not in message:
        seat.monitor.name = message["device"]
    if message["type"] in ("status", CHEWS, *EVENTS):
        seat.on_message(message)
    else:
        on_echo(seat, message)


def _keep_clip(seat: SeatRecords, fetched: FetchedClip, care: CareConfig) -> None:
    """Only if one consenting resident sat there from its first frame to its last."""
    info = fetched.info
    if Clip.objects.filter(uid=info.id).exists():
        return
    ends_s = info.begins_s, info.begins_s + info.seconds
    seated = [sittings.at(seat.monitor.id, info.journal, time_s) for time_s in ends_s]
    owners = {sitting.resident if sitting else None for sitting in seated}
    clip = Clip(uid=info.id, why=info.why, event_from_s=info.from_s, event_to_s=info.to_s, seconds=info.seconds)
    clip.monitor, clip.journal, clip.from_s = seat.monitor, info.journal, info.middle_s
    clip.start_s = seat.timeline.dating.wall_s(info.middle_s)
    clip.resident = owners.pop() if len(owners) == 1 else None
    clip.strip = fetched.strip
    if care.clips and clip.resident and clip.resident.clips and clips.to_review().count() < clips.MOST_WAITING:
        clip.save()
    else:
        clips.delete([clip])
