"""The `commissioning` folder: its state, the volunteers' recordings, and the site's models."""

import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import ValidationError

from swallow_care.commissioning.state import FORMAT, Round, State, Volunteer
from swallow_core import atomic
from swallow_core.errors import UserError
from swallow_core.labels.tables import write_labels
from swallow_core.places import SITE_MODELS


class Store:
    """Any thread may use it."""

    def __init__(self, state_dir: Path) -> None:
        self.folder = state_dir.resolve() / SITE_MODELS.parent
        self.recordings = self.folder / "recordings"
        self.cache = self.folder / "cache"
        """Crops and checkpoints."""
        self._path = self.folder / "commissioning.json"
        self._lock = threading.RLock()
        self._state: State | None = None

    @property
    def state(self) -> State:
        """To read, never to change."""
        if self._state is None:
            with self._lock:
                self._state = self._state or self._read()
        return self._state

    @contextmanager
    def changing(self) -> Iterator[State]:
        """The change is stored whole, or not at all if it raises."""
        with self._lock:
            state = self.state.model_copy(deep=True)
            yield state
            if state != self._state:
                self.recordings.mkdir(0o700, parents=True, exist_ok=True)
                atomic.write(self._path, state.model_dump_json(indent=1))
                self._state = state

    def video(self, one: Round) -> Path:
        return self.recordings / f"{one.id}.mcap"

    def pictures(self, one: Round) -> Path:
        return self.recordings / one.id

    def model(self, number: int) -> Path:
        return self.folder / SITE_MODELS.name / f"site-{number}"

    def data_set(self, name: str, rounds: list[tuple[Volunteer, Round]]) -> Path:
        """Those recordings and their marks, laid out as `swallow-model` takes them."""
        folder = self.folder / "data" / name
        shutil.rmtree(folder, ignore_errors=True)
        for volunteer, one in rounds:
            (folder / volunteer.person).mkdir(parents=True, exist_ok=True)
            link = folder / volunteer.person / self.video(one).name
            link.symlink_to(self.video(one))
            write_labels(link.with_suffix(".csv"), one.labels)
        return folder

    def bytes_of(self, one: Round) -> int:
        return size_of(self.video(one)) + size_of(self.pictures(one))

    def delete_strays(self, *, drafts: bool = False) -> None:
        """The files of rounds that have been erased. With `drafts`, also what a crash left half written."""
        with self._lock:
            known = {one.id for _, one in self.state.rounds}
            for path in [*self.recordings.glob("*"), *self.folder.glob("data/*/*/*")]:
                if path.stem not in known and (drafts or not path.name.startswith(".")):
                    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)

    def _read(self) -> State:
        try:
            state = State.model_validate_json(self._path.read_bytes())
        except FileNotFoundError:
            return State()
        except (ValidationError, OSError):
            state = None
        if not state or state.format != FORMAT:
            raise UserError(
                f"{self._path} is damaged, or from a newer swallowd. Monitors keep the model that they have. "
                "To start the set-up afresh, move that folder away."
            )
        return state


def size_of(path: Path) -> int:
    total = 0
    for part in [path, *path.rglob("*")]:
        with suppress(FileNotFoundError):
            total += part.stat().st_size if part.is_file() else 0
    return total
