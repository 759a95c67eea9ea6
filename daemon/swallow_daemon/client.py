"""A subscriber that misses nothing. It imports little more than pyzmq."""

import json
from collections.abc import Generator, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import zmq

from swallow_core.errors import UserError
from swallow_daemon.messages import Message
from swallow_daemon.security.keys import CurveKeys

__all__ = ["Client", "Message", "Notice"]

_MAX_ANSWER_BYTES = 16 << 20
_UNNUMBERED = "unnumbered:"  # In a position, before the id of a message that was yielded with a null `seq`.
_MOST_UNNUMBERED = 20_000


@dataclass(frozen=True)
class Notice:
    """Something about the stream itself."""

    kind: Literal["silence", "missing", "new_journal", "replay_failed"]
    text: str


class Client:
    """Yields each stored message once and in order, with the live statuses and notices between them.

    `position` holds the last `seq` yielded from each journal, and the ids of messages that were yielded before they
    could be stored. Save it once a message is dealt with, and pass it to carry on from there.
    A number starts after that `seq` of the present journal, and None starts from now.
    """

    def __init__(
        self,
        endpoint: str = "tcp://127.0.0.1:5556",
        replay_endpoint: str | None = "tcp://127.0.0.1:5557",
        *,
        position: Mapping[str, int] | int | None = None,
        key: Path | str | CurveKeys | None = None,
        silence_s: float = 3.0,
        context: zmq.Context[Any] | None = None,
    ) -> None:
        self.position = dict(position) if isinstance(position, Mapping) else {}
        self._endpoint, self._replay_endpoint, self._silence_s = endpoint, replay_endpoint, silence_s
        self._keys = key if isinstance(key, CurveKeys) else CurveKeys.of_client(Path(key)) if key else None
        self._context = context
        self._stopped = False
        self._placed, self._since = isinstance(position, Mapping), position if isinstance(position, int) else None

    def stop(self) -> None:
        """End the iteration within `silence_s`. Any thread may call it."""
        self._stopped = True

    def __iter__(self) -> Generator[Message | Notice, None, None]:
        stuck = silent = False
        resumed = dict(self.position)
        with (
            nullcontext(self._context) if self._context else zmq.Context() as context,
            connect(context, zmq.SUB, self._endpoint, self._keys) as socket,
        ):
            socket.subscribe(b"")
            while not self._stopped:
                was_silent, silent = silent, not socket.poll(int(1000 * self._silence_s))
                if silent and not was_silent:
                    yield Notice("silence", f"Nothing from {self._endpoint} for {self._silence_s:g} s: not monitoring.")
                if silent:
                    continue
                message = self._parse(socket.recv_multipart()[-1], self._endpoint)
                if not self._placed and self._since:
                    resumed[message["journal"]] = self._since
                if (end := message.get("last_seq")) is not None and end < resumed.get(message["journal"], 0):
                    raise UserError(f"The position lies beyond the journal, which ends at {end}.")
                try:
                    yield from self._up_to(message, context)
                    stuck = False
                except TimeoutError as error:
                    # What is stored is held back, and the next status brings another try.
                    if not stuck:
                        yield Notice("replay_failed", f"Messages were missed, and cannot be fetched yet: {error}")
                    stuck = True
                    if not message.get("seq"):
                        yield self._noted(message)

    def _up_to(self, message: Message, context: zmq.Context[Any]) -> Iterator[Message | Notice]:
        journal, seq = message["journal"], message.get("seq")
        if (before := seq - 1 if seq else message.get("last_seq")) is None:
            yield self._noted(message)
            return
        if not self._placed:
            self.position[journal], self._placed = before if self._since is None else self._since, True
        if journal not in self.position:
            if any(not key.startswith(_UNNUMBERED) for key in self.position):
                yield Notice("new_journal", "The daemon has a new journal. The end of the old one may be lost.")
            self.position[journal] = 0
        if before > self.position[journal]:
            yield from self._catch_up(journal, before, context)
        if before == self.position[journal]:
            self.position[journal] = seq or before
            if seq:
                # Messages are stored in order, so those before this one that have not come by now never will.
                self._forget_unnumbered()
            yield self._noted(message)
        elif not seq and "seq" in message:
            yield self._noted(message)

    def _noted(self, message: Message) -> Message:
        """One with a null `seq` may be stored later, and must not be yielded again then."""
        if "id" in message and message["seq"] is None and len(self.position) < _MOST_UNNUMBERED:
            self.position[_UNNUMBERED + message["id"]] = 0
        return message

    def _forget_unnumbered(self) -> None:
        for key in [key for key in self.position if key.startswith(_UNNUMBERED)]:
            del self.position[key]

    def _catch_up(self, journal: str, until: int, context: zmq.Context[Any]) -> Iterator[Message | Notice]:
        """Stops at `until`, so that what is waiting on the live socket keeps its place in the order."""
        position = self.position
        while position[journal] < until:
            answer, start = self._ask(position[journal], context), position[journal]
            if answer.get("journal") == journal and "error" in answer:
                raise TimeoutError(answer["error"])
            steps = [(gone["first"], gone["last"], gone["why"]) for gone in answer.get("missing", [])]
            steps += [(message["seq"], message["seq"], message) for message in answer.get("messages", [])]
            if answer.get("journal") != journal or not steps:
                steps = [(start + 1, until, "missed, and no replay endpoint has them")]
            for first, last, item in sorted(step for step in steps if step[0] <= until):
                if isinstance(item, str):
                    position[journal] = last
                    yield Notice("missing", f"Messages {first} to {last} were {item}.")
                    continue
                # A restored journal holds messages from its forerunner, which may have been yielded already.
                seen = last <= position.get(item["journal"], 0)
                position[journal] = last
                if not seen:
                    position[item["journal"]] = last
                    if position.pop(f"{_UNNUMBERED}{item.get('id')}", None) is None:
                        yield item

    def _ask(self, since: int, context: zmq.Context[Any]) -> Message:
        if not self._replay_endpoint:
            return {}
        # A REQ socket that got no answer cannot ask again, so each request has its own.
        with connect(context, zmq.REQ, self._replay_endpoint, self._keys) as socket:
            socket.send_json({"since": since})
            if not socket.poll(int(1000 * self._silence_s)):
                raise TimeoutError(f"{self._replay_endpoint} does not answer.")
            return self._parse(socket.recv(), self._replay_endpoint)

    @staticmethod
    def _parse(body: bytes, endpoint: str) -> Message:
        try:
            message: Message = json.loads(body)
            _ = message["journal"]
        except (ValueError, KeyError, TypeError):
            raise UserError(f"What answers on {endpoint} is not swallowd.") from None
        return message


def connect(context: zmq.Context[Any], kind: int, endpoint: str, keys: CurveKeys | None) -> zmq.Socket[bytes]:
    socket: zmq.Socket[bytes] = context.socket(kind)
    socket.linger, socket.ipv6, socket.maxmsgsize = 0, "[" in endpoint, _MAX_ANSWER_BYTES
    # A subscriber sends nothing, so without these it would never notice that the daemon's machine lost power.
    socket.tcp_keepalive, socket.tcp_keepalive_idle, socket.tcp_keepalive_intvl = 1, 5, 2
    if keys:
        socket.curve_publickey, socket.curve_secretkey = keys.public, keys.secret
        (socket.curve_serverkey,) = keys.peers
    try:
        socket.connect(endpoint)
    except zmq.ZMQError:
        socket.close()
        raise UserError(f"{endpoint} is not an endpoint. Give one like tcp://127.0.0.1:5556.") from None
    return socket
