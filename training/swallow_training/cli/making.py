"""The subcommands that make recordings and models."""

import shlex
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from swallow_core.command_line import PATH, lens_options, model_option, split_lens
from swallow_core.errors import UserError
from swallow_core.places import cache_dir

if TYPE_CHECKING:
    from swallow_training.fitting.training import Job

NETWORKS = ("x3d", "slowfast", "r2plus1d", "timesformer", "vivit", "x3d-compact")
ACTIVATIONS = ("relu", "leaky_relu", "gelu", "elu", "silu", "glu")
SCRIPTS = ("meal", "tasks", "rest", "distractions", "empty", "protocol")

SWALLOWING = ("healthy", "mild", "impaired", "frail", "faint")

_COUNT = click.IntRange(min=1)


@click.command()
@click.argument("out", type=PATH)
@click.option("--people", type=click.IntRange(1, 100_000), default=1, show_default=True)
@click.option("--seed", type=click.IntRange(min=0), default=500_000, show_default=True, help="The first person's.")
@click.option("--seconds", type=float, default=60, show_default=True, help="For each person.")
@click.option("--script", type=click.Choice(SCRIPTS), default="meal", show_default=True)
@click.option("--conditions", type=click.Choice(["home", "hard", "paper"]), default="hard", show_default=True)
@click.option("--swallowing", type=click.Choice(SWALLOWING), help="In a home.  [default: a mix]")
@click.option("--take", type=click.IntRange(min=0), default=0, help="The same people on another day.")
@click.option("--atypical", is_flag=True, help="People whom the bundled model fails on.")
@click.option("--scan", type=PATH, metavar="OBJ", help="A scanned head to use for everyone.")
def simulate(out: Path, people: int, seed: int, **options: Any) -> None:
    """Write labelled, simulated recordings into a folder for each person."""
    from swallow_simulator.scene import Scene
    from swallow_training.data.simulating import recording_path, write_scene
    from swallow_training.workers import each

    scenes = [Scene(person, **options) for person in range(seed, seed + people)]
    for scene in scenes:
        path = recording_path(out, scene)
        if taken := next(path.parent.glob(f"{path.stem}.*"), None):
            raise UserError(f"{taken} exists. Give another --take, --seed or folder.")
    each(partial(write_scene, out), scenes, "Simulating")
    click.echo(f"Wrote {recording_path(out, scenes[0])}" + (f" and {people - 1} more." if people > 1 else "."))


def _training_options(command: Callable[..., None]) -> Callable[..., None]:
    """Those left unset come from the recipe."""
    for option in reversed(
        (
            click.argument("data", nargs=-1, required=True),
            click.option("--out", type=PATH, required=True, metavar="DIR", help="Where the result goes."),
            click.option("--crop", type=click.Choice(["throat", "centroid"])),
            click.option("--encoding", type=click.Choice(["relief", "range"])),
            click.option("--size", type=_COUNT, help="Side of the network's input. It must divide 224."),
            click.option("--epochs", type=_COUNT),
            click.option("--batch", type=_COUNT),
            click.option("--learning-rate", type=float),
            click.option("--split", type=click.Choice(["person", "clip"]), default="person", show_default=True),
            click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True),
            click.option(
                "--cache", type=PATH, metavar="DIR", help="For crops and checkpoints.  [default: ~/.cache/swallowd]"
            ),
            lens_options,
        )
    ):
        command = option(command)
    return command


def _job(preset: str, options: dict[str, Any], base: Path | None = None) -> "Job":
    from swallow_core.settings import Crop
    from swallow_export.model.folder import Model
    from swallow_training.data.splits import Split
    from swallow_training.data.takes import find_takes
    from swallow_training.fitting.recipes import RECIPES
    from swallow_training.fitting.training import Job, residents_to_remember

    recipe = RECIPES[preset]
    if preset == "fine-tune":
        if fixed := [name for name in ("network", "activation", "encoding", "size") if options.get(name)]:
            raise UserError(f"Fine-tuning keeps the model's {fixed[0]}. Add --recipe scratch to choose another.")
        card = Model.load(base).card
        if not card.network.sequence:
            raise UserError(
                f"{base} has no sequence model to fine-tune. Leave out --from, to start from the bundled one."
            )
        recipe = recipe.changed(
            **card.network.model_dump(include={"architecture", "activation", "slope"}),
            settings=card.settings.model_dump(exclude={"detector"}),
        )
    if options["split"] == "clip" and recipe.examples != "clips":
        raise UserError("Only the paper's recipe has clips to split by.")
    recipe = recipe.changed(
        architecture=options.get("network"),
        activation=options.get("activation"),
        slope=options.get("slope"),
        settings={
            "crop": {"method": options["crop"], "size_px": options["size"] and Crop().size_px},
            "encoding": {"name": options["encoding"], "size_px": options["size"]},
        },
        schedule={name: options.get(name) for name in ("epochs", "steps", "batch", "learning_rate")},
    )
    if recipe.sequence_schedule:
        # A short trial run is short in both parts.
        shorter = {
            name: min(options[name], getattr(recipe.sequence_schedule, name))
            for name in ("epochs", "steps")
            if options.get(name)
        }
        recipe = recipe.changed(sequence_schedule=shorter)
    takes = find_takes(options["data"], split_lens(options))
    if preset == "fine-tune":
        takes += residents_to_remember(takes, recipe.schedule)
    return Job(
        takes,
        recipe,
        options["out"],
        options["cache"] or cache_dir(""),
        shlex.join(["swallow-model", *sys.argv[1:]]),
        base,
        fine_tune=preset == "fine-tune",
        finder_people=options.get("finder_people") or 0,
        split=Split(options["split"], seed=options["seed"]),
    )


