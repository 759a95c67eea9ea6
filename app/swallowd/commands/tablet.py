"""`swallowd tablet`."""

import os
from pathlib import Path

import click

from swallow_core.command_line import PATH


@click.command()
@click.argument("address")
@click.option(
    "--config", type=PATH, metavar="FILE", required=True, help="The daemon's file. Its http section is rewritten."
)
def tablet(address: str, config: Path) -> None:
    """Open the page to tablets, with TLS. ADDRESS is this machine's, as they reach it."""
    from swallow_daemon.security.tablet import open_to_tablets

    os.umask(0o077)
    click.echo(open_to_tablets(config, address))
    click.echo("Staff log in with their own accounts. `swallowd setup-code` prints the code for the first manager.")
