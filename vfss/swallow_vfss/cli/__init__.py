"""The `swallow-vfss` command. Each subcommand imports what it needs when it runs, so that help is quick."""

import click

from swallow_core.command_line import Commands
from swallow_vfss.cli import models, studies


@click.group(
    cls=Commands, commands=[studies.read, studies.demo, studies.agreement, models.masks, models.train, models.evaluate]
)
def main() -> None:
    """Read videofluoroscopic swallow studies for penetration or aspiration, and measure agreement between raters."""
