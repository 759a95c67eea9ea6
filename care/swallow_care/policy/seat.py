"""When the person in front of the camera may no longer be the one who was there."""

import math
from dataclasses import dataclass

from swallow_daemon.messages import EMPTY_SEAT_S

NO_FRAMES = ("down", "starting", "camera_fault")
"""The states in which nothing is monitored. `down` stands for a gap in the messages."""
NO_FRAMES_S = 10.0

_UNSEEN_S = 90.0  # Behind a blocked view, people may have changed places.
_SETTLED_S = 3.0  # A shorter glimpse of a throat may be someone passing.


@dataclass
class Seat:
    empty_s: float = 0.0
    unseen_s: float = 0.0
    no_frames_s: float = 0.0
    seen_s: float = 0.0

    def clears_in_s(self, state: str) -> float:
        """How long `state` may go on before the name is cleared."""
        if state in ("watching", "paused"):  # A pause clears it as it begins.
            return math.inf
        limits_s = [_UNSEEN_S - self.unseen_s]
        if state == "no_subject":
            limits_s.append(EMPTY_SEAT_S - self.empty_s)
        if state in NO_FRAMES:
            limits_s.append(NO_FRAMES_S - self.no_frames_s)
        return max(min(limits_s), 0)

    def spend(self, state: str, seconds: float) -> None:
        self.no_frames_s = self.no_frames_s + seconds if state in NO_FRAMES else 0.0
        if state == "watching":
            self.seen_s += seconds
            if self.seen_s >= _SETTLED_S:
                self.empty_s = self.unseen_s = 0.0
        elif state != "paused":
            self.seen_s = 0.0
            self.unseen_s += seconds
            if state == "no_subject":
                self.empty_s += seconds
