"""What every page shares: who may see it, its headers, its forms and its errors."""

import asyncio
import hmac
import logging
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from functools import cached_property
from types import TracebackType
from typing import Any, TypeVar

from tornado.web import HTTPError, create_signed_value, decode_signed_value

from swallow_core.errors import UserError
from swallow_daemon import database
from swallow_daemon.care.alerts import alerts
from swallow_daemon.care.local_time import LocalTime
from swallow_daemon.care.room import Room
from swallow_daemon.care.store import NotFoundError, Store, opened
from swallow_daemon.keys import HttpKeys, password_hash
from swallow_daemon.web.guard import Guarded, Refusal
from swallow_daemon.web.rendering import render

log = logging.getLogger(__name__)

_SESSION_DAYS = 7
_COST_OF_A_LOGIN = 100  # In requests, so about one try a second.
_Result = TypeVar("_Result")

_ORDER_WITHIN_S = 10
_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


class Page(Guarded):
    def initialize(self, room: Room) -> None:
        self.room, self.local, self.now_s = room, LocalTime(room.config.timezone), time.time()
        self._open = ExitStack()

    @cached_property
    def store(self) -> Store:
        return self._open.enter_context(opened(self.room.config.state_dir))

    def on_finish(self) -> None:
        self._open.close()

    def set_default_headers(self) -> None:
        super().set_default_headers()
        self.set_header("Content-Security-Policy", _POLICY)
        self.set_header("Cross-Origin-Resource-Policy", "same-origin")
        self.set_header("Cross-Origin-Opener-Policy", "same-origin")
        self.set_header("Referrer-Policy", "same-origin")

    def prepare(self) -> None:
        """Browsers say which site a request comes from. Another site may link here, and do nothing else."""
        request, headers = self.request, self.request.headers
        foreign = headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        foreign |= headers.get("Origin") not in (None, f"{request.protocol}://{request.host}")
        if foreign and not (request.method == "GET" and headers.get("Sec-Fetch-Dest") == "document"):
            raise Refusal(403, "Another web site may not use this page.")
        super().prepare()
        if not self.room.attached:
            raise Refusal(503, "The monitor is starting. Try again in a moment.")

    def authenticate(self, keys: HttpKeys) -> None:
        cookie = self.get_cookie(self.cookie_name)
        if not (keys.password_hash and decode_signed_value(keys.password_hash, "session", cookie, _SESSION_DAYS)):
            if self.request.method == "GET" and "text/html" in self.request.headers.get("Accept", ""):
                self.redirect("/login")
            else:
                raise Refusal(401, "Log in first.")

    @property
    def cookie_name(self) -> str:
        # Cookies do not tell ports apart, and one machine may serve several rooms.
        return f"__Host-swallowd-{self.request.host.rpartition(':')[2].encode().hex()[:32]}"

    def show(self, template: str, **values: Any) -> None:
        if "waiting" not in values:
            values["waiting"] = alerts(self.store, "acknowledged_s IS NULL")
        shared = {"room": self.room, "local": self.local, "path": self.request.path, "login": bool(self.gate.keys)}
        self.finish(render(template, **shared, **values))

    def done(self, path: str) -> None:
        self.redirect(path, status=303)

    async def order(self, action: Callable[[], _Result]) -> _Result:
        return await self.outcome(self.room.order(action), "The monitor is not responding, so nothing was changed.")

    async def outcome(self, future: "Future[_Result]", if_late: str) -> _Result:
        try:
            return await asyncio.wait_for(asyncio.wrap_future(future), _ORDER_WITHIN_S)
        except asyncio.TimeoutError:
            raise Refusal(503, if_late) from None

    def text(self, name: str) -> str:
        return self.get_body_argument(name, "")

    def number(self, name: str) -> int | None:
        if not (text := self.get_argument(name, "")):
            return None
        if not (text.isdecimal() and len(text) < 10):
            raise UserError(f"{text[:20]} is not a whole number.")
        return int(text)

    def log_exception(
        self, typ: type[BaseException] | None, value: BaseException | None, tb: TracebackType | None
    ) -> None:
        # The usual entry would put the request, with its cookie, into the system's log.
        if not isinstance(value, (UserError, HTTPError)):
            log.error("A page failed.", exc_info=value)

    def write_error(self, status_code: int, **kwargs: Any) -> None:
        error, text = kwargs.get("exc_info", [None] * 3)[1], self.cause(kwargs)
        if isinstance(error, UserError):
            self.set_status(404 if isinstance(error, NotFoundError) else 400)
            text = str(error)
        elif isinstance(error, database.FAILURES):
            text = f"The records cannot be used just now ({error}). Tell whoever looks after this monitor."
        self.finish(render("problem.html", text=text))


class Login(Page):
    def authenticate(self, keys: HttpKeys) -> None:
        """Anyone may try."""

    def get(self) -> None:
        self.finish(render("login.html", wrong=False))

    def post(self) -> None:
        self.gate.allowance(self.request.remote_ip).spend(_COST_OF_A_LOGIN)
        if not (keys := self.gate.keys):
            self.done("/")
        elif not keys.password_hash:
            raise UserError("No password has been made. An admin makes one with `swallowd tablet`.")
        elif hmac.compare_digest(password_hash(self.text("password")).encode(), keys.password_hash.encode()):
            session = create_signed_value(keys.password_hash, "session", "staff")
            self.set_cookie(
                self.cookie_name, session, expires_days=_SESSION_DAYS, secure=True, httponly=True, samesite="Lax"
            )
            self.done("/")
        else:
            self.set_status(401)
            self.finish(render("login.html", wrong=True))


class Logout(Page):
    def post(self) -> None:
        self.clear_cookie(self.cookie_name, secure=True)
        self.done("/login")
