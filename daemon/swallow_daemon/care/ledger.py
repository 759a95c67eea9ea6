"""The thread that writes the care records for the daemon. A slow, full or damaged disk never holds up a frame."""

import logging
import sqlite3
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from swallow_daemon import database
from swallow_daemon.care.store import NAME, Store

log = logging.getLogger(__name__)

_Result = TypeVar("_Result")
Job = Callable[[Store], object]

_MOST_WAITING = 1000
_RETRY_S = 1.0
_CLOSE_WITHIN_S = 1.0


class Ledger:
    """Jobs run in the order given."""

    def __init__(self, state_dir: Path, first: Job) -> None:
        """`first` is tried at once, in this thread, so that records from a newer release stop the start."""
        self.path = state_dir / NAME
        self.problem: str | None = None
        self._store: Store | None = None
        self._damage_note: str | None = None
        self._waiting: deque[tuple[Job, Future[Any] | None]] = deque()
        self._changed = threading.Condition()
        self._closing = False
        try:
            first(self._open())
        except database.FAILURES as error:
            self._failed(error)
            self.must(first)
        self._thread = threading.Thread(target=self._run, name="care-records", daemon=True)
        self._thread.start()

    @property
    def failing(self) -> bool:
        return self.problem != self._damage_note

    def must(self, job: Job) -> None:
        """It is done as soon as the disk allows."""
        if len(self._waiting) < _MOST_WAITING:
            self._add(job, None)
        else:
            log.error("A care record is lost, since %d are already waiting for the disk.", _MOST_WAITING)

    def attempt(self, job: Callable[[Store], _Result]) -> "Future[_Result | None]":
        """The result is None if the disk does not allow it now."""
        self._add(job, future := Future[_Result | None]())
        return future

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._thread.join(_CLOSE_WITHIN_S)

    def _add(self, job: Job, future: "Future[Any] | None") -> None:
        with self._changed:
            self._waiting.append((job, future))
            self._changed.notify()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closing)
                if not self._waiting:
                    break
                job, future = self._waiting[0]
            try:
                result = job(self._open())
                self.problem = self._damage_note
            except database.FAILURES as error:
                self._failed(error)
                if self._give_up_attempts():
                    break
                continue
            except Exception as error:  # Trying again would not cure it, and other jobs must not wait for ever.
                result = None
                self._report(f"Care records cannot be used ({error!r}). Restore a backup.")
            self._waiting.popleft()
            if future:
                future.set_result(result)
        if self._store:
            self._store.close()

    def _give_up_attempts(self) -> bool:
        """Then wait before the next try. Returns whether the ledger is closing."""
        with self._changed:
            for _, future in self._waiting:
                if future:
                    future.set_result(None)
            self._waiting = deque(entry for entry in self._waiting if not entry[1])
            return self._changed.wait_for(lambda: self._closing, _RETRY_S)

    def _open(self) -> Store:
        self._store = self._store or Store.create(self.path.parent)
        return self._store

    def _failed(self, error: Exception) -> None:
        problem = f"Care records cannot be stored ({error}). Check the disk."
        # A broken constraint means that a resident has just been erased, and the next try will know it.
        if isinstance(error, sqlite3.IntegrityError):
            return
        if database.is_damage(error):
            if self._store:
                self._store.close()
                self._store = None
            with suppress(OSError):
                kept = database.set_aside(self.path, "damaged")
                problem = self._damage_note = (
                    f"The care records were damaged ({error}), and are kept as {kept.name}. Restore a backup."
                )
        self._report(problem)

    def _report(self, problem: str) -> None:
        if problem != self.problem:
            log.error("%s", problem)
        self.problem = problem
