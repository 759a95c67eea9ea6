"""The ZeroMQ side: publishing messages, and replaying stored ones."""

import json
import sqlite3
import threading
from typing import Any

import zmq

from swallow_core.errors import UserError
from swallow_daemon.journal import Journal, Message

Socket = zmq.Socket[bytes]

_MAX_REQUEST_BYTES = 1024
_LINGER_MS = 500


def bound(context: zmq.Context[Socket], kind: int, endpoint: str, key: str, **options: int) -> Socket:
    socket = context.socket(kind)
    # Without a limit to the linger, one undelivered message would block shutdown for ever.
    options |= {"linger": _LINGER_MS, "maxmsgsize": _MAX_REQUEST_BYTES, "ipv6": "[" in endpoint}
    for name, value in options.items():
        setattr(socket, name, value)
    try:
        socket.bind(endpoint)
    except zmq.ZMQError as error:
        socket.close()
        raise UserError(f"Cannot listen on {endpoint}: {zmq.strerror(error.errno or 0)}. Change {key}.") from None
    return socket


class Publisher:
    def __init__(self, context: zmq.Context[Socket], endpoint: str) -> None:
        self._socket = bound(context, zmq.PUB, endpoint, "events.endpoint")
        self.endpoint = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)

    def send(self, message: Message) -> None:
        self._socket.send_multipart([message["type"].encode(), json.dumps(message).encode()])

    def close(self) -> None:
        self._socket.close()


class ReplayServer:
    """Answers on a thread of its own, so that no request can hold up a frame."""

    def __init__(self, context: zmq.Context[Socket], endpoint: str, journal: Journal) -> None:
        self._socket = bound(context, zmq.REP, endpoint, "events.replay_endpoint", sndhwm=4)
        self.endpoint = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)
        self._journal, self._closing = journal, False
        self._thread = threading.Thread(target=self._serve, name="replay", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing = True
        self._thread.join()

    def _serve(self) -> None:
        with self._socket as socket:
            while not self._closing:
                if socket.poll(200):
                    try:
                        request = socket.recv_multipart(zmq.NOBLOCK)[0]
                    except zmq.Again:  # It had no envelope to answer in, and was discarded.
                        continue
                    socket.send_json({"journal": self._journal.id, **self._answer(request)})

    def _answer(self, request: bytes) -> dict[str, Any]:
        try:
            since = json.loads(request)["since"]
        except (ValueError, KeyError, TypeError, RecursionError):
            since = None
        if type(since) is not int or since < 0:
            return {"error": 'A request is {"since": N}, with N a whole number from 0.'}
        if since > self._journal.last_seq:
            return {"error": f"This journal ends at {self._journal.last_seq}, so {since} belongs to another."}
        try:
            messages, more = self._journal.since(since)
        except (sqlite3.Error, ValueError) as error:
            return {"error": f"The journal cannot be read: {error}."}
        return {"messages": messages, "more": more, "missing": []}
