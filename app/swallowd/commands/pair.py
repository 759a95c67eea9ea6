"""`swallowd pair`."""

import os
from pathlib import Path

import click

from swallow_core.command_line import PATH


@click.command()
@click.argument("invitation", required=False)
@click.option("--config", type=PATH, metavar="FILE", help="The monitor's file.")
@click.option("--address", help="This machine, as the home reaches it.  [default: the address that reaches the home]")
@click.option("--port", type=click.IntRange(1, 65533), help="The first of three for the home.  [default: free ones]")
@click.option("--undo", is_flag=True, help="Shut the home out, and run alone again.")
def pair(invitation: str | None, config: Path | None, address: str | None, port: int | None, undo: bool) -> None:
    """Join this monitor to the home that made INVITATION. A monitor that is running follows at once."""
    from swallow_care.records.database import NAME as RECORDS
    from swallow_daemon.config import load_config
    from swallow_daemon.home_link import pairing
    from swallow_daemon.home_link.joining import Invitation, join

    if undo == bool(invitation):
        raise click.UsageError("Give an invitation, or --undo.")
    os.umask(0o077)
    monitor = load_config(config)
    if not invitation:
        (monitor.state_dir / pairing.NAME).unlink(missing_ok=True)
        click.echo(f"{monitor.device} runs alone. Remove it on the home's Monitors page too.")
        return
    joined = join(Invitation.parse(invitation), monitor.state_dir, monitor.device, address, port)
    click.echo(f"{monitor.device} is paired with {joined.home_url}.")
    if (monitor.state_dir / RECORDS).exists():
        click.echo(f"If it has residents of its own, take {monitor.state_dir} to the home, and run `swallowd merge`.")
