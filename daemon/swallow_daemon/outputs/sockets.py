"""The ZeroMQ side: publishing messages, and replaying stored ones."""

import json
import os
import sqlite3
import threading
from contextlib import ExitStack, suppress
from socket import AF_UNIX
from socket import socket as plain_socket

import zmq
from zmq.auth.thread import ThreadAuthenticator

from swallow_core.errors import UserError
from swallow_daemon.journal.keeper import Journal
from swallow_daemon.messages import Message
from swallow_daemon.security.keys import CurveKeys
from swallow_daemon.security.token_bucket import TokenBucket

Socket = zmq.Socket[bytes]

_MAX_REQUEST_BYTES = 1024
_LINGER_MS = 500
_REQUESTS_PER_S = 200
_BYTES_AS_A_REQUEST = 50_000  # So a full page counts as four or five.


def bound(context: zmq.Context[Socket], kind: int, endpoint: str, key: str, **options: object) -> Socket:
    if endpoint.startswith("ipc://") and answers(endpoint.removeprefix("ipc://")):
        # ZeroMQ would take the path from its owner without a word.
        raise UserError(f"Cannot listen on {endpoint}: Address already in use. Change {key}.")
    socket = context.socket(kind)
    # Without a limit to the linger, one undelivered message would block shutdown for ever.
    usual = {"linger": _LINGER_MS, "maxmsgsize": _MAX_REQUEST_BYTES, "ipv6": "[" in endpoint, "tcp_keepalive": 1}
    for name, value in (usual | options).items():
        setattr(socket, name, value)
    try:
        socket.bind(endpoint)
    except zmq.ZMQError as error:
        socket.close()
        raise UserError(f"Cannot listen on {endpoint}: {zmq.strerror(error.errno or 0)}. Change {key}.") from None
    return socket


def answers(path: str) -> bool:
    with plain_socket(AF_UNIX) as probe, suppress(OSError):
        probe.settimeout(1)
        probe.connect(path)
        return True
    return False


class _AllowList:
    def __init__(self, keys: CurveKeys) -> None:
        self._allowed = keys.peers | {keys.public}

    def callback(self, domain: str, key: bytes) -> bool:
        return key in self._allowed


class EventSockets:
    """Replay has a thread of its own and a limited rate, so that no request can hold up a frame."""

    def __init__(
        self, endpoint: str, replay_endpoint: str, keys: CurveKeys | None, journal: Journal, setting: str | None = None
    ) -> None:
        """`setting` is what an admin changes if an address is taken, unless that is in the `events` section."""
        self._journal, self._closing = journal, threading.Event()
        self.requests = 0
        with ExitStack() as stack:
            self.context = context = stack.enter_context(zmq.Context())
            self.curve: dict[str, object] = {}
            """The options that put another socket of this context behind the same keys."""
            if keys:
                # Without an authenticator that starts first, CURVE lets in anyone who knows the public key.
                authenticator = ThreadAuthenticator(context)
                authenticator.configure_curve_callback(credentials_provider=_AllowList(keys))
                authenticator.start()
                stack.callback(authenticator.stop)
                self.curve = {"curve_server": 1, "curve_secretkey": keys.secret}
            curve = self.curve
            self._publisher = stack.enter_context(
                bound(context, zmq.PUB, endpoint, setting or "events.endpoint", **curve)
            )
            self._replay = stack.enter_context(
                bound(
                    context, zmq.REP, replay_endpoint, setting or "events.replay_endpoint", sndhwm=4, rcvhwm=4, **curve
                )
            )
            self.endpoint, self.replay_endpoint = (
                socket.getsockopt_string(zmq.LAST_ENDPOINT) for socket in (self._publisher, self._replay)
            )
            bell = os.eventfd(0)  # It ends the thread's wait, so that an idle one never has to wake.
            stack.callback(os.close, bell)
            thread = threading.Thread(target=self._serve, args=[bell], name="replay", daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(os.eventfd_write, bell, 1)
            stack.callback(self._closing.set)
            self.close = stack.pop_all().close

    def send(self, message: Message) -> None:
        self._publisher.send_multipart([message["type"].encode(), json.dumps(message).encode()])

    def _serve(self, bell: int) -> None:
        poller = zmq.Poller()
        poller.register(self._replay, zmq.POLLIN)
        poller.register(bell, zmq.POLLIN)
        # Over the limit, requests wait their turn. The socket takes peers in rotation, so a flood starves nobody.
        bucket = TokenBucket(_REQUESTS_PER_S, _REQUESTS_PER_S)
        while not self._closing.wait(bucket.wait_s()):
            if self._replay in dict(poller.poll()):
                bucket.spend()
                try:
                    request = self._replay.recv_multipart(zmq.NOBLOCK)[0]
                except zmq.Again:  # It had no envelope to answer in, and was discarded.
                    continue
                answer = self._answer(request).encode()
                self._replay.send(answer)
                self.requests += 1
                bucket.spend(len(answer) // _BYTES_AS_A_REQUEST)

    def _answer(self, request: bytes) -> str:
        try:
            since = json.loads(request)["since"]
        except (ValueError, KeyError, TypeError, RecursionError):
            since = None
        if type(since) is not int or since < 0:
            return self._error('A request is {"since": N}, with N a whole number from 0.')
        try:
            page = self._journal.page(since)
        except (sqlite3.Error, OSError, ValueError) as error:
            return self._error(f"The journal cannot be read: {error}.")
        if since > page.last_seq:
            return self._error(f"This journal ends at {page.last_seq}, so {since} belongs to another.")
        head = json.dumps({"journal": page.journal, "more": page.more, "missing": page.missing})
        return f'{head[:-1]}, "messages": [{",".join(page.bodies)}]}}'

    def _error(self, text: str) -> str:
        return json.dumps({"journal": self._journal.id, "error": text})
