"""`swallowd listen`: a subscriber that prints what it hears, and says so when it hears nothing."""

import json
import logging
from collections.abc import Iterator

import zmq

from swallow_core.errors import UserError
from swallow_daemon.journal import Message
from swallow_daemon.wording import in_words, state_in_words

log = logging.getLogger(__name__)

_SILENCE_MS = 3000


def listen(endpoint: str, *, as_json: bool) -> None:
    last: Message | None = None
    for message in _messages(endpoint):
        if message is None:
            log.warning("Nothing from %s for 3 s: not monitoring.", endpoint)
        elif as_json:
            print(json.dumps(message), flush=True)
        elif line := in_words(message) or (last is None and message["type"] == "status" and state_in_words(message)):
            print(f"{message['time']}  {message['device']} ({message['input']}) {line}", flush=True)
        if message and last and message["journal"] == last["journal"]:
            missed = _reached(message) - _reached(last) - bool(message.get("seq"))
            if missed > 0 and _reached(last):
                log.warning("%d messages were missed. The replay endpoint has them.", missed)
        last = message


def _reached(message: Message) -> int:
    return int(message.get("seq") or message.get("last_seq") or 0)


def _messages(endpoint: str) -> Iterator[Message | None]:
    """None marks the start of each silence."""
    with zmq.Context() as context, context.socket(zmq.SUB) as socket:
        socket.linger, socket.ipv6 = 0, "[" in endpoint
        socket.subscribe(b"")
        try:
            socket.connect(endpoint)
        except zmq.ZMQError:
            raise UserError(f"{endpoint} is not an endpoint. Give one like tcp://127.0.0.1:5556.") from None
        while True:
            if not socket.poll(_SILENCE_MS):
                yield None
            try:
                message = json.loads(socket.recv_multipart()[-1])
                _ = message["journal"]
            except (ValueError, KeyError, TypeError):
                raise UserError(f"What publishes on {endpoint} is not swallowd.") from None
            yield message
