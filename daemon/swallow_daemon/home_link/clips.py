"""Short depth clips of detections and near misses. They are taken only while the home asks for them."""

import logging
import math
import threading
import uuid
from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from swallow_core import atomic
from swallow_core.frames import Frame
from swallow_core.preprocessing.crops import Crop
from swallow_core.recordings.room import usable_bytes
from swallow_core.shading import shade_crop
from swallow_daemon.home_link.outgoing import OutgoingClips
from swallow_daemon.home_link.protocol import ClipInfo

log = logging.getLogger(__name__)

_FPS = 15
_SHOWN_S = (1.1, 2.4)  # On either side of the middle: at least, and for the slowest swallow.
_MARGIN_S = 0.7  # Stored beyond what is shown.
_EVERY_S = 20.0


@dataclass(frozen=True)
class ClipRequest:
    why: str
    """`detection` or `near miss`."""
    start_s: float
    end_s: float
    """In the stream."""
    journal: str
    origin_s: float
    """Where second 0 of the stream lies on the journal's clock."""
    simulated_person: str | None
    far_mm: float

    @property
    def middle_s(self) -> float:
        return (self.start_s + self.end_s) / 2

    @property
    def shown_s(self) -> float:
        return min(max((self.end_s - self.start_s) / 2 + 0.15, _SHOWN_S[0]), _SHOWN_S[1])

    @property
    def stored_s(self) -> float:
        return self.shown_s + _MARGIN_S


class ClipRecorder:
    """Holds the last seconds in memory only while it is fed, and writes on a thread of its own."""

    def __init__(self, outgoing: OutgoingClips) -> None:
        self._folder = outgoing.folder
        frames_kept = int((2 * (_SHOWN_S[1] + _MARGIN_S) + 0.6) * _FPS)
        self._recent: deque[tuple[Frame, Crop | None]] = deque(maxlen=frames_kept)
        self._request: ClipRequest | None = None
        self._taken_s = -math.inf
        self._writer = threading.Thread()

    def clear(self) -> None:
        self._recent.clear()
        self._request = None

    def request(self, request: ClipRequest) -> None:
        """A near miss gives way to the detection that it turns out to be."""
        if self._request is None:
            if abs(request.middle_s - self._taken_s) >= _EVERY_S:
                self._request = request
        elif (self._request.why, request.why) == ("near miss", "detection"):
            self._request = request

    def add(self, frame: Frame, crop: Crop | None) -> None:
        if self._recent and frame.time_s - self._recent[-1][0].time_s < 0.8 / _FPS:
            return
        crop = crop and replace(crop, depth_mm=crop.depth_mm.copy(), seen=crop.seen.copy())
        self._recent.append((replace(frame, depth=frame.depth.copy()), crop))
        request = self._request
        if request and frame.time_s >= request.middle_s + request.stored_s:
            self._request = None
            moments = [pair for pair in self._recent if pair[0].time_s >= request.middle_s - request.stored_s]
            if moments[0][0].time_s <= request.middle_s - request.shown_s and not self._writer.is_alive():
                self._taken_s = request.middle_s
                self._writer = threading.Thread(target=self._save, args=(request, moments), name="clip")
                self._writer.start()

    def _save(self, request: ClipRequest, moments: list[tuple[Frame, Crop | None]]) -> None:
        from PIL import Image

        from swallow_core.recordings.mcap_file import RecordingWriter

        first = moments[0][0]
        shown = [crop for frame, crop in moments if crop and abs(frame.time_s - request.middle_s) <= request.shown_s]
        info = ClipInfo(
            id=uuid.uuid4().hex,
            why=request.why,
            journal=request.journal,
            begins_s=request.origin_s + first.time_s,
            from_s=request.start_s - first.time_s,
            to_s=request.end_s - first.time_s,
            seconds=moments[-1][0].time_s - first.time_s,
        )
        try:
            self._folder.mkdir(exist_ok=True)
            if not shown or not usable_bytes(self._folder):
                return
            camera = replace(first.camera, fps=min(first.camera.fps, _FPS))
            with RecordingWriter(
                self._folder / f"{info.id}.mcap",
                camera,
                far_mm=request.far_mm,
                simulated_person=request.simulated_person,
                picked_by_model=True,
            ) as writer:
                for frame, _ in moments:
                    writer.write(frame)
            strip = Image.fromarray(np.hstack([shade_crop(crop) for crop in shown]))
            strip.save(self._folder / f"{info.id}.png", compress_level=3)
            atomic.write(self._folder / f"{info.id}.json", info.model_dump_json())
        except OSError as error:
            log.error("A clip could not be kept: %s", error)
