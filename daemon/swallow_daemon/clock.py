"""Time for a machine whose wall clock may be wrong, and may be stepped at any moment."""

import ctypes
import time
from collections.abc import Mapping
from datetime import datetime, timezone
from typing import Any, NamedTuple

EARLIEST_S = datetime(2026, 1, 1, tzinfo=timezone.utc).timestamp()
"""A clock that reads earlier than this has not been set."""

DAY_S = 86400
STOPPED_S = 1.0
"""A loop that usually turns several times a second was stopped, if it has not turned for this long."""

_STEP_S = 2.0
_TIME_ERROR = 5
_STEADY_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


def steady_s() -> float:
    """Seconds that never step. Unlike those of `time.monotonic`, they go on while a Linux machine sleeps."""
    return time.clock_gettime(_STEADY_CLOCK)


def clock_is_synchronised() -> bool:
    # An empty request only reads the kernel's state.
    return ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(512)) not in (-1, _TIME_ERROR)


def rfc3339(wall_s: float) -> str:
    return datetime.fromtimestamp(wall_s, timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def from_rfc3339(text: str) -> float:
    return datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()


class Moment(NamedTuple):
    wall_s: float
    clock_s: float

    def fields(self) -> dict[str, object]:
        return {"time": rfc3339(self.wall_s), "clock_s": round(self.clock_s, 3)}

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> "Moment":
        return cls(from_rfc3339(fields["time"]), fields.get("clock_s", 0))


def seconds_between(earlier_s: float, later_s: float) -> float | None:
    """Of two readings of the wall clock. None if either was plainly wrong."""
    return later_s - earlier_s if EARLIEST_S <= earlier_s <= later_s else None


class Clock:
    """Keeps `clock_s`, which never steps or runs backwards, beside the wall clock.

    A step of the wall clock shows only once `step_s` has reported it, so each time is plainly before it or after.
    """

    def __init__(self) -> None:
        self._origin_s = steady_s()
        self._wall_offset_s = time.time() - steady_s()

    def now(self) -> Moment:
        now_s = steady_s()
        return Moment(now_s + self._wall_offset_s, now_s - self._origin_s)

    def carry_on_from(self, last: Moment, *, longest_s: float) -> float:
        """Only the wall clock knows how long an outage was, and it is believed up to `longest_s`.

        Returns how far that has put `clock_s` forward.
        """
        now = self.now()
        outage_s = min(seconds_between(last.wall_s, now.wall_s) or 0, longest_s)
        forward_s = max(last.clock_s + outage_s - now.clock_s, 0)
        self._origin_s -= forward_s
        return forward_s

    def step_s(self) -> float:
        """How far the wall clock has been stepped since the last call. Call it each second."""
        before_s, wall_s, after_s = steady_s(), time.time(), steady_s()
        if after_s - before_s > _STEP_S / 10:  # The process was stopped between the readings.
            return 0.0
        step_s = wall_s - after_s - self._wall_offset_s
        self._wall_offset_s += step_s
        return step_s if abs(step_s) > _STEP_S else 0.0
