"""A model folder as one zip file, for the way between machines. It imports little, so that the home can use it."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

from swallow_core import atomic
from swallow_core.errors import UserError

CARD, NETWORK, FINDER, CHECK = "card.json", "network.onnx", "finder.onnx", "check.npz"
SEQUENCE = "sequence.onnx"
NAMES = (CARD, NETWORK, FINDER, CHECK, SEQUENCE)

MAX_BYTES = 64 << 20
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError)


def files_in(folder: Path) -> dict[str, bytes]:
    return {name: (folder / name).read_bytes() for name in NAMES if (folder / name).exists()}


def pack(files: Mapping[str, bytes]) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data)  # With no date, the same files give the same bytes.
    return content.getvalue()


def unpack(content: bytes) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = {name: archive.getinfo(name) for name in NAMES if name in archive.namelist()}
            if CARD not in members:
                raise UserError("This file holds no model. Choose the one that `swallow-model train` wrote.")
            if sum(member.file_size for member in members.values()) > MAX_BYTES:
                raise UserError(f"This model is over the limit of {MAX_BYTES >> 20} MB.")
            return {name: archive.read(member) for name, member in members.items()}
    except ZIP_ERRORS as error:
        raise UserError(f"This is not a model's zip file, or it is damaged ({error}).") from None


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """It appears whole or not at all."""
    folder.resolve().parent.mkdir(parents=True, exist_ok=True)
    with atomic.replacing(folder) as draft:
        draft.mkdir()
        for name, content in files.items():
            (draft / name).write_bytes(content)
