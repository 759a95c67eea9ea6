"""A simulated person: anatomy, dress and habits drawn from a seed, and how the skin moves."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from swallow_kernels.jit import F32, kernel
from swallow_simulator.clothes import Neck, outfit, wrap
from swallow_simulator.habits import Habits, Swallowing
from swallow_simulator.heads import Head, random_head, scanned_head
from swallow_simulator.meshes import Floats, Mesh, bell, ramp

SHAPES = ("jaw", "jaw_side", "pucker", "spread", "floor", "strain", "breath", "slide", "fold")
"""Movements that add linearly, in millimetres. The last two are those of loose skin, for each millimetre of cause."""

FLAT_NECK_MM = 1.5
"""A neck is flat if its laryngeal prominence stands out by less than this."""

_SIDE_VIEW_DEG = 35
_OUT_OF_REACH = 50  # A bump is too low to change a float this many squared widths away.


class Person:
    """`atypical` people have a goitre that hides the larynx, and swallow with a sideways tug of it."""

    def __init__(self, seed: int, *, hard: bool, atypical: bool = False, scan: Path | None = None) -> None:
        rng = np.random.default_rng([seed, 1])
        female, old, heavy = rng.choice([-1, 1]) * rng.uniform(0.6, 1), rng.uniform(-1, 1), rng.uniform(-1, 1)
        head = scanned_head(scan) if scan else random_head(rng, female=female, old=old, heavy=heavy)
        self.head, self._seed = head, seed
        # Prominence heights are assumed, for want of a published figure. Fat flattens and widens them.
        prominence_mm = (rng.uniform(0, 4) if female > 0 else rng.uniform(3, 10)) * (0.85 - 0.15 * heavy)
        self.tags = {"flat neck"} if prominence_mm < FLAT_NECK_MM else set()
        self.habits = Habits(
            lift_mm=rng.uniform(18, 32),
            swallow_s=rng.uniform(0.9, 1.5) + (0.3 * max(old, 0) if hard else 0),
            thrust_mm=rng.uniform(0, 3),
            floor_mm=rng.uniform(-3, 4) * (rng.random() < 0.75),
            chew_hz=rng.uniform(0.95, 2.1),
            chew_mm=rng.uniform(6, 18),
            tremor_deg=rng.uniform(0.15, 0.7) * (hard and rng.random() < 0.25),
            slump_deg=rng.uniform(-8, 14) if hard else rng.uniform(-4, 4),
        )
        larynx_y = max(float(head.cervical[1]) - rng.uniform(15, 42), 10)
        self._neck = Neck(head, larynx_y)
        self.throat = np.array([0, larynx_y + 8, head.neck_z(larynx_y + 8)])
        """The middle of the larynx's path, on the skin."""

        x, y, z = head.mesh.vertices.T.astype(float)
        in_front = ramp(z - head.neck_z(y), -35, -12)
        under_chin = ramp(y, head.chin[1] + 10, head.chin[1] - 2) * ramp(z, head.chin[2], head.chin[2] - 35)
        skin = in_front * under_chin * ramp(y, -25, 0)
        # Height along the skin, which carries on under the chin.
        along = y + 0.6 * np.clip(z - head.cervical[2], 0, None) - larynx_y
        self._larynx = np.stack([x - rng.normal(0, 1.5), along, skin * (abs(x) < 70)], 1).astype(np.float32)
        widen = 1 + 0.15 * heavy
        # Each bump has a height, a width, a length, and a place along the neck.
        self._bumps = np.array(
            [
                [prominence_mm, rng.uniform(5, 11) * widen, rng.uniform(5, 11) * widen, 0],
                [rng.uniform(2, 4.5) * (0.9 - 0.1 * heavy), rng.uniform(12, 20), rng.uniform(10, 17), 0],
            ],
            np.float32,
        )
        self._path = np.array([0, 1], np.float32)
        if atypical:
            self._bumps = np.array([[0, 9, 9, 0], [rng.uniform(6, 9), 17, 17, 0]], np.float32)
            self._path = np.array([0.45, -0.15], np.float32)
            self.habits = replace(self.habits, thrust_mm=0, floor_mm=0)

        self._shapes = _movements(rng, head, skin)
        weight = ramp(y + 0.45 * z, rng.uniform(-25, 0), head.cervical[1] + rng.uniform(25, 55))
        self._head_weight = weight.astype(np.float32)
        self._pivot = np.array([0, head.cervical[1] + rng.uniform(-10, 35), -45], np.float32)
        self._rest = head.mesh.vertices
        self.neckwear: Mesh | None = None
        if hard:
            self._rest = self._rest + self._look(rng, skin, old, heavy).astype(np.float32)
            self.neckwear = self._dress(rng)
        spots = [(x, y) for x in (-24, -12, 0, 12, 24) for y in larynx_y + np.array([-4, 4, 12, 20])]
        on_skin = np.flatnonzero(skin > 0.5)
        self._landmarks = np.array(
            [on_skin[np.hypot(x[on_skin] - a, along[on_skin] + larynx_y - b).argmin()] for a, b in spots]
        ).reshape(5, -1)
        self.lips = int(np.linalg.norm(head.mesh.vertices - head.chin - [0, 38, 12], axis=1).argmin())

    def landmarks(self, aside_deg: float) -> NDArray[np.intp]:
        """Vertices along the larynx's path, on the camera's side. The throat is in view when most of them are."""
        first = 1 + int(np.sign(aside_deg)) * (abs(aside_deg) > _SIDE_VIEW_DEG)
        return self._landmarks[first : first + 3].ravel()

    def pose(self, shapes: F32, lift_mm: float, thrust: float, head_turn: F32) -> Mesh:
        posed = np.empty_like(self._rest)
        bumps = self._bumps.copy()
        bumps[1, 0] += thrust * self.habits.thrust_mm
        _pose(self._rest, self._shapes, shapes, self._larynx, bumps, self._path * np.float32(lift_mm), posed)
        _turn_head(posed, self._head_weight, head_turn, self._pivot)
        return Mesh(posed, self.head.mesh.faces)

    def _look(self, rng: np.random.Generator, skin: Floats, old: float, heavy: float) -> Floats:
        """A double chin, skin folds, a beard, hair and clothes, as offsets from the bare head."""
        head = self.head
        x, y, z = head.mesh.vertices.T.astype(float)
        outward = np.stack([x, 0 * y, z + 50], 1)
        outward /= np.linalg.norm(outward, axis=1, keepdims=True) + 1e-6
        down_and_out = np.array([0, -0.8, 0.6])

        def rough(wavelength_mm: float) -> Floats:
            waves = head.mesh.vertices @ rng.normal(0, 4 / wavelength_mm, (3, 5)) + rng.uniform(0, 7, 5)
            return np.asarray(np.sin(waves).mean(axis=1) * 2)

        offsets = outward * (rough(45) * rng.uniform(0, 1.2))[:, None]
        submental = skin * bell(x, 0, 32) * bell(z, head.cervical[2] + 15, 20) * bell(y, head.cervical[1], 22)
        if rng.random() < 0.35 + 0.3 * heavy:
            offsets += (submental * rng.uniform(4, 14))[:, None] * down_and_out
            self.tags.add("double chin")
        if rng.random() < 0.45 + 0.35 * old:
            rings = np.sin((y + rng.uniform(0, 0.01) * x * x) * rng.uniform(0.25, 0.5) + rng.uniform(0, 7))
            bands = bell(abs(x), rng.uniform(0, 20), 5) * rng.uniform(0, 5)
            offsets += outward * (skin * (rings * rng.uniform(0.3, 1.3) + bands))[:, None]
            self.tags.add("skin folds")
        if rng.random() < 0.15:
            beard = ramp(y, head.chin[1] + 35, head.chin[1] + 15) * ramp(y, *head.cervical[1] + [-14, 4])
            thickness = beard * ramp(z, -20, 20) * rng.uniform(3, 14) * (1 + 0.25 * rough(12))
            offsets += thickness[:, None] * (0.5 * outward + [0, -0.7, 0.2])
            self.tags.add("beard")
        hair = ramp(y - 0.9 * z, head.chin[1] + rng.uniform(20, 90), head.chin[1] + 130)
        offsets += outward * (hair * rng.uniform(0, 25) * (1 + 0.3 * rough(30)))[:, None]
        neckline = rng.uniform(-70, -10) + rng.uniform(0.005, 0.02) * x * x
        clothes = ramp(y, neckline + 4, neckline - 4) * ramp(y, 70, 50) * (rng.random() < 0.8)
        offsets += outward * (clothes * (rng.uniform(3, 14) + rng.uniform(1, 6) * rough(70)))[:, None]
        return np.asarray(offsets)

    def move_in(
        self, swallowing: Swallowing | None, rise_share: float, length_share: float, head_forward_mm: float
    ) -> None:
        """Make this person a resident of a care home, with a resident's swallow, skin and clothes."""
        rng, head = np.random.default_rng([self._seed, 3]), self.head
        self.habits = self.habits.in_a_home(rng, swallowing, rise_share, length_share)
        assert self.habits.resident
        self.tags -= {"collar", "bib", "scarf"}
        self.neckwear, worn = outfit(rng, self._neck)
        self.tags |= worn | self.habits.resident.tags
        # The cricoid lies below the prominence, and the hyoid above it.
        cricoid = [rng.uniform(-0.5, 1.8), rng.uniform(7, 12), rng.uniform(4, 7), -rng.uniform(14, 24)]
        hyoid = [rng.uniform(-0.5, 1.5), rng.uniform(12, 22), rng.uniform(5, 9), rng.uniform(14, 24)]
        self._bumps = np.vstack([self._bumps, cricoid, hyoid]).astype(np.float32)
        self._bumps[1, 3] = rng.uniform(-10, 3)

        across, along, skin = self._larynx.T.astype(float)
        over_larynx = skin * bell(across, 0, rng.uniform(15, 30))
        slides = over_larynx * bell(along, 8, rng.uniform(18, 30)) * rng.uniform(0, 0.35) * (rng.random() < 0.6)
        creases = np.sin((along + rng.uniform(0, 0.012) * across**2) * rng.uniform(0.3, 0.6) + rng.uniform(0, 7))
        folds = skin * bell(across, 0, 40) * bell(along, rng.uniform(15, 35), 16) * creases * rng.uniform(0, 0.06)
        loose = np.stack([slides[:, None] * [0, 1, 0.15], folds[:, None] * [0, -0.35, 0.94]])
        self._shapes[-2:] = loose.reshape(2, -1)

        self._rest = self._rest + self._jaw_crease(rng)
        chest_flatness = rng.uniform(0, 1.1) * (rng.random() < 0.5)

        def carried(points: Floats) -> F32:
            y = points[..., 1:2]
            forward = ramp(y, -30, head.cervical[1] + 30) * [0, -0.25, 1] * head_forward_mm
            sunken = chest_flatness * 0.45 * np.clip(-y, 0, 130) * ramp(points[..., 2:], -90, -10) * [0, 0, -1]
            return np.asarray(points + forward + sunken, np.float32)

        self._rest, self.throat = carried(self._rest), carried(self.throat).astype(float)
        if self.neckwear:
            self.neckwear = Mesh(carried(self.neckwear.vertices), self.neckwear.faces)

    def _jaw_crease(self, rng: np.random.Generator) -> F32:
        """A groove where the neck meets the jaw, which the generated heads lack."""
        x, y, z = self.head.mesh.vertices.T.astype(float)
        _, cervical_y, cervical_z = self.head.cervical
        line_y = cervical_y + rng.uniform(2, 10) + rng.uniform(0, 0.003) * x * x
        groove = bell(y, line_y, rng.uniform(4, 8)) * ramp(z, cervical_z + 30, cervical_z + 5) * ramp(z, -80, -50)
        inward = -np.stack([x / 60, 0 * x - 0.3, (z + 50) / 60], 1)
        return np.asarray(groove[:, None] * inward * rng.uniform(3, 18) * (rng.random() < 0.45), np.float32)

    def _dress(self, rng: np.random.Generator) -> Mesh | None:
        wear = str(rng.choice(["", "collar", "bib", "scarf"], p=[0.5, 0.2, 0.18, 0.12]))
        if not wear:
            return None
        self.tags.add(wear)
        return wrap(rng, self._neck, wear)


