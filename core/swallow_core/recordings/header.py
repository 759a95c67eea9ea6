"""What each of our own recordings says of itself."""

from pathlib import Path

from pydantic import ValidationError

from swallow_core.errors import UserError
from swallow_core.frames import Camera, Source
from swallow_core.settings import Strict

FORMAT = 2


class Header(Strict):
    format: int = FORMAT
    camera: Camera
    simulated_person: str | None = None
    """Set by the simulator alone. Any other recording is real."""
    picked_by_model: bool = False
    """A clip that the daemon kept for review. It says nothing of what the model misses."""
    exact_to_mm: float | None = None
    """All that lay beyond this was flattened."""


class OwnRecording(Source):
    def __init__(self, path: Path, header: str, known_format: int) -> None:
        try:
            self.header = Header.model_validate_json(header)
            known = self.header.format == known_format
        except ValidationError:
            known = False
        if not known:
            raise UserError(f"{path} has a damaged header, or was written by a newer swallowd.")
        self.path = path
        self.simulated_person = self.header.simulated_person
        self.picked_by_model = self.header.picked_by_model
        self.input = "simulated" if self.simulated_person else "recording"
