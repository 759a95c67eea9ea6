"""Recording a volunteer for the home. The loop only copies each frame, and a thread writes it."""

import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from swallow_core.errors import UserError
from swallow_core.frames import Frame
from swallow_core.recordings.room import usable_bytes
from swallow_daemon.capture.frame_ring import FrameRing
from swallow_daemon.clock import DAY_S
from swallow_daemon.home_link.protocol import RecordingProgress

_WAITING_FRAMES = 90
_LONGEST_GAP_S, _LONGEST_SILENCE_S = 2.0, 20.0
_KEPT_S = 7 * DAY_S
_NO_FRAMES = "The camera stopped sending pictures."


class Recording:
    def __init__(self, path: Path, seconds: float, far_mm: float, simulated_person: str | None) -> None:
        self.id = path.stem
        self.ended = False
        self._elapsed_s = 0.0
        self._problem = ""
        self._seconds = seconds
        self._first_s: float | None = None
        self._added_s = time.monotonic()
        self._ring = FrameRing(_WAITING_FRAMES)
        self._writer = threading.Thread(target=self._write, args=(path, far_mm, simulated_person), name="volunteer")
        self._writer.daemon = True
        self._writer.start()

    @property
    def progress(self) -> RecordingProgress:
        return RecordingProgress(
            id=self.id, under_way=self._writer.is_alive(), elapsed_s=self._elapsed_s, problem=self._problem
        )

    def add(self, frame: Frame) -> None:
        if self._first_s is None:
            self._first_s = frame.time_s
        elapsed_s = frame.time_s - self._first_s
        if not 0 <= elapsed_s - self._elapsed_s <= _LONGEST_GAP_S:
            self.end(_NO_FRAMES)
        elif elapsed_s >= self._seconds:
            self.end()
        elif self._ring.dropped:
            self.end("The disk was too slow.")
        elif not self.ended:
            self._elapsed_s, self._added_s = elapsed_s, time.monotonic()
            self._ring.put(replace(frame, give_back=None))  # The monitor gives it back, so it is copied.

    def end_if_starved(self) -> None:
        if time.monotonic() - self._added_s > _LONGEST_SILENCE_S:
            self.end(_NO_FRAMES)

    def end(self, problem: str = "") -> None:
        if not self.ended:
            self.ended, self._problem = True, problem
            self._ring.close()

    def _write(self, path: Path, far_mm: float, simulated_person: str | None) -> None:
        from swallow_core.recordings.mcap_file import RecordingWriter

        writer = None
        try:
            with ExitStack() as stack:
                while not self._ring.drained:
                    if not (frame := self._ring.get(1)):
                        continue
                    writer = writer or stack.enter_context(
                        RecordingWriter(path, frame.camera, far_mm=far_mm, simulated_person=simulated_person)
                    )
                    writer.write(frame)
                    if not usable_bytes(path.parent):
                        self.end("The disk is nearly full.")
        except (UserError, OSError) as error:
            self.end(f"It could not be written: {error}")


class VolunteerRecordings:
    """A folder of those that wait for the home, and the latest one."""

    def __init__(self, state_dir: Path) -> None:
        self.folder = state_dir / "outgoing-volunteers"
        self.latest: Recording | None = None

    def path(self, recording_id: str) -> Path:
        return self.folder / f"{RecordingProgress(id=recording_id).id}.mcap"

    def prepare(self) -> None:
        """So that no frame waits for an import or for the compiler."""
        from swallow_core.recordings.mcap_file import pack_depth  # type: ignore[attr-defined]

        self.folder.mkdir(exist_ok=True)
        pack_depth(np.zeros((2, 2), np.uint16), 1, 2, np.empty((2, 2, 2), np.uint8))

    def listed(self) -> list[RecordingProgress]:
        latest = [self.latest.progress] if self.latest else []
        others = {path.stem for path in self.folder.glob("*.mcap")} - {one.id for one in latest}
        return latest + [RecordingProgress(id=name) for name in sorted(others)]

    def delete(self, recording_id: str) -> None:
        if self.latest and self.latest.id == recording_id:
            if self.latest.progress.under_way:
                raise UserError("It is still being recorded.")
            self.latest = None
        self.path(recording_id).unlink(missing_ok=True)

    def delete_old(self) -> None:
        for path in self.folder.glob("*"):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _KEPT_S:
                    path.unlink()
