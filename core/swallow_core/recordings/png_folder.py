"""A folder with one 16-bit PNG for each frame."""

import re
from collections.abc import Generator, Mapping
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image

from swallow_core.errors import UserError
from swallow_core.frames import MAX_SIDE_PX, Camera, Frame, Source
from swallow_kernels.jit import U16

# A D435 reaches most of its modes by scaling 1280 by 720, and the 4:3 ones by then cutting off the sides.
_D435_FOCAL_PER_ROW = {"wide": 425 / 480, "4:3": 385 / 480}
_SHORTEST_STEP_S, _LONGEST_STEP_S = 0.0105, 0.2  # A step of ten is more likely every tenth frame.


def png_files(folder: Path) -> list[Path]:
    """In the order of the numbers in their names, so that 9 comes before 10."""

    def order(path: Path) -> list[str | Decimal]:
        parts = re.split(r"(\d+(?:\.\d+)?)", path.stem.lower())
        return [Decimal(part) if index % 2 else part for index, part in enumerate(parts)]

    files = (path for path in folder.iterdir() if path.suffix.lower() == ".png" and path.name[0] != ".")
    return sorted(files, key=order)


class PngFolder(Source):
    input = "recording"
    reuses_pixels = False

    def __init__(self, folder: Path, lens: Mapping[str, float]) -> None:
        self._files = png_files(folder)
        if not self._files:
            raise UserError(f"{folder} holds no PNG files. For a folder of recordings, `analyze` takes --out.")
        height, width = _read(self._files[0]).shape
        short, long = sorted((width, height))
        focal_px = short * _D435_FOCAL_PER_ROW["wide" if long > 1.5 * short else "4:3"]
        stamped_s = None if "fps" in lens else _times_in_names(self._files)
        rate = {"fps": round(1 / float(np.median(np.diff(stamped_s))), 1)} if stamped_s else {}
        self._camera = Camera(width, height, **{"focal_px": focal_px, **rate, **lens})
        self._times_s = stamped_s or [index / self._camera.fps for index in range(len(self._files))]
        self.duration_s = self._times_s[-1] + 1 / self._camera.fps
        if stamped_s:
            self.assumption = f"The PNGs' names were read as times, at {self._camera.fps:g} frames a second."
        elif "fps" not in lens:
            self.assumption = (
                "The PNGs' names hold no times, so they were read at 30 a second. --fps gives another rate."
            )

    def frames(self) -> Generator[Frame, None, None]:
        camera = self._camera
        for time_s, path in zip(self._times_s, self._files, strict=True):
            depth = _read(path)
            if depth.shape != (camera.height, camera.width):
                raise UserError(
                    f"{path} is {depth.shape[1]}x{depth.shape[0]}, "
                    f"but the frames before it are {camera.width}x{camera.height}."
                )
            yield Frame(depth, time_s, camera)


def _times_in_names(files: list[Path]) -> list[float] | None:
    """Seconds from the first, if the longest number in each name steps as a camera's clock would, in some unit."""
    numbers = [re.findall(r"\d+(?:\.\d+)?", path.stem) for path in files]
    if len(files) < 2 or not all(numbers):
        return None
    for place in sorted(range(min(map(len, numbers))), key=lambda place: -len(numbers[0][place])):
        stamps = [Decimal(found[place]) for found in numbers]
        steps = [later - earlier for earlier, later in pairwise(stamps)]
        for unit_s in (Decimal(10) ** -power for power in (0, 3, 6, 9)):
            if min(steps) > 0 and _SHORTEST_STEP_S <= float(median(steps) * unit_s) <= _LONGEST_STEP_S:
                return [float((stamp - stamps[0]) * unit_s) for stamp in stamps]
    return None


def _read(path: Path) -> U16:
    try:
        with Image.open(path, formats=["PNG"]) as image:
            if image.mode != "I;16":
                raise UserError(
                    f"{path} is a colourised or 8-bit picture, not depth. Frames must be 16-bit greyscale; "
                    "the RealSense Viewer's PNGs are not, so give its .bag or .db3 recording instead."
                )
            if max(image.size) > MAX_SIDE_PX:
                raise UserError(f"{path} is over {MAX_SIDE_PX} pixels across, too large for a depth frame.")
            image.verify()  # Loading skips the checksums, and would give wrong depths without a word.
        with Image.open(path, formats=["PNG"]) as image:
            return np.array(image, np.uint16)
    except (OSError, SyntaxError, ValueError, IndexError, Image.DecompressionBombError) as error:
        raise UserError(f"{path} is damaged or cut off ({error}).") from None
