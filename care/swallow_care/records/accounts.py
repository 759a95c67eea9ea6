"""Staff's accounts, the one-time code that makes a manager, and tokens for apps."""

import hashlib
import hmac
import secrets
from contextlib import suppress

from django.contrib.auth.hashers import check_password, make_password
from django.db import transaction

from swallow_care.policy.roles import ROLES
from swallow_care.records import database
from swallow_care.records.models import StaffMember, Token
from swallow_care.records.residents import LONGEST_NAME, checked_line, one_line
from swallow_core import atomic
from swallow_core.errors import UserError
from swallow_daemon.security.keys import HttpKeys, password_hash

SHORTEST_PASSWORD, LONGEST_PASSWORD = 8, 200

_CODE_FILE = "setup-code"
_LETTERS = "abcdefghjkmnpqrstuvwxyz"  # Easy to type on a tablet, and none looks like another.


def named(name: str) -> StaffMember | None:
    return StaffMember.objects.filter(folded_name=one_line(name).casefold()).first()


def has_manager() -> bool:
    return StaffMember.objects.filter(role="manager", is_active=True).exists()


def add(name: str, role: str, password: str) -> StaffMember:
    name = checked_line(name, "A name", LONGEST_NAME)
    member = StaffMember(name=name, folded_name=name.casefold(), role=_checked_role(role))
    set_password(member, password)
    with transaction.atomic():
        if named(name):
            raise UserError(f"{name} has an account already.")
        member.save()
    return member


@transaction.atomic
def set_role(member: StaffMember, role: str, *, active: bool) -> None:
    member.role, member.is_active = _checked_role(role), active
    member.save(update_fields=["role", "is_active"])
    if not has_manager():
        raise UserError("The home needs one manager at least. Make another first.")


def set_password(member: StaffMember, password: str) -> None:
    """It also takes their PIN away, and ends their logins."""
    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
        raise UserError(f"A password takes from {SHORTEST_PASSWORD} to {LONGEST_PASSWORD} characters.")
    member.set_password(password)
    member.pin = ""


def set_pin(member: StaffMember, pin: str) -> None:
    if not (pin.isdecimal() and 4 <= len(pin) < SHORTEST_PASSWORD):
        raise UserError(f"A PIN takes from 4 to {SHORTEST_PASSWORD - 1} digits.")
    member.pin = make_password(pin)


def authenticate(name: str, secret: str, *, known_device: bool) -> StaffMember | None:
    """A PIN only unlocks a device on which someone has given a password. Each outcome takes as long."""
    member = named(name)
    stored = member and (member.pin if known_device and len(secret) < SHORTEST_PASSWORD else member.password)
    if not (member and stored):
        make_password(secret)
        return None
    return member if check_password(secret, stored) and member.is_active else None


def setup_code() -> str:
    """It stays the same until it has been used."""
    if not (path := database.state_dir() / _CODE_FILE).exists():
        atomic.write(path, "-".join("".join(secrets.choice(_LETTERS) for _ in range(4)) for _ in range(3)))
    return path.read_text()


def claim(code: str, name: str, password: str, keys: HttpKeys | None) -> StaffMember | None:
    """Make a manager, or let one back in. Until there is one, the shared password of version 0.1.0 is a code too."""
    path, accepted = database.state_dir() / _CODE_FILE, []
    with transaction.atomic():
        with suppress(FileNotFoundError):
            accepted.append(password_hash(path.read_text()))
        if keys and keys.password_hash and not StaffMember.objects.exists():
            accepted.append(keys.password_hash)
        if not any(hmac.compare_digest(password_hash(code).encode(), one.encode()) for one in accepted):
            return None
        if member := named(name):
            set_password(member, password)
            member.role, member.is_active = "manager", True
            member.save()
        else:
            member = add(name, "manager", password)
        path.unlink(missing_ok=True)
    return member


def new_token(name: str, now_s: float) -> str:
    token = secrets.token_urlsafe(32)
    Token.objects.create(name=checked_line(name, "An app's name", LONGEST_NAME), digest=_digest(token), made_s=now_s)
    return token


def app_of(token: str) -> Token | None:
    return Token.objects.filter(digest=_digest(token)).first()


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _checked_role(role: str) -> str:
    if role not in ROLES:
        raise UserError("Choose a role from the list.")
    return role
