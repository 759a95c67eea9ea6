"""Whether enough new frames are arriving. It owns no clock: times are the frames' own."""

import math
from collections import deque
from itertools import pairwise

import numpy as np

from swallow_core.frames import Frame
from swallow_core.preprocessing.crops import MAX_GAP_S

BLIND = "The picture is nearly all holes: the lens is covered, or the stream has failed."
STALE = "The picture is stale: it is frozen, or repeats old frames."
TOO_FEW = "Too few frames are arriving. Check the USB cable, and the computer's load."
LOW_RATE = "The frame rate is too low to show a swallow. Use 15 frames a second or more."

_REMEMBERED_FRAMES = 128  # Four times the largest pool of frames that the SDK allows.

_BLIND_SHARE = 0.02
_BLIND_AS_LOST_S = 0.3
_BLIND_PATIENCE_S = 1.5  # A hand may be passing the lens.

# The limits are on the interval between frames that a moment taken at random falls into.
_INTERVALS_SPAN_S, _SHORTEST_SPAN_S = 4.0, 2.0
_LONGEST_INTERVAL_S, _CURED_INTERVAL_S = 0.125, 0.11

_SETTLING_S = 0.6  # A swallow whose middle is this soon after a gap is often missed.
_REPEATED_WITHIN_S = {2: 6.0, 3: 20.0}  # So many gaps within this time are a cause that lasts.
_HOLD_SPACINGS = 1.5  # Repeated gaps are over once the next is this overdue.
_SHORTEST_HOLD_S, _LONGEST_HOLD_S = 2.0, 12.0


class Delivery:
    def __init__(self) -> None:
        self.problem: str | None = None
        """A cause that lasts. A single gap is none."""
        self.reading_share = math.nan
        self.bad_frame = False
        """Whether the last frame was stale, blind or late."""
        self._checksums: deque[int] = deque(maxlen=_REMEMBERED_FRAMES)
        self._intervals: deque[tuple[float, float]] = deque()
        """Of each: when it ended, and its length times its length for each frame that the camera took."""
        self._intervals_total = 0.0
        self._gaps_s: deque[float] = deque(maxlen=max(_REPEATED_WITHIN_S))
        self._first_s: float | None = None
        self._now_s = self._admitted_s = self._sighted_s = 0.0
        self._stale_s = self._settled_s = self._gaps_over_s = -math.inf
        self._sparse = False

    @property
    def settling(self) -> bool:
        """Whether there is a gap, or has just been one."""
        return self._now_s < self._settled_s or self.bad_for_a_gap

    @property
    def bad_for_a_gap(self) -> bool:
        """Whether frames have been refused for so long that no window may span them."""
        return self._now_s - self._admitted_s > MAX_GAP_S

    def interrupt(self) -> None:
        """There is a gap that the frames do not show yet."""
        self._settled_s = self._now_s + _SETTLING_S

    def admit(self, frame: Frame) -> bool:
        """Whether the pipeline should have it. A frame that is refused counts as lost."""
        self._now_s = now_s = frame.time_s
        if self._first_s is None:
            self._first_s = self._admitted_s = self._sighted_s = now_s
        if frame.restarted:
            self._checksums.clear()
            self._gaps_s.clear()
        rows = frame.sampled_rows
        self.reading_share = np.count_nonzero(rows) / rows.size
        blind_s = 0.0
        if self.reading_share < _BLIND_SHARE:
            blind_s = now_s - self._sighted_s
            admitted = now_s == self._first_s or _BLIND_AS_LOST_S < blind_s <= _BLIND_PATIENCE_S
            self.bad_frame = True
        elif admitted := self._is_new(frame.fingerprint):
            self._note_interval(frame)
        else:
            self._stale_s = now_s
            self.bad_frame = True
        if admitted:
            if self.bad_for_a_gap:
                self._note_gap()
            self._admitted_s = now_s
        self.problem = self._judge(frame, blind_s)
        return admitted

    def _is_new(self, checksum: int) -> bool:
        if checksum in self._checksums:
            return False
        self._checksums.append(checksum)
        return True

    def _note_interval(self, frame: Frame) -> None:
        assert self._first_s is not None
        now_s, intervals = self._now_s, self._intervals
        length_s = now_s - self._sighted_s
        each_s = max(length_s / (1 + frame.skipped), frame.since_skipped_s)
        self._sighted_s = now_s
        self.bad_frame = each_s > max(_LONGEST_INTERVAL_S, 1.7 / frame.camera.fps)
        if length_s <= MAX_GAP_S:
            intervals.append((now_s, length_s * each_s))
            self._intervals_total += length_s * each_s
        while intervals and intervals[0][0] <= now_s - _INTERVALS_SPAN_S:
            self._intervals_total -= intervals.popleft()[1]
        span_s = min(max(now_s - self._first_s, _SHORTEST_SPAN_S), _INTERVALS_SPAN_S)
        typical_s = self._intervals_total / span_s
        self._sparse = typical_s > (_CURED_INTERVAL_S if self._sparse else _LONGEST_INTERVAL_S)

    def _note_gap(self) -> None:
        self.interrupt()
        self._gaps_s.append(self._now_s)
        for count, within_s in _REPEATED_WITHIN_S.items():
            gaps_s = list(self._gaps_s)[-count:]
            if len(gaps_s) == count and gaps_s[-1] - gaps_s[0] <= within_s:
                spacing_s = max(later - earlier for earlier, later in pairwise(gaps_s))
                hold_s = min(max(_HOLD_SPACINGS * spacing_s, _SHORTEST_HOLD_S), _LONGEST_HOLD_S)
                self._gaps_over_s = max(self._gaps_over_s, self._now_s + hold_s)

    def _judge(self, frame: Frame, blind_s: float) -> str | None:
        now_s = self._now_s
        if blind_s > _BLIND_PATIENCE_S:
            return BLIND
        if self._stale_s == now_s and self.bad_for_a_gap:
            return STALE
        if self._sparse and 1 / frame.camera.fps > _LONGEST_INTERVAL_S:
            return LOW_RATE
        if self._sparse or now_s < self._gaps_over_s:
            return STALE if now_s - self._stale_s < _INTERVALS_SPAN_S else TOO_FEW
        return None
