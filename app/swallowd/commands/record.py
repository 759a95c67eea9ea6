"""`swallowd record`."""

from pathlib import Path

import click

from swallow_core.command_line import PATH


@click.command()
@click.argument("folder", type=PATH)
@click.option("--person", required=True, help="The volunteer's pseudonym, which names their folder.")
@click.option("--config", type=PATH, metavar="FILE", help="The daemon's file. If it is running, it shares its camera.")
@click.option("--rounds", type=click.IntRange(1, 20), default=3, show_default=True, help="Each takes three minutes.")
@click.option(
    "--rehearse", type=click.IntRange(min=0), metavar="SEED", help="Simulate the volunteer and the key presses."
)
@click.option("--atypical", is_flag=True, help="Rehearse with someone whom the bundled model fails on.")
def record(folder: Path, person: str, config: Path | None, rounds: int, rehearse: int | None, atypical: bool) -> None:
    """Guide a volunteer through the tasks, and record them into FOLDER while a key marks each swallow."""
    from swallow_daemon.config import load_config
    from swallowd.recording import session

    path = session.new_path(folder, person)
    if rehearse is not None:
        click.echo(session.rehearse(path, rounds, seed=rehearse, atypical=atypical))
    elif atypical:
        raise click.UsageError("--atypical goes with --rehearse.")
    else:
        click.echo(session.record(path, rounds, load_config(config)))