@click.command()
@_training_options
@click.option("--recipe", type=click.Choice(["fine-tune", "scratch", "paper"]), default="fine-tune", show_default=True)
@click.option("--from", "base", type=PATH, metavar="DIR", help="The model to start from.  [default: the bundled one]")
@click.option("--network", type=click.Choice(NETWORKS))
@click.option("--activation", type=click.Choice(ACTIVATIONS), help="X3D's.")
@click.option("--slope", type=float, help="LeakyReLU's.")
@click.option("--steps", type=_COUNT, help="In an epoch of continuous video.")
@click.option(
    "--finder-people", type=click.IntRange(min=2), help="Train a new throat finder on this many simulated people."
)
def train(recipe: str, base: Path | None, **options: Any) -> None:
    """Train a model on DATA and export it. Run the same command again to resume.

    DATA may be the .zip file from the Set-up page. --out then names the .zip file to take back.
    """
    from swallow_training.fitting import training
    from swallow_training.fitting.loop import ranks

    if len(options["data"]) == 1 and options["data"][0].lower().endswith(".zip"):
        _train_from_kit(Path(options["data"][0]), recipe, options)
        return
    job = _job(recipe, options, base)
    with ranks() as place:
        training.train(job, place)
    if place.rank == 0:
        click.echo(f"Wrote {job.out}. Prove it on other people with `swallow-model evaluate DATA --model {job.out}`.")


def _train_from_kit(kit: Path, recipe: str, options: dict[str, Any]) -> None:
    from swallow_core import atomic
    from swallow_export.model import archive
    from swallow_training.data.kit import unpacked
    from swallow_training.fitting import training
    from swallow_training.fitting.loop import ranks

    out: Path = options["out"]
    if out.suffix.lower() != ".zip" or out.exists() or not out.parent.is_dir():
        raise UserError("Name a new .zip file for the page to take, as in --out model.zip.")
    with unpacked(kit, options["cache"] or cache_dir("")) as folder:
        trained, base = folder / "trained" / out.stem, folder / "model"
        if not trained.exists():
            inside = {"data": [str(folder / "volunteers")], "out": trained, "cache": folder / "cache"}
            with ranks() as place:
                training.train(_job(recipe, options | inside, base if base.exists() else None), place)
        atomic.write(out, archive.pack(archive.files_in(trained)))
    click.echo(f"Wrote {out}. Bring it back on the Set-up page.")


@click.command()
@_training_options
@click.option(
    "--network", "networks", type=click.Choice(NETWORKS), multiple=True, default=NETWORKS[:5], show_default=True
)
@click.option(
    "--activation", "activations", type=click.Choice(ACTIVATIONS), multiple=True, default=ACTIVATIONS, show_default=True
)
@click.option("--slope", "slopes", type=float, multiple=True, default=(0.01, 0.1, 0.3), show_default=True)
@click.option(
    "--folds", type=click.IntRange(min=2), help="Test on each of this many parts in turn.  [default: 7:2:1 once]"
)
def compare(
    networks: tuple[str, ...],
    activations: tuple[str, ...],
    slopes: tuple[float, ...],
    folds: int | None,
    **options: Any,
) -> None:
    """Run the paper's study on DATA, and write tables and plots. Run it again to resume."""
    from dataclasses import replace

    from swallow_training.fitting.loop import ranks
    from swallow_training.study import comparison
    from swallow_training.study.report import write_report

    job = _job("paper", options)
    splits = [replace(job.split, fold=fold, folds=folds) for fold in range(folds)] if folds else [job.split]
    with ranks() as place:
        results = comparison.compare(job, comparison.grid(job.recipe, networks, activations, slopes), splits, place)
    if place.rank == 0:
        inputs, settings = " and ".join(sorted({take.reality for take in job.takes})), job.recipe.settings
        people = len({take.person for take in job.takes})
        caption = (
            f"{inputs.capitalize()} input of {people} people, split by {job.split.by}; "
            f"{settings.crop.method} crop, {settings.encoding.name} at {settings.encoding.size_px} px, "
            f"up to {job.recipe.schedule.epochs} epochs."
        )
        click.echo(f"{write_report(job.out, results, caption)}\n\nThe rest is in {job.out}.")


@click.command()
@model_option
@click.option("--to", type=PATH, metavar="DIR", help="Copy the model folder here.")
@click.option("--fp16", type=PATH, metavar="FILE", help="Write the network as an FP16 ONNX file.")
@click.option("--tensorrt", is_flag=True, help="Build and check this machine's engine now, not at the first start.")
def export(model: Path | None, to: Path | None, fp16: Path | None, tensorrt: bool) -> None:
    """Make a model's deployable forms. PyTorch is not needed."""
    from swallow_core import places
    from swallow_export.model.folder import NETWORK, Model, save_model
    from swallow_export.runtimes import open_runtime

    if not (to or fp16 or tensorrt):
        raise UserError("Say what to make: --to, --fp16 or --tensorrt.")
    loaded = Model.load(model)
    if to:
        save_model(to, loaded.card, loaded.files)
        click.echo(f"Wrote {to}.")
    if fp16:
        from swallow_export.model.fp16 import to_fp16

        half = to_fp16(loaded.files[NETWORK])
        with fp16.open("xb") as file:
            file.write(half)
        click.echo(f"Wrote {fp16}.")
    if tensorrt:
        open_runtime(loaded, "tensorrt")
        click.echo(f"The engine for {loaded.id} is built, and gives the model's known answer.")
        if places.SERVICE_ENGINES.is_dir() and places.engine_dir() != places.SERVICE_ENGINES:
            click.echo("It is for this user alone. To build the service's, run this with `sudo -u swallowd`.")
