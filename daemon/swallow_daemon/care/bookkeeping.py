"""The frame loop's round with the ledger's thread: save the sitting, read what has changed, and publish what is due."""

from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial

from swallow_daemon.care.ledger import Job, Ledger
from swallow_daemon.care.publishing import Publisher, Unpublished, unpublished
from swallow_daemon.care.sitting import Sitting, still_there
from swallow_daemon.care.store import Resident, Store
from swallow_daemon.monitor import Monitor


@dataclass(frozen=True)
class _Answer:
    asked_about: Resident | None
    resident: Resident | None
    unpublished: list[Unpublished]
    open_alerts: dict[int, str]


class Bookkeeping:
    """One round is under way at a time, so that a stalled disk gathers no queue of them."""

    def __init__(self, ledger: Ledger) -> None:
        self.open_alerts: dict[int, str] | None = None
        """The rule of each by its number. None until the records have been read."""
        self._ledger = ledger
        self._publisher = Publisher()
        self._round: Future[_Answer | None] | None = None
        self._waiting_for_journal: list[Future[None]] = []
        self._waiting_for_records: list[Future[None]] = []

    def settled(self) -> "Future[None]":
        """Done once all that has happened so far is in the records, published, and in the journal."""
        future = Future[None]()
        future.set_running_or_notify_cancel()  # So that whoever gives up waiting cannot cancel it.
        self._waiting_for_journal.append(future)
        return future

    def start_round(self, sitting: Sitting, monitor: Monitor) -> None:
        if self._round:
            return
        self._publisher.mark_stored(self._ledger)
        if monitor.outbox.empty:
            self._waiting_for_records += self._waiting_for_journal
            self._waiting_for_journal = []
        save = sitting.save(monitor.outbox.clock.now().clock_s)
        self._round = self._ledger.attempt(partial(_save_and_read, save, sitting.resident))

    def poll(self, sitting: Sitting, monitor: Monitor) -> None:
        """Call it at each turn of the loop. While someone waits for `settled`, one round follows another."""
        if self._round and self._round.done():
            answer, self._round = self._round.result(), None
            if answer:
                self._end_round(answer, sitting, monitor)
        if self._waiting_for_records or (self._waiting_for_journal and monitor.outbox.empty):
            self.start_round(sitting, monitor)

    def _end_round(self, answer: _Answer, sitting: Sitting, monitor: Monitor) -> None:
        self.open_alerts = answer.open_alerts
        if answer.asked_about and answer.asked_about is sitting.resident:
            sitting.refresh(answer.resident, monitor.outbox.clock.now().clock_s)
        self._publisher.send(answer.unpublished, monitor.publish)
        while self._waiting_for_records and not answer.unpublished:
            self._waiting_for_records.pop().set_result(None)


def _save_and_read(save: Job | None, seated: Resident | None, store: Store) -> _Answer:
    if save:
        save(store)
    open_alerts = store.rows("SELECT id, kind FROM alerts WHERE acknowledged_s IS NULL")
    return _Answer(seated, still_there(store, seated), list(unpublished(store)), dict(map(tuple, open_alerts)))
