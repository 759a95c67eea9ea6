"""Lending the service's frames to `swallowd record`, since only one process can hold a camera.

The socket is a file in the state folder, which only the service's user can open.
"""

import json
import logging
from collections.abc import Generator
from dataclasses import asdict
from pathlib import Path

import numpy as np
import zmq

from swallow_core.errors import UserError
from swallow_core.frames import Camera, Frame
from swallow_daemon.capture.live import LiveSource
from swallow_daemon.outputs.sockets import Socket, bound

log = logging.getLogger(__name__)

_WAITING_FRAMES = 30
_SILENCE_MS = 5000


def _endpoint(state_dir: Path) -> str:
    return f"ipc://{state_dir.resolve() / 'frames.sock'}"


class Tap:
    """Costs nothing while nobody listens."""

    def __init__(self, state_dir: Path, source: LiveSource) -> None:
        self._source, self.wanted, self._context = source, False, zmq.Context()
        self._socket: Socket | None = None
        try:
            self._socket = bound(self._context, zmq.XPUB, _endpoint(state_dir), "state_dir", sndhwm=_WAITING_FRAMES)
        except UserError as error:
            log.warning("`swallowd record` cannot share this camera. %s", error)

    def offer(self, frame: Frame) -> None:
        if not self._socket:
            return
        while int(self._socket.get(zmq.EVENTS)) & zmq.POLLIN:
            self.wanted = self._socket.recv() == b"\1"
        if self.wanted:
            about = {"camera": asdict(frame.camera), "time_s": frame.time_s, "person": self._source.simulated_person}
            self._socket.send_multipart([json.dumps(about).encode(), frame.depth.tobytes()])

    def close(self) -> None:
        if self._socket:
            self._socket.close(0)
        self._context.term()


class Tapped(LiveSource):
    def __init__(self, state_dir: Path) -> None:
        super().__init__()
        self._state_dir = state_dir
        self.input = "live"

    def frames(self) -> Generator[Frame, None, None]:
        with zmq.Context() as context, context.socket(zmq.SUB) as socket:
            socket.rcvhwm, socket.linger = _WAITING_FRAMES, 0
            socket.subscribe(b"")
            socket.connect(_endpoint(self._state_dir))
            while not self._stopped.is_set():
                if not socket.poll(_SILENCE_MS):
                    raise UserError("The service is running, but has no frames to share. Its log says why.")
                text, pixels = socket.recv_multipart()
                about = json.loads(text)
                camera, self.simulated_person = Camera(**about["camera"]), about["person"]
                depth = np.frombuffer(pixels, np.uint16).reshape(camera.height, camera.width)
                yield Frame(depth, about["time_s"], camera)
