"""Stepping the monitor with frames from a recording, or from any camera."""

import logging
import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swallow_core import recordings
from swallow_core.detection.events import Scores
from swallow_core.errors import UserError
from swallow_core.frames import Camera, Frame, Input, Source
from swallow_core.labels.tables import read_labels, table_beside
from swallow_core.preprocessing.crops import Crop
from swallow_core.preprocessing.throat_trace import ThroatTracer
from swallow_daemon.messages import EVENTS, Message
from swallow_daemon.monitor import Monitor
from swallow_daemon.passes import Passes, logged_passes
from swallow_export.model.choice import choice_from_options
from swallow_export.model.folder import Model
from swallow_export.pipeline.engine import Engine
from swallow_export.runtimes import RuntimeName
from swallow_kernels.jit import F32
from swallowd.analysing.result import Analysis, Event, Span, score_records

_READ_AHEAD = 8


def open_recording(path: str | Path, **lens: float | None) -> Source:
    """Its `frames()` each have `depth`, `time_s` and `camera`."""
    return recordings.open_recording(Path(path).expanduser(), **lens)


def load_model(folder: str | Path | None = None) -> Model:
    """The bundled one, unless a folder is named."""
    return Model.load(Path(folder).expanduser() if folder else None)


def analyze(
    path: str | Path,
    *,
    model: str | Path | Model | None = None,
    runtime: RuntimeName | None = None,
    config: str | Path | None = None,
    **lens: float | None,
) -> Analysis:
    """Find the swallows in a recording. For several, an `Analyzer` loads the model once."""
    return Analyzer(model, runtime=runtime, config=config).analyze(path, **lens)


class Analyzer:
    """A model that is ready to run, for one thread."""

    def __init__(
        self,
        model: str | Path | Model | None = None,
        *,
        runtime: RuntimeName | None = None,
        config: str | Path | None = None,
    ) -> None:
        if isinstance(model, Model):
            self.engine = Engine(model, runtime or "auto")
        else:
            paths = (Path(path).expanduser() if path else None for path in (config, model))
            self.engine = Engine(*choice_from_options(next(paths), next(paths), runtime))
        self._passes: dict[Input, Passes] = {}

    def analyze(self, path: str | Path, **lens: float | None) -> Analysis:
        path = Path(path).expanduser()
        source = open_recording(path, **lens)
        stream = self.stream(name=path.resolve().name, input=source.input)
        stream.play(source)
        return with_labels(stream.finish(), path)

    def stream(
        self,
        camera: Camera = Camera(),
        *,
        name: str = "a stream",
        input: Input = "live",
        trace: bool = True,
        on_message: Callable[[Message], object] = lambda message: None,
    ) -> "Stream":
        """For frames from `camera`. What it keeps grows with time, most of all the trace."""
        if input not in self._passes:
            self._passes[input] = logged_passes(self.engine, input)
        return Stream(self.engine, self._passes[input], camera, name, input, trace, on_message)


