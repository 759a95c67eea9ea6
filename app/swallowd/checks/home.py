"""What is wrong with a home's installation, and with its link to each monitor."""

import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import zmq

from swallow_care.monitors.remote import Remote
from swallow_care.records import database as records
from swallow_core.errors import UserError
from swallow_daemon.home_link.pairing import Link
from swallow_daemon.journal import database
from swallow_daemon.journal.file import NAME as JOURNAL
from swallowd.checks.doctor import Doctor, Level, Verdicts

_CLOCKS_DIFFER_S = 60


def is_a_home(state_dir: Path) -> bool:
    return (state_dir / records.NAME).exists() and not (state_dir / JOURNAL).exists()


class HomeDoctor(Doctor):
    def checks(self, *, software_only: bool) -> dict[str, Callable[[], Verdicts]]:
        if software_only:
            return {"software": self._software}
        return {
            "software": self._software,
            "permissions": self._folder,
            "ports": lambda: self._free({}),
            "keys": self._certificate,
            "disk": self._disk,
            "records": self._databases,
            "clock": self._clock,
            "monitors": self._monitors,
        }

    def _software(self) -> Verdicts:
        records.set_up_django()
        from django.template.loader import get_template

        get_template("seats.html")
        yield "ok", "The pages load."

    def _monitors(self) -> Verdicts:
        rows = []
        if (path := self.config.state_dir / records.NAME).exists():
            # Not through Django, which would upgrade the file.
            with database.named_errors(path), database.reading(path) as db:
                if db.execute("PRAGMA user_version").fetchone()[0] > 1:
                    rows = db.execute("SELECT name, link FROM records_monitor WHERE link IS NOT NULL").fetchall()
        if not rows:
            yield "warning", "None is paired. Run `swallowd invite` here, and `swallowd pair` on each."
        with zmq.Context() as context, ThreadPoolExecutor(32) as pool:
            yield from pool.map(lambda row: _ask(row[0], Link.model_validate(json.loads(row[1])), context), rows)


def _ask(name: str, link: Link, context: zmq.Context[zmq.Socket[bytes]]) -> tuple[Level, str]:
    try:
        with closing(Remote(link, context)) as remote:
            differs_s = abs(remote.clock().wall_s - time.time())
    except UserError:
        cure = "Check its power and the firewall. If its address has changed, pair it again."
        return "problem", f"{name} does not answer at {link.endpoints.commands}. {cure}"
    if differs_s > _CLOCKS_DIFFER_S:
        return "warning", f"{name}'s clock is {differs_s / 60:.0f} min from this one, which dates its meals. Set it."
    return "ok", f"{name} answers."
