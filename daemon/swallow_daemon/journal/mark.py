"""Detects a lost write-ahead log or a restored copy, either of which would hand out old numbers again.

The mark is a small file beside the journal, named after the last `seq`. A copy that is put in its place has another
birth time. One that is written over the folder leaves the newer mark standing. `chmod` and `chown` change neither.
"""

import ctypes
import os
import struct
from pathlib import Path

from swallow_core import atomic

_PREFIX = "journal.mark-"
_AT_FDCWD, _STATX_BTIME = -100, 0x800
_STATX_BYTES, _BTIME_OFFSET = 256, 80

_FIRST_NAME = "journal.mark"  # Version 0.1.0's, which held the id, the `seq` and its own change time.
_FIRST_SLACK_S = 5


class Mark:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._path: Path | None = None

    def vouches_for(self, journal_id: str, last_seq: int) -> bool:
        marks = list(self._folder.glob(f"{_PREFIX}*"))
        try:
            if (first := self._folder / _FIRST_NAME).exists():
                marked_id, seq, changed_s = first.read_text().split()
                original = abs(first.stat().st_ctime - float(changed_s)) < _FIRST_SLACK_S
            else:
                (path,) = marks
                marked_id, birth = path.read_text().split()
                seq, original = path.name.removeprefix(_PREFIX), birth == _birth(path)
                self._path = path
            return original and marked_id == journal_id and int(seq) <= last_seq
        except ValueError:
            return False

    def start(self, journal_id: str, last_seq: int) -> None:
        """Make this journal's mark the only one."""
        self._path = None
        with atomic.replacing(path := self._folder / f"{_PREFIX}{last_seq}") as draft:
            draft.touch(0o600)
            draft.write_text(f"{journal_id} {_birth(draft)}")
        for other in self._folder.glob(f"{_FIRST_NAME}*"):
            if other != path:
                other.unlink()
        self._path = path

    def advance(self, journal_id: str, last_seq: int) -> None:
        if self._path and self._path.exists():
            atomic.move(self._path, path := self._folder / f"{_PREFIX}{last_seq}")
            self._path = path
        else:
            self.start(journal_id, last_seq)


def _birth(path: Path) -> str:
    """When the file was made, which no copy keeps. Where the file system does not say, its inode stands in."""
    statx, answer = getattr(ctypes.CDLL(None), "statx", None), ctypes.create_string_buffer(_STATX_BYTES)
    answered = statx and statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, answer) == 0
    if answered and struct.unpack_from("I", answer)[0] & _STATX_BTIME:
        return "{}.{:09}".format(*struct.unpack_from("qI", answer, _BTIME_OFFSET))
    return f"inode-{path.stat().st_ino}"
