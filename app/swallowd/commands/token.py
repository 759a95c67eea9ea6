"""`swallowd token`."""

import time
from pathlib import Path

import click

from swallow_core.errors import UserError
from swallowd.commands.options import command_line_user, config_option, opened_records


@click.command()
@click.argument("name")
@config_option
@click.option("--revoke", is_flag=True, help="Shut this app out, with every token that it has.")
def token(name: str, config: Path | None, revoke: bool) -> None:
    """Print a new token for the API, for the app NAME. It is not shown again."""
    with opened_records(config, create=True):
        from swallow_care.records import accounts, history, residents
        from swallow_care.records.models import Token

        name = residents.one_line(name)
        if not revoke:
            click.echo(accounts.new_token(name, time.time()))
        elif not Token.objects.filter(name=name).delete()[0]:
            raise UserError(f"No app is called {name}.")
        history.note(command_line_user(), "erased" if revoke else "added", f"a token for the app {name}")
