"""Version 1 of our format: lossless FFV1 in Matroska, with the camera described in a tag."""

import zlib
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import av

from swallow_core.errors import CutOffError, UserError
from swallow_core.frames import Frame, StreamClock
from swallow_core.recordings.header import OwnRecording
from swallow_core.recordings.video_files import open_video

_FORMAT = 1
_TAG = "SWALLOWD"
_MAX_FRAMING_BYTES = 64
_ALL_ONES = 0xFFFFFFFF
_BITS_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class MatroskaRecording(OwnRecording):
    def __init__(self, path: Path) -> None:
        with _open(path) as container:
            tag = container.metadata.get(_TAG)
            if tag is None or not container.streams.video:
                raise UserError(f"{path} is not a swallowd depth recording; colour video cannot be read as depth.")
            self.duration_s = container.duration / av.time_base if container.duration else None
        super().__init__(path, tag, _FORMAT)

    def frames(self) -> Generator[Frame, None, None]:
        camera, clock = self.header.camera, StreamClock()
        time_s = stamp_s = 0.0
        with _open(self.path) as container:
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
                raise UserError(f"{self.path} is damaged after {time_s:.1f} s ({error}).") from None
        if self.duration_s is None or stamp_s < self.duration_s - 1.5 / camera.fps:
            raise CutOffError(f"{self.path} is cut off after {time_s:.1f} s. Everything up to there was read.")


def _open(path: Path) -> av.container.InputContainer:
    try:
        return open_video(path, "matroska")
    except av.FFmpegError as error:
        raise UserError(f"{path} is damaged or cut off ({error.strerror}).") from None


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
