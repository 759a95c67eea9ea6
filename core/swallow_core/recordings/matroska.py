"""Our own format: lossless FFV1 in Matroska, with the camera described in a tag. FFmpeg reads it too."""

import zlib
from collections.abc import Generator, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from pydantic import ValidationError

from swallow_core.errors import CutOffError, UserError
from swallow_core.frames import Camera, Frame, Source, StreamClock
from swallow_core.recordings.video_files import open_video
from swallow_core.settings import Strict

FORMAT = 1
_TAG = "SWALLOWD"
_MAX_FRAMING_BYTES = 64
_ALL_ONES = 0xFFFFFFFF
_BITS_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_MILLISECOND = Fraction(1, 1000)


class Header(Strict):
    format: int = FORMAT
    camera: Camera
    simulated_person: str | None = None
    """Set by the simulator alone. Any other recording is real."""
    picked_by_model: bool = False
    """A clip that the daemon kept for review. It says nothing of what the model misses."""


class MatroskaWriter:
    """Each frame stands alone and reaches the file at once, so a recording that is cut off keeps the rest."""

    def __init__(self, path: Path, header: Header) -> None:
        camera = header.camera
        self._file = path.open("xb", buffering=0)
        self._container = av.open(self._file, "w", "matroska", options={"cluster_time_limit": "0"})
        self._container.metadata[_TAG] = header.model_dump_json()
        self._stream = self._container.add_stream(
            "ffv1", Fraction(camera.fps).limit_denominator(1001), {"level": "3", "slicecrc": "1", "g": "1"}
        )
        assert isinstance(self._stream, av.VideoStream)
        codec = self._stream.codec_context
        codec.width = camera.width
        codec.height = camera.height
        codec.pix_fmt = "gray16le"
        codec.thread_count = 0
        self._stream.time_base = codec.time_base = _MILLISECOND
        self._last_ms = -1
        self._origin_s: float | None = None

    def write(self, frame: Frame) -> None:
        picture = av.VideoFrame.from_ndarray(frame.depth, "gray16le")
        picture.time_base = _MILLISECOND
        # The first frame is at zero, so that a reader can tell when it is missing.
        self._origin_s = frame.time_s if self._origin_s is None else self._origin_s
        picture.pts = self._last_ms = max(round((frame.time_s - self._origin_s) * 1000), self._last_ms + 1)
        self._container.mux(self._stream.encode(picture))

    def __enter__(self) -> "MatroskaWriter":
        return self

    def __exit__(self, *_: object) -> None:
        with self._file, self._container:
            self._container.mux(self._stream.encode(None))


class MatroskaRecording(Source):
    def __init__(self, path: Path) -> None:
        self._path = path
        with self._open() as container:
            tag = container.metadata.get(_TAG)
            if tag is None or not container.streams.video:
                raise UserError(f"{path} is not a swallowd depth recording; colour video cannot be read as depth.")
            self.duration_s = container.duration / av.time_base if container.duration else None
        try:
            self.header = Header.model_validate_json(tag)
            known = self.header.format == FORMAT
        except ValidationError:
            known = False
        if not known:
            raise UserError(f"{path} has a damaged header, or was written by a newer swallowd.")
        self.simulated_person, self.picked_by_model = self.header.simulated_person, self.header.picked_by_model
        self.input = "simulated" if self.simulated_person else "recording"

    def _open(self) -> av.container.InputContainer:
        try:
            return open_video(self._path, "matroska")
        except av.FFmpegError as error:
            raise UserError(f"{self._path} is damaged or cut off ({error.strerror}).") from None

    def frames(self) -> Generator[Frame, None, None]:
        camera, clock = self.header.camera, StreamClock()
        time_s = stamp_s = 0.0
        with self._open() as container:
            try:
                for packet in _sound_packets(container):
                    (picture,) = packet.decode()
                    if (picture.width, picture.height, picture.format.name) != (
                        camera.width,
                        camera.height,
                        "gray16le",
                    ):
                        raise ValueError("a frame is not of the camera's kind")
                    stamp_s = picture.time
                    time_s = clock(stamp_s)
                    yield Frame(picture.to_ndarray(), time_s, camera)
            except (av.FFmpegError, ValueError) as error:
                raise UserError(f"{self._path} is damaged after {time_s:.1f} s ({error}).") from None
        if self.duration_s is None or stamp_s < self.duration_s - 1.5 / camera.fps:
            raise CutOffError(f"{self._path} is cut off after {time_s:.1f} s. Everything up to there was read.")


def _sound_packets(container: av.container.InputContainer) -> Iterator[Any]:
    """FFmpeg would skip or paint over damage and only log it, so each packet is checked here first."""
    end = None
    for packet in container.demux(video=0):
        if packet.size == 0 or packet.pos is None:
            continue
        if packet.pts if end is None else packet.pos - end > _MAX_FRAMING_BYTES:
            raise ValueError("frames are unreadable")
        # Each slice ends in a checksum that makes its CRC zero. FFV1 takes bits in the other order than zlib.
        if zlib.crc32(bytes(packet).translate(_BITS_REVERSED), _ALL_ONES) != _ALL_ONES:
            raise ValueError("a frame fails its checksum")
        end = packet.pos + packet.size
        yield packet
