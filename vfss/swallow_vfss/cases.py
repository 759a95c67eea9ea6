"""Labelled studies to train or evaluate on: a hospital's in folders, or phantoms made on the spot."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from swallow_core.digests import digest_of
from swallow_core.errors import UserError
from swallow_core.labels.tables import table_beside
from swallow_core.spreadsheets import readings, whole_number, words
from swallow_export.model.card import Reality
from swallow_kernels.jit import U8
from swallow_vfss import masks
from swallow_vfss.files import NotAStudyError, files_in, may_be_a_study, open_study
from swallow_vfss.phantom.study import VERSION, Phantom
from swallow_vfss.study import MAX_FRAMES, Study

log = logging.getLogger(__name__)

_MOST_PHANTOMS = 100_000
_YES, _NO = {"1", "yes", "true", "positive"}, {"0", "no", "false", "negative"}


@dataclass(frozen=True)
class Case:
    """It holds nothing open, so it can be sent to another process."""

    person: str
    reality: Reality
    video: Path | int
    """A file, or a phantom's seed."""
    fps: float | None = None
    """For a file that gives none."""

    @cached_property
    def digest(self) -> str:
        if isinstance(self.video, int):
            return f"phantom {VERSION} {self.video}"
        return digest_of([self.video])

    def open(self) -> Study:
        return Phantom(self.video) if isinstance(self.video, int) else open_study(self.video, self.fps)

    def positives(self) -> set[int]:
        """The frames that show penetration or aspiration."""
        if isinstance(self.video, int):
            phantom = Phantom(self.video)
            return set(filter(phantom.positive, range(phantom.count)))
        if not (table := table_beside(self.video)):
            raise UserError(f"{self.video} has no labels. Put a table named {self.video.stem}.csv beside it.")
        return read_frame_labels(table)

    def masked_frames(self) -> list[int]:
        if isinstance(self.video, int):
            count = Phantom(self.video).count
            return [count // 3, count - 1 - self.video % (count // 2)]
        return sorted(self._mask_files)

    def mask(self, index: int, study: Study, shape: tuple[int, ...]) -> U8:
        """255 on the spine."""
        if isinstance(study, Phantom):
            return study.mask(index)
        path = self._mask_files[index]
        if path.suffix == ".json":
            return np.asarray(cv2.fillPoly(np.zeros(shape, np.uint8), masks.outlines_in(path), (255,)), np.uint8)
        try:
            with Image.open(path, formats=["PNG"]) as image:
                if image.size != shape[::-1]:
                    raise UserError(f"{path} is {image.width}x{image.height}, and its frame {shape[1]}x{shape[0]}.")
                pixels = np.atleast_3d(np.asarray(image.convert("RGB") if image.mode in ("RGBA", "LA") else image))
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
            raise UserError(f"{path} is damaged ({error}).") from None
        mask = pixels.any(axis=2)
        if mask.mean() > 0.5:
            raise UserError(f"{path} marks most of the picture. A mask is zero everywhere but on the spine.")
        return np.asarray(255 * mask, np.uint8)

    @cached_property
    def _mask_files(self) -> dict[int, Path]:
        assert isinstance(self.video, Path)
        files: dict[int, Path] = {}
        for path in sorted(self.video.with_suffix(".masks").glob("[!.]*.[pP][nN][gG]")):
            if not (number := re.search(r"(\d{1,9})$", path.stem)) or int(number[1]) in files:
                raise UserError(f"{path} must end in the number of a frame that no other mask has, as in 120.png.")
            files[int(number[1])] = path
        for path in sorted(self.video.with_suffix(masks.FOLDER_SUFFIX).glob("[!.]*.json")):
            if not path.stem.isdecimal():
                raise UserError(f"{path} must be named by its frame's number, as in 120.json.")
            # A frame that nobody has outlined says nothing of where the spine is.
            if masks.outlines_in(path):
                files.setdefault(int(path.stem), path)
        return files


def find_cases(data: Sequence[str], fps: float | None = None) -> list[Case]:
    """Each item is a folder with a folder for each patient, or `phantom:FIRST-LAST`."""
    cases: list[Case] = []
    for item in data:
        if not (found := list(_phantoms(item) if item.startswith("phantom:") else _patients(Path(item), fps))):
            raise UserError(f"{item} holds no studies. It needs a folder for each patient, with theirs inside.")
        cases += found
    return cases


def _phantoms(item: str) -> Iterator[Case]:
    match = re.fullmatch(r"phantom:(\d{1,12})-(\d{1,12})", item)
    if not match or int(match[2]) - int(match[1]) >= _MOST_PHANTOMS:
        raise UserError(f"{item} must be like phantom:0-99, with at most {_MOST_PHANTOMS} seeds.")
    return (Case(f"simulated-{seed}", "simulated", seed) for seed in range(int(match[1]), int(match[2]) + 1))


def studies_in(folder: Path, fps: float | None) -> Iterator[tuple[Path, Study]]:
    for path in filter(may_be_a_study, files_in(folder)):
        try:
            yield path, open_study(path, fps)
        except NotAStudyError as error:
            log.warning("Skipped: %s", error)


def _patients(folder: Path, fps: float | None) -> Iterator[Case]:
    for path, study in studies_in(folder, fps):
        if path.parent == folder:
            raise UserError(f"{path} belongs to nobody. Put each patient's studies in a folder inside {folder}.")
        case = Case(" ".join(path.relative_to(folder).parts[0].casefold().split()), study.reality, path, fps)
        # So that a slip in a table shows before any long work.
        case.positives()
        case.masked_frames()
        yield case


def read_frame_labels(path: Path) -> set[int]:
    """From `first_frame,last_frame` for each positive stretch, or from `frame,label`."""
    for rows in readings(path):
        for index, (_, header) in enumerate(rows):
            names = [words(cell) for cell in header]
            for columns in (("first_frame", "last_frame"), ("frame", "label")):
                if all(names.count(column) == 1 for column in columns):
                    places = [names.index(column) for column in columns]
                    body = [(line, row + [""] * len(header)) for line, row in rows[index + 1 :] if row != header]
                    cells = [(line, row[places[0]], row[places[1]]) for line, row in body]
                    return _positives(path, cells, ranges=columns[0] == "first_frame")
    raise UserError(
        f"{path} needs the columns first_frame and last_frame, with no rows if negative, or frame and label."
    )


def _positives(path: Path, cells: list[tuple[int, str, str]], *, ranges: bool) -> set[int]:
    def frame(line: int, cell: str) -> int:
        if re.fullmatch(r"[1-9]\d?[.,]000", cell):
            raise UserError(f"{path}, line {line}: {cell} could be thousands. Save whole numbers without a mark.")
        number = whole_number(re.sub(r"^([1-9]\d?)[.,\s](\d{3})$", r"\1\2", cell))
        if number is None or number >= MAX_FRAMES:
            raise UserError(f"{path}, line {line}: {cell[:40]!r} is not a frame's number.")
        return number

    positive = np.zeros(MAX_FRAMES, bool)
    for line, first, second in cells:
        if ranges:
            if frame(line, second) < frame(line, first):
                raise UserError(f"{path}, line {line}: it ends before it starts.")
            positive[frame(line, first) : frame(line, second) + 1] = True
        elif (label := str(second.casefold() if whole_number(second) is None else whole_number(second))) in _YES | _NO:
            positive[frame(line, first)] = label in _YES
        else:
            raise UserError(f"{path}, line {line}: {second[:40]!r} is not a label; write 0 or 1.")
    return set(np.flatnonzero(positive).tolist())
