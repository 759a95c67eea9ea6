"""Things that get in the way, and the room behind them."""

from dataclasses import dataclass

import numpy as np

from swallow_simulator.meshes import Floats, Mesh, join, rotation, solid


@dataclass(frozen=True)
class HeldProp:
    """Drawn about the point that it is brought to, and carried there from `rest`."""

    mesh: Mesh
    rest: Floats


def held_props(rng: np.random.Generator, *, fed: bool = False) -> dict[str, HeldProp]:
    """With `fed`, the spoon comes from a carer, who sits in front and to one side."""
    side = int(rng.choice([-1, 1]))
    width, length = rng.uniform(50, 80), rng.uniform(70, 115)
    cup = solid((width, length, width), round_ends=0.2).moved(offset=(0, -length / 2, width / 2))
    grip = _hand(rng, side).moved(rotation(yaw=60 * side), (side * (width / 2 + 12), -length / 2, width / 2))
    spoon = [
        solid((32, 8, 48), detail=5),
        solid((10, 4, 150), detail=4).moved(offset=(0, 0, 80)),
        _hand(rng, side).moved(rotation(pitch=70), (side * 30, 0, 150)),
    ]
    raised = {
        "cup": join([cup, grip]).moved(rotation(pitch=-rng.uniform(60, 105))),
        "spoon": join(spoon).moved(rotation(pitch=rng.uniform(-5, 20), yaw=side * rng.uniform(10, 70))),
        "hand": _hand(rng, int(rng.choice([-1, 1]))).moved(rotation(pitch=rng.uniform(0, 40), roll=rng.normal(0, 20))),
    }
    props = {
        name: HeldProp(mesh, np.array([side * rng.uniform(150, 420), rng.uniform(-520, -380), rng.uniform(0, 90)]))
        for name, mesh in raised.items()
    }
    if fed:
        arm = solid((65, 60, 330), round_sides=0.6, detail=5).moved(offset=(side * 30, -25, 340))
        reaching = join([*spoon, arm]).moved(rotation(pitch=rng.uniform(-25, 10), yaw=side * rng.uniform(0, 60)))
        props["spoon"] = HeldProp(reaching, rng.uniform((250, -350, 150), (450, -100, 350)) * [side, 1, 1])
    return props


def _hand(rng: np.random.Generator, side: int) -> Mesh:
    """A hand held across, with its fingers at the origin and its arm off to one side."""
    palm = solid((100, 88, 30), round_ends=0.6, round_sides=0.6, detail=6).moved(offset=(side * 30, 0, 0))
    arm = solid((300, 62, 55), round_sides=0.5, detail=6).moved(offset=(side * 200, 0, 5))
    fingers = [
        solid((100, 21, 19), round_sides=0.5, detail=4).moved(rotation(roll=rng.normal(0, 3)), (-side * 45, y, 0))
        for y in (-31, -10, 10, 31)
    ]
    return join([palm, arm, *fingers]).moved(rotation(roll=-side * rng.uniform(0, 35)))


def room_walls(rng: np.random.Generator) -> Floats:
    """Planes `wall . point = 1` around the seat: behind it, to each side, the ceiling and the floor."""
    outward = np.array([[0, 0, -1], [1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]])
    distances = np.exp(rng.uniform(np.log([260, 700, 700, 1100, 900]), np.log([4000, 4000, 4000, 2200, 1200])))
    walls = outward @ rotation(yaw=rng.uniform(-20, 20)).T / distances[:, None]
    # Some rooms give no reading at all.
    return np.asarray(walls * (rng.random() < 0.85))


def bed(rng: np.random.Generator) -> Mesh:
    """A raised mattress and a pillow, behind the trunk of someone who is propped up on them."""
    mattress = solid((900, 1700, 160), round_ends=0.2, round_sides=0.2).moved(offset=(0, -350, -rng.uniform(280, 340)))
    pillow = solid(rng.uniform((500, 330, 140), (720, 480, 220)), round_ends=0.7, round_sides=0.7)
    return join([mattress, pillow.moved(rotation(roll=rng.normal(0, 8)), (rng.normal(0, 50), 110, -215))])


def carer(rng: np.random.Generator) -> Mesh:
    """Someone who sits beside the resident, further away than any camera."""
    trunk = solid((400, 620, 260), round_ends=0.6, round_sides=0.7).moved(offset=(0, -300, 0))
    figure = join([trunk, solid((160, 230, 195)).moved(offset=(0, 130, 20))])
    side = rng.choice([-1, 1])
    return figure.moved(rotation(yaw=-side * 100), (side * rng.uniform(720, 850), 0, rng.uniform(-100, 250)))


def furniture(rng: np.random.Generator, *, seat_taken: bool) -> Mesh:
    """A chair, a table and clutter. With the seat empty, clutter may also stand where a throat would be."""

    def anything(centre: Floats, largest_mm: float) -> Mesh:
        ends, sides = rng.choice([0.15, 0.5, 1], 2)
        shape = solid(rng.uniform(30, largest_mm, 3), round_ends=ends, round_sides=sides)
        return shape.moved(rotation(*rng.normal(0, rng.choice([3, 40]), 3)), centre)

    back = solid((rng.uniform(380, 560), 800, 70), round_ends=0.3, round_sides=0.3)
    pieces = [
        back.moved(rotation(pitch=-rng.uniform(0, 15)), (0, rng.uniform(-600, -100), -rng.uniform(230, 330))),
        solid((900, 30, 500), round_ends=0.2, round_sides=0.2).moved(offset=(0, -rng.uniform(470, 560), 430)),
    ]
    for _ in range(rng.integers(0, 5)):
        beside = [rng.choice([-1, 1]) * rng.uniform(380, 800), rng.uniform(-400, 400), rng.uniform(-700, 0)]
        pieces.append(anything(np.array(beside), 330))
    if not seat_taken:
        pieces += [anything(rng.normal((0, 0, -90), (170, 170, 90)), 330) for _ in range(rng.integers(0, 8))]
    return join(pieces)
