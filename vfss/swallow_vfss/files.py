"""Studies in DICOM and video files."""

import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import av
import numpy as np

from swallow_core.errors import UserError
from swallow_core.recordings.video_files import open_video
from swallow_vfss.study import MAX_FRAMES, MAX_SIDE_PX, PHANTOM_MARK, USUAL_FPS, Picture, Study

_VIDEO_SUFFIXES, _DICOM_SUFFIXES = (".avi", ".mp4", ".mov", ".m4v", ".mkv"), (".dcm", ".dicom")
# Left to guess, FFmpeg would also follow playlists to other files and hosts.
_CONTAINERS = "avi,mov,matroska,h264,hevc,mpeg,mpegts,mpegvideo"


def open_study(path: Path) -> Study:
    if not path.is_file():
        raise UserError(f"{path} does not exist.")
    if path.stat().st_size == 0:
        raise UserError(f"{path} is empty.")
    return DicomStudy(path) if _is_dicom(path) else VideoStudy(path)


def studies_in(folder: Path) -> list[Path]:
    """At any depth. DICOM files often have no suffix, and are known by their first bytes."""

    def is_study(path: Path) -> bool:
        hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if hidden or not path.is_file() or path.name.upper() == "DICOMDIR":
            return False
        return path.suffix.lower() in _VIDEO_SUFFIXES or _is_dicom(path)

    return sorted(filter(is_study, folder.rglob("*")))


def _is_dicom(path: Path) -> bool:
    if path.suffix.lower() in _DICOM_SUFFIXES:
        return True
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def _check_size(path: Path, width: int, height: int, frames: int) -> None:
    if not 32 <= min(width, height) <= max(width, height) <= MAX_SIDE_PX or frames > MAX_FRAMES:
        raise UserError(f"{path} is beyond the limits: 32 to {MAX_SIDE_PX} pixels a side, and {MAX_FRAMES} frames.")


def _plausible(fps: float | None) -> float:
    return fps if fps and 1 <= fps <= 240 else USUAL_FPS


class VideoStudy(Study):
    def __init__(self, path: Path, content: IO[bytes] | None = None) -> None:
        self._path, self._content = path, content
        with self._opened() as container:
            stream = container.streams.video[0]
            self.fps = _plausible(float(stream.average_rate or 0))
            self.reality = "simulated" if container.metadata.get("comment") == PHANTOM_MARK else "real"
            _check_size(path, stream.codec_context.width, stream.codec_context.height, stream.frames)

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

    def __init__(self, path: Path) -> None:
        import pydicom

        self._path = path
        with self._discreetly("its header cannot be read"):
            header = pydicom.dcmread(path, stop_before_pixels=True)
            if "Rows" not in header:
                raise UserError(f"{path} holds no pictures.")
            self._count, self._syntax = int(header.get("NumberOfFrames") or 1), header.file_meta.TransferSyntaxUID
            _check_size(path, header.Columns, header.Rows, self._count)
            frame_ms = float(header.get("FrameTime") or np.median(list(header.get("FrameTimeVector") or [0])))
            rate = header.get("CineRate") or header.get("RecommendedDisplayFrameRate")
            self.fps = _plausible(1000 / frame_ms if frame_ms else float(rate or 0))
            self.reality = "simulated" if header.get("ImageComments") == PHANTOM_MARK else "real"
            self._palette = header if header.get("PhotometricInterpretation") == "PALETTE COLOR" else None

    @contextmanager
    def _discreetly(self, problem: str) -> Iterator[None]:
        logging.getLogger("pydicom").setLevel(logging.CRITICAL + 1)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                yield
        except (UserError, PermissionError):
            raise
        except Exception:  # A damaged file can raise almost any kind.
            raise UserError(f"{self._path} is damaged or unsupported DICOM: {problem}.") from None

    def frames(self) -> Iterator[Picture]:
        from pydicom.pixels.processing import apply_color_lut
        from pydicom.pixels.utils import iter_pixels
        from pydicom.uid import JPEGBaseline8Bit, MPEGTransferSyntaxes

        if self._syntax in MPEGTransferSyntaxes:
            yield from self._video_frames()
            return
        # pydicom's first choice for ordinary JPEG is several times slower than Pillow.
        plugin = "pillow" if self._syntax == JPEGBaseline8Bit else ""
        frames: Iterator[Any] = iter_pixels(self._path, decoding_plugin=plugin)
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
            yield from VideoStudy(self._path, video).frames()
