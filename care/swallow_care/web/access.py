"""Who is asking. A device becomes known when someone gives a password on it, and locks when it is left idle."""

from contextlib import suppress

from swallow_care.records import database
from swallow_care.records.models import Site, StaffMember
from swallow_care.web.request import Request

_NOTED_EVERY_SHARE = 0.05  # Of the time after which it locks.


def staff_of(request: Request, *, active: bool) -> StaffMember | None:
    """`active` is false for what a page asks by itself, which must not keep it awake."""
    session, lock_after_s = request.session, request.config.care.lock_after_s
    if "staff" not in session:
        return StaffMember.objects.first() if Site.objects.filter(demo=True).exists() else None
    member = StaffMember.objects.filter(id=session["staff"], is_active=True).first()
    idle_s = abs(request.now_s - session["active_s"])
    if not member or member.get_session_auth_hash() != session["hash"] or idle_s > lock_after_s:
        return None
    if active and idle_s > _NOTED_EVERY_SHARE * lock_after_s:
        session["active_s"] = request.now_s
        with suppress(*database.FAILURES):  # With a full disk, the records can still be read.
            session.save()
        session.modified = False
    return member


def is_known_device(request: Request) -> bool:
    return "known" in request.session


def log_in(request: Request, member: StaffMember) -> None:
    request.session.cycle_key()
    request.session.update({"known": True, "staff": member.id, "active_s": request.now_s})
    request.session["hash"] = member.get_session_auth_hash()


def lock(request: Request) -> None:
    request.session.pop("staff", None)
