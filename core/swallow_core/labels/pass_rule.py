"""How much evidence a pass needs, and how good a model must be on it."""

from collections.abc import Mapping, Sequence

MIN_PEOPLE = 3
MIN_SWALLOWS = 50
MIN_SWALLOWS_EACH = 5
QUIET_MINUTES = 20
MIN_MINUTES_EACH = 1  # Of rest, of talking and of chewing.

MARK_MARGIN_S = 0.6
"""On either side of a mark, this much counts as swallowing."""

MIN_F1 = 0.85
MIN_RECALL_EACH = 0.8
MAX_QUIET_ALARMS = 2  # In QUIET_MINUTES.


def lacking(swallows_of_each: Sequence[int], quiet_minutes: Mapping[str, float]) -> list[str]:
    """`quiet_minutes` is the watched time without swallowing, by activity."""
    missing = []
    if (count := sum(swallows >= MIN_SWALLOWS_EACH for swallows in swallows_of_each)) < MIN_PEOPLE:
        missing.append(
            f"continuous video of {MIN_PEOPLE} people with {MIN_SWALLOWS_EACH} swallows each; there are {count}"
        )
    if (swallows := sum(swallows_of_each)) < MIN_SWALLOWS:
        missing.append(f"{MIN_SWALLOWS} swallows in view; there are {swallows}")
    if (minutes := sum(quiet_minutes.values())) < QUIET_MINUTES:
        missing.append(f"{QUIET_MINUTES} watched minutes without swallowing; there are {minutes:.1f}")
    for activity in ("rest", "talking", "chewing"):
        if quiet_minutes.get(activity, 0) < MIN_MINUTES_EACH:
            missing.append(f"{MIN_MINUTES_EACH} watched minute labelled {activity}")
    return missing
