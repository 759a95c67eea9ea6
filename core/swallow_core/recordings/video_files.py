"""Opening a video file for reading, with any PyAV that swallowd supports."""

from pathlib import Path
from typing import IO, Any

import av

# Before version 19, PyAV raises at a tag that is not UTF-8 unless told otherwise. Python 3.10 gets no later one.
_TOLERANT: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}


def open_video(source: Path | IO[bytes], container: str | None = None, **options: str) -> av.container.InputContainer:
    # As an absolute path, no file name can be taken for one of FFmpeg's network protocols.
    file = str(source.resolve()) if isinstance(source, Path) else source
    opened: av.container.InputContainer = av.open(file, "r", container, options=options, **_TOLERANT)
    return opened
