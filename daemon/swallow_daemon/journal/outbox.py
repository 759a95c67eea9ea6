"""From the frame loop to the journal and on to subscribers, without the loop ever waiting for the disk."""

import logging
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

from swallow_daemon.clock import Moment, steady_s
from swallow_daemon.journal.file import PAGE, numbered
from swallow_daemon.journal.keeper import Journal
from swallow_daemon.messages import Message

log = logging.getLogger(__name__)

Send = Callable[[Message], object]

PROMPT_S = 0.5
"""A message that is not stored within this time goes out without a number."""
MOST_HELD = 10_000

_RETRY_S = 1.0
_CLOSE_WITHIN_S = 2.0
_SLOW = "Messages cannot be stored promptly: the journal is locked, or the disk is slow."


@dataclass
class Receipt:
    message: Message
    stored: Message | None = None
    """The message with its number, once it is on disk."""
    dropped: bool = False
    """Whether too many were waiting already, so that it never will be."""


class Outbox:
    """A writer thread stores. The loop's thread calls everything here, and `deliver` sends from that thread.

    Messages are sent in the order given, and stored in that order too. One that went out with a null `seq` is held
    until it can be stored, and is not sent again then.
    """

    def __init__(self, journal: Journal, send: Send, wake: Callable[[], object]) -> None:
        """`wake` is called from the writer's thread when there is something to deliver."""
        self.clock = journal.clock
        self.journal_id = journal.id
        self.last_seq = journal.last_seq
        self.failures = 0
        """Messages that went out with a null `seq`."""
        self._journal, self._send, self._wake = journal, send, wake
        self._unsent: deque[tuple[Receipt, float | None]] = deque()
        """Each with the time until which it waits to be stored, or None if it is not to be."""
        self._late: deque[Receipt] = deque()
        self._gap: Message | None = None
        """When the first message was that could not even be held."""
        self._held: deque[Receipt] = deque()
        self._alive: Moment | None = None
        self._closing = False
        self._work = threading.Condition()
        self._writer = threading.Thread(target=self._write, name="journal", daemon=True)
        self._writer.start()

    @property
    def held(self) -> int:
        return len(self._held)

    @property
    def empty(self) -> bool:
        """Whether every message so far has been stored and sent."""
        return not (self._unsent or self._late)

    @property
    def failing(self) -> bool:
        return self._journal.failing or bool(self._late)

    def store(self, message: Message) -> Receipt:
        """Store the message, then send it."""
        receipt = Receipt({"id": uuid.uuid4().hex} | message)
        if self.held >= MOST_HELD:
            self._gap = self._gap or {key: message[key] for key in ("time", "clock_s")}
            receipt.message = numbered(receipt.message, self.journal_id, None)
            receipt.dropped = True
            self._unsent.append((receipt, None))
            self.failures += 1
            return receipt
        if self._gap and message["type"] == "status":
            receipt.message["gap"], self._gap = self._gap, None
        self._unsent.append((receipt, steady_s() + PROMPT_S))
        with self._work:
            self._held.append(receipt)
            self._work.notify()
        return receipt

    def beat(self, status: Message) -> None:
        """Send the status of each second."""
        if (self._gap or self._journal.needs_status) and not self._held:
            self.store(status)
            return
        self._unsent.append((Receipt(status), None))
        with self._work:
            self._alive = None if self._gap else self.clock.now()
            self._work.notify()

    def deliver(self) -> None:
        """Send what has been waiting. Call it at each turn of the loop."""
        while self._unsent or self._late:
            if self._late and (stored := self._late[0].stored):
                self._late.popleft()
                self.journal_id, self.last_seq = stored["journal"], stored["seq"]
            elif not (self._unsent and self._send_next()):
                return

    def flush(self) -> None:
        """Wait until every message has been sent, which takes `PROMPT_S` at most."""
        self.deliver()
        while self._unsent:
            time.sleep(0.002)
            self.deliver()

    def close(self) -> None:
        """What cannot be stored now is lost, and the next start records that time as a gap."""
        with self._work:
            self._closing = True
            self._work.notify()
        self._writer.join(_CLOSE_WITHIN_S)
        if self._held:
            log.error("%d messages were published, but could not be stored.", self.held)

    def _send_next(self) -> bool:
        """False if the next message is still waiting to be stored."""
        receipt, deadline_s = self._unsent[0]
        message = receipt.message
        if receipt.stored:
            if self._late:
                return True  # Those before it have been stored just now, and are dealt with first.
            message = receipt.stored
            self.journal_id, self.last_seq = message["journal"], message["seq"]
        else:
            if deadline_s is not None:
                if not (self.failing or steady_s() >= deadline_s):
                    return False
                message = numbered(message, self.journal_id, None)
                self._late.append(receipt)
                self.failures += 1
            message = message | {"journal": self.journal_id}
            if message["type"] == "status":
                problem = self._journal.problem or (_SLOW if self._late else None)
                message |= {"last_seq": self.last_seq, "journal_problem": problem}
        self._unsent.popleft()
        self._send(message)
        return True

    def _write(self) -> None:
        """The lock is never held while the disk is used."""
        journal = self._journal
        while True:
            with self._work:
                self._work.wait_for(lambda: self._held or self._alive or self._closing)
                batch, closing = list(islice(self._held, PAGE)), self._closing
                alive, self._alive = self._alive, None
            if batch and (stored := journal.append([receipt.message for receipt in batch])):
                with self._work:
                    for message in stored:
                        self._held.popleft().stored = message
                self._wake()
            elif closing:
                journal.close(alive_until=None if batch or self._gap else self.clock.now())
                return
            elif batch:
                self._wake()
                with self._work:
                    self._work.wait_for(lambda: self._closing, _RETRY_S)
            elif alive:
                journal.keep_up(alive)
