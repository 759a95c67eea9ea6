"""The RealSense SDK's .bag and .db3 recordings."""

import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import Any

import numpy as np

from swallow_core.errors import UserError
from swallow_core.frames import Frame, Source, StreamClock
from swallow_core.realsense import describe, load_sdk, start_playback

_WAIT_MS = 100
_STALL_MS = 30_000


class SdkRecording(Source):
    input = "recording"
    reuses_pixels = False

    def __init__(self, path: Path) -> None:
        self._path, self._rs = path, load_sdk()
        self._opened_as = path
        if path.suffix != path.suffix.lower():  # The SDK tells the formats apart by a suffix in lower case.
            self._links = tempfile.TemporaryDirectory()
            self._opened_as = Path(self._links.name, f"recording{path.suffix.lower()}")
            self._opened_as.symlink_to(path.resolve())
        try:
            self.duration_s = self._rs.context().load_device(str(self._opened_as)).get_duration().total_seconds()
        except RuntimeError as error:
            raise self._unreadable(error) from None

    def frames(self) -> Generator[Frame, None, None]:
        try:
            pipeline, profile = start_playback(self._rs, self._opened_as, real_time=False)
            try:
                yield from self._play(pipeline, profile)
            finally:
                pipeline.stop()
        except RuntimeError as error:
            raise self._unreadable(error) from None

    def _play(self, pipeline: Any, profile: Any) -> Generator[Frame, None, None]:
        rs, playback = self._rs, profile.get_device().as_playback()
        camera, clock = describe(rs, profile), StreamClock()
        last_number, waited_ms, stopped = None, 0, False
        while True:
            arrived, frames = pipeline.try_wait_for_frames(_WAIT_MS)
            if not arrived:
                # The end of the file looks like a dead camera. One more wait drains what was queued before it.
                if stopped:
                    break
                stopped = playback.current_status() == rs.playback_status.stopped
                if (waited_ms := waited_ms + _WAIT_MS) > _STALL_MS:
                    raise RuntimeError("playback stalled")
                continue
            depth, waited_ms = frames.get_depth_frame(), 0
            # A view would hold the SDK's frame, and playback ends early and silently once 16 are held.
            pixels, number = np.array(depth.get_data()), depth.get_frame_number()
            time_s = clock(depth.get_timestamp() / 1000)
            del depth, frames
            yield Frame(pixels, time_s, camera, max(number - last_number - 1, 0) if last_number else 0)
            last_number = number
        if last_number is None:
            raise RuntimeError(f"SDK {rs.__version__} finds no depth frames in it")

    def _unreadable(self, error: RuntimeError) -> UserError:
        cause = " ".join(str(error).split())[:200]
        return UserError(f"{self._path} is cut off, damaged or no RealSense depth recording ({cause}).")
