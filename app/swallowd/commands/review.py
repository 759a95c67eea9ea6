"""`swallowd review`."""

from pathlib import Path

import click

from swallow_core.command_line import PATH, lens_options, model_option


@click.command()
@click.argument("recording", type=PATH)
@model_option
@lens_options
def review(recording: Path, model: Path | None, **lens: float | None) -> None:
    """Play a recording in the terminal, and correct its marks."""
    from swallow_core.recordings import open_recording
    from swallow_export.model.folder import Model
    from swallowd.recording.review import review

    click.echo(review(recording, open_recording(recording, **lens), Model.load(model)))
