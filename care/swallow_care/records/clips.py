"""Depth clips: their files, and what becomes of them once staff have judged them."""

import re
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from django.db import transaction
from django.db.models import QuerySet

from swallow_care.records.database import NotFoundError, state_dir
from swallow_care.records.models import Clip, Resident
from swallow_core import atomic
from swallow_core.errors import UserError
from swallow_core.labels.tables import Label, write_labels

WAITING, REVIEWED = "clips", "reviewed"
"""Folders in the state folder. The second is a data set for `swallow-model train`."""
VERDICTS = ("swallow", "other", "unsure")
MOST_WAITING = 200

_SURE = VERDICTS[:2]


def to_review() -> QuerySet[Clip]:
    return Clip.objects.filter(verdict="", resident__isnull=False).order_by("start_s")


def files_of(uid: str, folder: Path | None = None) -> list[Path]:
    folder = folder or state_dir()
    return [*folder.glob(f"{WAITING}/{uid}.*"), *folder.glob(f"{REVIEWED}/*/{uid}.*")]


def folder_of(resident: Resident) -> Path:
    """It names the person, for the check that nobody is both trained and evaluated on."""
    safe = re.fullmatch(r"\w[\w .-]*", resident.name) and len(resident.name.encode()) < 200
    return state_dir() / REVIEWED / (resident.name if safe else f"resident#{resident.id}")


def judge(uid: str, verdict: str) -> Clip:
    """A clip that staff are sure of joins the training data. A verdict can be taken back, with an empty one."""
    if verdict not in ("", *VERDICTS):
        raise UserError("Say whether it is a swallow.")
    if not (clip := Clip.objects.filter(uid=uid, resident__isnull=False, strip__isnull=False).first()):
        raise NotFoundError("This clip has expired.")
    if verdict and clip.verdict not in ("", verdict):
        raise UserError("Someone else has judged this clip otherwise, so nothing was changed.")
    if not files_of(uid):  # A backup holds no video.
        delete([clip])
        return clip
    start_s, end_s = max(clip.event_from_s, 0.2), min(clip.event_to_s, clip.seconds - 0.2)
    # Staff were shown only the middle, so nothing is claimed of the rest.
    labels = [Label(0, start_s - 0.1, "unsure"), Label(end_s + 0.1, clip.seconds, "unsure")]
    if verdict == "swallow":
        labels.append(Label(start_s, end_s, "swallow"))
    write_labels(files_of(uid)[0].with_suffix(".csv"), labels)
    clip.verdict = verdict
    clip.save()
    put_away([clip])
    return clip


def put_away(clips: Iterable[Clip]) -> None:
    """Move their files to where their owners and verdicts say, once the transaction holds."""
    targets = {
        clip.uid: folder_of(clip.resident) if clip.resident and clip.verdict in _SURE else state_dir() / WAITING
        for clip in clips
    }

    def move() -> None:
        for uid, folder in targets.items():
            # The labels go first, since a data set may hold no video without them.
            for path in sorted(files_of(uid), key=lambda path: path.suffix):
                if path.parent != folder:
                    folder.mkdir(0o700, parents=True, exist_ok=True)
                    atomic.move(path, folder / path.name)
                    _remove_if_empty(path.parent)

    transaction.on_commit(move)


def delete(clips: Iterable[Clip]) -> None:
    """The files go first, so that a crash leaves none that no row names."""
    uids = [clip.uid for clip in clips]
    for uid in uids:
        for path in files_of(uid):
            _unlink(path)
        Clip.objects.filter(uid=uid).delete()


def delete_strays(folders: Iterable[Path], older_than_s: float) -> None:
    """Files that no row names, as a restore leaves."""
    known = set(Clip.objects.values_list("uid", flat=True))
    for path in [path for folder in folders for path in folder.glob("*")]:
        with suppress(FileNotFoundError):
            stray = re.fullmatch("[0-9a-f]{32}", path.stem) and path.stem not in known
            if stray and abs(time.time() - path.stat().st_mtime) >= older_than_s:
                _unlink(path)


def _unlink(path: Path) -> None:
    path.unlink(missing_ok=True)
    _remove_if_empty(path.parent)


def _remove_if_empty(folder: Path) -> None:
    if folder.name != WAITING:
        with suppress(OSError):
            folder.rmdir()
