"""The subcommands that look after an installation."""

import os
from pathlib import Path

import click

from swallow_core.command_line import PATH

config_option = click.option("--config", type=PATH, metavar="FILE", help="The daemon's file.")


@click.command()
@config_option
@click.option("--self-test", is_flag=True, help="Also run the camera and the pipeline, and list versions.")
@click.option("--seconds", type=click.FloatRange(1, 3600), default=10, show_default=True, help="Of the self-test.")
@click.option("--software", is_flag=True, help="Check only the model and the libraries, as an upgrade does.")
def doctor(config: Path | None, software: bool, self_test: bool, seconds: float) -> None:
    """Check the installation, and give the cure for each finding. Exits with 1 if there is a problem."""
    from itertools import chain

    from swallow_daemon import self_test as hardware_test
    from swallow_daemon.config import load_config
    from swallow_daemon.doctor import Doctor

    checks, problems = Doctor(load_config(config)), 0
    for finding in chain(
        checks.findings(software_only=software), hardware_test.self_test(checks, seconds) if self_test else []
    ):
        click.echo(finding)
        problems += finding.level == "problem"
    if problems:
        raise click.exceptions.Exit(1)


@click.command()
@click.argument("folder", type=PATH)
@click.option("--client", "clients", multiple=True, metavar="NAME", help="Make a key for an app, and allow it.")
@click.option("--host", "hosts", multiple=True, metavar="ADDRESS", help="Make a new certificate for this name or IP.")
def keys(folder: Path, clients: tuple[str, ...], hosts: tuple[str, ...]) -> None:
    """Make the keys that let other machines in. Those already in FOLDER are kept."""
    from swallow_daemon.keys import hand_over, make_keys

    os.umask(0o077)
    for path in make_keys(folder, clients, hosts):
        click.echo(f"Move {path} to that client's machine.")
    hand_over(folder)
    click.echo(f"Set events.keys or http.keys to {folder.resolve()}, then reload the service.")


@click.command()
@click.argument("address")
@click.option(
    "--config", type=PATH, metavar="FILE", required=True, help="The daemon's file. Its http section is rewritten."
)
def tablet(address: str, config: Path) -> None:
    """Open the page to tablets, with TLS and a new password. ADDRESS is this machine's, as they reach it."""
    from swallow_daemon.web.setup import open_to_tablets

    os.umask(0o077)
    click.echo(open_to_tablets(config, address))


@click.command()
@click.argument("folder", type=PATH)
@config_option
def backup(folder: Path, config: Path | None) -> None:
    """Copy what the daemon has stored into a new FOLDER. The daemon may be running."""
    from swallow_daemon.backup import back_up
    from swallow_daemon.config import load_config

    back_up(load_config(config).state_dir, folder)
    click.echo(f"Wrote and checked {folder}. It holds health data.")


@click.command()
@click.argument("folder", type=PATH)
@config_option
def restore(folder: Path, config: Path | None) -> None:
    """Put the backup in FOLDER back. The daemon must be stopped."""
    from swallow_daemon.backup import restore
    from swallow_daemon.config import load_config

    kept = restore(folder, load_config(config).state_dir)
    click.echo("Restored." + "".join(f" What it replaced is kept as {path}." for path in kept))


@click.command()
@config_option
@click.option("--days", type=click.FloatRange(0, 36500, min_open=True), default=1, show_default=True)
@click.option("--json", "as_json", is_flag=True, help="Print every span, one a line.")
def history(config: Path | None, days: float, as_json: bool) -> None:
    """Show when the throat was not watched, including when the daemon was down."""
    import json
    import time

    from swallow_daemon.clock import DAY_S, rfc3339
    from swallow_daemon.config import load_config
    from swallow_daemon.journal.history import describe, history

    spans = history(load_config(config).state_dir, time.time() - days * DAY_S, time.time())
    if not as_json:
        click.echo(describe(spans))
    for span in spans if as_json else []:
        seconds = span.seconds and round(span.seconds, 3)
        click.echo(
            json.dumps({"state": span.state, "time": rfc3339(span.start_s), "seconds": seconds, "detail": span.detail})
        )


COMMANDS = (doctor, keys, tablet, backup, restore, history)
