"""The subcommands that make and judge models."""

import json
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from swallow_core.command_line import PATH, model_option, runtime_option
from swallow_core.errors import UserError
from swallow_core.places import cache_dir
from swallow_training.cli.judging import NO_PASS
from swallow_vfss.cli.studies import fps_option

if TYPE_CHECKING:
    from swallow_vfss.cases import Case

_COUNT = click.IntRange(min=1)


@click.command()
@click.argument("data", nargs=-1, required=True)
@click.option("--out", type=PATH, required=True, metavar="DIR", help="Where the model goes.")
@click.option("--size", type=click.Choice(["full", "narrow"]), help="[default: full, or that of --from]")
@click.option("--from", "base", type=PATH, metavar="DIR", help="A model to start from, or `bundled`.")
@click.option("--imagenet", type=PATH, metavar="FILE", help="Pretrained weights for the full-size Xception.")
@click.option("--test-share", type=click.FloatRange(0, 0.5), default=0.25, show_default=True, help="Of the patients.")
@click.option("--epochs", type=_COUNT)
@click.option("--steps", type=_COUNT, help="In an epoch.")
@click.option("--batch", type=click.IntRange(min=2))
@click.option("--learning-rate", type=click.FloatRange(0, 1, min_open=True))
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
@fps_option
def train(
    data: tuple[str, ...],
    out: Path,
    size: Any,
    base: Path | None,
    imagenet: Path | None,
    test_share: float,
    seed: int,
    fps: float | None,
    **changes: Any,
) -> None:
    """Train both networks on DATA, and evaluate them on patients who were held out. Run it again to resume.

    DATA is a folder with a folder of labelled studies for each patient, or phantoms, as in phantom:0-999.
    """
    from swallow_training.data.splits import Split
    from swallow_training.fitting.loop import ranks
    from swallow_vfss.cases import find_cases
    from swallow_vfss.learning import training
    from swallow_vfss.model import BUNDLED, Model

    base = BUNDLED if base == Path("bundled") and not Path("bundled").exists() else base
    start, cases, tested = Model.load(base) if base else None, find_cases(data, fps), list["Case"]()
    if start and size not in (None, start.card.size):
        raise UserError(f"{base} is {start.card.size}, and its size cannot be changed.")
    if test_share:
        split = Split(folds=round(1 / max(test_share, 1e-6)), seed=seed)
        tested = split.apply(cases, lambda case: case.person, validation=0, test=True)[2]
    held_out = {case.person for case in tested}
    job = training.Job(
        cases=[case for case in cases if case.person not in held_out],
        out=out,
        cache=cache_dir(""),
        command=shlex.join(["swallow-vfss", *sys.argv[1:]]),
        size=start.card.size if start else size or "full",
        base=start,
        imagenet=imagenet,
        changes={name: value for name, value in changes.items() if value},
        seed=seed,
    )
    with ranks() as place:
        training.train(job, place)
    if place.rank == 0:
        click.echo(f"Wrote {out}.")
        # Real studies are what a pass is wanted for, so phantoms that were mixed in are left out.
        if tested := [case for case in tested if case.reality == "real"] or tested:
            _judge(tested, data, out, "auto", write=True, as_json=False)


@click.command()
@click.argument("data", nargs=-1, required=True)
@model_option
@runtime_option
@click.option("--dry-run", is_flag=True, help="Leave the card as it is.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures and the verdict as one object.")
@fps_option
def evaluate(
    data: tuple[str, ...], model: Path | None, runtime: Any, dry_run: bool, as_json: bool, fps: float | None
) -> None:
    """Read DATA of patients whom the model has not seen, and write a pass into its card if it earns one.

    The exit status is 3 if it earns none.
    """
    from swallow_vfss.cases import find_cases

    if not _judge(
        find_cases(data, fps), data, model, runtime or "auto", write=bool(model) and not dry_run, as_json=as_json
    ):
        raise SystemExit(NO_PASS)


@click.command()
@click.argument("data", type=PATH)
@fps_option
def masks(data: Path, fps: float | None) -> None:
    """Propose outlines of the spine beside each study in DATA, to correct in LabelMe. Training then uses them."""
    from swallow_vfss.cases import studies_in
    from swallow_vfss.masks import write_for_labelme

    if not (studies := list(studies_in(data, fps))):
        raise UserError(f"{data} is no folder of studies.")
    for path, study in studies:
        written, empty = write_for_labelme(path, study)
        click.echo(f"{path}: {written} frames written." + f" Draw the spine in {empty} of them." * bool(empty))


def _judge(
    cases: Sequence["Case"], data: Sequence[str], folder: Path | None, runtime: Any, *, write: bool, as_json: bool
) -> bool:
    from swallow_training.evaluation.commissioning import admit, record
    from swallow_training.tables import table
    from swallow_vfss import evaluation
    from swallow_vfss.model import Model
    from swallow_vfss.reader import Reader

    reader = Reader(model := Model.load(folder), runtime)
    reality = admit(cases, model.card)
    outcomes = evaluation.evaluate(cases, model.folder, reader.runtime.name)
    verdict, figures = evaluation.judge(outcomes), evaluation.figures(outcomes)
    if written := write and not verdict.missing:
        record(model, verdict, reality, reader.runtime.precision, shlex.join(data), figures)
    if as_json:
        click.echo(
            json.dumps({"input": reality, "passed": verdict.passed, "written": written, **vars(verdict), **figures})
        )
    else:
        click.echo(f"Model {model.id} on {'phantom' if reality == 'simulated' else 'real'} studies\n")
        click.echo(f"{table(['Figure', 'Value'], list(figures.items()))}\n\n{verdict.in_words(reality)}")
    return verdict.passed
