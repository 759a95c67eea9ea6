"""From a monitor's own clock to the time of day. The home's wall clock decides, so monitors need not agree."""

from dataclasses import dataclass
from typing import NamedTuple

from swallow_daemon.clock import EARLIEST_S, from_rfc3339
from swallow_daemon.messages import Message

_STEP_S = 2.0
_DRIFT = 200e-6  # Two quartz clocks differ by less than this.
_TRUSTED_AFTER_S = 3600.0


class Reading(NamedTuple):
    """A monitor's clock and the home's, read at one moment."""

    journal: str
    run: str
    clock_s: float
    wall_s: float
    synchronised: bool
    """Whether a time server is keeping the home's clock."""

    @property
    def offset_s(self) -> float:
        return self.wall_s - self.clock_s


@dataclass
class Dating:
    """Within one run of a monitor its clock is steady, so one offset dates the whole run."""

    offset_s: float | None = None
    run: str | None = None
    run_from_s: float = 0.0
    doubtful_from_s: float = 0.0
    """From here on, records were dated by an offset that may yet prove wrong."""
    read_s: float | None = None
    """When this run's clock was last read."""
    reading: Reading | None = None

    def wall_s(self, clock_s: float) -> float:
        return clock_s + (self.offset_s or 0)

    def clock_s(self, wall_s: float) -> float:
        return wall_s - (self.offset_s or 0)

    def start_run(self, message: Message, *, new_journal: bool) -> None:
        """A run that was never read keeps the last offset, since the monitor's clock counts its own outages."""
        self.run = message.get("run")
        self.run_from_s = self.doubtful_from_s = message["clock_s"]
        self.read_s = None
        reading = self.reading
        if reading and reading.journal == message["journal"] and (reading.run == self.run or new_journal):
            self.offset_s = reading.offset_s
            self.read_s = reading.clock_s if reading.run == self.run else None
        elif new_journal:
            self.offset_s = from_rfc3339(message["time"]) - message["clock_s"]

    def on_reading(self, reading: Reading) -> float:
        """Returns how far the doubtful records must move."""
        self.reading = reading
        if reading.run != self.run or self.offset_s is None:
            return 0.0
        shift_s = reading.offset_s - self.offset_s
        drift_s = _DRIFT * abs(reading.clock_s - (self.read_s or reading.clock_s))
        self.offset_s = reading.offset_s
        self.read_s = reading.clock_s
        if abs(shift_s) > _STEP_S + drift_s and reading.wall_s >= EARLIEST_S:
            return shift_s
        # A clock that a time server has been keeping was right, whatever it is stepped to later.
        if reading.synchronised and reading.clock_s - self.run_from_s > _TRUSTED_AFTER_S:
            self.doubtful_from_s = reading.clock_s
        return 0.0

    def on_clock_step(self, step_s: float) -> float:
        """The monitor's wall clock counts only where the home never read this run's."""
        if self.read_s is not None or self.offset_s is None:
            return 0.0
        self.offset_s += step_s
        return step_s
