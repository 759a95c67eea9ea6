"""The socket on which a monitor takes commands. A slow one, such as an erasure, holds up no other."""

import json
import logging
import os
import threading
from collections.abc import Callable, Mapping
from queue import SimpleQueue

import zmq
from pydantic_core import to_json

from swallow_core.errors import UserError
from swallow_daemon.outputs.sockets import EventSockets, bound
from swallow_daemon.outputs.thread_pool import started_pool

log = logging.getLogger(__name__)

_MAX_REQUEST_BYTES = 4 << 20
_THREADS, _MOST_WAITING = 4, 32


class CommandServer:
    def __init__(self, endpoint: str, beside: EventSockets, table: Mapping[str, Callable[..., object]]) -> None:
        """It lets in whoever the sockets `beside` it do."""
        options = beside.curve | {"maxmsgsize": _MAX_REQUEST_BYTES}
        self._socket = bound(beside.context, zmq.ROUTER, endpoint, "the pairing's port", **options)
        self._table = table
        self._answers: SimpleQueue[list[bytes] | None] = SimpleQueue()
        self._bell = os.eventfd(0, os.EFD_SEMAPHORE)
        self._pool = started_pool(_THREADS, "command")
        self._thread = threading.Thread(target=self._serve, name="commands", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._ring(None)
        self._thread.join()
        self._pool.shutdown(cancel_futures=True)
        os.close(self._bell)

    def _serve(self) -> None:
        poller, waiting = zmq.Poller(), 0
        poller.register(self._socket, zmq.POLLIN)
        poller.register(self._bell, zmq.POLLIN)
        with self._socket as socket:
            while ready := dict(poller.poll()):
                if self._bell in ready:
                    os.eventfd_read(self._bell)
                    if not (answer := self._answers.get()):
                        return
                    socket.send_multipart(answer)
                    waiting -= 1
                if socket in ready and len(frames := socket.recv_multipart()) >= 4 and waiting < _MOST_WAITING:
                    self._pool.submit(self._carry_out, frames[:-2], *frames[-2:])
                    waiting += 1

    def _carry_out(self, envelope: list[bytes], name: bytes, arguments: bytes) -> None:
        try:
            if not (command := self._table.get(name.decode())):
                raise UserError("This monitor does not know that command. Upgrade it.")
            result = command(**json.loads(arguments))
            answer = [b"ok", result if isinstance(result, bytes) else to_json(result)]
        except Exception as error:  # The home is told, whatever it is.
            if not isinstance(error, UserError | OSError):
                log.exception("A command from the home failed.")
            answer = [b"error", str(error).encode()]
        self._ring(envelope + answer)

    def _ring(self, answer: list[bytes] | None) -> None:
        self._answers.put(answer)
        os.eventfd_write(self._bell, 1)
