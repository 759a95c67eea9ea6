"""`swallowd listen`."""

from contextlib import suppress
from pathlib import Path

import click

from swallow_core.command_line import PATH
from swallowd.commands.options import json_option


@click.command()
@click.argument("endpoint", required=False)
@click.option("--config", type=PATH, metavar="FILE", help="Take the endpoints and keys from the daemon's file.")
@click.option("--replay", metavar="ENDPOINT", help="Where missed messages are fetched.  [default: the next port]")
@click.option("--key", type=PATH, metavar="FILE", help="A client's .key_secret file from `swallowd keys`.")
@click.option("--since", type=click.IntRange(min=0), metavar="SEQ", help="Start with the stored messages after SEQ.")
@json_option
def listen(
    endpoint: str | None, config: Path | None, replay: str | None, key: Path | None, since: int | None, as_json: bool
) -> None:
    """Print a daemon's messages, each once and in order, from ENDPOINT or tcp://127.0.0.1:5556."""
    from swallow_daemon.client import Client
    from swallow_daemon.security.addresses import reachable
    from swallow_daemon.security.keys import SERVER
    from swallowd.listening import listen, next_port

    if endpoint and not config:
        replay = replay or next_port(endpoint)
    else:
        from swallow_daemon.config import load_config

        events = load_config(config).events
        endpoint, replay = endpoint or reachable(events.endpoint), replay or reachable(events.replay_endpoint)
        key = key or (events.keys and events.keys / f"{SERVER}.key_secret")
    with suppress(KeyboardInterrupt):
        listen(Client(endpoint, replay, position=since, key=key), as_json=as_json)
