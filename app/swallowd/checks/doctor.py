"""The checks that a monitor and a home share. Each finding ends with its cure."""

import os
import shutil
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from swallow_core.errors import UserError
from swallow_daemon import state_folder
from swallow_daemon.clock import EARLIEST_S, clock_is_synchronised, rfc3339
from swallow_daemon.config import Config
from swallow_daemon.journal import database
from swallow_daemon.outputs.sockets import answers
from swallow_daemon.security.addresses import listener
from swallow_daemon.security.certificates import days_left
from swallow_daemon.security.keys import CERTIFICATE, HttpKeys
from swallowd.backup import DATABASES

Level = Literal["ok", "warning", "problem"]

_RENEW_DAYS = 60
_LOW_DISK_BYTES, _FULL_DISK_BYTES = 1 << 30, 50 << 20


@dataclass(frozen=True)
class Finding:
    level: Level
    subject: str
    text: str
    """Unless all is well, it ends with the cure."""

    def __str__(self) -> str:
        return f"{self.level if self.level == 'ok' else self.level.upper():8} {self.subject:12} {self.text}"


Verdicts = Iterator[tuple[Level, str]]


class Doctor(ABC):
    """It changes nothing, and may run beside the service."""

    def __init__(self, config: Config) -> None:
        self.config = config

    @abstractmethod
    def checks(self, *, software_only: bool) -> dict[str, Callable[[], Verdicts]]:
        """By subject."""

    def findings(self, *, software_only: bool = False) -> Iterator[Finding]:
        for subject, check in self.checks(software_only=software_only).items():
            try:
                yield from (Finding(level, subject, text) for level, text in check())
            except UserError as error:
                yield Finding("problem", subject, str(error))
            except OSError as error:
                yield Finding("problem", subject, f"{error.filename}: {error.strerror}. Run as the service's user.")

    @cached_property
    def running(self) -> bool:
        return state_folder.in_use(self.config.state_dir)

    def _folder(self) -> Verdicts:
        folder = self.config.state_dir
        if not os.access(self._nearest_folder, os.W_OK | os.X_OK) or not self._nearest_folder.is_dir():
            yield "problem", f"This user cannot write to {folder}. Run as the service's user, or change state_dir."
        elif folder.exists() and any(path.stat().st_mode & 0o077 for path in (folder, *folder.iterdir())):
            yield "warning", f"Other users may look into {folder}. Run `chmod -R go= {folder}`."
        else:
            yield "ok", "The state folder is writable and private."

    @property
    def _nearest_folder(self) -> Path:
        folder = self.config.state_dir.absolute()
        return next(path for path in (folder, *folder.parents) if path.exists())

    def _free(self, wanted: dict[str, str]) -> Verdicts:
        if self.running:
            yield "ok", "The service is running, and holds its own."
            return
        clashes = []
        with ExitStack() as held:
            for key, address in (wanted | {"http.listen": self.config.http.listen}).items():
                try:
                    if not address.startswith("ipc://"):
                        held.enter_context(listener(address.removeprefix("tcp://")))
                    elif answers(address.removeprefix("ipc://")):
                        clashes.append(f"{address} is in use. Change {key}.")
                except OSError as error:
                    clashes.append(f"Cannot listen on {address}: {os.strerror(error.errno or 0)}. Change {key}.")
        yield ("problem", " ".join(clashes)) if clashes else ("ok", "All are free.")

    def _certificate(self) -> Verdicts:
        if folder := self.config.http.keys:
            HttpKeys.load(folder)
            if (days := days_left((folder / CERTIFICATE).read_bytes())) > _RENEW_DAYS:
                yield "ok", f"The certificate holds for {days} more days."
            else:
                yield "warning", f"The certificate runs out. Run `swallowd keys {folder} --host ADDRESS` and reload."

    def _disk(self) -> Verdicts:
        free = shutil.disk_usage(self._nearest_folder).free
        if free > _LOW_DISK_BYTES:
            yield "ok", f"{free / 1e9:.1f} GB are free."
        else:
            level: Level = "warning" if free > _FULL_DISK_BYTES else "problem"
            yield level, f"Only {free / 1e6:.0f} MB are free. Delete other files, or lower retention_days."

    def _databases(self) -> Verdicts:
        for kept in sorted(self.config.state_dir.glob("*-damaged-*.sqlite")):
            yield "warning", f"{kept} was damaged. Check the disk, then archive or delete the file."
        for name, known_format in DATABASES.items():
            if not (path := self.config.state_dir / name).exists():
                continue
            try:
                with database.named_errors(path):
                    database.refuse_newer(path, known_format)
                    with database.reading(path) as db:
                        database.check(db)
            except UserError as error:
                raise UserError(f"{error} `swallowd restore` puts a backup in its place.") from None
            yield "ok", f"{name} is whole."

    def _clock(self) -> Verdicts:
        now, cure = rfc3339(time.time()), "Run `sudo timedatectl set-ntp true`, or set it and fit a clock battery."
        if time.time() < EARLIEST_S:
            yield "problem", f"It reads {now}. {cure}"
        elif not clock_is_synchronised():
            yield "warning", f"It reads {now}, and nothing keeps it right. {cure}"
        else:
            yield "ok", "It is synchronised."
