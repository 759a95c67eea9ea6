"""`swallowd analyze` on one recording: its messages as they come, and a summary."""

import json
import sys
import uuid
from collections import Counter
from pathlib import Path

from tqdm import tqdm

from swallow_core import atomic
from swallow_core.errors import UserError
from swallow_core.frames import Source
from swallow_daemon.journal.file import numbered
from swallow_daemon.messages import Message
from swallow_daemon.wording import in_words
from swallowd.analysing.analyzer import Analyzer
from swallowd.analysing.result import Analysis

_LONGEST_TRACE_H = 3


def print_analysis(source: Source, analyzer: Analyzer, *, name: str, as_json: bool, trace: Path | None) -> None:
    """If the file turns out to be damaged, what was found up to there is still printed."""
    if trace:
        _check_trace(trace, source.duration_s or 0)
    journal, last_seq = str(uuid.uuid4()), 0

    def show(message: Message) -> None:
        if line := json.dumps(message) if as_json else in_words(message):
            tqdm.write(line, sys.stdout)

    def number_and_show(message: Message) -> None:
        nonlocal last_seq
        last_seq += 1
        show(numbered(message, journal, last_seq))

    def each_second(time_s: float) -> None:
        show(stream.monitor.status() | {"journal": journal, "last_seq": last_seq})
        bar.update(min(time_s, bar.total or time_s) - bar.n)

    shape = "{percentage:3.0f}%|{bar}| {n:.0f} of {total:.0f} s, {remaining} left" if source.duration_s else "{n:.0f} s"
    with tqdm(total=source.duration_s, bar_format=shape, leave=False, disable=None) as bar:
        stream = analyzer.stream(name=name, input=source.input, trace=bool(trace), on_message=number_and_show)
        try:
            stream.play(source, each_second)
        finally:
            analysis = stream.finish()
    print(f"{analyzer.engine} read {_summary(analysis)}", file=sys.stderr if as_json else sys.stdout)
    if trace and analysis.trace:
        from swallowd.analysing.trace_picture import draw_trace

        _check_trace(trace, analysis.seconds)  # Not every recording states its length.
        events_s = [(event.start_s, event.end_s) for event in analysis.events]
        picture = draw_trace(analysis.trace, events_s, f"Throat trace of {name}: {source.input} input.")
        with atomic.replacing(trace) as draft:
            picture.save(draft, "PNG")


def _check_trace(path: Path, seconds: float) -> None:
    if not path.parent.is_dir():
        raise UserError(f"There is no folder {path.parent} to write the trace in.")
    if path.suffix.lower() != ".png":
        raise UserError(f"The trace is a picture, so its name must end in .png, unlike {path.name}.")
    if seconds > 3600 * _LONGEST_TRACE_H:
        raise UserError(f"A trace shows at most {_LONGEST_TRACE_H} hours, and this recording is longer.")


def _summary(analysis: Analysis) -> str:
    lines = [f"{analysis.frames} frames, {analysis.seconds:.1f} s, of {analysis.input} input."]
    causes: Counter[str] = Counter()
    for span in analysis.states:
        if span.detail:
            causes[span.detail] += round(1000 * (span.end_s - span.start_s))
    if causes:
        lines.append(f"{analysis.seconds_in('camera_fault'):.1f} s could not be watched. {causes.most_common(1)[0][0]}")
    return "\n".join([*lines, analysis.summary])
