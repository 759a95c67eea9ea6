"""Times as the home's clocks showed them. Each takes the offset of its own date."""

import re
from dataclasses import dataclass
from datetime import datetime, timezone
from zoneinfo import ZoneInfo

from pydantic import TypeAdapter

from swallow_core.errors import UserError
from swallow_daemon.clock import EARLIEST_S

_DATETIME = TypeAdapter(datetime)


@dataclass(frozen=True)
class LocalTime:
    zone: ZoneInfo | None = None
    """None is the machine's."""

    def at(self, wall_s: float) -> datetime:
        return datetime.fromtimestamp(wall_s, timezone.utc).astimezone(self.zone)

    def words(self, wall_s: float, form: str = "%a %-d %b %Y, %H:%M %Z") -> str:
        return f"{self.at(wall_s):{form}}" if wall_s >= EARLIEST_S else "Date unknown: the clock was not set"

    def parse(self, text: str) -> float:
        """A date means its local midnight, and a time without an offset is local."""
        # In an address, an offset's + arrives as a space.
        text = re.sub(r"(?<=:\d\d)((?:\.\d+)?) (?=\d\d:?\d\d$)", r"\1+", text.strip())
        try:
            if not re.match(r"\d{4}-\d\d-\d\d", text):
                raise ValueError
            moment = _DATETIME.validate_python(text)
            return (moment if moment.tzinfo else moment.replace(tzinfo=self.zone)).timestamp()
        except (ValueError, OverflowError, OSError):
            raise UserError("Write a date as 2027-01-31, or a time as 2027-01-31T12:00:00Z.") from None

    def day(self, wall_s: float) -> str:
        return self.words(wall_s, "%-d %b %Y")
