"""Commissioning's threads, and erasure, which has to wait for them."""

import logging
import shutil
import threading
from collections.abc import Callable, Sequence

from swallow_care.commissioning import volunteers
from swallow_care.commissioning.courier import Courier
from swallow_care.commissioning.jobs import Jobs
from swallow_care.commissioning.store import Store
from swallow_care.monitors.recorder import Recorder
from swallow_core.errors import UserError

log = logging.getLogger(__name__)

_TURN_S, _RETRY_S = 1.0, 10.0


class Commissioning:
    def __init__(self, recorder: Recorder, stopping: threading.Event, *, lone: bool) -> None:
        self.store = Store(recorder.config.state_dir)
        self.courier = Courier(self.store, recorder, stopping)
        self.jobs = Jobs(self.store, recorder, stopping, lone=lone)
        self._stopping = stopping
        self._tidied = False
        self._tidying = threading.Lock()
        for turn in (self.courier.turn, self.courier.draw_pictures, self.jobs.turn):
            threading.Thread(target=self._repeat, args=[turn], name="commissioning", daemon=True).start()

    def erase(self, round_ids: Sequence[str], volunteer_id: str | None = None) -> None:
        """Crops and checkpoints are not kept by person, so they all go. Training then starts again."""
        store = self.store
        with store.changing() as state:
            cached = any(state.round(round_id)[0].id in state.tuned_on for round_id in round_ids)
            volunteers.forget(state, round_ids)
            state.volunteers = [one for one in state.volunteers if one.id != volunteer_id]
        store.delete_strays()
        if cached:
            self.erase_crops()

    def erase_crops(self) -> None:
        while not self.jobs.busy.acquire(timeout=_TURN_S / 10):
            if (job := self.store.state.job) and job.kind == "evaluate":  # It uses none.
                shutil.rmtree(self.store.cache, ignore_errors=True)
                return
            with self.store.changing() as state:
                state.job = None
        try:
            shutil.rmtree(self.store.cache, ignore_errors=True)
        finally:
            self.jobs.busy.release()

    def _repeat(self, turn: Callable[[], None]) -> None:
        wait_s, last = _TURN_S, ""
        while not self._stopping.wait(wait_s):
            try:
                with self._tidying:
                    if not self._tidied:
                        self.store.delete_strays(drafts=True)
                        self._tidied = True
                turn()
                wait_s = _TURN_S
            except Exception as error:  # It is tried again, and care goes on meanwhile.
                if str(error) != last:
                    log.error(
                        "Commissioning is held up: %s", error, exc_info=not isinstance(error, UserError | OSError)
                    )
                wait_s, last = _RETRY_S, str(error)
