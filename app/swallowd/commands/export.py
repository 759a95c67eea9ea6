"""`swallowd export`."""

from pathlib import Path

import click

from swallow_core.command_line import PATH
from swallow_core.errors import UserError
from swallowd.commands.options import command_line_user, config_option, opened_resident


@click.command()
@click.argument("resident")
@click.argument("out", type=PATH)
@config_option
def export(resident: str, out: Path, config: Path | None) -> None:
    """Write everything that is stored about RESIDENT into OUT, a new ZIP file."""
    with opened_resident(config, resident) as (chosen, local), out.open("xb") as file:
        from swallow_care.monitors import reaching

        missing = reaching.export(chosen, file, local, command_line_user())
    if missing:
        raise UserError(f"Wrote {out}, but without the messages of {', '.join(missing)}, which did not answer.")
    click.echo(f"Wrote {out}.")
