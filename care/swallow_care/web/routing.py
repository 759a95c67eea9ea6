"""From an address to a view: who may ask, a second press of the same button, and a form that is refused."""

import hashlib
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django.http import HttpResponseBase

from swallow_care.records.database import NotFoundError
from swallow_care.web import access
from swallow_care.web.middleware import problem
from swallow_care.web.request import Request, done
from swallow_core.errors import UserError

View = Callable[..., HttpResponseBase]

ANYONE = frozenset({"anyone"})
KNOWN_DEVICE = frozenset({"known device"})
"""Locked or not."""


class Do(NamedTuple):
    view: View
    who: frozenset[str]


@dataclass
class _Submission:
    under_way: threading.Lock = field(default_factory=threading.Lock)
    led_to: str | None = None


_submissions = lru_cache(4096)(lambda digest: _Submission())
_finding_one = threading.Lock()


@dataclass(frozen=True)
class Route:
    address: str
    get: Do | None = None
    post: Mapping[str, Do] = field(default_factory=dict)
    """By the form's `action`."""
    background: bool = False

    def __call__(self, request: Request, **parts: Any) -> HttpResponseBase:
        posted = request.method == "POST"
        chosen = self.post.get(request.text("action")) if posted else self.get
        if not chosen or request.method not in ("GET", "HEAD", "POST"):
            return problem(request, 405, "That cannot be done at this address.")
        if refusal := self._refusal(request, chosen.who):
            return refusal
        if not posted:
            return chosen.view(request, **parts)
        try:
            return _once(request, lambda: chosen.view(request, **parts))
        except UserError as error:
            if isinstance(error, NotFoundError) or not self.get or request.wants_json:
                raise
            request.refused = error
            response = self.get.view(request, **parts)
            if response.status_code != 200:
                raise
            response.status_code = getattr(error, "status", 400)
            return response

    def _refusal(self, request: Request, who: frozenset[str]) -> HttpResponseBase | None:
        if who == ANYONE:
            return None
        request.staff = access.staff_of(request, active=not (self.background or "X-Background" in request.headers))
        if who == KNOWN_DEVICE and (request.staff or access.is_known_device(request)):
            return None
        if request.staff:
            return None if request.staff.role in who else problem(request, 403, "Your role does not allow this.")
        if "text/html" not in request.headers.get("Accept", ""):
            return problem(request, 401, "Log in first.")
        again = request.get_full_path() if self.get else "/"
        return done(f"/login?{urlencode({'next': again} | ({'lost': 1} if request.method == 'POST' else {}))}")


def _once(request: Request, carry_out: Callable[[], HttpResponseBase]) -> HttpResponseBase:
    """The same form, from the same showing of its page, leads where it led the first time."""
    if not request.text("once"):
        return carry_out()
    what = (request.staff and request.staff.id, request.get_full_path(), sorted(request.POST.lists()))
    with _finding_one:
        submission: _Submission = _submissions(hashlib.sha256(repr(what).encode()).digest())
    with submission.under_way:
        if submission.led_to:
            return done(submission.led_to)
        response = carry_out()
        submission.led_to = response.get("Location")
        return response