def _movements(rng: np.random.Generator, head: Head, skin: Floats) -> F32:
    x, y, z = head.mesh.vertices.T.astype(float)
    _, chin_y, chin_z = head.chin
    mouth_y = chin_y + 38
    hinge_y, hinge_z = chin_y + 80, chin_z - 85
    lip_line = mouth_y + 0.3 * np.clip(chin_z - 10 - z, 0, None)
    soft = 3 + 0.25 * np.clip(abs(x) - 22, 0, None)
    # How far down the neck the jaw drags the skin differs between people.
    dragged = ramp(y + 0.5 * z, rng.uniform(0, 30), chin_y + 0.5 * chin_z - rng.uniform(0, 25))
    jaw = ramp(y, lip_line + soft, lip_line - soft) * ramp(z, hinge_z - 35, hinge_z + 25) * dragged * (y > -10)
    on_neck = ramp(z, chin_z - 15, head.cervical[2]) * ramp(y, chin_y + 25, chin_y)
    jaw *= 1 - rng.uniform(0.4, 0.95) * on_neck
    swing = np.stack([0 * x, hinge_z - z, y - hinge_y], 1) / 85
    lips = bell(x, 0, 22) * bell(y, mouth_y, 12) * ramp(z, chin_z - 35, chin_z - 10)
    floor = skin * bell(x, 0, 24) * bell(z, head.cervical[2] + 18, 20) * bell(y, head.cervical[1] + 8, 16)
    cords = skin * bell(abs(x), rng.uniform(22, 36), 10) - 0.7 * bell(x, 0, 14) * bell(y, 0, 12) * (z > -20)
    chest = ramp(y, 25, -90) * ramp(z, -80, 0)
    movements = {
        "jaw": jaw[:, None] * swing,
        "jaw_side": jaw[:, None] * [1, 0, 0],
        "pucker": lips[:, None] * np.stack([-x / 25, 0 * x, 1 + 0 * x], 1),
        "spread": lips[:, None] * np.stack([x / 15, 0 * x, -0.5 + 0 * x], 1),
        "floor": floor[:, None] * [0, -0.85, 0.5],
        "strain": cords[:, None] * [0, 0, 1],
        "breath": chest[:, None] * [0, 0.5, 0.85] + [0, 0.2, 0],
        **dict.fromkeys(("slide", "fold"), np.zeros_like(swing)),
    }
    return np.stack([movements[name].ravel() for name in SHAPES]).astype(np.float32)


