"""One person's unbroken time in the seat: their meals, their alerts, and which messages are about them."""

import math
import uuid
from contextlib import suppress
from functools import partial

from swallow_daemon.care import rules
from swallow_daemon.care.alerts import raise_alert
from swallow_daemon.care.ledger import Job, Ledger
from swallow_daemon.care.meals import Found, MealFinder
from swallow_daemon.care.records import Swallow
from swallow_daemon.care.store import Meal, NotFoundError, Resident, Store
from swallow_daemon.clock import Clock
from swallow_daemon.messages import Message

_SAVE_EVERY_S = 10.0


class Sitting:
    """Times are on the journal's clock. It is nobody's until staff say whose it is.

    The frame loop calls it. What it hands to the ledger's thread holds copies of all that may still change.
    """

    def __init__(self, ledger: Ledger, clock: Clock, *, source: str, model: str, journal: str) -> None:
        self._ledger, self._clock = ledger, clock
        self.source, self.model, self.journal = source, model, journal
        self.resident: Resident | None = None
        self.meal_id: str | None = None
        self._finder, self._rules = MealFinder(), rules.MealRules()
        self._seqs: dict[str, tuple[int, int]] = {}
        """By journal, the first and the last of its events."""
        self._seqs_unsaved = self._ended = False
        self._saved_s, self._unsaved = -math.inf, False

    def assign(self, resident: Resident) -> None:
        self.resident, self._saved_s, self._unsaved = resident, -math.inf, True

    def see(self, visible: bool, time_s: float) -> None:
        self._finder.see(visible, time_s)
        if not visible:
            self._rules.view_lost()

    def note_stored(self, event: Message) -> None:
        """An event that had to be held may be stored after the sitting has ended."""
        journal, seq = event["journal"], event["seq"]
        self._seqs[journal] = self._seqs.get(journal, (seq,))[0], seq
        self._seqs_unsaved = True
        if self._ended:
            self._save_seqs()

    def swallow(self, swallow: Swallow) -> None:
        self._finder.swallow(swallow)
        self._unsaved = True
        if self._rules.repeated_too_often(swallow):
            self._alert("repeated_swallows", rules.REPEATED_SWALLOWS)

    def chew(self, time_s: float, *, proven: bool) -> None:
        """`proven` is whether the model's evaluation tested its chewing."""
        self._finder.chew(time_s)
        if proven and self._rules.chewed_too_long(time_s):
            self._alert("long_chewing", rules.LONG_CHEWING)

    def step(self, now_s: float) -> None:
        if ended := self._finder.step(now_s):
            self._close(ended)

    def save(self, now_s: float) -> Job | None:
        """A meal is saved as it goes, so that a crash loses seconds of it at most."""
        self._save_seqs()
        if not self._unsaved or now_s - self._saved_s < _SAVE_EVERY_S:
            return None
        self._saved_s, self._unsaved = now_s, False
        if not (found := self._finder.meal):
            return None
        self.meal_id = self.meal_id or uuid.uuid4().hex
        return self._meal_job(self.meal_id, "open", found)

    def refresh(self, resident: Resident | None, now_s: float) -> None:
        """Take its resident as they are now stored. If they have been erased, so is what is held of them here."""
        if not resident:
            self._finder.end(now_s)
            self._seqs.clear()
            self.meal_id = None
        self.resident = resident

    def end(self, now_s: float) -> None:
        self._ended = True
        if ended := self._finder.end(now_s):
            self._close(ended)
        self._save_seqs()

    def _close(self, found: Found) -> None:
        self._ledger.must(self._meal_job(self.meal_id or uuid.uuid4().hex, "ended", found))
        self.meal_id = None

    def _meal_job(self, meal_id: str, stage: str, found: Found) -> Job:
        seated, now = self.resident, self._clock.now()

        def put(store: Store) -> None:
            resident = still_there(store, seated)
            if seated and not resident:
                return
            meal = Meal(
                id=meal_id,
                resident=resident.id if resident else None,
                start_s=now.wall_s - (now.clock_s - found.start_s),
                input=self.source,
                model=self.model,
                journal=self.journal,
                stage=stage,
                texture=resident.texture if resident else None,
                figures=found.record.figures(),
            )
            with store.db:
                store.put_meal(meal, found.record)

        return put

    def _save_seqs(self) -> None:
        """While the disk is failing, a sitting that goes on adds no more jobs to those that wait."""
        if self.resident and self._seqs_unsaved and (self._ended or not self._ledger.failing):
            self._ledger.must(partial(_put_seqs, self.resident, dict(self._seqs)))
            self._seqs_unsaved = False

    def _alert(self, kind: str, text: str) -> None:
        seated, wall_s = self.resident, self._clock.now().wall_s

        def alert(store: Store) -> None:
            if (resident := still_there(store, seated)) and resident.verified_model == self.model:
                raise_alert(store, kind, resident.id, text, wall_s)

        if seated:
            self._ledger.must(alert)


def _put_seqs(resident: Resident, seqs: dict[str, tuple[int, int]], store: Store) -> None:
    if still_there(store, resident):
        for journal, (first, last) in seqs.items():
            store.write("INSERT OR REPLACE INTO sittings VALUES (?, ?, ?, ?)", resident.id, journal, first, last)


def still_there(store: Store, resident: Resident | None) -> Resident | None:
    """As they are now stored: staff may have changed or erased them. A new database may reuse their number."""
    with suppress(NotFoundError):
        if resident and (stored := store.resident(resident.id)).consent_s == resident.consent_s:
            return stored
    return None
