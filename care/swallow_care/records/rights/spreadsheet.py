"""Meals as CSV."""

import csv
import io
from collections.abc import Callable, Iterable
from operator import attrgetter

from swallow_care.policy.local_time import LocalTime
from swallow_care.records.models import FIGURES, Meal
from swallow_core.spreadsheets import as_text

_MEASURES = ("length_s", "rise_mm")


def meals_csv(meals: Iterable[Meal], local: LocalTime) -> bytes:
    """An empty cell means that too little was seen, and never zero. New columns go at the end."""
    columns: dict[str, Callable[[Meal], object]] = {
        "resident": lambda meal: meal.resident and meal.resident.name,
        "start": lambda meal: local.at(meal.start_s).isoformat(timespec="seconds"),
        **{name: _figure(name) for name in FIGURES if name not in _MEASURES},
        "verified": lambda meal: "yes" if meal.verified else "no",
        **{name: attrgetter(name) for name in ("texture", "coughing", "help", "note", "input", "model", "kind")},
        "cut_short": lambda meal: "yes" if meal.cut_short else "no",
        "seat": lambda meal: meal.monitor.name if meal.monitor and not meal.by_hand else None,
        **{name: _figure(name) for name in _MEASURES},
    }
    return table_csv([list(columns), *([cell(meal) for cell in columns.values()] for meal in meals)])


def _figure(name: str) -> Callable[[Meal], object]:
    return lambda meal: meal.known_figures[name] if meal.by_hand else getattr(meal, name)


def table_csv(rows: Iterable[Iterable[object]]) -> bytes:
    writer = csv.writer(text := io.StringIO())
    writer.writerows([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to read it as UTF-8.