@kernel
def _pose(rest: F32, shapes: F32, amounts: F32, larynx: F32, bumps: F32, shift: F32, out: F32) -> None:
    flat, resting = out.reshape(-1), rest.reshape(-1)
    for i in range(flat.size):
        flat[i] = resting[i]
    for shape in range(amounts.size):
        amount = amounts[shape]
        if amount != 0:
            for i in range(flat.size):
                flat[i] += amount * shapes[shape, i]
    for vertex in range(out.shape[0]):
        if larynx[vertex, 2] > 0:
            across, along = larynx[vertex, 0] - shift[0], larynx[vertex, 1] - shift[1]
            height = np.float32(0)
            for bump in range(bumps.shape[0]):
                spread = (across / bumps[bump, 1]) ** 2 + ((along - bumps[bump, 3]) / bumps[bump, 2]) ** 2
                if spread < _OUT_OF_REACH:
                    height += bumps[bump, 0] * np.exp(np.float32(-0.5) * spread) * larynx[vertex, 2]
            out[vertex, 1] -= 0.35 * height
            out[vertex, 2] += 0.94 * height


@kernel
def _turn_head(vertices: F32, weight: F32, turn: F32, pivot: F32) -> None:
    for vertex in range(vertices.shape[0]):
        x, y, z = (vertices[vertex, 0] - pivot[0], vertices[vertex, 1] - pivot[1], vertices[vertex, 2] - pivot[2])
        for axis in range(3):
            turned = turn[axis, 0] * x + turn[axis, 1] * y + turn[axis, 2] * z + pivot[axis]
            vertices[vertex, axis] += weight[vertex] * (turned - vertices[vertex, axis])
