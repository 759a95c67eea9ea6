"""What to try next on a camera that gives no good frames, and when."""

from collections import Counter
from typing import Literal

Remedy = Literal["restart", "reset", "respawn"]

REMEDIES: tuple[Remedy, ...] = ("restart", "reset", "respawn")


class Recovery:
    """Tries the remedies in turn, ever more slowly. It owns no clock."""

    stall_s = 1.5
    backoff_s = 2.0
    longest_backoff_s = 120.0
    cured_after_s = 10.0
    """A camera may give a few frames and stall again."""

    def __init__(self) -> None:
        self.applied: Counter[Remedy] = Counter()
        self._tries = 0
        self._good_since_s: float | None = None
        self._due_s = 0.0

    @property
    def exhausted(self) -> bool:
        return self._tries > len(REMEDIES)

    @property
    def pause_s(self) -> float:
        return min(self.backoff_s * 2.0 ** min(self._tries, 20), self.longest_backoff_s)

    def good_frame(self, now_s: float) -> None:
        if self._good_since_s is None:
            self._good_since_s = now_s
        if now_s - self._good_since_s >= self.cured_after_s:
            self._tries = 0
        self._due_s = now_s + self.stall_s + (self.pause_s if self._tries else 0)

    def allow(self, now_s: float, seconds: float) -> None:
        """Nothing is tried for this long."""
        self._due_s = max(self._due_s, now_s + seconds)

    def started(self, now_s: float) -> None:
        self._due_s = now_s + self.stall_s + self.pause_s

    def due(self, now_s: float) -> bool:
        return now_s >= self._due_s

    def next_remedy(self) -> Remedy:
        remedy = REMEDIES[self._tries % len(REMEDIES)]
        self._tries, self._good_since_s = self._tries + 1, None
        self.applied[remedy] += 1
        return remedy
