"""`swallowd demo`."""

import click


@click.command()
@click.option("--seconds", type=float, default=45, show_default=True, help="How long the meal lasts.")
@click.option("--seed", type=click.IntRange(min=0), help="Another simulated person.")
@click.option(
    "--seats", type=click.IntRange(1, 8), default=1, show_default=True, help="With more, a home follows them."
)
def demo(seconds: float, seed: int | None, seats: int) -> None:
    """Run the daemon on a simulated meal. It needs no camera, GPU or configuration."""
    from swallow_daemon.config import DEMO_SEED
    from swallow_simulator.scene import Scene
    from swallowd.demo import demo, demo_home

    scene = Scene(DEMO_SEED if seed is None else seed, seconds, conditions="paper")
    if seats == 1:
        demo(scene)
    else:
        demo_home(scene, seats)
