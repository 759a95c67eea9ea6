"""A live RealSense camera.

The SDK can hold the GIL for 15 s and can hang when it stops, so it runs in a child process that can be killed.
"""

import logging
import math
import sys
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from swallow_core.errors import UserError
from swallow_core.frames import Camera, Frame
from swallow_core.preprocessing.crops import MAX_GAP_S
from swallow_daemon.capture.camera_child import CameraChild
from swallow_daemon.capture.camera_process import Pace
from swallow_daemon.capture.live import LiveSource
from swallow_daemon.capture.recovery import Recovery, Remedy
from swallow_daemon.clock import steady_s

log = logging.getLogger(__name__)

_POLL_S = 0.3
_LONGEST_BATCH_S = 0.21
_STARTS_FOR_A_PROCESS = 10  # The SDK has been known to leak at each one.
_TRYING = {"restart": "Restarting the stream", "reset": "Resetting the camera", "respawn": "Starting a new process"}


class RealSense(LiveSource):
    input = "live"

    command: Sequence[str] = (sys.executable, "-m", "swallow_daemon.capture.camera_process")
    start_within_s = 15.0

    def __init__(self, *, serial: str | None, width: int, height: int, fps: int, chosen: Path | None = None) -> None:
        super().__init__()
        if sys.platform != "linux":
            raise UserError("A live camera needs Linux. Recordings and the simulator work anywhere.")
        self._batch_frames = math.ceil(_LONGEST_BATCH_S * fps)
        self._request: dict[str, Any] = {
            "serial": serial,
            "width": width,
            "height": height,
            "fps": fps,
            # One batch is being filled while another is in use.
            "usual_slots": 2 * self._batch_frames + 2,
        }
        self._request["chosen"] = chosen and str(chosen.resolve())
        self.recovery = Recovery()
        self.facts: dict[str, str] = {}
        """What the camera and the SDK say of themselves."""
        self.pid: int | None = None
        self.camera = Camera()
        self._origin_s: float | None = None
        self._distrusted_until_s = -math.inf
        self._restarted = False

    def frames(self) -> Generator[Frame, None, None]:
        remedy: Remedy | None = None
        while not self._stopped.is_set():
            request = {**self._request, "reset": remedy == "reset"}
            with closing(CameraChild(self.command, request, self.lends + request["usual_slots"])) as child:
                self.pid = child.pid
                remedy = yield from self._serve(child)
            if not remedy:
                if self._stopped.wait(self.recovery.pause_s / 4):
                    return
                remedy = self._next_remedy()

    def _serve(self, child: CameraChild) -> Generator[Frame, None, Remedy | None]:
        """Returns a remedy that this process cannot apply, or None if it has ended."""
        recovery, starts, starting, heard_s = self.recovery, 0, True, steady_s()
        recovery.allow(heard_s, self.start_within_s)
        while not self._stopped.is_set():
            if (notes := child.notes(_POLL_S)) is None:
                self._report(self.problem or "The camera's process has ended.")
                break
            for note in notes:
                heard_s = steady_s()
                if "frames" in note:
                    yield from self._lend(note["frames"], child)
                else:
                    self._take_note(note, heard_s)
                    if "camera" in note:
                        starts, starting = starts + 1, False
            now_s = steady_s()
            if not notes and not starting and now_s - heard_s >= recovery.stall_s:
                self._report("The camera has stopped sending frames.")
            # While notes are waiting, it is this thread that was held up and not the camera.
            if (self.problem or self.bad_frames or not notes) and recovery.due(now_s):
                if starting:
                    self._report("The camera does not start.")
                remedy = self._next_remedy()
                if remedy == "respawn" or starting or starts >= _STARTS_FOR_A_PROCESS:
                    return remedy
                child.tell(remedy=remedy)
                starting = True
                recovery.allow(now_s, self.start_within_s)
        return None

    def _lend(self, notes: list[dict[str, Any]], child: CameraChild) -> Iterator[Frame]:
        for note in notes:
            if frame := self._checked(note, child):
                yield frame
            if not (frame and frame.give_back):
                child.given_back.append(note["slot"])
        child.tell(taken=len(notes), free=child.free_slots(), pace=self._pace())

    def _pace(self) -> Pace:
        if self.problem or self._origin_s is None:
            return Pace()
        shortest_gap_s, windows = self.demand
        # In a short ring, a batch would look like a backlog.
        if windows and windows[0] <= _LONGEST_BATCH_S and self.lends >= 4 * self._batch_frames:
            return Pace(windows[0], self._origin_s + windows[1], shortest_gap_s)
        return Pace(shortest_gap_s=shortest_gap_s)

    def _checked(self, note: dict[str, Any], child: CameraChild) -> Frame | None:
        arrived_s = note["arrived_s"]
        self._origin_s = self._origin_s or arrived_s
        depth, time_s = child.slots[note["slot"]], arrived_s - self._origin_s
        give_back = partial(child.given_back.append, note["slot"]) if self.lends else None
        frame = Frame(depth, time_s, self.camera, restarted=self._restarted, give_back=give_back, **note["missing"])
        if note["counter_reset"]:
            # It points to a fault on the bus, so a gap is left that no window spans.
            self._report("The camera's frame counter has started over.")
            self._distrusted_until_s = arrived_s + 1.2 * MAX_GAP_S
        if arrived_s < self._distrusted_until_s:
            return None
        if self.problem:
            log.info("The camera is sending frames again.")
        self.problem, self._restarted = None, False
        if not self.bad_frames:
            self.recovery.good_frame(arrived_s)
        return frame

    def _take_note(self, note: dict[str, Any], now_s: float) -> None:
        if "fatal" in note:
            raise UserError(note["fatal"])
        self.serials = note.get("serials", [])
        if "notice" in note:
            log.warning("The camera says: %s", note["notice"])
        elif "metadata" in note:
            self.facts = self.facts | {"metadata": "yes" if note["metadata"] else "no"}
        elif "camera" in note:
            self.camera, self.facts = Camera(**note["camera"]), note["facts"]
            self.recovery.started(now_s)
            self._restarted = True
            log.info("Camera: %s", ", ".join(f"{fact} {value}" for fact, value in self.facts.items() if value))
            if self.facts["usb"].startswith("2"):
                log.warning("The camera is on USB 2, where it may drop frames. Use a USB 3 port and cable.")
        else:
            self._report(note.get("waiting") or note["problem"])
            self.recovery.allow(now_s, self.start_within_s * ("waiting" in note))

    def _next_remedy(self) -> Remedy:
        remedy = self.recovery.next_remedy()
        log.warning("%s.", _TRYING[remedy])
        if self.recovery.exhausted:
            log.error("Nothing has cured the camera. Unplug it for ten seconds, or switch its hub off and on.")
        return remedy

    def _report(self, problem: str) -> None:
        if problem != self.problem:
            log.error("%s", problem)
        self.problem = problem
