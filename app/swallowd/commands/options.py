"""What several subcommands share."""

import getpass
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from swallow_core.command_line import PATH
from swallow_core.errors import UserError

if TYPE_CHECKING:
    from swallow_care.policy.local_time import LocalTime
    from swallow_care.records.models import Resident
    from swallow_daemon.site_config import SiteConfig

config_option = click.option("--config", type=PATH, metavar="FILE", help="The monitor's file, or the home's.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one message a line, and nothing else.")


def command_line_user() -> str:
    """For the history. Commands need no login, because they need the state folder."""
    return f"{os.environ.get('SUDO_USER') or getpass.getuser()} (command line)"


@contextmanager
def opened_records(path: Path | None, *, create: bool = False) -> Iterator["SiteConfig"]:
    """The service may be running."""
    from swallow_care.records import database
    from swallow_daemon.config import load_config

    os.umask(0o077)
    config = load_config(path)
    if create:
        config.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with database.opened(config.state_dir, create=create):
        yield config


@contextmanager
def opened_resident(path: Path | None, name: str | None) -> Iterator[tuple["Resident", "LocalTime"]]:
    with opened_records(path) as config:
        from swallow_care.policy.local_time import LocalTime
        from swallow_care.records import residents

        if not (everyone := residents.everyone()):
            raise UserError("There are no residents yet. Staff add them on the web page.")
        only_one = everyone[0] if len(everyone) == 1 else None
        if not (resident := only_one if name is None else residents.named(name)):
            raise UserError(f"Name one of these residents: {', '.join(repr(one.name) for one in everyone)}.")
        yield resident, LocalTime(config.timezone)


def note_if_possible(state_dir: Path, action: str, subject: str) -> None:
    """In the history, unless there are no records of this release, or they are damaged."""
    from swallow_care.records import database

    with suppress(UserError):
        if database.is_current(state_dir):
            with database.opened(state_dir):
                from swallow_care.records import history

                history.note(command_line_user(), action, subject)
