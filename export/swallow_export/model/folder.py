"""A model folder. Nothing in one is code, and loading one runs none."""

import hashlib
import io
import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
from pydantic import ValidationError

from swallow_core import atomic
from swallow_core.errors import UserError
from swallow_core.settings import Settings, first_problem, merged
from swallow_export.model.archive import CARD as CARD
from swallow_export.model.archive import CHECK as CHECK
from swallow_export.model.archive import FINDER as FINDER
from swallow_export.model.archive import NETWORK as NETWORK
from swallow_export.model.archive import SEQUENCE as SEQUENCE
from swallow_export.model.archive import write_folder
from swallow_export.model.card import FORMAT, BaseCard, Card, Evaluation, Precision, Reality
from swallow_kernels.jit import F32

BUNDLED = Path(__file__).parents[1] / "bundled"

_MAX_BYTES = {CARD: 16 << 20, NETWORK: 1 << 30, FINDER: 256 << 20, SEQUENCE: 256 << 20, CHECK: 64 << 20}


_Card = TypeVar("_Card", bound=BaseCard)


@dataclass(frozen=True)
class ModelFolder(ABC, Generic[_Card]):
    folder: Path
    card: _Card
    files: Mapping[str, bytes]

    @staticmethod
    def read(folder: Path, kind: type[_Card]) -> tuple[_Card, dict[str, bytes]]:
        card = _parse_card(folder / CARD, kind)
        names = [NETWORK, FINDER, CHECK] + [SEQUENCE] * bool(isinstance(card, Card) and card.network.sequence)
        files = {name: _read(folder / name) for name in names}
        for name, content in files.items():
            if sha256(content) != card.sha256.get(name):
                raise UserError(f"{folder / name} is not the file that its card describes. Copy the model again.")
        return card, files

    @property
    @abstractmethod
    def shapes(self) -> tuple[tuple[int, ...], int]:
        """Of the network's input, and how many outputs it has."""

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """What a pass is tied to, besides the precision."""

    @property
    def id(self) -> str:
        return f"{self.card.name}-{self.card.sha256[NETWORK][:8]}"

    def known_answer(self) -> tuple[F32, F32]:
        """An input, and the output that PyTorch gave for it."""
        try:
            with np.load(io.BytesIO(self.files[CHECK])) as check:
                return check["input"].astype(np.float32), check["output"].astype(np.float32)
        except Exception as error:  # Those of zipfile, zlib and NumPy share no narrower base.
            raise UserError(f"{self.folder / CHECK} is damaged ({error}).") from None

    def commissioned(self, reality: Reality, precision: Precision) -> bool:
        """Whether detections on this kind of input may be called swallows. The latest evaluation decides."""
        return bool(self.verdict(reality, precision))

    def verdict(self, reality: Reality, precision: Precision) -> bool | None:
        """Whether the latest evaluation was a pass. None if there has been none."""
        latest = self.latest(reality, precision)
        return latest.passed if latest else None

    def latest(self, reality: Reality, precision: Precision) -> Evaluation | None:
        wanted = (reality, precision, self.fingerprint)
        return next((e for e in self.card.evaluations[::-1] if (e.input, e.precision, e.fingerprint) == wanted), None)

    def voided_pass(self, reality: Reality, precision: Precision) -> Evaluation | None:
        """A pass that was earned with other weights, settings or precision, where none holds now."""
        now = (precision, self.fingerprint)
        earned = [e for e in self.card.evaluations if e.passed and e.input == reality]
        earlier = [e for e in earned if (e.precision, e.fingerprint) != now]
        return earlier[-1] if earlier and not self.commissioned(reality, precision) else None


@dataclass(frozen=True)
class Model(ModelFolder[Card]):
    """One that finds swallows in depth video."""

    settings: Settings
    """The card's, unless the site has changed some."""

    @classmethod
    def load(cls, folder: Path | None = None) -> "Model":
        card, files = cls.read(folder or BUNDLED, Card)
        return cls(folder or BUNDLED, card, files, card.settings)

    @property
    def shapes(self) -> tuple[tuple[int, ...], int]:
        return self.settings.input_shape, self.card.network.outputs

    @property
    def fingerprint(self) -> str:
        return self.card.fingerprint(self.settings)

    def with_settings(self, changes: Mapping[str, Mapping[str, object]]) -> "Model":
        settings = merged(self.settings, changes, "These settings do not fit the model")
        fixed = [(one.input_shape, one.encoding, one.window.growth) for one in (settings, self.settings)]
        if fixed[0] != fixed[1]:
            raise UserError("A model's encoding and its frames in a window are set when it is trained.")
        return replace(self, settings=settings)


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def require_new(folder: Path) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise UserError(f"{folder} is not empty. Name a new folder.")


def save_model(folder: Path, card: BaseCard, files: Mapping[str, bytes]) -> None:
    """The folder appears whole or not at all."""
    require_new(folder)
    write_folder(folder, {**files, CARD: card_bytes(card)})


def save_card(folder: Path, card: BaseCard) -> None:
    atomic.write(folder / CARD, card_bytes(card))


def card_bytes(card: BaseCard) -> bytes:
    return (card.model_dump_json(indent=1) + "\n").encode()


def _read(path: Path) -> bytes:
    if not path.is_file():
        raise UserError(f"{path.parent} is not a model folder: it has no {path.name}.")
    if path.stat().st_size > _MAX_BYTES[path.name]:
        raise UserError(f"{path} is over the limit of {_MAX_BYTES[path.name] >> 20} MB.")
    return path.read_bytes()


def _parse_card(path: Path, kind: type[_Card]) -> _Card:
    try:
        fields = json.loads(_read(path))
        if isinstance(fields, dict) and fields.get("format", FORMAT) not in range(1, FORMAT + 1):
            raise UserError(
                f"{path} has format {fields['format']}, and this release reads up to {FORMAT}. Upgrade swallowd."
            )
        if isinstance(fields, dict) and fields.get("kind", "depth") != (wanted := kind.model_fields["kind"].default):
            raise UserError(f"{path.parent} is not a {wanted} model.")
        return kind.model_validate(fields)
    except ValidationError as error:
        raise UserError(f"{path} is damaged: {first_problem(error)}") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is damaged: {error}.") from None
