"""Times as the home's clocks showed them. Each takes the offset of its own date."""

from dataclasses import dataclass
from datetime import datetime, timezone
from zoneinfo import ZoneInfo

from swallow_daemon.clock import EARLIEST_S


@dataclass(frozen=True)
class LocalTime:
    zone: ZoneInfo | None = None
    """None is the machine's."""

    def at(self, wall_s: float) -> datetime:
        return datetime.fromtimestamp(wall_s, timezone.utc).astimezone(self.zone)

    def words(self, wall_s: float, form: str = "%a %-d %b %Y, %H:%M %Z") -> str:
        return f"{self.at(wall_s):{form}}" if wall_s >= EARLIEST_S else "Date unknown: the clock was not set"

    def day(self, wall_s: float) -> str:
        return self.words(wall_s, "%-d %b %Y")
