"""Keeping the journal going through full disks, damage and wrong clocks. Monitoring never waits for a cure."""

import logging
import math
import sqlite3
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from swallow_core.errors import UserError
from swallow_daemon.clock import DAY_S, Clock, Moment
from swallow_daemon.journal import database
from swallow_daemon.journal.file import NAME, JournalFile, Page, read_page
from swallow_daemon.messages import Message

log = logging.getLogger(__name__)

_Result = TypeVar("_Result")

_ALIVE_EVERY_S = 5.0
_COMPLAIN_EVERY_S = 60.0


class Journal:
    """One thread stores, and may have to wait for the disk. Any may read pages."""

    def __init__(self, state_dir: Path, retention_days: float) -> None:
        self.path, self.retention_days = state_dir / NAME, retention_days
        self.id, self.last_seq = str(uuid.uuid4()), 0
        self.clock = Clock()
        self.problem: str | None = None
        self.failing = False
        self.last_run_status: Message | None = None
        """The last status that was stored before this process started."""
        self.needs_status = False
        """Whether the file has been opened anew since a status was stored, so that it does not say the state."""
        self._file: JournalFile | None = None
        self._found_damage: tuple[JournalFile | None, Exception] | None = None
        self._damage_note: str | None = None
        self._gap: Moment | None = None
        """When the daemon was last known to run, for the next status that is stored."""
        self._put_forward = (-math.inf, 0.0)
        """Times before the first were taken before the clock was put forward by the second."""
        self._upkept_s = self._checked_s = self._complained_s = -math.inf
        self._started = self._carried_on = False
        self._attempt(lambda file: None)
        self._started = True

    def append(self, messages: Sequence[Message]) -> list[Message] | None:
        """Returns them with their numbers, or None if they could not be stored."""

        def append(file: JournalFile) -> list[Message]:
            before_s, forward_s = self._put_forward
            copies = [dict(message) for message in messages]
            statuses = [message for message in copies if message["type"] == "status"]
            for message in copies:
                if message["clock_s"] < before_s:
                    message["clock_s"] = round(message["clock_s"] + forward_s, 3)
            for status in statuses:
                status["journal_problem"] = self._damage_note
            if statuses and self._gap:
                statuses[0]["gap"] = self._gap.fields()
            stored = file.append(copies)
            self.last_seq = file.last_seq
            if statuses:
                self._gap, self.needs_status = None, False
            return stored

        return self._attempt(append)

    def keep_up(self, now: Moment) -> None:
        """Call it each second while all that happened until `now` is stored."""
        if self.failing or self._found_damage or now.clock_s - self._upkept_s >= _ALIVE_EVERY_S:
            self._attempt(lambda file: self._keep_up(file, now))

    def page(self, since: int) -> Page:
        with self._reading() as db:
            return read_page(db, since)

    def close(self, alive_until: Moment | None = None) -> None:
        if self._file:
            if alive_until and not self._gap:
                with suppress(*database.FAILURES):
                    self._file.note_alive(alive_until)
            self._file.close()

    def _keep_up(self, file: JournalFile, now: Moment) -> None:
        retention_s = self.retention_days * DAY_S
        if not self._gap:
            file.note_alive(now)
        if not file.expire(Moment(now.wall_s - retention_s, now.clock_s - retention_s), now):
            self._upkept_s = now.clock_s
        if now.clock_s - self._checked_s > DAY_S:
            self._checked_s = now.clock_s
            threading.Thread(target=self._check, name="journal-check", daemon=True).start()

    def _check(self) -> None:
        with suppress(*database.FAILURES), self._reading() as db:
            database.check(db)

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        file = self._file
        try:
            with database.reading(self.path) as db:
                yield db
        except database.FAILURES as error:
            if database.is_damage(error):
                self._found_damage = file, error
            raise

    def _attempt(self, action: Callable[[JournalFile], _Result]) -> _Result | None:
        """A second try follows at once, since a fresh file cures damage."""
        if found := self._found_damage:
            self._found_damage = None
            if found[0] is self._file:
                self._failed(found[1])
        for _ in range(2):
            try:
                result = action(self._file or self._open())
            except database.FAILURES as error:
                self._failed(error)
            except UserError as error:  # A newer release's file.
                if not self._started:
                    raise
                self._failed(error)
            else:
                if self.failing:
                    log.warning("The journal stores messages again.")
                self.failing, self.problem, self._complained_s = False, self._damage_note, -math.inf
                return result
        return None

    def _open(self) -> JournalFile:
        self._file = file = JournalFile(self.path)
        self.id, self.last_seq = file.id, file.last_seq
        self.needs_status = True
        if file.last_alive and not self._carried_on:
            before_s = self.clock.now().clock_s
            forward_s = self.clock.carry_on_from(file.last_alive, longest_s=self.retention_days * DAY_S / 10)
            self._gap = file.last_alive
            self.last_run_status = file.last_status
            if self._started:
                self._put_forward = before_s, forward_s
        self._carried_on = True
        return file

    def _failed(self, error: Exception) -> None:
        damaged = database.is_damage(error)
        # A full disk leaves the connection sound, and opening it again may need space.
        if self._file and (damaged or isinstance(error, OSError)):
            self._file.close()
            self._file = None
        if damaged:
            with suppress(OSError):
                kept = database.set_aside(self.path, "damaged")
                self.problem = self._damage_note = f"The journal was damaged ({error}), and is kept as {kept.name}."
                log.error("%s A new one has been started.", self.problem)
                return
        self.failing, self.problem = True, database.cannot_store("Messages", error)
        if (now_s := self.clock.now().clock_s) - self._complained_s > _COMPLAIN_EVERY_S:
            self._complained_s = now_s
            log.error("%s They are published without a seq, and held until they can be stored.", self.problem)
