"""`swallowd run`."""

import logging
from pathlib import Path

import click

from swallow_core.command_line import PATH


@click.command()
@click.option("--config", type=PATH, metavar="FILE", help="A YAML file.  [default: every key's default]")
def run(config: Path | None) -> None:
    """Run a monitor until it is stopped or its recording ends. SIGHUP reads the file again."""
    from swallow_daemon.config import load_config
    from swallow_daemon.messages import Message
    from swallow_daemon.service import Service
    from swallow_daemon.wording import state_in_words

    log = logging.getLogger("swallow_daemon")

    def note(message: Message) -> None:
        # Swallows are health data, and stay out of the system's log.
        if message["type"] == "status" and "seq" in message:
            log.info("%s", state_in_words(message).strip())

    Service(load_config(config), note, config).run()
