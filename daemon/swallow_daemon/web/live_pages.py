"""The pages about this moment: Now, Aim and the bedside tests."""

from functools import partial
from typing import Any

from swallow_core.errors import UserError
from swallow_daemon.care import alerts, bedside
from swallow_daemon.care.room import TRACE_S
from swallow_daemon.web.page import Page


class Now(Page):
    def get(self) -> None:
        accepted = [resident for resident in self.store.residents() if resident.accepts(self.room.monitor.input)]
        self.show("now.html", residents=accepted)


class Seat(Page):
    async def post(self) -> None:
        number = self.number("resident")
        await self.order(partial(self.room.choose, self.store.resident(number) if number else None))
        self.done("/")


class Pause(Page):
    async def post(self) -> None:
        await self.order(partial(self.room.pause, self.text("pause") == "yes"))
        self.done("/")


class Aim(Page):
    def get(self) -> None:
        self.show("aim.html")


class Commissioning(Page):
    def get(self) -> None:
        self.show("commissioning.html")


class View(Page):
    def get(self) -> None:
        if snapshot := self.room.viewfinder.look():
            self.set_header("Content-Type", "image/jpeg")
            self.write(snapshot.jpeg)
        else:
            self.set_status(204)


class Live(Page):
    """What the pages' script asks for, several times a second."""

    def get(self) -> None:
        room, now = self.room, self.room.clock.now()
        resident, trial = room.sitting.resident, room.trial
        answer: dict[str, Any] = {
            "age_s": min(now.clock_s - room.status_s, 1e6),
            **{name: room.status.get(name) for name in ("state", "detail", "activity")},
            "problem": room.status.get("journal_problem") or room.ledger.problem,
            "pause_s": max(room.paused_until_s - now.clock_s, 0),
            "resident": resident and resident.name,
            "resident_id": resident and resident.id,
            "verified": bool(resident and resident.verified_model == room.sitting.model),
            "meal": room.sitting.meal_id,
            "alerts": list(room.books.open_alerts or ()),
            "trace": [
                (round(s - now.clock_s, 2), round(v, 2)) for s, v in list(room.trace) if now.clock_s - s < TRACE_S
            ],
            "events": [
                {
                    "ago_s": round(now.clock_s - time_s, 2),
                    "time": self.local.words(now.wall_s - now.clock_s + time_s, "%H:%M:%S"),
                    "type": message["type"],
                    "kind": message["kind"],
                }
                for time_s, message in reversed(list(room.events))
            ],
            "trial": trial
            and {
                "elapsed_s": min(now.clock_s, trial.end_s) - trial.start_s,
                "stopped": now.clock_s >= trial.end_s,
                "over": trial.over(now.clock_s),
            },
        }
        if self.get_query_argument("aim", "") and (snapshot := room.viewfinder.look()):
            answer["aim_good"], answer["advice"] = snapshot.advice
        self.write(answer)


class Tests(Page):
    def get(self) -> None:
        trial = self.room.trial
        self.show("tests.html", trial=trial, over=bool(trial and trial.over(self.room.clock.now().clock_s)))

    async def post(self) -> None:
        room, action, then = self.room, self.text("action"), "/tests"
        if action in bedside.KINDS:
            await self.order(partial(room.start_trial, action))
        elif action == "stop":
            await self.order(room.stop_trial)
        else:
            if action == "confirm":
                now, trial = room.clock.now(), room.trial
                if not (trial and trial.over(now.clock_s)) or trial.confirmed:
                    raise UserError("No finished test is waiting. It may have been saved already.")
                entered = {name: self.number(name) for name in ("swallows", "left_ml", "bites", "chews")}
                bedside.confirm(self.store, trial, now.wall_s - now.clock_s + trial.start_s, entered)
                then = f"/residents/{trial.resident.id}#tests"
            await self.order(room.drop_trial)
        self.done(then)


class Alerts(Page):
    def get(self) -> None:
        self.show("alerts.html", earlier=alerts.alerts(self.store, "acknowledged_s IS NOT NULL"))

    def post(self) -> None:
        alerts.acknowledge(self.store, self.number("alert") or 0, self.now_s)
        self.done("/" if self.text("from") == "now" else "/alerts")
