"""Evaluating and training. The job is in the state, so one that a restart cuts short is taken up again."""

import re
import shutil
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from swallow_care.commissioning import child, models, progress
from swallow_care.commissioning.state import CameraCheck, Job, Result, State
from swallow_care.commissioning.store import Store
from swallow_care.monitors.recorder import Recorder
from swallow_core.errors import UserError
from swallow_export.model import archive

_NO_PASS = 3


class Jobs:
    training_options: Sequence[str] = ()

    def __init__(self, store: Store, recorder: Recorder, stopping: threading.Event, *, lone: bool) -> None:
        self.epochs_done = 0
        self.busy = threading.Lock()
        """Held while a job's process may be reading recordings or writing crops."""
        self._store = store
        self._recorder = recorder
        self._stopping = stopping
        self._lone = lone

    def turn(self) -> None:
        """It takes as long as the job does."""
        if self._store.state.needs_training:
            with self._store.changing() as state:
                progress.train_if_due(state, time.time())
        with self.busy:
            if not (job := self._store.state.job):
                return
            try:
                self._train(job) if job.kind == "train" else self._evaluate(job)
            except child.StoppedError:
                return
            except (UserError, OSError, ValueError) as error:
                with self._store.changing() as state:
                    if state.job == job and not self._stopping.is_set():
                        doing = "Training" if job.kind == "train" else "The check"
                        state.job, state.problem = None, f"{doing} did not finish. {_with_names(str(error), state)}"

    def _evaluate(self, job: Job) -> None:
        store = self._store
        live = [one for one in self._recorder.connections.values() if one.live and one.status]
        if not live and (self._lone or not store.state.models):
            return  # It waits for a monitor.
        if not store.state.models:
            monitor = max(live, key=lambda one: bool(one.status and one.status["commissioned"]))
            shutil.rmtree(store.model(job.model), ignore_errors=True)
            archive.write_folder(store.model(job.model), archive.unpack(monitor.remote.read_model()))
            with store.changing() as state:
                models.add(state, job.model, "copied", time.time())
        if not job.rounds:
            raise UserError("The recordings that the pass rested on have been erased. Record new volunteers.")
        # A pass holds for one precision. Any monitor can run FP32, and only a lone one shares its GPU with us.
        runtime = (live[0].status or {})["runtime"] if self._lone else "cpu"
        options = ["--model", store.model(job.model), "--runtime", runtime, "--json"]
        printed = self._run(job, ["evaluate", self._data(job, f"proof-{job.model}"), *options], (0, _NO_PASS))
        result = Result.model_validate_json(printed.strip().rpartition("\n")[2])
        result.time_s, result.rounds = time.time(), job.rounds
        with store.changing() as state:
            if state.job == job:
                state.job = None
                _take_in(state, job, result)

    def _train(self, job: Job) -> None:
        store = self._store
        out, base = store.model(job.model), models.base_for_training(store)
        shutil.rmtree(out, ignore_errors=True)
        options = ["--out", out, "--cache", store.cache, *(["--from", store.model(base)] if base else [])]
        self._run(job, ["train", self._data(job, "training"), *options, *self.training_options])
        with store.changing() as state:
            if state.job == job:
                state.job = None
                models.add(state, job.model, "trained", time.time())

    def _data(self, job: Job, name: str) -> Path:
        return self._store.data_set(name, [self._store.state.round(round_id) for round_id in job.rounds])

    def _run(self, job: Job, arguments: list[object], good: Sequence[int] = (0,)) -> str:
        def wanted(printed: str) -> bool:
            self.epochs_done = len(re.findall("^Epoch", printed, re.MULTILINE))
            return self._store.state.job == job and not self._stopping.is_set()

        return child.run([*models.SWALLOW_MODEL, *arguments], self._store.folder, wanted, good)


def _take_in(state: State, job: Job, result: Result) -> None:
    model, rounds = state.model(job.model), [state.round(round_id) for round_id in job.rounds]
    assert model
    if result.missing:
        # Nobody is shown how the model did, so these people have not been tuned on.
        state.too_little = result
        return
    model.result, state.too_little = result, None
    if not result.passed:
        state.tuned_on = sorted({*state.tuned_on, *(volunteer.id for volunteer, _ in rounds)})
    elif not model.evaluated_again_for:
        for _, one in rounds:
            check = state.cameras.get(one.monitor)
            if not check or check.time_s < one.started_s:
                words = "The volunteers were recorded with it."
                state.cameras[one.monitor] = CameraCheck(time_s=one.started_s, passed=True, words=words)
    # The first is what monitors run already, and its card now holds the result.
    if state.in_use in (None, job.model):
        state.put_to_use(job.model)


def _with_names(text: str, state: State) -> str:
    for volunteer in state.volunteers:
        text = text.replace(volunteer.person, f"number {state.volunteers.index(volunteer) + 1} on the list")
    return text
