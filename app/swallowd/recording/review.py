"""`swallowd review`: playing a recording's crops, and correcting its marks."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from tqdm import tqdm

from swallow_core import atomic
from swallow_core.frames import Source
from swallow_core.labels.tables import ACTIVITY_OF, Label, read_labels, table_beside, write_labels
from swallow_core.preprocessing.throat_trace import COLUMN_S
from swallow_core.preprocessing.windows import Floats, nearest
from swallow_export.model.folder import Model
from swallow_kernels.jit import U8
from swallow_training.data.marking import shaded_crops
from swallowd.recording.screen import full_screen

_SHRINK = 4
_NEAR_S = 1.5
_SAME_SWALLOW_S = 0.7
_STEPS_S = {"left": -0.1, "right": 0.1, "down": -2.0, "up": 2.0}
_HELP = (
    "Space: play   arrows: step   n, p: next, previous mark   q: save and leave",
    "m: mark here   h: move the mark here   x: remove it, or an unsure span",
)


@dataclass
class Editor:
    labels: list[Label]
    end_s: float
    time_s: float = 0.0
    playing: bool = False
    original: list[Label] = field(init=False)

    def __post_init__(self) -> None:
        self.original = list(self.labels)

    def seek(self, time_s: float) -> None:
        self.time_s = min(max(time_s, 0), self.end_s)

    def press(self, key: str) -> None:
        swallow = self.swallow_near()
        unsure = [label for label in self.here() if label.name == "unsure"]
        if key == " ":
            self.playing = not self.playing
        elif key in _STEPS_S:
            self.playing = False
            self.seek(self.time_s + _STEPS_S[key])
        elif key in ("n", "p"):
            stops = sorted(
                label.middle_s if label.is_swallow else label.start_s
                for label in self.labels
                if label.is_swallow or label.name == "unsure"
            )
            ahead = [s for s in stops if s > self.time_s] if key == "n" else [s for s in stops[::-1] if s < self.time_s]
            self.playing = False
            self.seek(ahead[0] if ahead else self.time_s)
        elif key == "m" and not (
            swallow and swallow.start_s - _SAME_SWALLOW_S < self.time_s < swallow.end_s + _SAME_SWALLOW_S
        ):
            self._replace(unsure, Label(self.time_s, self.time_s, "swallow"))
        elif key == "h" and swallow:
            self._replace([swallow, *unsure], Label(self.time_s, self.time_s, swallow.name))
        elif key == "x":
            self._replace([swallow] if swallow else unsure)

    def here(self) -> list[Label]:
        return [label for label in self.labels if label.start_s <= self.time_s < label.end_s]

    def swallow_near(self) -> Label | None:
        def distance_s(label: Label) -> float:
            return max(label.start_s - self.time_s, self.time_s - label.end_s)

        return min(
            (label for label in self.labels if label.is_swallow and distance_s(label) <= _NEAR_S),
            key=distance_s,
            default=None,
        )

    def _replace(self, old: list[Label], *new: Label) -> None:
        self.labels = [label for label in self.labels if label not in old] + list(new)


def review(recording: Path, source: Source, model: Model) -> str:
    table = table_beside(recording)
    labels = read_labels(table, source.duration_s) if table else []
    times_s, pictures = _pictures(source, model)
    editor = Editor(labels, float(times_s[-1]))
    with full_screen() as screen, suppress(KeyboardInterrupt):
        key, last_s = "", time.monotonic()
        while key != "q":
            editor.press(key)
            elapsed_s, last_s = time.monotonic() - last_s, time.monotonic()
            editor.seek(editor.time_s + elapsed_s * (editor.playing and not key))
            screen.show(
                [*_describe(editor), *_HELP], _with_movement(pictures, int(nearest(times_s, np.array(editor.time_s))))
            )
            key = screen.key(0.1 if editor.playing else 5)
    if sorted(editor.labels) == sorted(editor.original):
        return "Nothing was changed."
    kept = ""
    if table:
        # A table from a spreadsheet may hold notes that the new one will not.
        backup = table.with_name(table.name + ".bak")
        if not backup.exists():
            atomic.write(backup, table.read_bytes())
        kept = f" The first version is in {backup.name}."
    table = table or recording.with_name((recording.name if recording.is_dir() else recording.stem) + ".csv")
    write_labels(table, editor.labels)
    return f"Wrote {table}.{kept}"


def _pictures(source: Source, model: Model) -> tuple[Floats, list[U8]]:
    times_s, pictures = [], []
    for column, shaded in tqdm(shaded_crops(source, model), "Reading", unit=" pictures", leave=False, disable=None):
        side = len(shaded) // _SHRINK
        blocks = shaded[: side * _SHRINK, : side * _SHRINK].reshape(side, _SHRINK, side, _SHRINK)
        pictures.append(blocks.mean(axis=(1, 3)).astype(np.uint8))
        times_s.append(column * COLUMN_S)
    return np.array(times_s), pictures


def _with_movement(pictures: list[U8], index: int) -> U8:
    """The picture, and beside it how it differs from the second on either side."""
    change = pictures[index] - np.median(pictures[max(index - 12, 0) : index + 13], axis=0)
    return np.hstack([pictures[index], (128 + 3 * change).clip(0, 255).astype(np.uint8)])


def _describe(editor: Editor) -> list[str]:
    swallow = editor.swallow_near()
    doing = sorted(
        (label.name for label in editor.here() if not label.is_swallow), key=lambda name: name not in ACTIVITY_OF
    )
    mark = f"{swallow.name.upper()} marked at {swallow.middle_s:.1f} s" if swallow else "no mark near"
    return [f"{editor.time_s:6.1f} of {editor.end_s:.0f} s   {', '.join(doing)}   {mark}"]
