"""One seat, stepped by its monitor's messages. It returns what follows from them, and can be saved between any two."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from swallow_care.policy.alerts import DOWN_S, MealRules
from swallow_care.policy.bedside import Trial
from swallow_care.policy.dating import Dating, Reading
from swallow_care.policy.figures import Swallow
from swallow_care.policy.meals import Episode, MealFinder
from swallow_care.policy.seat import NO_FRAMES, NO_FRAMES_S, Seat
from swallow_daemon.clock import seconds_between
from swallow_daemon.messages import CHEWS, EVENTS, Message, happened_s, stream_origin_s

_LOST_TIME_S = 60.0  # A monitor's clock that is out by more than this across a restart cannot carry a meal over it.


class At(NamedTuple):
    """A moment at the seat, and what was counting then."""

    journal: str
    clock_s: float
    wall_s: float
    input: str
    model: str


@dataclass(frozen=True)
class SittingBegan:
    at: At


@dataclass(frozen=True)
class SittingEnded:
    at: At


@dataclass(frozen=True)
class EpisodeEnded:
    at: At
    episode: Episode


@dataclass(frozen=True)
class RuleMet:
    at: At
    rule: str


@dataclass(frozen=True)
class Outage:
    """Reported once it has lasted long enough, and again with `until_s` when it ends. Both are by the wall clock."""

    at: At
    from_s: float
    until_s: float | None
    cause: str | None


@dataclass(frozen=True)
class Redated:
    """The records from `at` on were dated wrongly."""

    at: At
    shift_s: float


Finding = SittingBegan | SittingEnded | EpisodeEnded | RuleMet | Outage | Redated


@dataclass
class Timeline:
    journal: str = ""
    input: str = ""
    model: str = ""
    commissioned: bool = False
    chewing_proven: bool = False
    boot: str | None = None
    state: str = "starting"
    detail: str | None = None
    now_s: float = 0.0
    cleared_s: float = 0.0
    occupied: bool = False
    """Whether a sitting is under way: someone has been seen or named since the seat was cleared."""
    outage_from_s: float | None = None
    outage_from_wall_s: float = 0.0
    outage_reported: bool = False
    last_run_ended_s: float | None = None
    """By the wall clock, unless the time between the two runs has been reported."""
    trial: Trial | None = None
    seat: Seat = field(default_factory=Seat)
    finder: MealFinder = field(default_factory=MealFinder)
    rules: MealRules = field(default_factory=MealRules)
    dating: Dating = field(default_factory=Dating)

    def at(self, clock_s: float) -> At:
        return At(self.journal, clock_s, self.dating.wall_s(clock_s), self.input, self.model)

    @property
    def due_s(self) -> float:
        """Until then, the passing of time alone changes nothing."""
        if self.trial:
            return self.now_s
        waits_s = [self.finder.ends_in_s(self.now_s)]
        if self.occupied or self.finder.under_way:
            waits_s.append(self.seat.clears_in_s(self.state))
        if self.outage_from_s is not None and not self.outage_reported:
            waits_s.append(self.outage_from_s + DOWN_S - self.now_s)
        return self.now_s + min(waits_s)

    def on_message(self, message: Message) -> list[Finding]:
        found = self._start_journal(message) if message["journal"] != self.journal else []
        if message["type"] == "status":
            return found + self._on_status(message)
        if message["type"] not in (CHEWS, *EVENTS):
            return found
        # Not as far as the message's own time, since the state may prove to have changed a moment before that.
        found += self.advance(message["clock_s"] - message.get("lag_s", 0)) + self.occupy()
        return found + (self._on_chews(message) if message["type"] == CHEWS else self._on_event(message))

    def on_reading(self, reading: Reading) -> list[Finding]:
        return self._redate(self.dating.on_reading(reading))

    def occupy(self) -> list[Finding]:
        if self.occupied:
            return []
        self.occupied = True
        return [SittingBegan(self.at(self.cleared_s))]

    def clear(self, *, ends_meal: bool) -> list[Finding]:
        """Whoever is seen from now on may be someone else."""
        at = self.at(self.now_s)
        found: list[Finding] = [SittingEnded(at)] if self.occupied else []
        if ends_meal and (episode := self.finder.end(self.now_s)):
            found.append(EpisodeEnded(at, episode))
        if self.trial and self.now_s < self.trial.to_s:
            self.trial.disturbed = True
        self.occupied = False
        self.cleared_s = self.now_s
        self.seat = Seat()
        self.rules = MealRules(bout_floor_s=self.now_s)
        return found

    def _start_journal(self, message: Message) -> list[Finding]:
        """Another journal has another clock, so nothing carries over."""
        found = self.clear(ends_meal=True)
        ended_s = self.dating.wall_s(self.now_s) if self.journal else None
        self.journal = message["journal"]
        self.input = message["input"]
        self.model = message.get("model", self.model)
        gap = message.get("gap")
        self.now_s = self.cleared_s = gap["clock_s"] if gap else message["clock_s"] - max(message.get("lag_s", 0), 0)
        self.finder = MealFinder()
        self.rules = MealRules()
        self.trial = self.outage_from_s = None
        self.state = "watching" if message["type"] in (CHEWS, *EVENTS) else "starting"
        self.dating.start_run(message, new_journal=True)
        self.boot = message.get("boot")
        self.last_run_ended_s = None if gap else ended_s
        return found + self._report_time_between_runs()

    def _on_status(self, status: Message) -> list[Finding]:
        found: list[Finding] = []
        if gap := status.get("gap"):
            found += self.advance(gap["clock_s"]) + self._change_to("down", None)
            found += self.advance(status["clock_s"], reporting=False)
        if self.dating.run is None and not gap:  # The first message that was followed was no status.
            self.dating.run, self.boot = status.get("run"), status.get("boot")
        if status.get("run") != self.dating.run:
            found += self._start_run(status, gap["clock_s"] if gap else self.now_s)
        found += self.advance(status["clock_s"] - status.get("lag_s", 0), reporting=not gap)
        if self.model and (status["input"], status["model"]) != (self.input, self.model):
            found += self.clear(ends_meal=True)
        self.input, self.model = status["input"], status["model"]
        self.boot = status.get("boot")
        self.commissioned = status["commissioned"]
        self.chewing_proven = status.get("chewing_proven", False)
        found += self._change_to(status["state"], status["detail"])
        if self.state in NO_FRAMES:
            found += self.advance(status["clock_s"], reporting=not gap)
        if step_s := status.get("clock_step_s"):
            found += self._redate(self.dating.on_clock_step(step_s))
        if status.get("ended"):
            found += self.advance(status["clock_s"]) + self.clear(ends_meal=True)
        return found

    def _start_run(self, status: Message, last_ended_s: float) -> list[Finding]:
        before = self.at(self.now_s)
        self.last_run_ended_s = self.dating.wall_s(last_ended_s)
        self.dating.start_run(status, new_journal=False)
        lost_s = self.dating.wall_s(self.now_s) - before.wall_s
        # A machine with no clock battery boots on its last saved time, and so seems never to have been off.
        unseen_reboot = status.get("boot") != self.boot and status["clock_s"] - last_ended_s < NO_FRAMES_S
        if not (unseen_reboot or abs(lost_s) > _LOST_TIME_S):
            return []
        return [
            EpisodeEnded(before, one.episode) if isinstance(one, EpisodeEnded) else one
            for one in self.clear(ends_meal=True)
        ]

    def _change_to(self, state: str, detail: str | None) -> list[Finding]:
        found: list[Finding] = []
        if state in NO_FRAMES and self.outage_from_s is None:
            self.outage_from_s = self.now_s
            self.outage_from_wall_s = self.dating.wall_s(self.now_s)
        elif state not in NO_FRAMES and self.outage_from_s is not None:
            found += self._end_outage(self.outage_from_s)
        if state == "paused" != self.state:
            found += self.clear(ends_meal=True)
        if state == "watching":
            found += self.occupy()
        else:
            self.rules.view_lost(self.now_s)
        self.state, self.detail = state, detail
        return found

    def advance(self, to_s: float, *, reporting: bool = True) -> list[Finding]:
        found: list[Finding] = []
        while (clears_s := self.now_s + self.seat.clears_in_s(self.state)) <= to_s:
            found += self._spend(clears_s) + self.clear(ends_meal=self.state == "no_subject")
            # In the same state it is cleared again and again, to no further effect.
            period_s = self.seat.clears_in_s(self.state)
            found += self._spend(self.now_s + math.floor((to_s - self.now_s) / period_s) * period_s)
            found += self.clear(ends_meal=self.state == "no_subject")
        found += self._spend(to_s)
        lasted = self.outage_from_s is not None and self.now_s - self.outage_from_s >= DOWN_S
        if reporting and lasted and self.state == "camera_fault" and not self.outage_reported:
            self.outage_reported = True
            found.append(Outage(self.at(self.now_s), self.outage_from_wall_s, None, self.detail))
        return found

    def _spend(self, to_s: float) -> list[Finding]:
        if to_s <= self.now_s:
            return []
        self.seat.spend(self.state, to_s - self.now_s)
        self.finder.spend(self.state, self.now_s, to_s)
        if self.trial and self.state == "watching":
            self.trial.see(self.now_s, to_s)
        self.now_s = to_s
        episode = self.finder.step(to_s)
        return [EpisodeEnded(self.at(to_s), episode)] if episode else []

    def _end_outage(self, from_s: float) -> list[Finding]:
        at = self.at(self.now_s)
        long = max(self.now_s - from_s, seconds_between(self.outage_from_wall_s, at.wall_s) or 0) > DOWN_S
        self.outage_from_s = None
        self.outage_reported = False
        if not long:
            return []
        self.last_run_ended_s = None
        return [Outage(at, self.outage_from_wall_s, at.wall_s, None)]

    def _redate(self, shift_s: float) -> list[Finding]:
        if not shift_s:
            return []
        if self.outage_from_s is not None and self.outage_from_s > self.dating.run_from_s:
            self.outage_from_wall_s += shift_s
        return [Redated(self.at(self.dating.doubtful_from_s), shift_s), *self._report_time_between_runs()]

    def _report_time_between_runs(self) -> list[Finding]:
        """That the machine had been off may only show once its clock has been set."""
        ended_s, started_s = self.last_run_ended_s, self.dating.wall_s(self.dating.run_from_s)
        if ended_s is None or (seconds_between(ended_s, started_s) or 0) <= DOWN_S:
            return []
        self.last_run_ended_s = None
        return [Outage(self.at(self.now_s), ended_s, started_s, None)]

    def _on_event(self, event: Message) -> list[Finding]:
        time_s = round(happened_s(event), 3)
        if self.trial and self.trial.holds(time_s):
            self.trial.swallows += 1
        if event["type"] != "swallow" or self._on_command(time_s):
            return []
        swallow = Swallow(time_s, event["kind"], round(event["end_s"] - event["start_s"], 2), event.get("rise_mm"))
        self.finder.swallow(swallow)
        return [RuleMet(self.at(time_s), "repeated_swallows")] if self.rules.repeated_too_often(swallow) else []

    def _on_chews(self, summary: Message) -> list[Finding]:
        found: list[Finding] = []
        origin_s = stream_origin_s(summary)
        for time_s in (round(origin_s + chew_s, 2) for chew_s in summary["chews_s"]):
            if self.trial and self.trial.holds(time_s):
                self.trial.chews += 1
            if not self._on_command(time_s):
                self.finder.chew(time_s)
                if self.chewing_proven and self.rules.chewed_too_long(time_s):
                    found.append(RuleMet(self.at(time_s), "long_chewing"))
        return found

    def _on_command(self, time_s: float) -> bool:
        """What is swallowed in a bedside test is no meal, and no cause for an alert."""
        return bool(self.trial and self.trial.kind != "check" and self.trial.holds(time_s))
