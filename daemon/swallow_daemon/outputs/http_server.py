"""The HTTP server: its thread, its socket and its limits."""

import asyncio
import logging
import os
import socket
import struct
import threading
from collections.abc import Sequence
from typing import Any

from tornado.httpserver import HTTPServer
from tornado.iostream import IOStream
from tornado.web import Application

from swallow_core.errors import UserError
from swallow_daemon.security import addresses
from swallow_daemon.security.guard import Gate
from swallow_daemon.security.keys import HttpKeys

_MAX_BYTES = 16 << 10
_PATIENCE_S = 10


class _OwnUserOnly(HTTPServer):
    """Any user may connect to an abstract Unix socket, and claim any address in a forwarding header."""

    def handle_stream(self, stream: IOStream, address: Any) -> None:
        _, uid, _ = struct.unpack("3i", stream.socket.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        if uid == os.geteuid():
            super().handle_stream(stream, address)
        else:
            stream.close()


class HttpServer:
    def __init__(self, listen: str | socket.socket, keys: HttpKeys | None, routes: Sequence[Any]) -> None:
        """In place of an address, `listen` may be a Unix socket to which a monitor forwards requests."""
        forwarded = isinstance(listen, socket.socket)
        if isinstance(listen, socket.socket):
            listener, self.url = listen, ""
        else:
            listener = _listener(listen)
            self.url = f"http{'s' * bool(keys)}://{listen.rpartition(':')[0]}:{listener.getsockname()[1]}"
        listener.setblocking(False)
        # A line for each scrape, or for each client that hangs up, would bury the log.
        logging.getLogger("tornado.general").setLevel(logging.ERROR)
        self._server = (_OwnUserOnly if forwarded else HTTPServer)(
            Application(list(routes), log_function=lambda _: None, gate=Gate(keys)),
            ssl_options=keys.tls() if keys and not forwarded else None,
            xheaders=forwarded,
            max_header_size=_MAX_BYTES,
            max_body_size=_MAX_BYTES,
            max_buffer_size=8 * _MAX_BYTES,
            idle_connection_timeout=_PATIENCE_S,
            body_timeout=_PATIENCE_S,
        )
        self._loop, self._closing = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(
            target=self._loop.run_until_complete, args=[self._serve(listener)], name="http", daemon=True
        )
        self._thread.start()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()
        self._loop.close()

    async def _serve(self, listener: socket.socket) -> None:
        self._server.add_socket(listener)
        await self._closing.wait()
        self._server.stop()
        await self._server.close_all_connections()


def _listener(address: str) -> socket.socket:
    try:
        return addresses.listener(address)
    except OSError as error:
        raise UserError(f"Cannot listen on {address}: {os.strerror(error.errno or 0)}. Change http.listen.") from None
