"""A study as a stream of grey frames, whatever it is stored as."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterator
from typing import Any

from numpy.typing import NDArray

from swallow_export.model.card import Reality

Picture = NDArray[Any]

PHANTOM_MARK = "swallowd phantom"
"""In a DICOM file's image comments or a video's comment. A study without it is real."""

MAX_SIDE_PX, MAX_FRAMES = 4096, 60_000


class Study(ABC):
    fps: float
    reality: Reality
    patient: str | None = None
    """The same for studies of one patient, where the file says. It goes into no output."""

    @abstractmethod
    def frames(self) -> Iterator[Picture]:
        """One at a time, in the stored units and polarity."""

    def chosen_frames(self, wanted: Container[int], last: int) -> Iterator[tuple[int, Picture]]:
        return ((index, frame) for index, frame in zip(range(last + 1), self.frames(), strict=False) if index in wanted)
