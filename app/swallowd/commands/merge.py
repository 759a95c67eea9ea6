"""`swallowd merge`."""

import time
from pathlib import Path

import click

from swallow_core.command_line import PATH
from swallowd.commands.options import command_line_user, opened_records


@click.command()
@click.argument("folder", type=PATH)
@click.option("--config", type=PATH, metavar="FILE", help="The home's file.")
def merge(folder: Path, config: Path | None) -> None:
    """Add the care records in FOLDER, a lone monitor's state folder or a backup of one, to a home."""
    with opened_records(config, create=True):
        from swallow_care.records import history
        from swallow_care.records.importing import merging

        name, people = merging.merge(folder, time.time())
        history.note(command_line_user(), "added", f"the records of {name}")
    click.echo(f"Merged the records of {name}. Residents: {', '.join(repr(one.name) for one in people) or 'none'}.")
    if any(one.merged_from for one in people):
        click.echo("On the Residents page, say which of them are on the list twice.")
    click.echo(f"No erasure reaches {folder}, so delete care.sqlite, clips and reviewed there once you have checked.")
