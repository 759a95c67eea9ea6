"""`swallowd backup`."""

import os
from pathlib import Path

import click

from swallow_core.command_line import PATH
from swallow_core.errors import UserError
from swallowd.commands.options import config_option, note_if_possible


@click.command()
@click.argument("folder", type=PATH)
@config_option
def backup(folder: Path, config: Path | None) -> None:
    """Copy what is stored into a new FOLDER. The service may be running."""
    from swallow_daemon.config import load_config
    from swallowd.backup import back_up

    os.umask(0o077)
    state_dir = load_config(config).state_dir
    problems = back_up(state_dir, folder)
    note_if_possible(state_dir, "exported", "a backup")
    if problems:
        raise UserError(f"{' '.join(problems)} The rest is in {folder}.")
    click.echo(f"Wrote and checked {folder}. It holds health data.")
