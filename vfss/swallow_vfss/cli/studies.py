"""The subcommands that read studies and compare readings."""

import json
from pathlib import Path
from typing import Any

import click

from swallow_core.command_line import PATH, exit_quickly, model_option, runtime_option
from swallow_core.errors import UserError

fps_option = click.option("--fps", type=click.FloatRange(1, 240), help="The frame rate of studies that give none.")


@click.command()
@click.argument("video", type=PATH)
@model_option
@runtime_option
@click.option("--json", "as_json", is_flag=True, help="Print one object a study, each on a line.")
@click.option("--report", type=PATH, metavar="DIR", help="Write a report for each study here, and an index.")
@click.option("--overlay", is_flag=True, help="With --report, also keep each report's video as a file.")
@fps_option
@click.option("--ratings", type=PATH, metavar="FILE", help="Write the verdicts as a new table for `agreement`.")
@click.option("--rater", default="Machine", show_default=True, help="Its name in that table.")
@click.option("--session", "sessions", multiple=True, default=["1"], show_default=True, help="Its sessions in it.")
@click.option(
    "--raw-calls", is_flag=True, help="For research: put the networks' calls in it in place of `unvalidated`."
)
def read(
    video: Path,
    model: Path | None,
    runtime: Any,
    as_json: bool,
    report: Path | None,
    overlay: bool,
    fps: float | None,
    ratings: Path | None,
    **table: Any,
) -> None:
    """Read a DICOM, AVI, MP4 or MOV study, or a folder of them. The exit status is 1 if any file is damaged."""
    from swallow_vfss import reading

    exit_quickly()
    if overlay and not report:
        raise click.UsageError("--overlay goes with --report.")
    if ratings and ratings.exists():
        raise UserError(f"{ratings} exists. Name a new file; `agreement` takes several.")
    calls, failures = [], 0
    for result in reading.read_all(video, reading.Options(model, runtime or "auto", report, overlay, fps)):
        if "error" in result:
            failures += 1
            click.echo(f"Error: {result['error']}", err=True)
        if as_json or "error" not in result:
            click.echo(json.dumps(result) if as_json else reading.in_words(result))
        calls.append((result["video"], result["verdict"], bool(result["peaks"])))
    if ratings:
        reading.write_ratings(ratings, calls, **table)
    if failures:
        raise SystemExit(1)


@click.command()
@click.option("--studies", type=click.IntRange(1, 10_000), default=6, show_default=True, help="Half are positive.")
@click.option("--seed", type=click.IntRange(min=0), default=900_000, show_default=True, help="The first one's.")
@click.option("--out", type=PATH, metavar="DIR", help="Keep the studies, their labels and their reports here.")
@click.option("--format", "suffix", type=click.Choice(["mp4", "avi", "mov", "dcm"]), default="mp4", show_default=True)
def demo(studies: int, seed: int, out: Path | None, suffix: str) -> None:
    """Make phantom studies, read them with the bundled model, and compare with the truth."""
    import tempfile

    from swallow_export.model.folder import require_new
    from swallow_vfss import reading
    from swallow_vfss.phantom.saving import save_phantoms

    with tempfile.TemporaryDirectory() as scratch:
        require_new(folder := out or Path(scratch))
        findings, right = save_phantoms(range(seed, seed + studies), folder / "studies", suffix), 0
        for result in reading.read_all(folder / "studies", reading.Options(report=out and out / "reports")):
            finding = findings[result["video"]]
            right += result["verdict"] == ("negative" if finding == "normal" else "positive")
            click.echo(f"{reading.in_words(result)} Truth: {finding}.")
    click.echo(f"{right} of {studies} phantom studies were read rightly." + (f" The reports are in {out}." * bool(out)))


@click.command()
@click.argument("ratings", type=PATH, nargs=-1, required=True)
@click.option("--scale", type=click.Choice(["binary", "pas"]), help="What a rater who gave only ones meant.")
@click.option("--machine", "machines", multiple=True, metavar="RATER", help="[default: any called machine or model]")
@click.option("--figure", type=PATH, metavar="FILE", help="Draw the averages, as PNG, SVG or PDF.")
@click.option("--json", "as_json", is_flag=True, help="Print one object.")
def agreement(
    ratings: tuple[Path, ...], scale: Any, machines: tuple[str, ...], figure: Path | None, as_json: bool
) -> None:
    """Measure agreement within and between raters, from tables with the columns video, rater, session, rating."""
    from swallow_vfss.agreement import presenting, statistics
    from swallow_vfss.agreement.ratings import read_ratings

    table = read_ratings(ratings, scale)
    result = statistics.analyse(table, machines)
    for note in table.notes():
        click.echo(note, err=True)
    click.echo(json.dumps(result) if as_json else presenting.describe(result))
    if figure:
        presenting.draw(result, figure)
