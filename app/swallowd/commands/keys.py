"""`swallowd keys`."""

import os
from pathlib import Path

import click

from swallow_core.command_line import PATH


@click.command()
@click.argument("folder", type=PATH)
@click.option("--client", "clients", multiple=True, metavar="NAME", help="Make a key for an app, and allow it.")
@click.option("--host", "hosts", multiple=True, metavar="ADDRESS", help="Make a new certificate for this name or IP.")
def keys(folder: Path, clients: tuple[str, ...], hosts: tuple[str, ...]) -> None:
    """Make the keys that let other machines in. Those already in FOLDER are kept."""
    from swallow_daemon.security.keys import hand_over, make_keys

    os.umask(0o077)
    for path in make_keys(folder, clients, hosts):
        click.echo(f"Move {path} to that client's machine.")
    hand_over(folder)
    click.echo(f"Set events.keys or http.keys to {folder.resolve()}, then reload the service.")
