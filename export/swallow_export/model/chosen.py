"""The model that staff have put to use on the page, as a monitor keeps it in its state folder."""

import logging
import shutil
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from swallow_core import atomic
from swallow_core.errors import UserError
from swallow_export.model import archive
from swallow_export.model.folder import Model
from swallow_export.runtimes import open_runtime

log = logging.getLogger(__name__)

_FOLDER, _NOTE = "model-in-use", "choice.json"


class Chosen(BaseModel):
    format: int = 1
    choice: str = Field(pattern="^[0-9a-f]{32}$")
    """The home's name for this choice, which is also the name of the model's folder."""
    instead_of: str
    """What the configuration named then. Naming another there is a later choice, and wins."""


def load(state_dir: Path) -> tuple[Chosen, Model] | None:
    """A damaged one counts as none, so that the monitor starts and the home sends it again."""
    try:
        chosen = Chosen.model_validate_json((state_dir / _FOLDER / _NOTE).read_bytes())
        return chosen, Model.load(state_dir / _FOLDER / chosen.choice)
    except FileNotFoundError:
        return None
    except (ValidationError, UserError, OSError) as error:
        log.error("The model that was put to use on the page cannot be read: %s", error)
        return None


def store(state_dir: Path, chosen: Chosen, packed: bytes) -> None:
    """Only once it has given its known answer."""
    folder = state_dir / _FOLDER / chosen.choice
    shutil.rmtree(folder, ignore_errors=True)
    archive.write_folder(folder, archive.unpack(packed))
    open_runtime(Model.load(folder), "openvino")
    atomic.write(folder.with_name(_NOTE), chosen.model_dump_json())
    for other in folder.parent.iterdir():
        if other.is_dir() and other != folder:
            shutil.rmtree(other)


def name_of(configured: Path | None) -> str:
    return str(configured.resolve()) if configured else ""
