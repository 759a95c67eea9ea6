"""Whether the camera's counts can be believed for one resident."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from django.db.models import Max

from swallow_care.records.models import Alert, BedsideTest, Resident
from swallow_daemon.clock import DAY_S

HOLDS_DAYS = 90


class Standing(NamedTuple):
    name: str
    """`verified`, `due`, `unverified` or `failed`. A check that is due holds no alert back."""
    title: str
    why: str = ""


def standing(resident: Resident, models: Collection[str], now_s: float) -> Standing:
    """With the models that are in use."""
    return standings([resident], models, now_s)[resident.id]


def standings(residents: Sequence[Resident], models: Collection[str], now_s: float) -> dict[int, Standing]:
    """By id."""
    checks = defaultdict(list)
    for check in decisive(*residents):
        checks[check.resident_id].append(check)
    trends = Alert.objects.filter(resident__in=residents, rule="trend")
    changed_s = dict(trends.values_list("resident").annotate(Max("start_s")))
    return {one.id: _standing(one, checks[one.id], changed_s.get(one.id, 0), models, now_s) for one in residents}


def _standing(
    resident: Resident, checks: list[BedsideTest], changed_s: float, models: Collection[str], now_s: float
) -> Standing:
    latest = {check.model: check for check in checks}
    failed = {model for model, check in latest.items() if not (check.result or {})["verified"]}
    if (failed - set(resident.verified_models)) & set(models or latest):
        why = "Their last count check failed, so their counts may be wrong, and raise no care alerts."
        return Standing("failed", "The camera cannot count for this person", why)
    if not resident.verified_models or set(models) - set(resident.verified_models):
        why = "They raise no care alerts, because the camera misses swallows in some people."
        return Standing("unverified", "Their counts are unverified", why)
    checked_s = max((check.start_s for model, check in latest.items() if model not in failed), default=None)
    if changed_s > (checked_s or 0):
        return Standing("due", "A count check is due", "Their swallowing has changed since the last. Alerts go on.")
    if checked_s is not None and now_s - checked_s > HOLDS_DAYS * DAY_S:
        return Standing("due", "A count check is due", f"The last was over {HOLDS_DAYS} days ago. Alerts go on.")
    return Standing("verified", "Verified")


def decisive(*residents: Resident) -> list[BedsideTest]:
    """The count checks that showed anything either way, oldest first."""
    checks = BedsideTest.objects.filter(resident__in=residents, kind="check", result__isnull=False)
    return [check for check in checks.order_by("start_s") if (check.result or {}).get("verified") is not None]
