"""`swallowd erase`."""

from pathlib import Path

import click

from swallowd.commands.options import command_line_user, config_option, opened_resident


@click.command()
@click.argument("resident")
@config_option
@click.confirmation_option(prompt="This cannot be undone. Erase them?")
def erase(resident: str, config: Path | None) -> None:
    """Erase RESIDENT from the records, the clips and every monitor's journal."""
    with opened_resident(config, resident) as (chosen, _):
        from swallow_care.monitors import reaching

        click.echo(reaching.erase(chosen, command_line_user()))
