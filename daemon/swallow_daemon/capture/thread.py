"""The thread that takes frames from a source as they come, whatever the pipeline is doing."""

import threading
from collections.abc import Callable
from contextlib import closing

from swallow_core.frames import Frame
from swallow_daemon.capture.frame_ring import FrameRing
from swallow_daemon.capture.live import LiveSource

_STOP_WITHIN_S = 3.0


class Capture:
    def __init__(self, source: LiveSource, ring: FrameRing, on_frame: Callable[[Frame], object] | None = None) -> None:
        self._source, self._ring, self._on_frame = source, ring, on_frame
        source.lends = ring.capacity
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._run, name="capture", daemon=True)

    def __enter__(self) -> "Capture":
        self._thread.start()
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        """Raises what ended the source, if anything did."""
        self._source.stop()
        self._thread.join(_STOP_WITHIN_S)
        if self._error and not kind:
            raise self._error

    def _run(self) -> None:
        try:
            with closing(self._source.frames()) as frames:
                for frame in frames:
                    if self._on_frame:
                        self._on_frame(frame)
                    self._ring.put(frame)
        except Exception as error:
            self._error = error
        finally:
            self._ring.close()
