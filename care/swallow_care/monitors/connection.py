"""The two threads for one monitor: one follows its messages, and one runs errands. Neither uses the records."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import zmq

from swallow_care.monitors.remote import Remote, UnreachableError
from swallow_care.policy.dating import Reading
from swallow_care.records import clips, database
from swallow_care.records.rights import erasures
from swallow_core.errors import UserError
from swallow_daemon.client import Client, Notice
from swallow_daemon.clock import EARLIEST_S, clock_is_synchronised
from swallow_daemon.home_link.pairing import Link
from swallow_daemon.home_link.protocol import ClipInfo
from swallow_daemon.messages import EVENTS, Message

log = logging.getLogger(__name__)

SILENT_S = 3.0

_MOST_WAITING = 450
_SYNC_EVERY_S = 5.0
_RETRY_S = 1.0
_SAME_OFFSET_S, _READING_HOLDS_S = 0.5, 600.0


class Heard(NamedTuple):
    message: Message
    position: dict[str, int]

    @property
    def is_heartbeat(self) -> bool:
        return "seq" not in self.message


class Sent(NamedTuple):
    key: str


class Erased(NamedTuple):
    through: int
    journal: str


class FetchedClip(NamedTuple):
    info: ClipInfo
    strip: bytes


Item = Heard | Reading | Sent | Erased | FetchedClip


@dataclass(frozen=True)
class Errands:
    """What the records want of the monitor."""

    clips: bool = False
    open_alerts: list[str] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    latest_erasure: int = 0
    stop_recording: bool = False
    """Whoever is in the seat has withdrawn their consent."""


class Connection:
    def __init__(
        self,
        uid: str,
        link: Link,
        position: dict[str, int] | None,
        erased: Erased,
        context: zmq.Context[Any],
        wake: Callable[[], object],
    ) -> None:
        """Without a `position` it only shows the state, as it must while the records cannot be opened."""
        self.uid = uid
        self.link = link
        self.remote = Remote(link, context)
        self.status: Message | None = None
        """The latest."""
        self.heard_s = self._status_s = time.monotonic()
        self.behind = True
        """Whether there are stored messages that have not come yet."""
        self.events: deque[Message] = deque(maxlen=30)
        self.problem: str | None = None
        self._keeping = position is not None
        self._client = Client(
            *link.endpoints[:2], position=position, key=link.keys, silence_s=SILENT_S, context=context
        )
        self._wake = wake
        self._inbox: list[Item] = []
        self._in_hand = 0
        self._inbox_changed = threading.Condition()
        self._reading: Reading | None = None
        self._asked_first = False
        self._errands: Errands | None = None
        self._erased = erased
        self._sent: set[str] = set()
        self._clips_fetched: set[str] = set()
        self._clips_dealt_with: set[str] = set()
        self._called, self._closing = threading.Event(), threading.Event()
        threading.Thread(target=self._follow, name="follower", daemon=True).start()
        threading.Thread(target=self._run_errands, name="errands", daemon=True).start()

    @property
    def silent_s(self) -> float:
        return time.monotonic() - self.heard_s

    @property
    def status_age_s(self) -> float:
        return time.monotonic() - self._status_s

    @property
    def state(self) -> str:
        """The status's, unless that cannot be relied on."""
        if self.silent_s >= SILENT_S:
            return "silent"
        if self.status is None:
            return "starting"
        return "behind" if self.behind else str(self.status["state"])

    @property
    def live(self) -> bool:
        return self.status is not None and not self.behind and self.silent_s < SILENT_S

    @property
    def waiting(self) -> int:
        return len(self._inbox)

    @property
    def open_alerts(self) -> list[str]:
        return self._errands.open_alerts if self._errands else []

    def peek(self) -> list[Item]:
        """They stay in the inbox until they are `done`."""
        with self._inbox_changed:
            self._in_hand = len(self._inbox)
            return list(self._inbox)

    def done(self, items: list[Item]) -> None:
        """The first so many are in the records. With none, the rest are only let go of."""
        with self._inbox_changed:
            del self._inbox[: len(items)]
            self._in_hand = 0
            self._inbox_changed.notify_all()
        if fetched := {item.info.id for item in items if isinstance(item, FetchedClip)}:
            self._clips_dealt_with |= fetched

    def give(self, errands: Errands) -> None:
        if errands != self._errands:
            self._errands = errands
            self._called.set()

    def close(self) -> None:
        """Its threads end by themselves, within seconds."""
        self._closing.set()
        self._called.set()
        self._client.stop()
        with self._inbox_changed:
            self._inbox_changed.notify_all()

    def _put(self, item: Item) -> None:
        with self._inbox_changed:
            inbox = self._inbox
            is_heartbeat = isinstance(item, Heard) and item.is_heartbeat
            if is_heartbeat and len(inbox) > self._in_hand and isinstance(inbox[-1], Heard) and inbox[-1].is_heartbeat:
                inbox.pop()
            self._inbox_changed.wait_for(lambda: len(inbox) < _MOST_WAITING or self._closing.is_set())
            if self._keeping:
                inbox.append(item)
        if not is_heartbeat:
            self._wake()

    def _follow(self) -> None:
        while not self._closing.is_set():
            try:
                for item in self._client:
                    if self._closing.is_set():
                        return
                    if not isinstance(item, Notice):
                        self._on_message(item)
            except (UserError, zmq.ZMQError, KeyError, TypeError) as error:
                self._report(f"Its messages cannot be followed: {error}")
                self._closing.wait(_SYNC_EVERY_S)

    def _on_message(self, message: Message) -> None:
        position = self._client.position
        self.heard_s = time.monotonic()
        if message["type"] in EVENTS:
            self.events.append(message)
        # A run's clock is read before its messages are dated.
        reading = self._reading
        if not self._asked_first or (message.get("gap") and (not reading or message["clock_s"] > reading.clock_s)):
            self._asked_first = True
            self._try_to_read_clock()
        if "seq" in message:
            if self.status and not self.behind and message["type"] == "status":
                self.status, self._status_s = message, self.heard_s
        else:
            self.status, self._status_s = message, self.heard_s
            self.behind = message["last_seq"] > position.get(message["journal"], 0)
            if self.behind:
                return
        self._put(Heard(message, dict(position)))

    def _try_to_read_clock(self) -> None:
        try:
            self._read_clock()
        except UserError:  # The errands' thread goes on trying, and what was dated meanwhile is moved.
            return

    def _read_clock(self) -> str:
        """Returns the id of its journal."""
        before_s = time.monotonic()
        theirs = self.remote.clock()
        taken_s = time.monotonic() - before_s
        wall_s = time.time() - taken_s / 2
        if wall_s < EARLIEST_S:
            wall_s = max(wall_s, theirs.wall_s)
        reading, last = (
            Reading(theirs.journal, theirs.run, theirs.clock_s, wall_s, clock_is_synchronised()),
            self._reading,
        )
        news = (
            not last
            or (last.journal, last.run) != (reading.journal, reading.run)
            or abs(reading.offset_s - last.offset_s) > _SAME_OFFSET_S + taken_s
            or reading.clock_s - last.clock_s > _READING_HOLDS_S
        )
        if news and taken_s < SILENT_S:
            self._reading = reading
            self._put(reading)
        return theirs.journal

    def _run_errands(self) -> None:
        while not self._closing.is_set():
            self._called.clear()
            wait_s = _SYNC_EVERY_S
            try:
                journal = self._read_clock()
                if errands := self._errands:
                    self._do(errands, journal)
                self.problem = None
            except UnreachableError:
                wait_s = _RETRY_S if self.silent_s < SILENT_S else _SYNC_EVERY_S
            except (UserError, OSError, ValueError, zmq.ZMQError) as error:
                self._report(str(error))
                wait_s = _RETRY_S
            self._called.wait(wait_s)
        self.remote.close()

    def _do(self, errands: Errands, journal: str) -> None:
        remote = self.remote
        if errands.stop_recording and self.live:
            remote.stop_recording()
        waiting = remote.sync(clips=errands.clips and self.live, open_alerts=errands.open_alerts)
        self._sent &= {message["id"] for message in errands.messages}
        for message in errands.messages:
            if message["id"] not in self._sent:
                remote.publish(message)
                self._sent.add(message["id"])
                self._put(Sent(message["id"]))
        # A journal that has been restored holds erased messages again.
        through = self._erased.through if journal == self._erased.journal else 0
        while through < errands.latest_erasure:
            selection, last = erasures.pending(self.uid, through)
            through = last if selection else errands.latest_erasure
            self._erased = Erased(through, remote.erase(selection) if selection else journal)
            self._put(self._erased)
        self._clips_fetched &= {clip.id for clip in waiting}
        for clip in waiting if self.live else []:
            if clip.id in self._clips_dealt_with:
                remote.delete_clip(clip.id)
                self._clips_dealt_with.discard(clip.id)
            elif clip.id not in self._clips_fetched:
                self._put(FetchedClip(clip, remote.fetch_clip(clip.id, database.state_dir() / clips.WAITING)))
                self._clips_fetched.add(clip.id)

    def _report(self, problem: str) -> None:
        if problem != self.problem:
            log.error("%s: %s", self.uid or "The monitor", problem)
        self.problem = problem
