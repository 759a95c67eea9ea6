"""`swallowd setup-code`."""

from pathlib import Path

import click

from swallowd.commands.options import command_line_user, config_option, opened_records


@click.command("setup-code")
@config_option
def setup_code(config: Path | None) -> None:
    """Print the one-time code that makes a manager at /setup, or lets one who is locked out back in."""
    with opened_records(config, create=True):
        from swallow_care.records import accounts, history

        history.note(command_line_user(), "viewed", "the one-time code for a manager")
        click.echo(accounts.setup_code())
