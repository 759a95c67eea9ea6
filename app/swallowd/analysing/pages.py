"""An analysis as HTML, for a notebook and for a report."""

import base64
import io
import math
from typing import Any

import numpy as np
from PIL import Image

from swallow_core.detection.events import Detection
from swallow_core.labels.matching import Matches, match
from swallow_core.preprocessing.crops import MAX_GAP_S
from swallow_core.preprocessing.throat_trace import COLUMN_S
from swallow_training.pages import templates_in
from swallowd.analysing.result import Analysis

TEMPLATES = templates_in(__package__)

_ROW_S, _WIDTH = 60, 900


def matches_of(analysis: Analysis) -> Matches | None:
    detections = [Detection(event.start_s, event.end_s, event.kind, event.confidence) for event in analysis.events]
    return match(analysis.labels, detections) if analysis.labels else None


def drawing(analysis: Analysis) -> str:
    return _render("drawing.html", analysis)


def report(analysis: Analysis, **values: Any) -> str:
    return _render("report.html", analysis, **values)


def _render(template: str, analysis: Analysis, **values: Any) -> str:
    row_s = min(max(10 * math.ceil(analysis.seconds / 10), 10), _ROW_S)
    colours = analysis.trace.colours() if analysis.trace else None
    rows = [_row(analysis, colours, start_s, row_s) for start_s in range(0, math.ceil(analysis.seconds), row_s)]
    shared = {"analysis": analysis, "matches": matches_of(analysis), "rows": rows, "width": _WIDTH}
    return TEMPLATES.get_template(template).render(**shared, **values)


def _row(analysis: Analysis, colours: Any, start_s: int, row_s: int) -> dict[str, Any]:
    end_s = start_s + row_s

    def x(time_s: float) -> float:
        return round(_WIDTH * (min(max(time_s, start_s), end_s) - start_s) / row_s, 1)

    def bars(spans: list[Any]) -> list[tuple[float, float, Any]]:
        shown = (span for span in spans if span.start_s < end_s and span.end_s >= start_s)
        return [(x(span.start_s), max(round(x(span.end_s) - x(span.start_s), 1), 3), span) for span in shown]

    times_s = analysis.scores["time_s"]
    windows = analysis.scores[slice(*np.searchsorted(times_s, (start_s, end_s)))]
    joined = np.diff(windows["time_s"], prepend=-math.inf) <= MAX_GAP_S
    points = zip(joined, windows["time_s"], windows["swallow"], strict=True)
    row: dict[str, Any] = {
        "ticks": [(x(s), f"{s // 60}:{s % 60:02}") for s in range(start_s, end_s, 5 if row_s > 20 else 2)],
        "scores": "".join(f"{'L' if on else 'M'}{x(time_s)} {40 - 40 * score:.1f}" for on, time_s, score in points),
        "states": bars(analysis.states),
        "events": bars(analysis.events),
        "labels": bars([label for label in analysis.labels if label.is_swallow]),
        "trace": None,
    }
    if colours is not None and (part := colours[:, round(start_s / COLUMN_S) : round(end_s / COLUMN_S)]).size:
        Image.fromarray(part).save(file := io.BytesIO(), "PNG")
        row["trace"] = base64.b64encode(file.getvalue()).decode(), x(start_s + part.shape[1] * COLUMN_S)
    return row
