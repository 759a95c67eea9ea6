"""Labelled video to train or evaluate on: recordings in folders, or scenes simulated on the spot."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from swallow_core.digests import digest_of
from swallow_core.errors import UserError
from swallow_core.frames import Source
from swallow_core.labels.tables import Label, is_model_labelled, label_name, read_labels, table_beside, tables_in
from swallow_core.recordings import is_recording, open_recording
from swallow_core.recordings.png_folder import png_files
from swallow_core.settings import first_problem
from swallow_export.model.card import Reality, reality
from swallow_simulator.scene import VERSION, Scene, Simulation

_SIM_SYNTAX = "sim:SCRIPT,people=FIRST-LAST[,seconds=60][,conditions=home][,swallowing=frail][,rise_share=0.7]"
_SIM_SYNTAX += "[,length_share=1.3][,take=1][,atypical][,scan=FILE]"
_MAX_SIMULATED_PEOPLE = 100_000


@dataclass(frozen=True)
class Take:
    """One stretch of video of one person. It holds nothing open, so it can be sent to another process."""

    person: str
    reality: Reality
    video: Path | Scene
    labels: Path | str | None = None
    """A table, or the one label of a trimmed clip. A scene labels itself."""
    lens: Mapping[str, float | None] = field(default_factory=dict)
    picked_by_model: bool = False

    @property
    def trimmed(self) -> bool:
        return isinstance(self.labels, str)

    @cached_property
    def digest(self) -> str:
        """Identifies the frames, whatever the file is called."""
        if isinstance(self.video, Scene):
            return digest_of(filter(None, [self.video.scan]), f"{VERSION} {self.video}".encode())
        return digest_of(png_files(self.video) if self.video.is_dir() else [self.video])

    def open(self) -> Source:
        return Simulation(self.video) if isinstance(self.video, Scene) else open_recording(self.video, **self.lens)

    def read_labels(self, duration_s: float | None) -> list[Label]:
        if isinstance(self.labels, str):
            return [Label(0, duration_s or 0, self.labels)]
        return read_labels(self.labels, duration_s) if self.labels else []


def find_takes(data: Sequence[str], lens: Mapping[str, float | None]) -> list[Take]:
    """Each item is a folder with a folder for each person, or `sim:` and a description of scenes."""
    takes: list[Take] = []
    for item in data:
        found = list(_simulated(item) if item.startswith("sim:") else _people(Path(item), lens))
        if not found:
            raise UserError(f"{item} holds no recordings. It needs a folder for each person, with theirs inside.")
        takes += found
    return takes


def _simulated(item: str) -> Iterator[Take]:
    script, *parts = item.removeprefix("sim:").split(",")
    options = {key: value if equals else "yes" for key, equals, value in (part.partition("=") for part in parts)}
    people = re.fullmatch(r"(\d{1,12})(?:-(\d{1,12}))?", options.pop("people", ""))
    if not people or not set(options) <= {
        "seconds",
        "conditions",
        "take",
        "atypical",
        "scan",
        "swallowing",
        "rise_share",
        "length_share",
    }:
        raise UserError(f"{item} is not of the form {_SIM_SYNTAX}.")
    seeds = range(int(people[1]), int(people[2] or people[1]) + 1)
    if len(seeds) > _MAX_SIMULATED_PEOPLE:
        raise UserError(f"{item} asks for more than {_MAX_SIMULATED_PEOPLE} people.")
    try:
        scene = TypeAdapter(Scene).validate_python({"seed": 0, "script": script, **options})
    except ValidationError as error:
        raise UserError(f"{item}: {first_problem(error)}") from None
    for seed in seeds:
        theirs = replace(scene, seed=seed)
        yield Take(theirs.person, "simulated", theirs)


def _people(folder: Path, lens: Mapping[str, float | None]) -> Iterator[Take]:
    for person in _entries(folder):
        if is_recording(person):
            raise UserError(f"{person} belongs to nobody. Put each person's recordings in a folder inside {folder}.")
        if not person.is_dir():
            continue
        tables = tables_in(person)
        for entry in _entries(person):
            if is_recording(entry):
                if not (table := table_beside(entry, tables)):
                    raise UserError(f"{entry} has no labels. Put a table named {entry.stem}.csv beside it.")
                yield _recorded(entry, person.name, table, lens)
            elif entry.is_dir() and (clips := [clip for clip in _entries(entry) if is_recording(clip)]):
                try:
                    name = label_name(entry.name)
                except UserError as error:
                    raise UserError(f"{entry}: a folder of clips is named after their label, and {error}") from None
                yield from (_recorded(clip, person.name, name, lens) for clip in clips)


def _recorded(path: Path, person: str, labels: Path | str, lens: Mapping[str, float | None]) -> Take:
    lens = lens if path.is_dir() else {}
    source = open_recording(path, **lens)
    picked_by_model = source.picked_by_model
    if isinstance(labels, Path):
        picked_by_model |= is_model_labelled(labels)
        read_labels(labels, source.duration_s)  # So that a slip in a table shows before any long work.
    person = source.simulated_person or " ".join(person.casefold().split())
    return Take(person, reality(source.input), path, labels, lens, picked_by_model)


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
