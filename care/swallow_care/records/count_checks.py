"""Whether the camera's counts can be believed for one resident."""

from collections.abc import Collection
from typing import NamedTuple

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
    latest = {check.model: check for check in decisive(resident)}
    failed = {model for model, check in latest.items() if not (check.result or {})["verified"]}
    if (failed - set(resident.verified_models)) & set(models or latest):
        why = "Their last count check failed, so their counts may be wrong, and raise no care alerts."
        return Standing("failed", "The camera cannot count for this person", why)
    if not resident.verified_models or set(models) - set(resident.verified_models):
        why = "They raise no care alerts, because the camera misses swallows in some people."
        return Standing("unverified", "Their counts are unverified", why)
    checked_s = max((check.start_s for model, check in latest.items() if model not in failed), default=None)
    if Alert.objects.filter(resident=resident, rule="trend", start_s__gt=checked_s or 0).exists():
        return Standing("due", "A count check is due", "Their swallowing has changed since the last. Alerts go on.")
    if checked_s is not None and now_s - checked_s > HOLDS_DAYS * DAY_S:
        return Standing("due", "A count check is due", f"The last was over {HOLDS_DAYS} days ago. Alerts go on.")
    return Standing("verified", "Verified")


def decisive(resident: Resident) -> list[BedsideTest]:
    """The count checks that showed anything either way, oldest first."""
    checks = BedsideTest.objects.filter(resident=resident, kind="check", result__isnull=False).order_by("start_s")
    return [check for check in checks if (check.result or {}).get("verified") is not None]
