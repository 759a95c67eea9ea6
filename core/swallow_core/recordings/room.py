"""Foreseeing a full disk before a recording starts."""

import shutil
from pathlib import Path

from swallow_core.errors import UserError
from swallow_core.frames import Camera

SPARE_BYTES = 1 << 30
"""What is left free for the journal and the care records."""

_BYTES_A_PIXEL = 0.3  # About three times what a simulated person takes.


def expected_bytes(camera: Camera, seconds: float) -> int:
    return round(_BYTES_A_PIXEL * camera.width * camera.height * camera.fps * seconds)


def usable_bytes(folder: Path) -> int:
    return max(shutil.disk_usage(folder).free - SPARE_BYTES, 0)


def require_room(folder: Path, size: int, disk: str = "The disk") -> None:
    if (usable := usable_bytes(folder)) < size:
        raise UserError(
            f"{disk} is too full: this may take {size / 1e6:.0f} MB, and {usable / 1e6:.0f} MB can be spared. "
            "Erase some recordings, or make room."
        )
