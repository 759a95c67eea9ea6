"""The `swallowd` command. Each subcommand imports what it needs when it runs, so that help is quick."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from swallow_core.command_line import PATH, Commands, lens_options, model_option, runtime_option
from swallow_daemon import admin_commands, care_commands

log = logging.getLogger("swallow_daemon")

_json_option = click.option("--json", "as_json", is_flag=True, help="Print one message a line, and nothing else.")


@click.group(cls=Commands)
@click.version_option(package_name="swallowd")
def main() -> None:
    """Detect swallows in depth video of the throat."""
    log.setLevel(logging.INFO)


for _command in (*admin_commands.COMMANDS, *care_commands.COMMANDS):
    main.add_command(_command)


@main.command()
@click.option("--seconds", type=float, default=45, show_default=True, help="How long the meal lasts.")
@click.option("--seed", type=click.IntRange(min=0), help="Another simulated person.")
def demo(seconds: float, seed: int | None) -> None:
    """Run the daemon on a simulated meal. It needs no camera, GPU or configuration."""
    from swallow_daemon.config import DEMO_SEED
    from swallow_daemon.demo import demo
    from swallow_simulator.scene import Scene

    demo(Scene(DEMO_SEED if seed is None else seed, seconds, conditions="paper"))


@main.command()
@click.option("--config", type=PATH, metavar="FILE", help="A YAML file.  [default: every key's default]")
def run(config: Path | None) -> None:
    """Run the daemon until it is stopped or its recording ends. SIGHUP reads the file again."""
    from swallow_daemon.config import load_config
    from swallow_daemon.messages import Message
    from swallow_daemon.service import Service
    from swallow_daemon.wording import state_in_words

    def note(message: Message) -> None:
        # Swallows are health data, and stay out of the system's log.
        if message["type"] == "status" and "seq" in message:
            log.info("%s", state_in_words(message).strip())

    Service(load_config(config), note, config).run()


@main.command()
@click.argument("recording", type=PATH)
@model_option
@runtime_option
@click.option(
    "--config", type=PATH, metavar="FILE", help="Take the model, runtime and settings from the daemon's file."
)
@_json_option
@click.option("--trace", type=PATH, metavar="PNG", help="Draw the throat trace, to check the count by eye.")
@lens_options
def analyze(
    recording: Path,
    model: Path | None,
    runtime: Any,
    config: Path | None,
    as_json: bool,
    trace: Path | None,
    **lens: float | None,
) -> None:
    """Find the swallows in a .mkv, .bag or .db3 recording, or in a folder of 16-bit PNGs."""
    from swallow_core.recordings import open_recording
    from swallow_daemon.analysis import analyze
    from swallow_daemon.engine import Engine

    source = open_recording(recording, **lens)
    engine = Engine.from_options(config, model, runtime)
    analyze(source, engine, device=recording.resolve().name, as_json=as_json, trace=trace)


@main.command()
@click.argument("endpoint", required=False)
@click.option("--config", type=PATH, metavar="FILE", help="Take the endpoints and keys from the daemon's file.")
@click.option("--replay", metavar="ENDPOINT", help="Where missed messages are fetched.  [default: the next port]")
@click.option("--key", type=PATH, metavar="FILE", help="A client's .key_secret file from `swallowd keys`.")
@click.option("--since", type=click.IntRange(min=0), metavar="SEQ", help="Start with the stored messages after SEQ.")
@_json_option
def listen(
    endpoint: str | None, config: Path | None, replay: str | None, key: Path | None, since: int | None, as_json: bool
) -> None:
    """Print a daemon's messages, each once and in order, from ENDPOINT or tcp://127.0.0.1:5556."""
    from swallow_daemon.addresses import reachable
    from swallow_daemon.client import Client
    from swallow_daemon.keys import SERVER
    from swallow_daemon.listening import listen, next_port

    if endpoint and not config:
        replay = replay or next_port(endpoint)
    else:
        from swallow_daemon.config import load_config

        events = load_config(config).events
        endpoint, replay = endpoint or reachable(events.endpoint), replay or reachable(events.replay_endpoint)
        key = key or (events.keys and events.keys / f"{SERVER}.key_secret")
    with suppress(KeyboardInterrupt):
        listen(Client(endpoint, replay, position=since, key=key), as_json=as_json)


@main.command()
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
    from swallow_daemon.recording import session

    path = session.new_path(folder, person)
    if rehearse is not None:
        click.echo(session.rehearse(path, rounds, seed=rehearse, atypical=atypical))
    elif atypical:
        raise click.UsageError("--atypical goes with --rehearse.")
    else:
        click.echo(session.record(path, rounds, load_config(config)))


@main.command()
@click.argument("recording", type=PATH)
@model_option
@lens_options
def review(recording: Path, model: Path | None, **lens: float | None) -> None:
    """Play a recording in the terminal, and correct its marks."""
    from swallow_core.recordings import open_recording
    from swallow_daemon.recording.review import review
    from swallow_export.model import Model

    click.echo(review(recording, open_recording(recording, **lens), Model.load(model)))
