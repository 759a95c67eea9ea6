"""Recordings as sources: our own files, the RealSense SDK's files, and folders of PNGs."""

import logging
from collections.abc import Generator
from functools import cache
from pathlib import Path

from swallow_core.errors import CutOffError, UserError
from swallow_core.frames import Frame, Source

SUFFIXES = (".mcap", ".mkv", ".bag", ".db3")

_say_once = cache(logging.getLogger(__name__).warning)


def open_recording(path: Path, **lens: float | None) -> Source:
    """`lens` may give `fps`, `focal_px`, `baseline_mm` and `depth_unit_m` for PNGs, which hold none."""
    given = {name: value for name, value in lens.items() if value is not None}
    if not path.exists():
        raise UserError(f"{path} does not exist.")
    # Each reader brings a large library, so only the one that is needed is imported.
    if path.is_dir():
        from swallow_core.recordings.png_folder import PngFolder

        folder = PngFolder(path, given)
        if folder.assumption:
            _say_once(folder.assumption)
        return folder
    if path.suffix.lower() not in SUFFIXES:
        raise UserError(
            f"{path} is not a recording. Give a .mcap, .mkv, .bag or .db3 file, or a folder of 16-bit PNGs."
        )
    if path.stat().st_size == 0:
        raise UserError(f"{path} is empty.")
    if given:
        raise UserError(f"{path} names its own lens and rate. Leave out {', '.join(given)}, which are for PNGs.")
    if path.suffix.lower() == ".mcap":
        from swallow_core.recordings.mcap_file import McapRecording

        return McapRecording(path)
    if path.suffix.lower() == ".mkv":
        from swallow_core.recordings.matroska import MatroskaRecording

        return MatroskaRecording(path)
    from swallow_core.recordings.sdk_file import SdkRecording

    return SdkRecording(path)


def whole_frames(source: Source) -> Generator[Frame, None, None]:
    """A recording that was cut off is good as far as it goes."""
    try:
        yield from source.frames()
    except CutOffError:
        return


def is_recording(path: Path) -> bool:
    """A file of a known kind, or a folder that holds PNGs and no other recording."""
    if not path.is_dir():
        return path.suffix.lower() in SUFFIXES
    entries = [entry for entry in path.iterdir() if not entry.name.startswith(".")]
    has_others = any(entry.suffix.lower() in SUFFIXES or entry.is_dir() for entry in entries)
    return not has_others and any(entry.suffix.lower() == ".png" for entry in entries)
