"""A seat as staff are told of it."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

from swallow_care.monitors.connection import Connection
from swallow_care.records.models import Monitor
from swallow_daemon.messages import Message


class Words(NamedTuple):
    tone: str
    title: str
    text: str


_STATES = {
    "watching": Words("good", "Watching", "The throat is in view."),
    "obscured": Words("warn", "Throat hidden", "Swallows cannot be counted until it is in view again."),
    "no_subject": Words("", "Nobody in the seat", "The camera is working."),
    "paused": Words("warn", "Paused", "Nothing is being watched."),
    "starting": Words("", "Starting", "Nothing is being watched yet."),
    "camera_fault": Words("bad", "Not monitoring", ""),
    "silent": Words("bad", "Not monitoring", "The monitor is not answering. Check its power and the network."),
    "behind": Words("warn", "Catching up", "Alerts are held up until the monitor's messages have been fetched."),
}
_ACTIVITIES = {"chewing": " Chewing.", "talking": " Talking."}


def words_for(connection: Connection) -> Words:
    state, status = connection.state, connection.status or {}
    words = _STATES.get(state, _STATES["starting"])
    if state == "camera_fault":
        return words._replace(text=status["detail"])
    if state == "paused" and status.get("recording_a_volunteer"):
        return Words("warn", "Recording a volunteer", "Depth video is being kept, and nothing is counted.")
    if state == "paused" and status.get("not_recording"):
        return Words("warn", "Not recording", "Nothing is stored until this person leaves the seat.")
    if state == "paused":
        minutes = math.ceil(status.get("pause_s", 0) / 60)
        return words._replace(text=f"{words.text} It resumes by itself in {minutes} min.")
    if state == "watching":
        return words._replace(text=words.text + _ACTIVITIES.get(status["activity"], ""))
    return words


@dataclass(frozen=True)
class SeatState:
    monitor: Monitor
    connection: Connection
    lone: bool

    @property
    def status(self) -> Message:
        return self.connection.status or {}

    @property
    def state(self) -> str:
        return self.connection.state

    @property
    def words(self) -> Words:
        return words_for(self.connection)

    @property
    def input(self) -> str:
        return str(self.status.get("input", self.monitor.input))

    @property
    def problem(self) -> str | None:
        return self.status.get("journal_problem") or self.connection.problem

    @property
    def query(self) -> str:
        """What an address needs, to be about this seat."""
        return "" if self.lone else f"?seat={self.monitor.id}"

    @property
    def sort_key(self) -> list[str]:
        """Room 9 comes before room 10."""
        return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", self.monitor.name.casefold())]
