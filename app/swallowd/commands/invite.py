"""`swallowd invite`."""

import time
from pathlib import Path

import click

from swallow_core.command_line import PATH
from swallowd.commands.options import opened_records


@click.command()
@click.option("--config", type=PATH, metavar="FILE", help="The home's file.")
@click.option("--url", help="The home's page, as the monitor reaches it.  [default: from the file and its certificate]")
def invite(config: Path | None, url: str | None) -> None:
    """Print an invitation for `swallowd pair`. It works once, within an hour."""
    from swallow_daemon.home_link.joining import Invitation
    from swallow_daemon.security.addresses import host_and_port, reachable
    from swallow_daemon.security.certificates import hosts_of
    from swallow_daemon.security.keys import CERTIFICATE, HttpKeys

    with opened_records(config) as home:
        from swallow_care.records import pairing

        keys, address = HttpKeys.load(home.http.keys) if home.http.keys else None, home.http.listen
        if keys and reachable(address) != address:
            host = hosts_of((keys.folder / CERTIFICATE).read_bytes())[0]
            address = f"{f'[{host}]' if ':' in host else host}:{host_and_port(address)[1]}"
        url = url.rstrip("/") if url else f"{'https' if keys else 'http'}://{address}"
        click.echo(Invitation.parse(str(pairing.invite(url, keys, time.time()))))
