"""Who viewed, changed, exported or erased what. Entries are only ever added, emptied by an erasure, or expired."""

import time
from collections.abc import Mapping

from django.db.models import Q, QuerySet

from swallow_care.records.models import Alert, Entry, Meal, Resident

ACTIONS = ("viewed", "added", "changed", "acknowledged", "exported", "erased", "logged in", "failed to log in")

Changes = Mapping[str, tuple[str, str]]
"""By what was changed: its earlier value, and its new one."""

_SAME_VIEW_S = 600.0


def note(
    who: str,
    action: str,
    subject: str,
    resident: Resident | None = None,
    changes: Changes | None = None,
    *,
    meal: Meal | None = None,
    alert: Alert | None = None,
    other: Resident | None = None,
) -> None:
    """`subject` outlasts an erasure, so it names no resident. `other` is a second one whom the changes name."""
    now_s, about = time.time(), {"who": who, "action": action, "subject": subject, "resident": resident, "meal": meal}
    if action == "viewed" and Entry.objects.filter(time_s__gt=now_s - _SAME_VIEW_S, **about).exists():
        return
    Entry.objects.create(time_s=now_s, changes=changes or {}, alert=alert, other=other, **about)


def blank(entries: QuerySet[Entry]) -> None:
    entries.update(changes={}, resident=None, other=None, meal=None, alert=None, blanked=True)


def about(resident: Resident) -> QuerySet[Entry]:
    meals, alerts = Meal.objects.filter(resident=resident), Alert.objects.filter(resident=resident)
    return Entry.objects.filter(Q(resident=resident) | Q(other=resident) | Q(meal__in=meals) | Q(alert__in=alerts))


def in_words(entry: Entry) -> str:
    return "; ".join(
        f"{title}: {old} → {new or 'nothing'}" if old else f"{title}: {new}"
        for title, (old, new) in entry.changes.items()
    )
