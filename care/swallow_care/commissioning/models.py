"""The site's models on their way in and out."""

import io
import json
import shutil
import zipfile
from collections.abc import Iterator
from typing import Literal

from swallow_care.commissioning import child, progress
from swallow_care.commissioning.state import SiteModel, State
from swallow_care.commissioning.store import Store
from swallow_core import atomic
from swallow_core.errors import UserError
from swallow_core.labels.tables import labels_text
from swallow_export.model import archive

SWALLOW_MODEL = ("-m", "swallow_training")

_PIECE_BYTES = 1 << 18


def add(state: State, number: int, origin: Literal["copied", "trained", "imported"], now_s: float) -> None:
    state.models.append(SiteModel(number=number, origin=origin, made_s=now_s))
    state.problem, state.too_little = "", None


def base_for_training(store: Store) -> int | None:
    """The model that the site began with. None stands for the bundled one, if that one is too old to fine-tune."""
    return 1 if (store.model(1) / archive.SEQUENCE).exists() else None


def training_kit(store: Store) -> Iterator[bytes]:
    """A zip file for `swallow-model train`, made as it is sent."""
    state, base, sent = store.state, base_for_training(store), _Sent()
    with zipfile.ZipFile(sent, "w") as kit:
        for name, content in archive.files_in(store.model(base)).items() if base else ():
            kit.writestr(f"model/{name}", content)
        for volunteer, one in map(state.round, progress.training_rounds(state)):
            name = f"volunteers/{volunteer.person}/{one.id}"
            kit.writestr(f"{name}.csv", labels_text(one.labels))
            with store.video(one).open("rb") as video, kit.open(f"{name}.mcap", "w", force_zip64=True) as member:
                while piece := video.read(_PIECE_BYTES):
                    member.write(piece)
                    yield sent.take()
    yield sent.take()


def bring_in(store: Store, packed: bytes, now_s: float) -> None:
    """A model from another computer. Any pass that its card claims is dropped: it has to earn one here."""
    files = archive.unpack(packed)
    try:
        files[archive.CARD] = json.dumps(json.loads(files[archive.CARD]) | {"evaluations": []}).encode()
    except (ValueError, TypeError, RecursionError):
        raise UserError("The model's card is damaged.") from None
    arriving = store.folder / "arriving"
    shutil.rmtree(arriving, ignore_errors=True)
    try:
        archive.write_folder(arriving / "model", files)
        checked = arriving / "checked"
        child.run([*SWALLOW_MODEL, "export", "--model", arriving / "model", "--to", checked], arriving, lambda _: True)
        with store.changing() as state:
            if not state.newest or (state.job and state.job.kind == "evaluate"):
                raise UserError("A model can be brought in only once a check has ended.")
            if any(
                archive.files_in(store.model(one.number))[archive.NETWORK] == files[archive.NETWORK]
                for one in state.models
            ):
                raise UserError("This model is here already.")
            number = max(state.newest.number, state.job.model if state.job else 0) + 1
            shutil.rmtree(store.model(number), ignore_errors=True)
            atomic.move(checked, store.model(number))
            state.job = None
            add(state, number, "imported", now_s)
    finally:
        shutil.rmtree(arriving, ignore_errors=True)


class _Sent(io.RawIOBase):
    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._pieces.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)