class Stream:
    def __init__(
        self,
        engine: Engine,
        passes: Passes,
        camera: Camera,
        name: str,
        source: Input,
        trace: bool,
        on_message: Callable[[Message], object],
    ) -> None:
        self.monitor = Monitor(engine, passes, device=name, source=source, on_window=self._on_window)
        self._camera = camera
        self._on_message = on_message
        self._tracer = ThroatTracer() if trace else None
        self._events: list[Event] = []
        self._changes: list[tuple[float, str, str | None]] = []
        self._scores: list[dict[str, float]] = []
        self._frames = 0
        self._first_s: float | None = None
        self._take(self.monitor.start())

    @property
    def state(self) -> str:
        return self.monitor.state

    def step(self, depth: NDArray[Any], time_s: float) -> list[Event]:
        """Returns the events that this frame brings. Their times are from the first frame."""
        camera, depth = self._camera, np.asarray(depth)
        if depth.dtype != np.uint16 or depth.shape != (camera.height, camera.width):
            raise UserError(
                f"A frame must be uint16 of shape {(camera.height, camera.width)}, as its Camera says, with zero for "
                f"no reading. This one is {depth.dtype} of shape {depth.shape}."
            )
        first_s = time_s if self._first_s is None else self._first_s
        if not np.isfinite(time_s) or (self._frames and time_s - first_s <= self.monitor.stream_s):
            raise UserError("Each frame's time, in seconds, must be later than the last.")
        self._first_s = first_s
        return self._step(Frame(np.ascontiguousarray(depth), time_s - first_s, camera))

    def play(self, source: Source, each_second: Callable[[float], object] = lambda time_s: None) -> None:
        """If it raises because the file is damaged, `finish` still gives what was found up to there."""
        for frame in _read_ahead(source):
            last_s = self.monitor.stream_s
            self._step(frame)
            if int(frame.time_s) > int(last_s):
                each_second(frame.time_s)

    def finish(self) -> Analysis:
        monitor = self.monitor
        self._take(monitor.finish())
        ends_s = [change[0] for change in self._changes[1:]] + [round(monitor.stream_s, 3)]
        spans = [
            Span(start_s, end_s, state, detail)
            for (start_s, state, detail), end_s in zip(self._changes, ends_s, strict=True)
        ]
        return Analysis(
            name=monitor.device,
            input=monitor.input,
            model=monitor.engine.model.id,
            commissioned=monitor.passes.swallows,
            frames=self._frames,
            events=list(self._events),
            states=[span for span in spans if span.end_s > span.start_s],
            scores=score_records(self._scores),
            trace=self._tracer.finish(monitor.stream_s) if self._tracer else None,
        )

    def _step(self, frame: Frame) -> list[Event]:
        monitor = self.monitor
        found = self._take(monitor.step(frame))
        self._frames += 1
        if self._tracer and monitor.state == "watching" and monitor.pipeline.preprocessor:
            self._tracer.step(monitor.pipeline.preprocessor.ring)
        return found

    def _take(self, messages: list[Message]) -> list[Event]:
        found = []
        for message in messages:
            self._on_message(message)
            if message["type"] in EVENTS:
                found.append(Event(*(message[field.name] for field in fields(Event))))
            else:
                self._changes.append((message["stream_s"], message["state"], message["detail"]))
        self._events += found
        return found

    def _on_window(self, scores: Scores, inputs: F32, crop: Crop) -> None:
        shares = {f"{name}_share": share for name, share in scores.classes.items()}
        self._scores.append({"time_s": scores.time_s, "swallow": scores.swallow, **shares, **crop.box._asdict()})


def with_labels(analysis: Analysis, recording: Path, table: Path | None = None) -> Analysis:
    """A file of the same name may be anything, so one that is no label table only gets a warning."""
    try:
        table = table or table_beside(recording.absolute())
        return replace(analysis, labels=read_labels(table)) if table else analysis
    except UserError as error:
        logging.getLogger(__name__).warning("No labels are shown. %s", error)
        return analysis


def _read_ahead(source: Source) -> Iterator[Frame]:
    """Decoding gets a thread of its own. No frame is dropped."""
    frames: queue.Queue[Frame | Exception | None] = queue.Queue(_READ_AHEAD)
    abandoned = threading.Event()

    def read() -> None:
        try:
            with closing(source.frames()) as playing:
                for frame in playing:
                    frames.put(replace(frame, depth=frame.depth.copy()) if source.reuses_pixels else frame)
                    if abandoned.is_set():
                        break
            frames.put(None)
        except Exception as error:
            frames.put(error)

    threading.Thread(target=read, name="read", daemon=True).start()
    item: Frame | Exception | None = None
    try:
        while isinstance(item := frames.get(), Frame):
            yield item
    finally:
        abandoned.set()
        while isinstance(item, Frame):  # Let the reader close its file.
            item = frames.get()
    if item:
        raise item
