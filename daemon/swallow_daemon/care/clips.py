"""Short depth clips of detections and near misses, and what becomes of them once staff have judged them."""

import io
import logging
import math
import re
import shutil
import threading
import time
import uuid
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from swallow_core import atomic
from swallow_core.crops import Crop
from swallow_core.errors import UserError
from swallow_core.frames import Frame
from swallow_core.labels import Label, write_labels
from swallow_core.shading import shade_crop
from swallow_daemon.care.store import NotFoundError, Resident, Store, opened
from swallow_kernels.jit import U8

log = logging.getLogger(__name__)

WAITING, REVIEWED = "clips", "reviewed"
"""Folders in the state folder. The second is a data set for `swallow-model train`."""
STRIP_FPS = 15
VERDICTS = ("swallow", "other", "unsure")

_SHOWN_S = (1.1, 2.4)  # On either side of the middle: at least, and for the slowest swallow.
_MARGIN_S = 0.7  # Stored beyond what is shown.
_EVERY_S = 20.0
_MOST_WAITING = 200
_SPARE_BYTES = 1 << 30


@dataclass(frozen=True)
class Wish:
    why: str
    """`detection` or `near miss`."""
    start_s: float
    end_s: float
    """In the stream."""
    wall_s: float
    resident: Resident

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

    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir
        self._recent: deque[tuple[Frame, Crop | None]] = deque(
            maxlen=int((2 * (_SHOWN_S[1] + _MARGIN_S) + 0.6) * STRIP_FPS)
        )
        self._wish: Wish | None = None
        self._taken_s = -math.inf
        self._writer = threading.Thread()

    def clear(self) -> None:
        self._recent.clear()
        self._wish = None

    def wish(self, wish: Wish) -> None:
        """A near miss gives way to the detection that it turns out to be."""
        due = abs(wish.middle_s - self._taken_s) >= _EVERY_S
        if self._wish.why != wish.why == "detection" if self._wish else due:
            self._wish = wish

    def add(self, frame: Frame, crop: Crop | None, simulated_person: str | None) -> None:
        if self._recent and frame.time_s - self._recent[-1][0].time_s < 0.8 / STRIP_FPS:
            return
        crop = crop and replace(crop, depth_mm=crop.depth_mm.copy(), seen=crop.seen.copy())
        self._recent.append((replace(frame, depth=frame.depth.copy()), crop))
        if (wish := self._wish) and frame.time_s >= wish.middle_s + wish.stored_s:
            self._wish = None
            moments = [pair for pair in self._recent if pair[0].time_s >= wish.middle_s - wish.stored_s]
            if moments[0][0].time_s <= wish.middle_s - wish.shown_s and not self._writer.is_alive():
                self._taken_s = wish.middle_s
                self._writer = threading.Thread(target=self._save, args=(wish, moments, simulated_person), name="clip")
                self._writer.start()

    def _save(self, wish: Wish, moments: list[tuple[Frame, Crop | None]], simulated_person: str | None) -> None:
        from swallow_core.recordings.matroska import Header, MatroskaWriter

        name, first = uuid.uuid4().hex, moments[0][0]
        path = Path(WAITING, f"{name}.mkv")
        shown = [
            shade_crop(crop) for frame, crop in moments if crop and abs(frame.time_s - wish.middle_s) <= wish.shown_s
        ]
        try:
            with opened(self._state_dir) as store:
                waiting = store.rows("SELECT count(*) FROM clips WHERE verdict IS NULL")[0][0]
                if not shown or waiting >= _MOST_WAITING or shutil.disk_usage(self._state_dir).free < _SPARE_BYTES:
                    return
                (self._state_dir / WAITING).mkdir(exist_ok=True)
                camera = replace(first.camera, fps=min(first.camera.fps, STRIP_FPS))
                header = Header(camera=camera, simulated_person=simulated_person, picked_by_model=True)
                with MatroskaWriter(self._state_dir / path, header) as writer:
                    for frame, _ in moments:
                        writer.write(frame)
                times_s = (time_s - first.time_s for time_s in (wish.start_s, wish.end_s, moments[-1][0].time_s))
                # Consent may have been withdrawn meanwhile.
                if store.write(
                    "INSERT INTO clips SELECT ?, id, ?, ?, ?, ?, ?, NULL, ?, ? FROM residents WHERE id = ? AND clips",
                    *(name, wish.wall_s, wish.why, *times_s, str(path), _png(np.hstack(shown)), wish.resident.id),
                ):
                    return
        except (UserError, OSError) as error:
            log.error("A clip could not be kept: %s", error)
        (self._state_dir / path).unlink(missing_ok=True)


