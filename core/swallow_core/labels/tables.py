"""Label tables: what happened when, as saved from a spreadsheet or from Audacity."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from swallow_core import atomic
from swallow_core.errors import UserError
from swallow_core.spreadsheets import is_comment, readings, words

KINDS = ("eating", "drinking", "saliva")
SWALLOWS = (*KINDS, "swallow")
"""`swallow` is one whose kind is not known."""
VOWELS = ("vowel_a", "vowel_e", "vowel_i", "vowel_o", "vowel_u")
ACTIVITY_OF = {
    "rest": "rest",
    "breath": "rest",
    "chewing": "chewing",
    "talking": "talking",
    **dict.fromkeys(VOWELS, "talking"),
    **dict.fromkeys(("moving", "cough", "yawn"), "moving"),
}
UNSCORED = ("hidden", "empty", "unsure")
"""The throat cannot be seen, nobody is there, or a swallow may have gone unmarked."""
NAMES = (*SWALLOWS, *ACTIVITY_OF, *UNSCORED)

MODEL_LABELLED = "Model-labelled"
"""In the title of a table that a model wrote. A model would agree with it, so it counts towards no pass."""

_END_TOLERANCE_S = 0.1
_SYNONYMS = {
    "eat": "eating",
    "drink": "drinking",
    "dry_swallow": "saliva",
    "deep_breath": "breath",
    "chew": "chewing",
    "talk": "talking",
    "speech": "talking",
    "movement": "moving",
}
_UNITS = {"s", "sec", "seconds"}
_COLUMNS = ("start", "end", "label")


@dataclass(frozen=True, order=True)
class Label:
    """A span of a recording. A swallow of no length is a mark: about its middle, as by a key press."""

    start_s: float
    end_s: float
    name: str

    @property
    def middle_s(self) -> float:
        return (self.start_s + self.end_s) / 2

    @property
    def is_swallow(self) -> bool:
        return self.name in SWALLOWS


def label_name(text: str) -> str:
    """The label that a cell or a folder names, whatever its letter case and spacing."""
    name = words(text)
    name = _SYNONYMS.get(name, name)
    if name not in NAMES:
        close = difflib.get_close_matches(name, NAMES, n=1)
        advice = f"did you mean {close[0]}?" if close else f"use one of {', '.join(NAMES)}."
        raise UserError(f"{text[:40]!r} is not a label; {advice}")
    return name


def tables_in(folder: Path) -> dict[str, list[Path]]:
    """By their stems, in one letter case."""
    tables = defaultdict(list)
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in (".csv", ".tsv", ".txt"):
            tables[path.stem.casefold()].append(path)
    return tables


def table_beside(recording: Path, listed: dict[str, list[Path]] | None = None) -> Path | None:
    """The label table that has a recording's name. For many recordings, give their folder's `tables_in`."""
    stem = (recording.name if recording.is_dir() else recording.stem).casefold()
    tables = (tables_in(recording.parent) if listed is None else listed).get(stem, [])
    if len(tables) > 1:
        raise UserError(f"Both {tables[0]} and {tables[1].name} could hold the labels. Remove one.")
    return tables[0] if tables else None


def is_model_labelled(path: Path) -> bool:
    with path.open("rb") as file:
        return MODEL_LABELLED.encode() in file.readline(200)


def labels_text(labels: Iterable[Label]) -> str:
    rows = "".join(f"{label.start_s:.3f},{label.end_s:.3f},{label.name}\n" for label in sorted(labels))
    return "start_s,end_s,label\n" + rows


def write_labels(path: Path, labels: Iterable[Label]) -> None:
    atomic.write(path, labels_text(labels))


def read_labels(path: Path, duration_s: float | None = None) -> list[Label]:
    """Read and check a table of `start_s,end_s,label`, for a recording that lasts `duration_s`."""
    found: list[tuple[Label, int]] = []
    problems = []
    rows = _cells(path)
    _check_thousands(path, rows, duration_s)
    for line, (start, end, name) in rows:
        try:
            label = Label(_seconds(start), _seconds(end or start), label_name(name))
            _check_range(label, duration_s)
            found.append((label, line))
        except UserError as error:
            problems.append(f"line {line}: {error}")
    found.sort()
    # A swallow may fall inside an activity, and either may be out of view: each is a track of its own.
    for track in (SWALLOWS, tuple(ACTIVITY_OF), UNSCORED):
        for (first, line), (second, other) in pairwise(row for row in found if row[0].name in track):
            if second.start_s < first.end_s or second.start_s == first.start_s:
                problems.append(f"line {other}: {second.name} overlaps {first.name} on line {line}.")
    if problems:
        more = f" And {len(problems) - 3} more." if len(problems) > 3 else ""
        raise UserError(f"{path}, {' '.join(problems[:3])}{more}")
    return [label for label, _ in found]


def _check_thousands(path: Path, rows: list[tuple[int, list[str]]], duration_s: float | None) -> None:
    """1,234 is a second or twenty minutes. Any other cell with that mark, or a short recording, settles it."""
    for mark in ",.":
        cells = [(line, cell) for line, row in rows for cell in row[:2] if mark in cell]
        wholes = [cell.replace(mark, "") for _, cell in cells if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", cell)]
        if cells and len(wholes) == len(cells) and max(map(int, wholes)) <= (duration_s or 0):
            raise UserError(f"{path}, line {cells[0][0]}: {cells[0][1]} could be thousands. Save times without them.")


def _check_range(label: Label, duration_s: float | None) -> None:
    if label.end_s < label.start_s or (label.end_s == label.start_s and not label.is_swallow):
        raise UserError(f"it must end after it starts, at {label.start_s:g} s.")
    if label.start_s < 0:
        raise UserError("it starts before the recording does.")
    if duration_s is not None and label.end_s > duration_s + _END_TOLERANCE_S:
        raise UserError(f"it ends at {label.end_s:g} s, but the recording ends at {duration_s:.1f} s.")


def _cells(path: Path) -> list[tuple[int, list[str]]]:
    """Each row's line number, and its start, end and label."""
    for rows in readings(path):
        for index, (_, header) in enumerate(rows):
            names = [re.sub(r"(_time)?(_s|_sec|_seconds)?$", "", words(cell)) for cell in header]
            if all(names.count(column) == 1 for column in _COLUMNS):
                places = [names.index(column) for column in _COLUMNS]
                return [
                    (line, [row[place] if place < len(row) else "" for place in places])
                    for line, row in rows[index + 1 :]
                    if row != header
                    and not is_comment(row, header)
                    and not _UNITS.intersection(map(words, row[places[0] : places[0] + 1]))
                ]
        # Audacity writes no header, and follows a label that has a frequency range with a line led by "\".
        rows = [(line, row if any(row[3:]) else row[:3]) for line, row in rows if row[0] != "\\"]
        if rows and all(len(row) == 3 for _, row in rows) and _TIME.fullmatch(rows[0][1][0]):
            # A label that was dropped in and left without a name can only be a mark.
            return [(line, [start, end, name or "swallow" * (start == end)]) for line, (start, end, name) in rows]
    raise UserError(f"{path} needs the columns start_s, end_s and label, or must be Audacity's exported labels.")


_TIME = re.compile(r"([+-]?)((?:\d{1,3}:){0,2})((?:\d{1,9}[.,]?\d{0,20}|[.,]\d{1,20})(?:e[+-]?\d{1,2})?) ?s?", re.I)


def _seconds(text: str) -> float:
    # Thousands that are followed by decimals, or set off by spaces, can mean one thing only.
    grouped = re.fullmatch(r"\d{1,3}([.,\s])\d{3}(?:(?!\1)[.,]\d+|(?<=\s\d{3}))", text)
    match = _TIME.fullmatch(text.replace(grouped[1], "") if grouped else text)
    if not match:
        raise UserError(f"{text[:40]!r} is not a time; write seconds, as in 83.5, or 1:23.5.")
    sign, larger, seconds = match.groups()
    minutes = sum(int(part) * 60**power for power, part in enumerate(reversed(larger.split(":")[:-1])))
    return (-1 if sign == "-" else 1) * (60.0 * minutes + float(seconds.replace(",", ".")))
