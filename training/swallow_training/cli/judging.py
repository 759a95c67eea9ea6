"""The subcommands that judge and explain a model."""

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from swallow_core.command_line import PATH, lens_options, model_option, runtime_option
from swallow_core.errors import UserError
from swallow_core.places import cache_dir

if TYPE_CHECKING:
    from swallow_export.pipeline.engine import Engine
    from swallow_training.data.takes import Take

NO_PASS = 3
"""The exit status of an evaluation that ran and earned no pass."""


@click.command()
@click.argument("data", nargs=-1, required=True)
@model_option
@runtime_option
@click.option(
    "--config", type=PATH, metavar="FILE", help="Take the model, runtime and settings from the daemon's file."
)
@click.option("--dry-run", is_flag=True, help="Leave the card as it is.")
@click.option("--clips", is_flag=True, help="Score the paper's clips, for a model of its recipe. Earns no pass.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures and the verdict as one object.")
@lens_options
def evaluate(
    data: tuple[str, ...],
    model: Path | None,
    runtime: Any,
    config: Path | None,
    dry_run: bool,
    clips: bool,
    as_json: bool,
    **lens: float | None,
) -> None:
    """Run a model over DATA of people it has not seen, and write a pass into its card if it earns one.

    The exit status is 3 if it earns none.
    """
    from swallow_export.model.card import chewing_shortfall
    from swallow_export.model.choice import choice_from_options
    from swallow_export.model.folder import BUNDLED
    from swallow_export.pipeline.engine import Engine
    from swallow_training.data.takes import find_takes
    from swallow_training.evaluation import commissioning
    from swallow_training.evaluation import outcomes as evaluation
    from swallow_training.evaluation import report as evaluation_report

    engine = Engine(*choice_from_options(config, model, runtime))
    card, takes = engine.model.card, find_takes(data, lens)
    reality = commissioning.admit(takes, card)
    if clips:
        _score_clips(engine, takes, as_json)
        return
    outcomes = evaluation.evaluate(takes, engine.model, engine.runtime.name)
    verdict, figures = commissioning.judge(outcomes, card), evaluation_report.figures(outcomes)
    chewing = chewing_shortfall(figures)
    bundled = engine.model.folder == BUNDLED
    written = not (dry_run or bundled or verdict.missing)
    if written:
        given = [word for name, value in lens.items() if value for word in (f"--{name.replace('_', '-')}", str(value))]
        places = [item if item.startswith("sim:") else str(Path(item).resolve()) for item in data]
        commissioning.record(
            engine.model, verdict, reality, engine.runtime.precision, shlex.join(places + given), figures
        )

    if as_json:
        summary = {"input": reality, "passed": verdict.passed, "chewing_passed": verdict.passed and not chewing}
        people = commissioning.by_person(outcomes).items()
        each = {person: {"swallows": tally.swallows, "found": tally.hits} for person, tally in people}
        about = {"model": engine.model.id, "precision": engine.runtime.precision, "each_person": each}
        click.echo(json.dumps({**summary, "written": written, **about, **vars(verdict), **figures}))
    else:
        click.echo(f"{engine} on {reality} input\n\n{evaluation_report.describe(outcomes)}\n")
        click.echo(verdict.in_words(reality))
        if verdict.passed:
            click.echo(f"No alert will rest on chewing: {chewing}." if chewing else "Chewing passed too.")
        if written:
            click.echo(f"Written to the card in {engine.model.folder}.")
        elif verdict.passed and bundled and not dry_run:
            click.echo(
                "The bundled card is never changed. Copy it with `swallow-model export --to DIR`, and evaluate that."
            )
    if not verdict.passed:
        raise SystemExit(NO_PASS)


def _score_clips(engine: "Engine", takes: "list[Take]", as_json: bool) -> None:
    from dataclasses import asdict

    from swallow_export.model.folder import FINDER
    from swallow_training.data.clips import CLASSES, clips_of
    from swallow_training.data.tracks import load_tracks
    from swallow_training.evaluation.classification import clip_shares, describe_levels, score_levels

    model = engine.model
    if model.card.network.classes != CLASSES:
        raise UserError(f"{model.id} does not classify the paper's tasks. Train one with --recipe paper.")
    clips = clips_of(load_tracks(takes, model.settings, model.files[FINDER], cache_dir("crops")))
    levels = score_levels([clip.target for clip in clips], clip_shares(clips, model.settings, engine.runtime))
    if as_json:
        report = {"input": takes[0].reality, "levels": {level: asdict(scores) for level, scores in levels.items()}}
        click.echo(json.dumps(json.loads(json.dumps(report), parse_constant=lambda _: None)))  # NaN is not JSON.
    else:
        click.echo(f"{engine} on {takes[0].reality} input\n\n{describe_levels(levels)}")


@click.command()
@click.argument("recording", type=PATH)
@model_option
@click.option("--at", type=float, metavar="SECONDS", help="The moment to explain.  [default: the highest score]")
@click.option("--out", type=PATH, default="explanation.png", show_default=True, help="The picture to write.")
@lens_options
def explain(recording: Path, model: Path | None, at: float | None, out: Path, **lens: float | None) -> None:
    """Draw where and when the network looked in one window of a recording."""
    from swallow_core.recordings import open_recording
    from swallow_export.model.choice import choice_from_options
    from swallow_export.pipeline.engine import Engine
    from swallow_training.evaluation import explanation

    source = open_recording(recording, **lens)
    scores = explanation.explain(Engine(*choice_from_options(None, model, "openvino")), source, at, out)
    click.echo(f"Wrote {out}: the window at {scores.time_s:.1f} s, which scores {scores.swallow:.2f}.")