def judge(store: Store, clip_id: str, verdict: str) -> None:
    """A clip that staff are sure of joins the training data, and any other is deleted."""
    if verdict not in VERDICTS:
        raise UserError("Say whether it is a swallow.")
    if not (rows := store.rows("SELECT * FROM clips WHERE id = ? AND verdict IS NULL", clip_id)):
        raise NotFoundError("This clip has expired, or has been reviewed already.")
    if verdict == "unsure":
        delete_clips(store, "id = ?", clip_id)
        return
    clip, resident = rows[0], store.resident(rows[0]["resident"])
    # The folder names the person for the check that nobody is both trained and evaluated on.
    safe = re.fullmatch(r"\w[\w .-]*", resident.name) and len(resident.name.encode()) < 200
    path = Path(REVIEWED, resident.name if safe else f"resident#{resident.id}", f"{clip_id}.mkv")
    (store.state_dir / path).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    start_s, end_s = max(clip["from_s"], 0.2), min(clip["to_s"], clip["seconds"] - 0.2)
    # Staff were shown only the middle, so nothing is claimed of the rest.
    labels = [Label(0, start_s - 0.1, "unsure"), Label(end_s + 0.1, clip["seconds"], "unsure")]
    labels += [Label(start_s, end_s, "swallow")] * (verdict == "swallow")
    write_labels(store.state_dir / path.with_suffix(".csv"), labels)
    try:
        atomic.move(store.state_dir / clip["path"], store.state_dir / path)
    except FileNotFoundError:
        delete_clips(store, "id = ?", clip_id)
        raise NotFoundError("This clip's video is gone, as it is after a restore.") from None
    store.write("UPDATE clips SET verdict = ?, path = ?, strip = NULL WHERE id = ?", verdict, str(path), clip_id)


def delete_clips(store: Store, where: str, *values: object) -> None:
    for (path,) in store.rows(f"SELECT path FROM clips WHERE {where}", *values):
        _unlink(store.state_dir / path)
    store.write(f"DELETE FROM clips WHERE {where}", *values)


def sweep(store: Store, *, spare_s: float) -> None:
    """Delete the files that no row names, as a crash or a restore leaves, unless they may be being written."""
    known = {row[0] for row in store.rows("SELECT id FROM clips")}
    for path in [*store.state_dir.glob(f"{WAITING}/*"), *store.state_dir.glob(f"{REVIEWED}/*/*")]:
        with suppress(FileNotFoundError):
            ours = re.fullmatch("[0-9a-f]{32}", path.stem)
            if ours and path.stem not in known and abs(time.time() - path.stat().st_mtime) >= spare_s:
                _unlink(path)


def _unlink(path: Path) -> None:
    for suffix in (".mkv", ".csv"):
        path.with_suffix(suffix).unlink(missing_ok=True)
    if path.parent.name != WAITING:
        with suppress(OSError):  # It holds others.
            path.parent.rmdir()


def _png(picture: U8) -> bytes:
    from PIL import Image

    Image.fromarray(picture).save(file := io.BytesIO(), "PNG", compress_level=3)
    return file.getvalue()
