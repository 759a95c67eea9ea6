"""The one login of a home that has keys."""

import hmac
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any

from django.http import HttpResponse, HttpResponseBase

from swallow_care.web.middleware import problem
from swallow_care.web.request import Request, done
from swallow_core.errors import UserError
from swallow_daemon.security.keys import password_hash
from swallow_daemon.security.token_bucket import TokenBucket

View = Callable[..., HttpResponseBase]


def needs_login(view: View) -> View:
    @wraps(view)
    def checked(request: Request, **parts: Any) -> HttpResponseBase:
        keys = request.home.keys
        if not keys or (keys.password_hash and request.session.get("password") == keys.password_hash):
            return view(request, **parts)
        if request.method == "GET" and "text/html" in request.headers.get("Accept", ""):
            return done("/login")
        return problem(request, 401, "Log in first.")

    return checked


@lru_cache(1024)
def _tries_of(address: str) -> TokenBucket:
    return TokenBucket(per_s=1, burst=3)


def login(request: Request) -> HttpResponse:
    if not (keys := request.home.keys):
        return done("/")
    if request.method != "POST":
        return request.plain_page("login.html", wrong=False)
    if not keys.password_hash:
        raise UserError("No password has been made. An admin makes one with `swallowd tablet`.")
    if (tries := _tries_of(request.META["REMOTE_ADDR"])).wait_s():
        return problem(request, 429, "That was too many tries. Wait a moment.")
    tries.spend()
    if not hmac.compare_digest(password_hash(request.text("password")).encode(), keys.password_hash.encode()):
        return request.plain_page("login.html", 401, wrong=True)
    request.session.cycle_key()
    request.session["password"] = keys.password_hash
    return done("/")


def logout(request: Request) -> HttpResponse:
    request.session.flush()
    return done("/login")
