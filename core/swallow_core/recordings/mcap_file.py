"""Our own format: zstd-compressed depth in MCAP. docs/recordings.md describes it."""

import struct
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import IO

import numpy as np
import zstandard
from mcap import records
from mcap.exceptions import McapError
from mcap.reader import SeekingReader
from mcap.stream_reader import StreamReader, breakup_chunk
from mcap.writer import CompressionType, IndexType, Writer

from swallow_core.errors import CutOffError, UserError
from swallow_core.frames import MAX_SIDE_PX, Camera, Frame, StreamClock
from swallow_core.recordings.header import FORMAT, Header, OwnRecording
from swallow_kernels.packing import pack_depth, unpack_depth

_KEY, _ENCODING = "swallowd", "swallowd-depth"
_FINGERPRINT = struct.Struct("<I")
_EXACT_TO_MM = 1000.0
_MARGIN = 1.1  # The filters blend a pixel with those a little behind it.
_LARGEST_RECORD = 3 * MAX_SIDE_PX**2
_DAMAGE = (McapError, ValueError, OverflowError, MemoryError, OSError, struct.error, zstandard.ZstdError)


class RecordingWriter:
    """Each frame stands alone and reaches the file at once, so a recording that is cut off keeps the rest."""

    def __init__(
        self,
        path: Path,
        camera: Camera,
        *,
        far_mm: float = 0,
        simulated_person: str | None = None,
        picked_by_model: bool = False,
    ) -> None:
        """`far_mm` is the crop's reach."""
        exact_to_mm = round(_MARGIN * max(far_mm, _EXACT_TO_MM))
        header = Header(
            camera=camera, simulated_person=simulated_person, picked_by_model=picked_by_model, exact_to_mm=exact_to_mm
        )
        self._farthest = min(round(exact_to_mm / camera.unit_mm), 65535)
        self._background = min(2 * self._farthest, 65535)
        self._planes = np.empty((2, camera.height, camera.width), np.uint8)
        # Noise has only chance repeats, which save no room and triple the time to read.
        few_repeats = zstandard.ZstdCompressionParameters.from_level(1, min_match=7, hash_log=6)
        self._compressor = zstandard.ZstdCompressor(compression_params=few_repeats)
        self._file = path.open("xb")
        # A chunk for each frame, because chunks have checksums.
        self._writer = Writer(self._file, chunk_size=1, compression=CompressionType.NONE, index_types=IndexType.NONE)
        self._writer.start()
        self._channel = self._writer.register_channel("depth", _ENCODING, 0, {_KEY: header.model_dump_json()})
        self._count = 0
        self._origin_s: float | None = None

    def write(self, frame: Frame) -> None:
        if frame.depth.shape != self._planes.shape[1:]:
            raise UserError("The camera's resolution changed during the recording.")
        if self._origin_s is None:
            self._origin_s = frame.time_s
        time_ns = round((frame.time_s - self._origin_s) * 1e9)
        pack_depth(np.ascontiguousarray(frame.depth), self._farthest, self._background, self._planes)
        data = _FINGERPRINT.pack(frame.fingerprint) + self._compressor.compress(self._planes.data)
        self._writer.add_message(self._channel, time_ns, data, time_ns, self._count)
        self._count += 1
        self._file.flush()

    def __enter__(self) -> "RecordingWriter":
        return self

    def __exit__(self, *_: object) -> None:
        with self._file:
            self._writer.finish()  # type: ignore[no-untyped-call]


class McapRecording(OwnRecording):
    reuses_pixels = False

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            try:
                with closing(_records(file)) as found:
                    channel = next((record for record in found if isinstance(record, records.Channel)), None)
            except _DAMAGE:
                raise UserError(f"{path} is damaged or cut off, or is not a swallowd depth recording.") from None
            if not channel or _KEY not in channel.metadata:
                raise UserError(f"{path} is not a swallowd depth recording.")
            super().__init__(path, channel.metadata[_KEY], FORMAT)
            self._totals = _totals(file)
        if self._totals:
            self.duration_s = self._totals.message_end_time / 1e9 + 1 / self.header.camera.fps

    def frames(self) -> Generator[Frame, None, None]:
        camera, clock, decompressor = self.header.camera, StreamClock(), zstandard.ZstdDecompressor()
        shape = camera.height, camera.width
        count, time_s = 0, 0.0
        with self.path.open("rb") as file:
            try:
                for message in _messages(file):
                    packed = memoryview(message.data)[_FINGERPRINT.size :]
                    if message.sequence != count or zstandard.frame_content_size(packed) != 2 * shape[0] * shape[1]:
                        raise ValueError("frames are unreadable")
                    planes = np.frombuffer(decompressor.decompress(packed), np.uint8).reshape(2, *shape)
                    unpack_depth(planes, depth := np.empty(shape, np.uint16))
                    count, time_s = count + 1, clock(message.log_time / 1e9)
                    yield Frame(depth, time_s, camera, first_fingerprint=_FINGERPRINT.unpack_from(message.data)[0])
                if not self._totals or count != self._totals.message_count:
                    raise ValueError("frames are missing")
            except _DAMAGE as error:
                if self._totals or file.read(1):
                    raise UserError(f"{self.path} is damaged after {time_s:.1f} s ({error}).") from None
                raise CutOffError(
                    f"{self.path} is cut off after {time_s:.1f} s. Everything up to there was read."
                ) from None


def _records(file: IO[bytes]) -> Generator[records.McapRecord, None, None]:
    """Those inside chunks, once each chunk's checksum holds."""
    for record in StreamReader(file, emit_chunks=True, record_size_limit=_LARGEST_RECORD).records:
        if isinstance(record, records.Chunk):
            if record.compression or not record.uncompressed_crc:
                raise ValueError("it was rewritten by another program")
            yield from breakup_chunk(record, validate_crc=True)


def _messages(file: IO[bytes]) -> Iterator[records.Message]:
    return (record for record in _records(file) if isinstance(record, records.Message))


def _totals(file: IO[bytes]) -> records.Statistics | None:
    """None if the file was never finished."""
    try:
        file.seek(0)
        summary = SeekingReader(file, record_size_limit=_LARGEST_RECORD).get_summary()
    except _DAMAGE:
        return None
    return summary.statistics if summary else None
