"""A seat's timeline joined to the records: what its messages lead to, and what staff say about it."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.db.models import F, Q
from pydantic import TypeAdapter, ValidationError

from swallow_care.policy import timeline as findings
from swallow_care.policy.dating import Reading
from swallow_care.policy.local_time import LocalTime
from swallow_care.policy.seat import Seat
from swallow_care.policy.timeline import At, Finding, Timeline
from swallow_care.records import alerts, meals, sittings
from swallow_care.records.models import Alert, BedsideTest, Clip, Meal, Monitor, Observation, Resident, Sitting
from swallow_care.records.publishing import publish_meal
from swallow_care.records.rights import erasures
from swallow_core.errors import UserError
from swallow_daemon.journal.erasing import Selection, Span
from swallow_daemon.messages import Message

log = logging.getLogger(__name__)

_TIMELINE = TypeAdapter(Timeline)
_SLIP_S = 60.0  # Another name this soon after the first is a correction, and not another person.


class SeatRecords:
    def __init__(self, monitor: Monitor, local: LocalTime, now_s: float) -> None:
        self.monitor = monitor
        self.local = local
        self.now_s = now_s
        try:
            self.timeline = _TIMELINE.validate_json(monitor.timeline)
        except ValidationError:
            log.error("What was noted of %s since its last meal is damaged, and is started afresh.", monitor.name)
            self.timeline = Timeline()
            self.close()

    def on_message(self, message: Message) -> None:
        self._apply(self.timeline.on_message(message))

    def on_reading(self, reading: Reading) -> None:
        self._apply(self.timeline.on_reading(reading))

    def wait_until(self, clock_s: float) -> None:
        self._apply(self.timeline.advance(clock_s))
        self.save()

    def clear(self) -> None:
        self._apply(self.timeline.clear(ends_meal=True))

    def name(self, resident: Resident) -> None:
        """A sitting that was nobody's becomes theirs from its start, since one person has sat there throughout."""
        timeline = self.timeline
        if not resident.accepts(timeline.input):
            raise UserError(f"This is {timeline.input} input, which cannot be credited to {resident.name}.")
        if resident.archived or resident.withdrawn_s is not None:
            raise UserError(f"{resident.name} has left, or has withdrawn their consent.")
        if timeline.state not in ("watching", "obscured"):
            raise UserError("Nobody can be seen in the seat. Choose them once they are sitting there.")
        sitting = sittings.current(self.monitor.id)
        if sitting and sitting.resident == resident:
            return
        slip = sitting and sitting.named_s is not None and abs(self.now_s - sitting.named_s) < _SLIP_S
        if sitting and (sitting.erased or (sitting.resident and not slip)):
            self.clear()
        self._apply(timeline.occupy())
        timeline.seat = Seat()
        if timeline.trial and timeline.now_s < timeline.trial.to_s:
            timeline.trial.disturbed = True
        sitting = sittings.current(self.monitor.id)
        assert sitting
        from_s = sitting.from_s + (self._leave_other_seats(resident, sitting.start_s) - sitting.start_s)
        self._give(Span(sitting.journal, min(from_s, timeline.now_s), math.inf), resident)

    def someone_else(self) -> None:
        """A name that was given a moment ago was a slip, and is taken back."""
        sitting = sittings.current(self.monitor.id)
        if sitting and sitting.named_s is not None and abs(self.now_s - sitting.named_s) < _SLIP_S:
            self._give(Span(sitting.journal, sitting.from_s, math.inf), None)
        else:
            self.clear()
            if self.timeline.state == "watching":
                self._apply(self.timeline.occupy())

    def close(self) -> None:
        """No more of its messages will come."""
        self.clear()
        for meal in Meal.objects.filter(monitor=self.monitor, under_way=True):
            meals.end_as_it_is(meal)
        if sitting := sittings.current(self.monitor.id):
            self._end_sitting(At(sitting.journal, sitting.from_s + max(self.now_s - sitting.start_s, 1), 0, "", ""))

    def save(self) -> None:
        timeline, monitor = self.timeline, self.monitor
        if timeline.finder.under_way:
            meals.store_episode(monitor, timeline.at(timeline.now_s), timeline.finder.episode, self.now_s, ended=False)
        if (trial := timeline.trial) and trial.counted(timeline.now_s):
            usable = timeline.commissioned and trial.seen_throughout
            counts = {"swallows": trial.swallows, "chews": trial.chews} if usable else {}
            BedsideTest.objects.filter(id=trial.test, camera__isnull=True).update(camera=counts)
            if trial.forgotten(timeline.now_s):
                timeline.trial = None
        monitor.timeline = _TIMELINE.dump_json(timeline).decode()
        monitor.input, monitor.model = timeline.input or monitor.input, timeline.model or monitor.model
        monitor.save()

    def _give(self, span: Span, resident: Resident | None) -> None:
        """With the meals that have ended in it. A meal that staff have given to anyone else is another sitting."""
        sittings.give(self.monitor.id, span, resident, self.now_s)
        here = Meal.objects.filter(monitor=self.monitor, journal=span.journal, under_way=False)
        for meal in here.filter(from_s__gte=span.from_s - 0.5).order_by("from_s"):
            if Meal.objects.filter(id=meal.id).exists():
                meals.reassign(meal, resident, self.now_s)

    def _leave_other_seats(self, resident: Resident, since_s: float) -> float:
        """Nobody is in two seats at once. Returns since when they can have been in this one, by the wall clock."""
        eaten = Meal.objects.filter(resident=resident, start_s__gt=since_s - 4 * 3600).exclude(monitor=self.monitor)
        ends_s = [meal.start_s + meal.duration_s for meal in eaten.exclude(journal="")]
        since_s = max([since_s, *(min(end_s, self.now_s) for end_s in ends_s)])
        for other in sittings.elsewhere(resident, self.monitor.id, since_s):
            assert other.monitor_id
            from_s = other.from_s + max(since_s - other.start_s, 0)
            sittings.give(other.monitor_id, Span(other.journal, from_s, sittings.end_s(other)), None, self.now_s)
        return since_s

    def _apply(self, found: list[Finding]) -> None:
        for one in found:
            at = one.at
            match one:
                case findings.SittingBegan():
                    place = {"monitor": self.monitor, "journal": at.journal, "from_s": at.clock_s}
                    Sitting.objects.create(**place, start_s=at.wall_s, unclaimed_s=self.now_s)
                case findings.SittingEnded():
                    self._end_sitting(at)
                case findings.EpisodeEnded():
                    meals.store_episode(self.monitor, at, one.episode, self.now_s, ended=True)
                case findings.RuleMet():
                    sitting = sittings.at(self.monitor.id, at.journal, at.clock_s)
                    if sitting and not sitting.erased:
                        alerts.rule_met(self.monitor, at, one.rule, sitting.resident, self.now_s)
                case findings.Outage():
                    alerts.outage(self.monitor, one, self.now_s, self.local)
                case findings.Redated():
                    self._redate(at, one.shift_s)

    def _end_sitting(self, at: At) -> None:
        """Staff may have moved its resident on while the monitor was silent, and so have split it beyond its end."""
        for sitting in sittings.overlapping(self.monitor.id, Span(at.journal, at.clock_s - 1e-6, math.inf)):
            if sitting.erased:
                span = Span(at.journal, sitting.from_s, at.clock_s)
                erasures.add({self.monitor.uid: Selection(spans=[span])})
            if sitting.from_s >= at.clock_s:
                sitting.delete()
            else:
                sitting.to_s = at.clock_s
                sitting.unclaimed_s = None if sitting.resident else self.now_s
                sitting.save()

    def _redate(self, at: At, shift_s: float) -> None:
        # What began with the run may lie a moment before its first message.
        doubtful = Q(monitor=self.monitor, journal=at.journal, from_s__gte=at.clock_s - 1)
        for table in (Sitting, Meal, Alert, BedsideTest, Clip, Observation):
            table._default_manager.filter(doubtful).update(start_s=F("start_s") + shift_s)
        for table in (Sitting, Meal):
            table._default_manager.filter(doubtful, resident=None).update(unclaimed_s=self.now_s)
        for meal in Meal.objects.filter(doubtful).order_by("from_s"):
            publish_meal(meal)


@contextmanager
def seat_records(monitor_id: int, local: LocalTime, now_s: float) -> Iterator[SeatRecords]:
    """Whatever is done to it is saved in one transaction."""
    with transaction.atomic():
        seat = SeatRecords(Monitor.objects.get(id=monitor_id), local, now_s)
        yield seat
        seat.save()
