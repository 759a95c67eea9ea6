"""`swallowd analyze`."""

from pathlib import Path
from typing import Any

import click

from swallow_core.command_line import PATH, exit_quickly, lens_options, model_option, runtime_option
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
@click.option(
    "--out", type=PATH, metavar="DIR", help="Write reports, CSV and label tables here. Run it again to resume."
)
@click.option("--overlay", is_flag=True, help="With --out, also a video of each recording, with what was found.")
@lens_options
def analyze(
    recording: Path,
    model: Path | None,
    runtime: Any,
    config: Path | None,
    as_json: bool,
    trace: Path | None,
    out: Path | None,
    overlay: bool,
    **lens: float | None,
) -> None:
    """Find the swallows in a .mcap, .mkv, .bag or .db3 recording, or in a folder of 16-bit PNGs.

    With --out, RECORDING may be a folder of any number of them, and the exit status is 1 if any cannot be read whole.
    """
    if out and (as_json or trace):
        raise click.UsageError("--json and --trace go without --out.")
    if overlay and not out:
        raise click.UsageError("--overlay goes with --out.")
    from swallowd.analysing import analyzer, printing

    exit_quickly()
    if not out:
        source, name = analyzer.open_recording(recording, **lens), recording.resolve().name
        ready = analyzer.Analyzer(model, runtime=runtime, config=config)
        printing.print_analysis(source, ready, name=name, as_json=as_json, trace=trace)
        return
    from swallowd.analysing.data_set import Options, analyze_all

    rows = analyze_all(recording, Options(out, model, runtime, config, overlay, lens))
    problems = [row["problem"] for row in rows if row["problem"]]
    for problem in problems:
        click.echo(f"Error: {problem}", err=True)
    click.echo(f"Read {len(rows) - len(problems)} of {len(rows)} recordings whole. Open {out / 'index.html'}.")
    if problems:
        raise SystemExit(1)
