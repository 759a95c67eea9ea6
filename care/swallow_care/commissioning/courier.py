"""Fetching volunteers' recordings from monitors, and taking the model in use to them."""

import json
import logging
import threading
import time

from swallow_care.commissioning import child, progress
from swallow_care.commissioning.state import Round
from swallow_care.commissioning.store import Store
from swallow_care.monitors.connection import Connection
from swallow_care.monitors.recorder import Recorder
from swallow_core import atomic
from swallow_core.errors import UserError
from swallow_daemon.home_link.protocol import RecordingProgress, SetUp
from swallow_export.model import archive

log = logging.getLogger(__name__)

_STARTS_WITHIN_S = 60.0
_RETRY_S = 10.0


class Courier:
    def __init__(self, store: Store, recorder: Recorder, stopping: threading.Event) -> None:
        self.problems: dict[str, str] = {}
        """By monitor."""
        self._store = store
        self._recorder = recorder
        self._stopping = stopping
        self._settled: dict[str, object] = {}
        """For each monitor, how things stood when there was last nothing to do."""
        self._retry_s: dict[str, float] = {}

    def turn(self) -> None:
        for monitor in list(self._recorder.connections.values()):
            state, status = self._store.state, monitor.status or {}
            awaited = [one for _, one in state.rounds if (one.monitor, one.stage) == (monitor.uid, "recording")]
            standing = [status.get(name) for name in ("run", "model", "commissioned")], state.choice, state.erasures
            due = awaited or standing != self._settled.get(monitor.uid)
            if not (due and monitor.live and time.monotonic() > self._retry_s.get(monitor.uid, 0)):
                continue
            try:
                report = monitor.remote.set_up()
                if self._fetch(monitor, report, awaited) & self._bring_up_to_date(monitor, report):
                    self._settled[monitor.uid] = standing
                self.problems.pop(monitor.uid, None)
            except (UserError, OSError) as error:
                if str(error) != self.problems.get(monitor.uid):
                    log.warning("%s could not be set up: %s", monitor.uid or "The monitor", error)
                self.problems[monitor.uid] = str(error)
                self._retry_s[monitor.uid] = time.monotonic() + _RETRY_S

    def draw_pictures(self) -> None:
        """For marking, of the next recording that has none."""
        store = self._store
        if not (one := next((one for _, one in store.state.rounds if one.stage == "fetched"), None)):
            return
        pictures = store.pictures(one)
        try:
            if not pictures.exists():
                arguments = ["-m", "swallow_training.data.marking", store.video(one), pictures]
                child.run(arguments, store.folder, lambda _: self._is_listed(one.id) and not self._stopping.is_set())
            self._update(one, stage="to mark", seconds=json.loads((pictures / "about.json").read_text())["seconds"])
        except child.StoppedError:
            store.delete_strays()
        except UserError as error:
            if not self._stopping.is_set():
                self._update(one, stage="failed", problem=str(error))

    def _fetch(self, monitor: Connection, report: SetUp, awaited: list[Round]) -> bool:
        """Returns whether the monitor is left with no recording."""
        held = {recording.id: recording for recording in report.recordings}
        for one in awaited:
            if one.id in held and not held[one.id].under_way:
                self._copy(monitor, one, held[one.id])
            elif one.id not in held and abs(time.time() - one.started_s) > _STARTS_WITHIN_S:
                self._update(one, stage="failed", problem="The monitor does not have this recording.")
        for recording in report.recordings:
            if any(one.id == recording.id and one.stage == "recording" for _, one in self._store.state.rounds):
                continue
            if recording.under_way:
                monitor.remote.end_recording(recording.id)
            else:
                monitor.remote.delete_recording(recording.id)
        return not report.recordings

    def _copy(self, monitor: Connection, one: Round, recording: RecordingProgress) -> None:
        with atomic.replacing(self._store.video(one)) as draft, draft.open("wb") as file:
            file.writelines(monitor.remote.read_recording(one.id))
        self._update(one, stage="fetched", problem=recording.problem)

    def _bring_up_to_date(self, monitor: Connection, report: SetUp) -> bool:
        """Returns whether nothing more is owed."""
        state = self._store.state
        if not (model := state.model(state.in_use)):
            return True
        result = model.result
        is_ours = bool(result and result.model == report.model)
        if report.choice != state.choice:
            # A monitor that is proven with a model of its own keeps it, until staff choose one for all.
            if state.chosen_by_staff or is_ours or not (monitor.status or {}).get("commissioned"):
                if any(recording.under_way for recording in report.recordings):
                    return False
                monitor.remote.load_model(state.choice, archive.pack(archive.files_in(self._store.model(model.number))))
        elif result and result.passed and is_ours and report.voided:
            with self._store.changing() as changed:
                again = changed.model(model.number)
                if again and report.fingerprint not in again.evaluated_again_for:
                    if changed.job:
                        return False
                    again.evaluated_again_for.append(report.fingerprint)
                    progress.evaluate(changed, model.number, time.time())
        return True

    def _is_listed(self, round_id: str) -> bool:
        return any(one.id == round_id for _, one in self._store.state.rounds)

    def _update(self, one: Round, **changes: object) -> None:
        with self._store.changing() as state:
            for _, stored in state.rounds:
                if stored.id == one.id:
                    vars(stored).update(changes)
                    stored.marks_s = [s for s in stored.marks_s if not stored.seconds or s < stored.seconds]
        self._store.delete_strays()
