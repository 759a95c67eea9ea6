"""`swallowd analyze --out`: any number of recordings, on every core. What is done already is not done again."""

import csv
import hashlib
import io
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from functools import cache, partial
from pathlib import Path
from typing import Any

from swallow_core import atomic
from swallow_core.errors import CutOffError, UserError
from swallow_core.labels.tables import MODEL_LABELLED, labels_text, table_beside, tables_in
from swallow_core.recordings import is_recording, open_recording
from swallow_core.spreadsheets import as_text
from swallow_export.runtimes import RuntimeName
from swallow_export.runtimes.base import InferenceError
from swallow_training.workers import each
from swallowd.analysing import pages
from swallowd.analysing.analyzer import Analyzer, with_labels
from swallowd.analysing.result import Analysis, Event

_COLUMNS = ("recording", "input", "model", "seconds", "watched_s", "events", "type")
_COLUMNS_WITH_LABELS = ("labelled", "found", "false_alarms")
_PROGRESS = ".progress"


@dataclass(frozen=True)
class Options:
    out: Path
    model: Path | None
    runtime: RuntimeName | None
    config: Path | None
    overlay: bool
    lens: Mapping[str, float | None]


@dataclass(frozen=True)
class _Job:
    path: Path
    name: str
    table: Path | None
    terms: str
    """Changes with anything that would change its result."""


def analyze_all(data: Path, options: Options) -> list[dict[str, Any]]:
    """Returns a row for each recording. One that cannot be read has a `problem`."""
    out, engine = options.out, _analyzer(options.model, options.runtime, options.config).engine
    if out.is_dir() and any(out.iterdir()) and not (out / _PROGRESS).is_dir():
        raise UserError(f"{out} holds other files. Name a new folder.")
    terms = [engine.model.fingerprint, len(engine.model.card.evaluations), options.overlay, dict(options.lens)]
    if not (jobs := list(_jobs(data, "", out.resolve(), terms))):
        raise UserError(f"{data} holds no PNG files, and no other recordings.")
    out.mkdir(0o700, parents=True, exist_ok=True)
    (out / _PROGRESS).mkdir(exist_ok=True)
    to_do = [job for job in jobs if _saved(out, job).get("terms") != job.terms]
    each(partial(_analyze, options), to_do, "Analysing")
    saved = [_saved(out, job) for job in jobs]
    rows = [one["row"] for one in saved]
    events = ({"recording": one["row"]["recording"], **event} for one in saved for event in one["events"])
    _write_csv(out / "recordings.csv", [*_COLUMNS, *_COLUMNS_WITH_LABELS, "problem"], rows)
    _write_csv(out / "events.csv", ["recording", *(field.name for field in fields(Event))], events)
    atomic.write(
        out / "index.html", pages.TEMPLATES.get_template("index.html").render(rows=rows).encode(errors="replace")
    )
    return rows


def _jobs(path: Path, name: str, out: Path, terms: list[Any], tables: Any = None) -> Iterator[_Job]:
    if not path.exists() and not name:
        raise UserError(f"{path} does not exist.")
    if is_recording(path):
        table = None
        with suppress(UserError):
            table = table_beside(path.absolute(), tables)
        stamps = [(part.stat().st_size, part.stat().st_mtime_ns) for part in (path, table) if part and part.exists()]
        yield _Job(path, name or path.resolve().name, table, json.dumps([terms, stamps]))
    elif path.is_dir() and path.resolve() != out:
        tables = tables_in(path)
        for entry in sorted(entry for entry in path.iterdir() if not entry.name.startswith(".")):
            yield from _jobs(entry, f"{name}/{entry.name}".lstrip("/"), out, terms, tables)


@cache
def _analyzer(model: Path | None, runtime: RuntimeName | None, config: Path | None) -> Analyzer:
    """One for each process."""
    return Analyzer(model, runtime=runtime, config=config)


def _progress(out: Path, job: _Job) -> Path:
    return out / _PROGRESS / hashlib.sha256(job.name.encode(errors="replace")).hexdigest()


def _saved(out: Path, job: _Job) -> dict[str, Any]:
    with suppress(FileNotFoundError, ValueError):
        return dict(json.loads(_progress(out, job).read_bytes()))
    return {}


def _analyze(options: Options, job: _Job) -> None:
    row: dict[str, Any] = dict.fromkeys([*_COLUMNS, *_COLUMNS_WITH_LABELS, "problem"]) | {"recording": job.name}
    saved: dict[str, Any] = {
        "terms": job.terms,
        "row": row,
        "events": [],
        "labels": _saved(options.out, job).get("labels"),
    }
    try:
        source = open_recording(job.path, **options.lens if job.path.is_dir() else {})
        stream = _analyzer(options.model, options.runtime, options.config).stream(name=job.name, input=source.input)
        try:
            stream.play(source)
        except CutOffError as error:
            row["problem"] = str(error)
        analysis = with_labels(stream.finish(), job.path, job.table) if job.table else stream.finish()
        report = options.out / "reports" / f"{job.name}.html"
        report.parent.mkdir(parents=True, exist_ok=True)
        video = report.with_suffix(".mp4") if options.overlay and analysis.frames else None
        if video:
            from swallowd.analysing.overlay import write_overlay

            write_overlay(source, analysis, video)
        page = pages.report(analysis, problem=row["problem"], video=video and video.name)
        report.write_bytes(page.encode(errors="replace"))
        saved["labels"] = _write_labels(options.out, job, analysis, saved["labels"])
        saved["events"] = [asdict(event) for event in analysis.events]
        row |= _figures(analysis)
    except InferenceError:
        raise
    except UserError as error:
        row["problem"], saved["terms"] = str(error), None  # It is tried again next time.
    atomic.write(_progress(options.out, job), json.dumps(saved))


def _write_labels(out: Path, job: _Job, analysis: Analysis, last_written: Any) -> Any:
    """A table that someone has corrected is left alone. Returns what was last written to it."""
    path = out / "labels" / job.name
    path = path.with_name(f"{path.name if job.path.is_dir() else path.stem}.csv")
    if path.exists() and path.read_text(errors="replace") != last_written:
        return last_written
    text = f"{MODEL_LABELLED}: correct it before training\n{labels_text(analysis.as_labels())}"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return text


def _figures(analysis: Analysis) -> dict[str, Any]:
    watched_s = analysis.seconds_in("watching")
    figures = {
        "input": analysis.input,
        "model": analysis.model,
        "seconds": analysis.seconds,
        "watched_s": round(watched_s, 3),
        # With no throat in view there is no count, which is not a count of none.
        "events": len(analysis.events) if watched_s or analysis.events else None,
        "type": "swallow" if analysis.commissioned else "candidate",
    }
    if matches := pages.matches_of(analysis):
        counts = len(matches.hits) + len(matches.misses), len(matches.hits), len(matches.false_alarms)
        figures |= dict(zip(_COLUMNS_WITH_LABELS, counts, strict=True))
    return figures


def _write_csv(path: Path, columns: list[str], rows: Iterable[dict[str, Any]]) -> None:
    writer = csv.DictWriter(text := io.StringIO(), columns)
    writer.writeheader()
    for row in rows:
        writer.writerow({name: as_text(value) if isinstance(value, str) else value for name, value in row.items()})
    atomic.write(path, text.getvalue().encode("utf-8-sig", "replace"))
