"""A form knows the values that it was opened on. So a stale one is refused, and each change has an earlier value."""

import hashlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from django.db.models import QuerySet

from swallow_care.policy import bedside
from swallow_care.policy.meals import KINDS
from swallow_care.policy.roles import ROLES
from swallow_care.records.models import BedsideTest, Entry, Meal, Resident, StaffMember
from swallow_core.errors import UserError

if TYPE_CHECKING:
    from swallow_care.web.request import Request

COUNT_TITLES = {"swallows": "Swallows", "left_ml": "Water left, in mL", "bites": "Bites", "chews": "Chews"}


class Field(NamedTuple):
    title: str
    value: str
    """As a form sends it."""
    shown: str


Fields = Mapping[str, Field]


class StaleError(UserError):
    """Someone else has changed it since the form was opened."""

    status = 409


def meal_fields(meal: Meal) -> Fields:
    fields = {
        "texture": _plain("Texture level", meal.texture),
        "coughing": _plain("Coughing", meal.coughing),
        "help": _plain("Help given", meal.help),
        "note": _plain("Note", meal.note),
    }
    if not meal.under_way:  # Until then the camera's own findings change these.
        owner = meal.resident
        fields["resident"] = Field("Whose meal", str(owner.id) if owner else "", owner.name if owner else "nobody's")
        fields["kind"] = Field("What it was", meal.kind, KINDS.get(meal.kind, ""))
        fields["length"] = _plain("Minutes", round(meal.duration_s / 60, 2))
    return fields


def resident_fields(resident: Resident) -> Fields:
    return {
        "name": _plain("Pseudonym", resident.name),
        "identifier": _plain("Identifier", resident.identifier),
        "texture": _plain("Food level", resident.texture),
        "drink_level": _plain("Drink level", resident.drink_level),
        "consent": _plain("Consent", resident.consent),
        "clips": _tick("Clips may be kept", resident.clips),
        "withdrawn": _tick("Consent withdrawn", resident.withdrawn_s is not None),
        "archived": _tick("Has left", resident.archived),
    }


def result_fields(test: BedsideTest) -> Fields:
    result = test.result or {}
    fields = {name: _plain(COUNT_TITLES[name], result.get(name)) for name in bedside.KINDS[test.kind].counts}
    return fields | {"seconds": _plain("Seconds", round(result["seconds"]) if "seconds" in result else None)}


def staff_fields(member: StaffMember) -> Fields:
    return {"role": Field("Role", member.role, ROLES[member.role]), "active": _tick("May log in", member.is_active)}


def changes(before: Fields, after: Fields) -> dict[str, tuple[str, str]]:
    """With nothing `before`, all that has been entered."""
    pairs = ((field, before.get(name, Field("", "", ""))) for name, field in after.items())
    return {new.title: (old.shown, new.shown) for new, old in pairs if new.value != old.value}


def require_fresh(request: "Request", fields: Fields, entries: QuerySet[Entry]) -> None:
    """Call it in the transaction that makes the change. `entries` are the history of the same thing."""
    opened = _opened_on(request)
    changed = [
        field for name, field in fields.items() if opened.get(name, _digest(field.value)) != _digest(field.value)
    ]
    if changed:
        last = entries.filter(action__in=("added", "changed")).order_by("id").last()
        now = "; ".join(f"{field.title}: {field.shown or 'nothing'}" for field in changed)
        raise StaleError(
            f"Nothing was saved, because {last.who if last else 'something'} has changed this since you opened it. "
            f"It now says: {now}. What you typed is still below. Check it, and save again."
        )


class Form:
    """What a template fills a form in with: what was typed if it has just been refused, or else what is stored."""

    def __init__(self, request: "Request", actions: tuple[str, ...], fields: Fields) -> None:
        self.version = " ".join(f"{name}:{_digest(field.value)}" for name, field in fields.items())
        self._request = request
        self._fields = fields
        self.refused = bool(request.refused) and request.text("action") in actions

    def value(self, name: str, default: object = "") -> str:
        stored = self._fields[name].value if name in self._fields else ""
        typed = self._request.text(name)
        # What they left alone must not undo the other person's change when they save again.
        if not self.refused or _opened_on(self._request).get(name) == _digest(typed):
            return stored or str(default)
        return typed


def _opened_on(request: "Request") -> dict[str, str]:
    return {name: digest for name, _, digest in (part.partition(":") for part in request.text("version").split())}


def _digest(value: str) -> str:
    return hashlib.sha256(value.encode()).hexdigest()[:10]


def _plain(title: str, value: object) -> Field:
    text = "" if value is None else str(value)
    return Field(title, text, text)


def _tick(title: str, ticked: bool) -> Field:
    return Field(title, "on" if ticked else "", "yes" if ticked else "no")
