"""The clips that wait on a monitor for its home."""

import time
from contextlib import suppress
from pathlib import Path

from swallow_daemon.clock import DAY_S
from swallow_daemon.home_link.protocol import ClipInfo
from swallow_daemon.journal.erasing import Selection


class OutgoingClips:
    """A folder with each clip's video, its strip of pictures and, written last, its description."""

    def __init__(self, state_dir: Path) -> None:
        self.folder = state_dir / "outgoing"

    def waiting(self) -> list[ClipInfo]:
        found = []
        for path in sorted(self.folder.glob("*.json")):
            with suppress(OSError, ValueError):
                found.append(ClipInfo.model_validate_json(path.read_bytes()))
        return found

    def read(self, name: str, offset: int, size: int) -> bytes:
        with (self.folder / Path(name).name).open("rb") as file:
            file.seek(offset)
            return file.read(size)

    def delete(self, clip_id: str) -> None:
        for suffix in (".json", ".mcap", ".png"):
            (self.folder / Path(clip_id + suffix).name).unlink(missing_ok=True)

    def erase(self, selection: Selection) -> None:
        for clip in self.waiting():
            if selection.covers(clip.journal, clip.middle_s):
                self.delete(clip.id)

    def delete_old(self) -> None:
        for path in self.folder.glob("*"):
            with suppress(OSError):
                if abs(time.time() - path.stat().st_mtime) > DAY_S:
                    path.unlink()
