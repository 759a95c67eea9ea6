"""`swallowd restore`."""

import os
from pathlib import Path

import click

from swallow_core.command_line import PATH
from swallowd.commands.options import config_option, note_if_possible


@click.command()
@click.argument("folder", type=PATH)
@config_option
def restore(folder: Path, config: Path | None) -> None:
    """Put the backup in FOLDER back, or only what is damaged. The service must be stopped."""
    from swallow_daemon.config import load_config
    from swallowd.backup import restore

    os.umask(0o077)
    settings = load_config(config)
    names, kept = restore(folder, settings)
    note_if_possible(settings.state_dir, "changed", f"{' and '.join(names)}, by restoring a backup")
    click.echo(f"Restored {' and '.join(names)}." + "".join(f" What it replaced is kept as {path}." for path in kept))
