"""The picture and the advice that staff aim the camera by. No frame is copied while nobody looks."""

import io
import time
from dataclasses import dataclass, replace
from functools import cached_property

from swallow_core.frames import Frame
from swallow_core.geometry import Box
from swallow_core.preprocessing.finder import Sighting
from swallow_core.preprocessing.framing import FARTHEST_THROAT_MM, NEAREST_THROAT_MM
from swallow_core.preprocessing.preprocessor import Preprocessor
from swallow_core.shading import shade_frame

_WANTED_FOR_S, _EVERY_S = 3.0, 0.15
_STALE_S = 1.0
_OFF_CENTRE = 0.6  # Of the way to the picture's edge.
_ON_ITS_SIDE = " The camera is on its side, which is fine."
_WAYS_UP = ("", _ON_ITS_SIDE, " The camera is upside down, which is fine.", _ON_ITS_SIDE)


@dataclass(frozen=True)
class Snapshot:
    frame: Frame
    box: Box | None
    sighting: Sighting | None
    state: str
    problem: str | None = None
    """Why the stream is not good enough."""

    @cached_property
    def jpeg(self) -> bytes:
        """Drawn once, however many are looking."""
        from PIL import Image, ImageDraw

        grey, focal_px = shade_frame(self.frame)
        picture = Image.fromarray(grey).convert("RGB")
        if self.box and self.state != "no_subject":
            x, y = self.box.x * focal_px + picture.width / 2, self.box.y * focal_px + picture.height / 2
            half, colour = self.box.side * focal_px / 2, "#3ddc84" if self.advice[0] else "#ffb000"
            ImageDraw.Draw(picture).rectangle((x - half, y - half, x + half, y + half), outline=colour, width=2)
        picture.save(file := io.BytesIO(), "JPEG", quality=88, subsampling=0)
        return file.getvalue()

    @property
    def advice(self) -> tuple[bool, str]:
        """Whether the aim is good, and what to do."""
        sighting, camera = self.sighting, self.frame.camera
        if self.problem:
            return False, self.problem
        if self.state == "no_subject":
            return False, "Nobody is in view. Point the camera up at the throat, from about 30 cm."
        if sighting and sighting.range_mm and sighting.empty < 0.5:
            if sighting.range_mm > FARTHEST_THROAT_MM:
                return False, "Move closer."
            # Unless a throat is in view, what is so near is more likely a hand or a cup.
            if sighting.range_mm < NEAREST_THROAT_MM and self.state == "watching":
                return False, "Move further away."
            across, down = (
                2 * camera.focal_px * sighting.x / camera.width,
                2 * camera.focal_px * sighting.y / camera.height,
            )
            if max(abs(across), abs(down)) > _OFF_CENTRE:
                side = ("left", "right")[across > 0] if abs(across) > abs(down) else ("top", "bottom")[down > 0]
                return False, f"Turn the camera towards the {side} of the picture."
        if self.state != "watching":
            return False, "The throat is hidden. Move what is in the way, or move back if the picture is black."
        distance = f", {sighting.range_mm / 10:.0f} cm away" if sighting and sighting.range_mm else ""
        way_up = _WAYS_UP[sighting.turns] if sighting else ""
        return True, f"Good. The throat is in view{distance}.{way_up}"


class Viewfinder:
    def __init__(self) -> None:
        self._latest: Snapshot | None = None
        self._wanted_s = self._taken_s = -_WANTED_FOR_S

    def look(self) -> Snapshot | None:
        """Any thread may call it."""
        self._wanted_s = time.monotonic()
        return self._latest if self._wanted_s - self._taken_s < _STALE_S else None

    def clear(self) -> None:
        self._latest = None

    def offer(self, frame: Frame, preprocessor: Preprocessor, state: str, problem: str | None) -> None:
        now_s = time.monotonic()
        if now_s - self._wanted_s > _WANTED_FOR_S:
            self.clear()
        elif now_s - self._taken_s >= _EVERY_S:
            self._taken_s = now_s
            box = preprocessor.ring.crops[-1].box if preprocessor.ring.crops else None
            self._latest = Snapshot(
                replace(frame, depth=frame.depth.copy()), box, preprocessor.sighting, state, problem
            )
