"""The one file that the page exports for training on another computer: `volunteers/`, and maybe `model/`."""

import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from swallow_core import atomic
from swallow_core.digests import digest_of
from swallow_core.errors import UserError
from swallow_core.recordings.room import require_room
from swallow_export.model.archive import ZIP_ERRORS


@contextmanager
def unpacked(kit: Path, cache: Path) -> Iterator[Path]:
    """The folder shows people. It is kept only if the work is cut short, so that it can be resumed."""
    folder = cache / "unpacked" / digest_of([kit])[:16]
    folder.parent.mkdir(0o700, parents=True, exist_ok=True)
    try:
        with zipfile.ZipFile(kit) as archive:
            if not any(name.startswith("volunteers/") for name in archive.namelist()):
                raise UserError(f"{kit} is not the file that the Set-up page exports for training.")
            if not folder.exists():
                require_room(folder.parent, sum(member.file_size for member in archive.infolist()))
                with atomic.replacing(folder) as draft:
                    archive.extractall(draft)
    except ZIP_ERRORS as error:
        raise UserError(f"{kit} is damaged or cut off ({error}). Download it again.") from None
    yield folder
    shutil.rmtree(folder)
