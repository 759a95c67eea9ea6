"""What a view is given, and how it answers."""

import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.core.handlers.wsgi import WSGIRequest
from django.http import HttpResponse, HttpResponseRedirect
from django.template.loader import render_to_string

from swallow_care.commissioning import progress
from swallow_care.commissioning.service import Commissioning
from swallow_care.monitors.recorder import Recorder
from swallow_care.notifications.notifier import Notifier
from swallow_care.policy.local_time import LocalTime
from swallow_care.records import alerts, database
from swallow_care.records.database import NotFoundError
from swallow_care.records.models import Monitor, StaffMember
from swallow_care.web.forms import Fields, Form
from swallow_care.web.seat_state import SeatState
from swallow_core.errors import UserError
from swallow_daemon.security.keys import HttpKeys


@dataclass
class HomeView:
    recorder: Recorder
    lone: bool
    """Whether it belongs to one monitor."""
    notifier: Notifier
    commissioning: Commissioning
    keys: HttpKeys | None = None

    @property
    def problem(self) -> str | None:
        if problem := self.recorder.problem:
            return problem
        if kept := database.damaged_copies():
            return f"The care records were damaged, and are kept as {kept[-1].name}. An admin should restore a backup."
        if failing := self.notifier.failing:
            return f"Notifications are failing, so alerts may reach nobody: {'; '.join(failing)}."
        return None

    def needs_check(self, seat: SeatState) -> bool:
        with suppress(UserError):  # The Set-up page names the cause.
            return progress.needs_check(self.commissioning.store.state, seat.monitor.uid)
        return False


class Request(WSGIRequest):
    HOME = "swallowd.home"

    def __init__(self, environ: Any) -> None:
        super().__init__(environ)
        self.home: HomeView = environ[self.HOME]
        self.config = self.home.recorder.config
        self.local = LocalTime(self.config.timezone)
        self.now_s = time.time()
        self.staff: StaffMember | None = None
        self.refused: UserError | None = None
        """Why the form that was sent is shown again."""
        self.once = uuid.uuid4().hex
        """Names this showing of the page, in its forms."""

    @property
    def who(self) -> str:
        assert self.staff
        return self.staff.name

    @property
    def wants_json(self) -> bool:
        return "application/json" in (self.content_type, self.headers.get("Accept")) or self.path.startswith("/api/")

    def may(self, roles: frozenset[str]) -> bool:
        return self.staff is not None and self.staff.role in roles

    def form(self, *actions: str, fields: Fields | None = None) -> Form:
        return Form(self, actions, fields or {})

    @cached_property
    def seats(self) -> list[SeatState]:
        connections = self.home.recorder.connections
        monitors = Monitor.objects.filter(id__in=list(connections)).defer("timeline", "position", "link")
        return sorted(
            (SeatState(one, connections[one.id], self.home.lone) for one in monitors), key=lambda seat: seat.sort_key
        )

    @cached_property
    def chosen_seat(self) -> SeatState | None:
        """The one that the address or the form names, or a lone monitor's."""
        connections = self.home.recorder.connections
        number = self.number("seat") or (next(iter(connections), None) if self.home.lone else None)
        if number is None:
            return None
        if number not in connections:
            raise NotFoundError("There is no such seat. Its monitor may have been removed.")
        monitor = Monitor.objects.defer("timeline", "position", "link").get(id=number)
        return SeatState(monitor, connections[number], self.home.lone)

    @property
    def seat(self) -> SeatState:
        if seat := self.chosen_seat or (len(self.seats) == 1 and self.seats[0]):
            return seat
        raise NotFoundError("Choose a seat first.")

    def text(self, name: str) -> str:
        return self.POST.get(name, self.GET.get(name, "")).replace("\r\n", "\n").strip()

    def number(self, name: str) -> int | None:
        if not (text := self.text(name)):
            return None
        if not (text.isdecimal() and text.isascii() and len(text) < 10):
            raise UserError(f"{text[:20]} is not a whole number.")
        return int(text)

    def page(self, template: str, /, status: int = 200, **values: Any) -> HttpResponse:
        shared = {"seat": self.chosen_seat, "alert_count": alerts.waiting().count()}
        return self.plain_page(template, status, **shared | values)

    def plain_page(self, template: str, /, status: int = 200, **values: Any) -> HttpResponse:
        """It reads nothing from the records."""
        return HttpResponse(render_to_string(template, {"request": self, "local": self.local, **values}), status=status)


def done(path: str) -> HttpResponse:
    return HttpResponseRedirect(path, status=303)
