"""Forwarding the journal to an MQTT broker. A message is passed only once the broker has accepted it."""

import hashlib
import json
import logging
import math
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress

from pydantic import BaseModel, Field, ValidationError

from swallow_core import atomic
from swallow_daemon.clock import Moment
from swallow_daemon.journal import database
from swallow_daemon.journal.keeper import Journal
from swallow_daemon.journal.outbox import MOST_HELD
from swallow_daemon.messages import CHEWS, LATE_AFTER_S, REQUEST, Message
from swallow_daemon.outputs.mqtt.connection import Broker, ClosingError, Connection
from swallow_daemon.outputs.mqtt.home_assistant import discovery

log = logging.getLogger(__name__)

Position = dict[str, int]
"""The last `seq` that was dealt with from each journal, as in the client."""

_MOST_REQUESTS, _MAX_REQUEST_BYTES = 20, 4096  # In each second.
_STATE_EVERY_S = 10.0
_RETRY_EVERY_S = 5.0
_POSITION_FILE, _BEHIND_FILE = "mqtt.json", "mqtt-refused.json"


class Acknowledgement(BaseModel):
    alert: int = Field(ge=1, lt=1 << 31)
    by: str = Field(min_length=1, max_length=60)
    done: str = Field("", max_length=300)


class Bridge:
    """Without a broker it does nothing. The frame loop tells it things, and a thread of its own does the rest."""

    def __init__(self, broker: Broker | None, device: str, journal: Journal) -> None:
        self.broker, self._journal, self._device = broker, journal, device
        self._connection: Connection | None = None
        self._status: Message | None = None
        self._open_alerts: list[str] | None = None
        self.requests: deque[Acknowledgement] = deque(maxlen=_MOST_REQUESTS)
        """The frame loop takes them."""
        self._unstored: deque[Message] = deque(maxlen=MOST_HELD)
        self._accepted_ids: dict[str, None] = {}
        """The latest, so that a message that went out before it was stored does not go out again."""
        self._position: Position = {}
        self._behind: dict[str, Position] = {}
        """By type of message, where the broker began to refuse it. Other types go on meanwhile."""
        self._refused_topics: set[str] = set()
        self._retained: dict[str, tuple[int, str]] = {}
        """By topic, the session in which the broker accepted a payload, and that payload."""
        self._state: str | None = None
        self._state_s = self._retried_s = -math.inf
        self._news, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, args=[broker], name="mqtt", daemon=True)
        if broker:
            self._thread.start()

    @property
    def connected(self) -> bool:
        return bool(self._connection and self._connection.connected)

    @property
    def refused(self) -> int:
        """How many topics the broker is refusing."""
        return len(self._refused_topics)

    def hear(self, message: Message) -> None:
        if not self.broker:
            return
        if message["type"] == "status":
            self._status = message
        if message.get("seq", 0) is None:
            self._unstored.append(message)
        self._news.set()

    def show_alerts(self, rules: Iterable[str]) -> None:
        """Those of the alerts that nobody has acknowledged yet."""
        self._open_alerts = sorted(rules)

    def close(self) -> None:
        if self.broker:
            self._closing.set()
            self._news.set()
            self._thread.join(3)

    def _on_request(self, payload: bytes) -> None:
        try:
            self.requests.append(Acknowledgement.model_validate_json(payload[:_MAX_REQUEST_BYTES]))
        except ValidationError:
            log.warning('An acknowledgement over MQTT was refused. Send {"alert": N, "by": "...", "done": "..."}.')

    def _run(self, broker: Broker) -> None:
        # Other characters mean something in a topic, or to Home Assistant.
        slug = re.sub(r"[^A-Za-z0-9_-]", "_", self._device)
        if slug != self._device:
            slug += "-" + hashlib.sha256(self._device.encode()).hexdigest()[:6]
        self._topic = f"{broker.config.topic}/{slug}"
        entities = discovery(self._device, slug, self._topic) if broker.config.home_assistant else {}
        announcements = {topic: json.dumps(entity) for topic, entity in entities.items()}
        self._load_positions()
        self._connection = connection = Connection(broker, self._topic, self._closing, self._news.set, self._on_request)
        with closing(connection), suppress(ClosingError):
            while True:
                last_round = self._closing.is_set()
                self._news.clear()
                while connection.connected and self._round(connection, announcements):
                    pass
                if last_round:
                    return
                self._news.wait()

    def _round(self, connection: Connection, announcements: dict[str, str]) -> bool:
        """Returns whether there may be more. It sends one page, so that a backlog holds up no news of the present."""
        now_s = time.monotonic()
        if retrying := now_s - self._retried_s >= _RETRY_EVERY_S:
            self._retried_s = now_s
        retained = announcements | {connection.availability_topic: "online"}
        if (rules := self._open_alerts) is not None:
            retained[f"{self._topic}/open_alerts"] = json.dumps({"count": len(rules), "rules": sorted(set(rules))})
        self._retain(connection, retained, retrying=retrying)
        if (status := self._status) and (status["state"] != self._state or now_s - self._state_s >= _STATE_EVERY_S):
            self._state_s, self._state = now_s, status["state"]
            connection.send(f"{self._topic}/state", json.dumps(status))
        self._deliver([self._unstored.popleft() for _ in range(len(self._unstored))])
        with suppress(*database.FAILURES):
            for kind in list(self._behind) if retrying else ():
                self._catch_up(kind)
            if self._next_page(self._position, self._forward):
                self._save_positions()
                return True
        return False

    def _retain(self, connection: Connection, wanted: dict[str, str], *, retrying: bool) -> None:
        session = connection.sessions
        due = [
            (topic, payload)
            for topic, payload in wanted.items()
            if self._retained.get(topic) != (session, payload) and (retrying or topic not in self._refused_topics)
        ]
        for (topic, payload), refusal in zip(due, connection.deliver(due, retain=True), strict=True):
            self._note_answer(topic, refusal)
            if not refusal:
                self._retained[topic] = session, payload

    def _forward(self, messages: list[Message]) -> bool:
        for refused in self._deliver([message for message in messages if message["type"] not in self._behind]):
            if refused["type"] not in self._behind:
                self._behind[refused["type"]] = behind = dict(self._position)
                _advance(behind, [message for message in messages if message["seq"] < refused["seq"]])
        return True

    def _catch_up(self, kind: str) -> None:
        """One message tries the topic, and the rest follow only if it is accepted."""

        def resend(messages: list[Message]) -> bool:
            wanted = [message for message in messages if message["type"] == kind]
            return not (self._deliver(wanted[:1]) or self._deliver(wanted[1:]))

        behind = self._behind[kind]
        while self._next_page(behind, resend):
            self._save_positions()
        if behind.get(self._journal.id, 0) >= self._position.get(self._journal.id, 0):
            del self._behind[kind]
            self._save_positions()

    def _next_page(self, position: Position, send: Callable[[list[Message]], bool]) -> bool:
        """Move `position` past a page that `send` has dealt with. False if there is none, or it has not."""
        journal = self._journal.id
        # What is behind catches up with the rest, and does not overtake it.
        end = self._journal.last_seq if position is self._position else self._position.get(journal, 0)
        if position.get(journal, 0) >= end:
            return False
        page = self._journal.page(position.get(journal, 0))
        messages = [message for message in map(json.loads, page.bodies) if message["seq"] <= end]
        if page.journal != journal or not send([m for m in messages if m["seq"] > position.get(m["journal"], 0)]):
            return False
        _advance(position, messages)
        position[journal] = messages[-1]["seq"] if page.more and len(messages) == len(page.bodies) else end
        return True

    def _deliver(self, messages: Sequence[Message]) -> list[Message]:
        """Returns those that the broker refused."""
        assert self._connection
        messages = [m for m in messages if m["type"] not in (CHEWS, REQUEST) and m.get("id") not in self._accepted_ids]
        now = self._journal.clock.now()
        outgoing = [(f"{self._topic}/{m['type']}", json.dumps(_marked_if_late(m, now))) for m in messages]
        refused = []
        for message, (topic, _), refusal in zip(messages, outgoing, self._connection.deliver(outgoing), strict=True):
            self._note_answer(topic, refusal)
            if refusal:
                refused.append(message)
            elif "id" in message:
                self._accepted_ids[message["id"]] = None
                if len(self._accepted_ids) > 2 * MOST_HELD:
                    self._accepted_ids = dict.fromkeys(list(self._accepted_ids)[-MOST_HELD:])
        return refused

    def _note_answer(self, topic: str, refusal: str | None) -> None:
        if refusal and topic not in self._refused_topics:
            log.error("The MQTT broker refuses %s: %s. Check its access list. Nothing is lost.", topic, refusal)
            self._refused_topics.add(topic)
        elif not refusal and topic in self._refused_topics:
            self._refused_topics.remove(topic)
            log.info("The MQTT broker accepts %s again.", topic)

    def _load_positions(self) -> None:
        """Without the position, messages come again from the start."""
        folder = self._journal.path.parent
        with suppress(OSError, ValueError, TypeError, AttributeError):
            if (folder / _BEHIND_FILE).exists():
                behind = json.loads((folder / _BEHIND_FILE).read_bytes())
                self._behind = {kind: _checked(position) for kind, position in behind.items()}
            self._position = _checked(json.loads((folder / _POSITION_FILE).read_bytes()))

    def _save_positions(self) -> None:
        folder = self._journal.path.parent
        with suppress(OSError):
            if self._behind:
                atomic.write(folder / _BEHIND_FILE, json.dumps(self._behind))
            else:
                (folder / _BEHIND_FILE).unlink(missing_ok=True)
            atomic.write(folder / _POSITION_FILE, json.dumps(self._position))


def _advance(position: Position, messages: list[Message]) -> None:
    for message in messages:
        position[message["journal"]] = max(position.get(message["journal"], 0), message["seq"])


def _checked(position: Position) -> Position:
    return {journal: int(seq) for journal, seq in position.items()}


def _marked_if_late(message: Message, now: Moment) -> Message:
    """By either clock, as the journal's own does not know the length of every outage."""
    sent = Moment.of(message)
    late = max(now.wall_s - sent.wall_s, now.clock_s - sent.clock_s) > LATE_AFTER_S
    return message | {"late": True} if late else message
