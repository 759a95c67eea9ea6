"""Writing a file or a folder so that it appears whole or not at all, even if the power fails."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a new name beside `path`. The file or folder that is made there is synced, and renamed to `path`."""
    path = path.resolve()
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield draft
        move(draft, path)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = str(path)  # The user has never heard of the draft.
        raise
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        else:
            draft.unlink(missing_ok=True)


def write(path: Path, content: str | bytes) -> None:
    """A file that is replaced keeps its permissions."""
    with replacing(path) as draft:
        draft.touch()
        if path.exists():
            shutil.copymode(path, draft)
        draft.write_bytes(content.encode() if isinstance(content, str) else content)


def move(source: Path, target: Path) -> None:
    """Within one file system. `target` may be a file or an empty folder, which is replaced."""
    for part in (*source.rglob("*"), source):
        _sync(part)
    source.replace(target)
    _sync(target.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
