"""`swallow-vfss read`: each study's result, as an object, a line, or a row of ratings."""

import csv
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from swallow_core.errors import UserError
from swallow_core.spreadsheets import as_text
from swallow_export.runtimes import RuntimeName
from swallow_export.runtimes.base import InferenceError
from swallow_training.workers import streamed
from swallow_vfss.files import NotAStudyError, files_in, may_be_a_study, open_study
from swallow_vfss.reader import shared_reader
from swallow_vfss.reports.index import Index
from swallow_vfss.reports.study import Report

log = logging.getLogger(__name__)

Result = dict[str, Any]


@dataclass(frozen=True)
class Options:
    model: Path | None = None
    runtime: RuntimeName = "auto"
    report: Path | None = None
    overlay: bool = False
    fps: float | None = None
    workers: int | None = None
    """One for each core, unless it is given."""


def read_all(path: Path, options: Options) -> Iterator[Result]:
    """In a folder, a damaged file gives a result with an `error`, and the rest are still read."""
    shared_reader(options.model, options.runtime)  # So that a bad model is one error, and not one for each study.
    if not path.is_dir():
        yield _read(options, path, path.name)[0]
        return
    files = files_in(path)
    if not (studies := list(filter(may_be_a_study, files))):
        raise UserError(f"{path} holds no DICOM, AVI, MP4 or MOV files.")
    index = Index([file.relative_to(path).as_posix() for file in sorted(set(files) - set(studies))])
    for result, patient in streamed(partial(_read_or_say, options, path), studies, "Reading", options.workers):
        if result["verdict"] is None:
            log.warning("Skipped: %s", result["error"])
            index.skipped.append(result["video"])
        else:
            index.add(result, patient)
            yield result
    if options.report:
        index.write(options.report)


def _read_or_say(options: Options, folder: Path, path: Path) -> tuple[Result, str | None]:
    name = path.relative_to(folder).as_posix()
    try:
        return _read(options, path, name)
    except InferenceError:
        raise
    except (UserError, OSError) as error:
        verdict = None if isinstance(error, NotAStudyError) else "unreadable"
        nothing = {"frames": 0, "peaks": [], "scores": [], "rois": []}
        return {"video": name, "verdict": verdict, **nothing, "error": str(error)}, None


def _read(options: Options, path: Path, name: str) -> tuple[Result, str | None]:
    """With what tells its patient from others."""
    reader, study = shared_reader(options.model, options.runtime), open_study(path, options.fps)
    if options.report:
        with Report(options.report / name, study.fps, reader.model, overlay=options.overlay) as report:
            report.write(name, reading := reader.read(study, report.see))
    else:
        reading = reader.read(study)
    result = {
        "video": name,
        "verdict": reading.verdict,
        "detail": reading.detail,
        "input": reading.input,
        "model": reader.model.id,
        "fps": round(reading.fps, 3),
        "frames": len(reading.scores),
        "peaks": [vars(peak) | {"time_s": round(peak.frame / reading.fps, 3)} for peak in reading.peaks],
        "scores": reading.scores,
        "rois": [roi and roi.box() for roi in reading.rois],
    }
    return result, study.patient


def in_words(result: Result) -> str:
    times = [f"{peak['time_s']:.1f} s" for peak in result["peaks"]]
    found = f"{len(times)} peak{'s' * (len(times) > 1)}, at {', '.join(times[:8])}{', …' * (len(times) > 8)}"
    text = result["detail"] or f"{found if times else 'No peak'} in {result['frames']} frames."
    caveat = " The model has no pass on this kind of study, so this is no finding." * (
        result["verdict"] == "unvalidated"
    )
    return f"{result['video']}{' (phantom)' * (result['input'] == 'simulated')}: {result['verdict']}. {text}{caveat}"


def write_ratings(
    path: Path, calls: Sequence[tuple[str, str, bool]], rater: str, sessions: Sequence[str], raw_calls: bool
) -> None:
    """`calls` holds each study's name, its verdict, and whether it has a peak."""
    with path.open("x", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["video", "rater", "session", "rating"])
        for video, verdict, peaked in calls:
            rating = ("negative", "positive")[peaked] if raw_calls and verdict == "unvalidated" else verdict
            writer.writerows(map(as_text, (video, rater, session, rating)) for session in dict.fromkeys(sessions))
