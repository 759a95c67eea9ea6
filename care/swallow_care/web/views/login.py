"""Logging in, locking, the first manager, and one's own password and PIN."""

import threading
from functools import lru_cache

from django.http import HttpResponse
from django.utils.http import url_has_allowed_host_and_scheme

from swallow_care.records import accounts, history
from swallow_care.web import access
from swallow_care.web.request import Request, done
from swallow_care.web.views.seats import alerts_by_seat
from swallow_core.errors import UserError
from swallow_daemon.security.token_bucket import TokenBucket

# Wrong tries: how many at once, and then how many a second.
_LIMITS = {"name at address": (5, 1 / 60), "address": (20, 1 / 10), "name": (30, 1 / 30)}
_counting = threading.Lock()


@lru_cache(8192)
def _tries(limit: str, *of: str) -> TokenBucket:
    burst, per_s = _LIMITS[limit]
    return TokenBucket(per_s, burst)


def _count_a_try(request: Request, name: str) -> list[TokenBucket]:
    """Returns what to give the try back to, if it was right."""
    address, name = request.META["REMOTE_ADDR"], " ".join(name.casefold().split())[:100]
    with _counting:
        buckets = [_tries("name at address", name, address), _tries("address", address), _tries("name", name)]
        if wait_s := max(bucket.wait_s() for bucket in buckets):
            raise TooManyTriesError(f"That was too many wrong tries. Wait {wait_s + 1:.0f} seconds.")
        for bucket in buckets:
            bucket.spend()
    return buckets


class TooManyTriesError(UserError):
    status = 429


def _forgive(buckets: list[TokenBucket]) -> None:
    with _counting:
        for bucket in buckets:
            bucket.spend(-1)


def form(request: Request) -> HttpResponse:
    """On a known device it shows each seat's state too, and names nobody."""
    if not accounts.has_manager():
        return done("/setup")
    known = access.is_known_device(request)
    return request.plain_page("login.html", known=known, rules=alerts_by_seat() if known else {})


def log_in(request: Request) -> HttpResponse:
    name, secret = request.text("name"), request.POST.get("password", "")[: accounts.LONGEST_PASSWORD + 1]
    buckets = _count_a_try(request, name)
    if not (member := accounts.authenticate(name, secret, known_device=access.is_known_device(request))):
        if wanted := accounts.named(name):  # Anything else may be a password in the wrong box.
            history.note(wanted.name, "failed to log in", f"from {request.META['REMOTE_ADDR']}")
        raise UserError("That name and password do not go together.")
    _forgive(buckets)
    access.log_in(request, member)
    history.note(member.name, "logged in", f"from {request.META['REMOTE_ADDR']}")
    following = request.text("next")
    return done(following if following.startswith("/") and url_has_allowed_host_and_scheme(following, None) else "/")


def lock(request: Request) -> HttpResponse:
    access.lock(request)
    return done("/login")


def log_out(request: Request) -> HttpResponse:
    request.session.flush()
    return done("/login")


def stay_awake(request: Request) -> HttpResponse:
    """While someone types."""
    return HttpResponse(status=204)


def setup_form(request: Request) -> HttpResponse:
    shared = bool(request.home.keys and request.home.keys.password_hash) and not accounts.has_manager()
    return request.plain_page("setup.html", first=not accounts.has_manager(), shared=shared)


def set_up(request: Request) -> HttpResponse:
    buckets = _count_a_try(request, "")
    member = accounts.claim(
        request.text("code"), request.text("name"), request.POST.get("password", ""), request.home.keys
    )
    if not member:
        raise UserError("That is not the code, or it has been used.")
    _forgive(buckets)
    access.log_in(request, member)
    history.note(member.name, "added", f"the manager {member.name}, with the one-time code")
    return done("/")


def account(request: Request) -> HttpResponse:
    return request.page("account.html")


def change_account(request: Request) -> HttpResponse:
    buckets = _count_a_try(request, request.who)
    if not (member := accounts.authenticate(request.who, request.POST.get("current", ""), known_device=False)):
        raise UserError("That is not your present password.")
    _forgive(buckets)
    if password := request.POST.get("password"):
        accounts.set_password(member, password)
    if pin := request.text("pin"):
        accounts.set_pin(member, pin)
    member.save(update_fields=["password", "pin"])
    access.log_in(request, member)
    history.note(member.name, "changed", "their own password or PIN")
    return done("/account?saved=1")
