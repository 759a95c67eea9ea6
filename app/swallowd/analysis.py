"""`swallowd analyze`: the daemon's monitor over a file, as fast as it will go."""

import json
import queue
import sys
import threading
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from swallow_core import atomic
from swallow_core.errors import UserError
from swallow_core.frames import Frame, Source
from swallow_core.preprocessing.crops import MAX_GAP_S
from swallow_core.preprocessing.throat_trace import ThroatTracer
from swallow_daemon.journal.file import numbered
from swallow_daemon.messages import EVENTS, Message
from swallow_daemon.monitor import Monitor
from swallow_daemon.passes import logged_passes
from swallow_daemon.wording import in_words
from swallow_export.pipeline.engine import Engine

_READ_AHEAD = 8
_LONGEST_TRACE_H = 3


def analyze(source: Source, engine: Engine, *, device: str, as_json: bool, trace: Path | None = None) -> None:
    """If the file turns out to be damaged, what was found up to there is still printed."""
    if trace:
        _check_trace(trace, source.duration_s or 0)
    tracer = ThroatTracer()
    events_s: list[tuple[float, float]] = []
    counts: Counter[str] = Counter()
    seconds: dict[str, float] = {}
    causes: Counter[str] = Counter()
    journal = str(uuid.uuid4())

    def show(message: Message) -> None:
        counts[message["type"]] += 1
        if message["type"] in EVENTS:
            events_s.append((message["start_s"], message["end_s"]))
        if line := json.dumps(message) if as_json else in_words(message):
            tqdm.write(line, sys.stdout)

    def number_and_show(messages: list[Message]) -> None:
        for message in messages:
            counts["numbered"] += 1
            show(numbered(message, journal, counts["numbered"]))

    shape = "{percentage:3.0f}%|{bar}| {n:.0f} of {total:.0f} s, {remaining} left" if source.duration_s else "{n:.0f} s"
    with tqdm(total=source.duration_s, bar_format=shape, leave=False, disable=None) as bar:
        monitor = Monitor(engine, logged_passes(engine, source.input), device=device, source=source.input)
        number_and_show(monitor.start())
        last_s = 0.0
        try:
            for frame in _read_ahead(source):
                doing = "camera_fault" if frame.time_s - last_s > MAX_GAP_S else monitor.state
                seconds[doing] = seconds.get(doing, 0) + frame.time_s - last_s
                number_and_show(monitor.step(frame))
                if trace and monitor.state == "watching" and monitor.pipeline.preprocessor:
                    tracer.step(monitor.pipeline.preprocessor.ring)
                if monitor.detail:
                    causes[monitor.detail] += 1
                counts["frames"] += 1
                if int(frame.time_s) > int(last_s):
                    show(monitor.status() | {"journal": journal, "last_seq": counts["numbered"]})
                    bar.update(min(frame.time_s, bar.total or frame.time_s) - bar.n)
                last_s = frame.time_s
        finally:
            number_and_show(monitor.finish())
    print(_summary(monitor, counts, seconds, causes), file=sys.stderr if as_json else sys.stdout)
    if trace:
        from swallowd.trace_picture import draw_trace

        _check_trace(trace, last_s)  # Not every recording states its length.
        picture = draw_trace(tracer.finish(last_s), events_s, f"Throat trace of {device}: {source.input} input.")
        with atomic.replacing(trace) as draft:
            picture.save(draft, "PNG")


def _check_trace(path: Path, seconds: float) -> None:
    if not path.parent.is_dir():
        raise UserError(f"There is no folder {path.parent} to write the trace in.")
    if path.suffix.lower() != ".png":
        raise UserError(f"The trace is a picture, so its name must end in .png, unlike {path.name}.")
    if seconds > 3600 * _LONGEST_TRACE_H:
        raise UserError(f"A trace shows at most {_LONGEST_TRACE_H} hours, and this recording is longer.")


def _summary(monitor: Monitor, counts: Counter[str], seconds: dict[str, float], causes: Counter[str]) -> str:
    name, watched_s = "swallow" if monitor.passes.swallows else "candidate", seconds.get("watching", 0)
    found = f"{counts[name]} {name}{'s' * (counts[name] != 1)} in the {watched_s:.1f} s when a throat was in view."
    lines = [
        f"{monitor.engine} read {counts['frames']} frames, {sum(seconds.values()):.1f} s, of {monitor.input} input."
    ]
    if causes:
        lines.append(f"{seconds.get('camera_fault', 0):.1f} s could not be watched. {causes.most_common(1)[0][0]}")
    lines.append(found if watched_s else "No throat was in view, so nothing is known about swallows.")
    return "\n".join(lines)


def _read_ahead(source: Source) -> Iterator[Frame]:
    """Decoding takes longer than the pipeline, so it gets a thread of its own. No frame is dropped."""
    frames: queue.Queue[Frame | Exception | None] = queue.Queue(_READ_AHEAD)
    abandoned = threading.Event()

    def read() -> None:
        try:
            with closing(source.frames()) as playing:
                for frame in playing:
                    frames.put(replace(frame, depth=frame.depth.copy()))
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
