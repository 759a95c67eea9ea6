"""`swallowd analyze`."""

from pathlib import Path
from typing import Any

import click

from swallow_core.command_line import PATH, lens_options, model_option, runtime_option
from swallowd.commands.options import json_option


@click.command()
@click.argument("recording", type=PATH)
@model_option
@runtime_option
@click.option(
    "--config", type=PATH, metavar="FILE", help="Take the model, runtime and settings from the daemon's file."
)
@json_option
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
    """Find the swallows in a .mcap, .mkv, .bag or .db3 recording, or in a folder of 16-bit PNGs."""
    from swallow_core.recordings import open_recording
    from swallow_export.model.choice import choice_from_options
    from swallow_export.pipeline.engine import Engine
    from swallowd.analysis import analyze

    source = open_recording(recording, **lens)
    engine = Engine(*choice_from_options(config, model, runtime))
    analyze(source, engine, device=recording.resolve().name, as_json=as_json, trace=trace)
