"""Studies in DICOM and video files."""

import hashlib
import logging
import re
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import av
import numpy as np

from swallow_core.errors import UserError
from swallow_core.recordings.video_files import open_video
from swallow_vfss.study import MAX_FRAMES, MAX_SIDE_PX, PHANTOM_MARK, Picture, Study

_VIDEO_SUFFIXES, _DICOM_SUFFIXES = (".avi", ".mp4", ".mov", ".m4v", ".mkv"), (".dcm", ".dicom")
# Left to guess, FFmpeg would also follow playlists to other files and hosts.
_CONTAINERS = "avi,mov,matroska,h264,hevc,mpeg,mpegts,mpegvideo"
_SILENT = logging.CRITICAL + 1


class NotAStudyError(UserError):
    """A sound file of another kind, such as a dose report or a still."""


def open_study(path: Path, fps: float | None = None) -> Study:
    """`fps` is for a study that does not give its own frame rate."""
    if not path.is_file():
        raise UserError(f"{path} does not exist.")
    if path.stat().st_size == 0:
        raise UserError(f"{path} is empty.")
    return DicomStudy(path, fps) if _is_dicom(path) else VideoStudy(path, fps)


def files_in(folder: Path) -> list[Path]:
    """At any depth, without hidden ones."""
    hidden = re.compile(r"(^|/)\.")
    return sorted(
        path for path in folder.rglob("*") if path.is_file() and not hidden.search(str(path.relative_to(folder)))
    )


def may_be_a_study(path: Path) -> bool:
    """DICOM files often have no suffix, and are known by their first bytes."""
    if path.name.upper() == "DICOMDIR" or path.name.endswith(".overlay.mp4"):
        return False
    return path.suffix.lower() in _VIDEO_SUFFIXES or _is_dicom(path)


def _is_dicom(path: Path) -> bool:
    if path.suffix.lower() in _DICOM_SUFFIXES:
        return True
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def _check_size(path: Path, width: int, height: int, frames: int) -> None:
    if not 32 <= min(width, height) <= max(width, height) <= MAX_SIDE_PX or frames > MAX_FRAMES:
        raise UserError(f"{path} is beyond the limits: 32 to {MAX_SIDE_PX} pixels a side, and {MAX_FRAMES} frames.")


def _rate(path: Path, *candidates: float | None) -> float:
    """The first that is plausible. A guess would hide short peaks, so none is made."""
    if fps := next((fps for fps in candidates if fps and 1 <= fps <= 240), None):
        return fps
    raise UserError(f"{path} does not say its frame rate, so it gets no verdict. Give the rate with --fps.")


def _dicom_rates(header: Any) -> Iterator[float]:
    """From the times of acquisition first, and from the rate for display last."""
    from pydicom.valuerep import DT

    contents = [
        (group.get("FrameContentSequence") or [{}])[0] for group in header.get("PerFrameFunctionalGroupsSequence", [])
    ]
    intervals_ms: list[Any] = [[header.get("FrameTime") or 0], np.ravel(header.get("FrameTimeVector") or [0])]
    for name in ("FrameReferenceDateTime", "FrameAcquisitionDateTime"):
        times = [DT(content.get(name)) for content in contents if content.get(name)]
        intervals_ms.append([1000 * (later - earlier).total_seconds() for earlier, later in pairwise(times)])
    for listed in intervals_ms:
        # The first frame's interval is zero.
        if known_ms := [float(value) for value in listed if float(value) > 0]:
            yield 1000 / float(np.median(known_ms))
    for name in ("CineRate", "RecommendedDisplayFrameRate"):
        yield float(header.get(name) or 0)


