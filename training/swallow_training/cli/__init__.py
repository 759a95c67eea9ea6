"""The `swallow-model` command. Each subcommand imports what it needs when it runs, so that help is quick."""

from typing import Any

import click

from swallow_core.command_line import Commands
from swallow_training.cli import judging, making


class _Commands(Commands):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ModuleNotFoundError as error:
            if error.name and error.name.startswith("swallow_"):
                raise
            cure = 'In the swallowd folder, run `pip install ".[train]"`.'
            raise click.ClickException(f"This needs {error.name}, which is not installed. {cure}") from None


@click.group(
    cls=_Commands,
    commands=[making.simulate, making.train, judging.evaluate, making.compare, making.export, judging.explain],
)
def main() -> None:
    """Make and judge swallow models.

    DATA is a folder with a folder of labelled recordings for each person, or scenes to simulate on the spot,
    such as sim:meal,people=100-119,seconds=60.
    """
