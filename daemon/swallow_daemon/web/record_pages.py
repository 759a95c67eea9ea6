"""The pages about what is stored: residents, meals, reports and clips."""

import asyncio
import math
import tempfile
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from swallow_core.errors import UserError
from swallow_daemon.care import bedside, clips, editing, personal_data
from swallow_daemon.care.store import NotFoundError, Store, opened
from swallow_daemon.care.trends import trends
from swallow_daemon.web.page import Page
from swallow_daemon.web.report import referral_csv, referral_html

_Result = TypeVar("_Result")

_MEALS_ON_A_PAGE = 15


class _Records(Page):
    def meal_list(self, where: str, *values: object) -> dict[str, object]:
        page = self.number("page") or 0
        query = f"{where} ORDER BY start_s DESC LIMIT ? OFFSET ?"
        meals = self.store.meals(query, *values, _MEALS_ON_A_PAGE + 1, page * _MEALS_ON_A_PAGE)
        owners = {resident.id: resident for resident in self.store.residents()}
        return {
            "meals": meals[:_MEALS_ON_A_PAGE],
            "more": len(meals) > _MEALS_ON_A_PAGE,
            "page": page,
            "owners": owners,
        }

    async def aside(self, work: Callable[[Store], _Result]) -> _Result:
        """Long work gets a thread and a connection of its own, so that the live pages keep hearing."""

        def run() -> _Result:
            with opened(self.room.config.state_dir) as store:
                return work(store)

        return await asyncio.to_thread(run)

    def attach(self, name: str, content_type: str) -> None:
        self.set_header("Content-Type", content_type)
        self.set_header("Content-Disposition", f'attachment; filename="{name}"')


class Residents(_Records):
    def get(self) -> None:
        self.show("residents.html", residents=self.store.residents())

    def post(self) -> None:
        simulated = self.room.monitor.input == "simulated"
        resident = editing.add_resident(
            self.store, self.text("name"), self.text("consent"), self.now_s, simulated=simulated
        )
        editing.set_details(self.store, resident, texture=self.number("texture"), clips=bool(self.text("clips")))
        self.done(f"/residents/{resident.id}")


class OneResident(_Records):
    def get(self, number: str) -> None:
        resident = self.store.resident(int(number))
        self.show(
            "resident.html",
            resident=resident,
            found=trends(self.store, resident, self.now_s),
            tests=bedside.outcomes(self.store, resident),
            **self.meal_list("resident = ?", resident.id),
        )

    async def post(self, number: str) -> None:
        resident, action = self.store.resident(int(number)), self.text("action")
        if action == "erase":
            if editing.resident_named(self.store, self.text("name")) != resident:
                raise UserError("Nothing was erased. Type their pseudonym to confirm.")
            await self.order(partial(self.room.release, resident))
            settled = await self.order(self.room.books.settled)
            await self.outcome(settled, "Nothing was erased, because the disk is not responding. Try again.")
            text = await self.aside(lambda store: personal_data.erase(store, resident))
            self.show("erased.html", text=text)
            return
        if action == "baseline":
            editing.reset_baseline(self.store, resident, self.now_s)
        elif action == "details":
            editing.set_details(self.store, resident, texture=self.number("texture"), clips=bool(self.text("clips")))
            if not self.text("clips"):
                clips.delete_clips(self.store, "resident = ?", resident.id)
        self.done(f"/residents/{resident.id}")


class Report(_Records):
    def get(self, number: str, form: str) -> None:
        if form == "meals.csv":
            self.attach(f"resident-{int(number)}-meals.csv", "text/csv; charset=utf-8")
        write, days = referral_html if form == "report" else referral_csv, min(self.number("days") or 14, 36500)
        self.write(write(self.store, self.store.resident(int(number)), days, self.now_s, self.local))


class Export(_Records):
    async def post(self, number: str) -> None:
        resident = self.store.resident(int(number))
        with tempfile.TemporaryFile(dir=self.store.state_dir) as file:
            await self.aside(lambda store: personal_data.export(store, resident, file, self.local))
            self.attach(f"resident-{resident.id}.zip", "application/zip")
            file.seek(0)
            while block := file.read(1 << 16):
                self.write(block)
                await self.flush()


class Meals(_Records):
    def get(self) -> None:
        self.show("meals.html", **self.meal_list("1"))


class OneMeal(_Records):
    def get(self, meal_id: str) -> None:
        meal, residents = self.store.meal(meal_id), self.store.residents()
        self.show(
            "meal.html",
            meal=meal,
            record=self.store.record(meal),
            owner=next((resident for resident in residents if resident.id == meal.resident), None),
            residents=[resident for resident in residents if resident.accepts(meal.input)],
            saved=bool(self.get_query_argument("saved", "")),
        )

    def post(self, meal_id: str) -> None:
        meal, action = self.store.meal(meal_id), self.text("action")
        if action == "annotate":
            words = {"coughing": self.text("coughing"), "helped": self.text("help"), "note": self.text("note")}
            editing.annotate(self.store, meal, texture=self.number("texture"), **words)
        elif action == "reassign":
            number = self.number("resident")
            editing.reassign(self.store, meal, self.store.resident(number) if number else None)
        elif action == "split":
            try:
                minutes = float(self.text("minutes"))
            except ValueError:
                minutes = math.nan
            meal = editing.split(self.store, meal, 60 * minutes)
        self.done(f"/meals/{meal.id}?saved=1")


class Review(_Records):
    def get(self) -> None:
        query = "SELECT clips.id, start_s, name FROM clips JOIN residents ON resident = residents.id"
        self.show("review.html", clips=self.store.rows(f"{query} WHERE verdict IS NULL ORDER BY start_s"))

    def post(self) -> None:
        clips.judge(self.store, self.text("clip"), self.text("verdict"))
        self.done("/review")


class Strip(_Records):
    def get(self, clip_id: str) -> None:
        if not (rows := self.store.rows("SELECT strip FROM clips WHERE id = ? AND strip IS NOT NULL", clip_id)):
            raise NotFoundError("There is no such clip.")
        self.set_header("Content-Type", "image/png")
        self.write(rows[0][0])