class VideoStudy(Study):
    def __init__(self, path: Path, fps: float | None, content: IO[bytes] | None = None) -> None:
        self._path, self._content = path, content
        with self._opened() as container:
            stream = container.streams.video[0]
            # For a stream with no container, FFmpeg makes up a rate.
            rate = stream.codec_context.framerate if container.format.name in ("h264", "hevc") else stream.average_rate
            self.reality = "simulated" if container.metadata.get("comment") == PHANTOM_MARK else "real"
            _check_size(path, stream.codec_context.width, stream.codec_context.height, stream.frames)
            self.fps = _rate(path, float(rate or 0), fps)

    @contextmanager
    def _opened(self) -> Iterator[av.container.InputContainer]:
        if self._content:
            self._content.seek(0)
        try:
            with open_video(self._content or self._path, format_whitelist=_CONTAINERS) as container:
                if not container.streams.video or not container.streams.video[0].codec_context:
                    raise UserError(f"{self._path} holds no video that can be decoded.")
                yield container
        except av.FFmpegError as error:
            raise UserError(
                f"{self._path} is damaged, or is no DICOM, AVI, MP4 or MOV file ({error.strerror})."
            ) from None

    def frames(self) -> Iterator[Picture]:
        with self._opened() as container:
            stream, count, reached = container.streams.video[0], 0, 0
            # By default a decoder paints over damage, which could hide the very frames that matter.
            stream.codec_context.options = {"err_detect": "crccheck+explode"}
            stream.codec_context.thread_type = "AUTO"
            for number, packet in enumerate(container.demux(stream)):
                if packet.size:
                    # An AVI counts frames that repeat the last, which leave only a step in the numbering.
                    reached = (packet.dts or 0) + 1 if container.format.name == "avi" else number + 1
                for frame in packet.decode():
                    if packet.is_corrupt or frame.is_corrupt:
                        raise UserError(f"{self._path} is damaged near frame {count}.")
                    _check_size(self._path, frame.width, frame.height, count := count + 1)
                    grey = frame.to_ndarray(format="gray16le" if frame.format.components[0].bits > 8 else "gray")
                    yield np.rot90(grey, round(frame.rotation / 90))
            if not count or reached < stream.frames - 2:
                raise UserError(f"{self._path} is cut off after {count} frames.")


class DicomStudy(Study):
    """Headers name the patient, and pydicom quotes them in its warnings and errors. None of those gets out."""

    def __init__(self, path: Path, fps: float | None) -> None:
        import pydicom

        self._path = path
        with self._discreetly("its header cannot be read"):
            header = pydicom.dcmread(path, stop_before_pixels=True)
            self._count, self._syntax = int(header.get("NumberOfFrames") or 1), header.file_meta.TransferSyntaxUID
            if "Rows" not in header and "Image" in header.SOPClassUID.name:
                raise ValueError
            if "Rows" not in header or self._count == 1:
                raise NotAStudyError(
                    f"{path} is no cine study: it holds {'one picture' if 'Rows' in header else 'no pictures'}."
                )
            _check_size(path, header.Columns, header.Rows, self._count)
            self.fps = _rate(path, *_dicom_rates(header), fps)
            if identifier := str(header.get("PatientID") or header.get("PatientName") or ""):
                self.patient = hashlib.sha256(identifier.encode()).hexdigest()
            self.reality = "simulated" if header.get("ImageComments") == PHANTOM_MARK else "real"
            self._palette = header if header.get("PhotometricInterpretation") == "PALETTE COLOR" else None

    @contextmanager
    def _discreetly(self, problem: str) -> Iterator[None]:
        if (logger := logging.getLogger("pydicom")).level != _SILENT:  # To set it visits every logger.
            logger.setLevel(_SILENT)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                yield
        except (UserError, PermissionError):
            raise
        except Exception:  # A damaged file can raise almost any kind.
            raise UserError(f"{self._path} is damaged or unsupported DICOM: {problem}.") from None

    def frames(self) -> Iterator[Picture]:
        import pydicom
        from pydicom.pixels.processing import apply_color_lut
        from pydicom.pixels.utils import iter_pixels
        from pydicom.uid import DeflatedExplicitVRLittleEndian, JPEGBaseline8Bit, MPEGTransferSyntaxes

        if self._syntax in MPEGTransferSyntaxes:
            yield from self._video_frames()
            return
        # pydicom's first choice for ordinary JPEG is several times slower than Pillow.
        plugin = "pillow" if self._syntax == JPEGBaseline8Bit else ""
        with self._discreetly("its pictures cannot be read"):
            # A deflated file can only be read whole.
            source = pydicom.dcmread(self._path) if self._syntax == DeflatedExplicitVRLittleEndian else self._path
        frames: Iterator[Any] = iter_pixels(source, decoding_plugin=plugin)
        for index in range(self._count):
            with self._discreetly(f"frame {index} of {self._count} is missing or cannot be decoded"):
                frame = next(frames)
                frame = apply_color_lut(frame, self._palette) if self._palette else frame
            yield frame[..., 1] if frame.ndim == 3 else frame

    def _video_frames(self) -> Iterator[Picture]:
        import pydicom
        from pydicom.encaps import generate_fragments

        with tempfile.TemporaryFile() as video, self._path.open("rb") as file:
            with self._discreetly("its video cannot be read"):
                pydicom.dcmread(file, stop_before_pixels=True)
                file.seek(12, 1)  # Past the tag and length of the pixel data.
                fragments = generate_fragments(file)
                next(fragments)  # The table of offsets.
                video.writelines(fragments)
            yield from VideoStudy(self._path, self.fps, video).frames()
