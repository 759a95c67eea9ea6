"""What a pass rests on, with 95% intervals. Nothing here says who took part."""

import math
from datetime import datetime, timezone
from importlib import metadata
from typing import Any, NamedTuple

from swallow_care.commissioning.state import Result, SiteModel

_Z = 1.96


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def share(count: int, total: int) -> Estimate:
    """With Wilson's interval."""
    if not total:
        return Estimate(0, 0, 1)
    middle = (count + _Z**2 / 2) / (total + _Z**2)
    reach = _Z * math.sqrt(count * (total - count) / total + _Z**2 / 4) / (total + _Z**2)
    return Estimate(count / total, max(middle - reach, 0), min(middle + reach, 1))


def rate(count: int, hours: float) -> Estimate:
    """With Byar's approximation to the Poisson interval."""

    def limit(events: int, z: float) -> float:
        return events * (1 - 1 / (9 * events) + z / (3 * math.sqrt(events))) ** 3 if events else 0.0

    return Estimate(count / hours, limit(count, -_Z) / hours, limit(count + 1, _Z) / hours)


def estimates(result: Result) -> dict[str, Estimate]:
    # F1 rises with the share of hits among hits, misses and false alarms, so that share's interval carries over.
    agreed = share(result.found, result.swallows + result.false_alarms)
    return {
        "recall": share(result.found, result.swallows),
        "precision": share(result.found, result.found + result.false_alarms),
        "f1": Estimate(*(2 * value / (1 + value) for value in agreed)),
        "quiet_false_alarms_an_hour": rate(result.quiet_false_alarms, result.quiet_minutes / 60),
    }


def recalls(result: Result) -> list[tuple[int, int, Estimate]]:
    """Sorted, so that the order names nobody."""
    counts = sorted((one.found, one.swallows) for one in result.each_person.values())
    return [(found, swallows, share(found, swallows)) for found, swallows in counts]


def to_share(model: SiteModel, result: Result) -> dict[str, Any]:
    counts = {"minutes", "swallows", "found", "false_alarms", "quiet_minutes", "quiet_false_alarms"}
    return {
        "format": 1,
        "swallowd": metadata.version("swallowd"),
        "month": f"{datetime.fromtimestamp(result.time_s, timezone.utc):%Y-%m}",
        "network": result.model.rpartition("-")[2],
        "trained_for_this_site": model.origin != "copied",
        **result.model_dump(include={"input", "precision", "passed", "chewing_passed", *counts}),
        "each_person": [{"found": found, "swallows": swallows} for found, swallows, _ in recalls(result)],
        "intervals": {
            name: {part: round(value, 3) for part, value in estimate._asdict().items()}
            for name, estimate in estimates(result).items()
        },
    }
