"""A whole simulated recording: a person, a room and a camera, from one seed."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Literal

import numpy as np

from swallow_core.errors import UserError
from swallow_core.frames import Camera, Frame, Source
from swallow_core.labels.tables import Label
from swallow_simulator.habits import Swallowing
from swallow_simulator.meshes import Floats, join, rotation
from swallow_simulator.motion import Motion, Script
from swallow_simulator.person import SHAPES, Person
from swallow_simulator.postures import Posture, random_aside_deg
from swallow_simulator.props import bed, carer, furniture, held_props, room_walls
from swallow_simulator.resident_motion import ResidentMotion
from swallow_simulator.sensor import Optics, Sensor

VERSION = 1
"""Raise it when a seed starts to give other video, so that cached crops are made again."""

MAX_SECONDS = 7200

IN_VIEW_SHARE = 0.65
"""The throat is in view when the camera has a line of sight to this share of the larynx's path."""

Conditions = Literal["paper", "hard", "home"]
"""Volunteers in the paper's set-up; volunteers in any; and residents of a care home, in any."""

# How often the camera is waved about. A meal is watched from a stand.
_HAND_HELD = {"empty": 0.5, "distractions": 0.12}
_ASIDE_SHARES = (1, 1, 1, 0.85, -1, -0.85, 0.6, 0.3, 0)  # Of the first choice, at each try.
_GOOD_VIEW_SHARE = 0.9
_HIPS = np.array([0, -480, -80])
# Each lens with its minimum range in millimetres, and how often it is drawn.
_LENSES = [
    (Camera(640, 480, 385), 165, 0.45),  # D435
    (Camera(848, 480, 425), 180, 0.12),  # D435
    (Camera(424, 240, 213), 105, 0.1),  # D435
    (Camera(480, 270, 241), 120, 0.1),  # D435
    (Camera(640, 480, 600, 55), 200, 0.08),  # As narrow as a D415's
    (Camera(640, 360, 322, 18, 0.0001), 70, 0.07),  # D405
    (Camera(240, 320, 299), 150, 0.08),  # A phone's, held upright; it has no shadows
]


@dataclass(frozen=True)
class Scene:
    """All that decides a simulated recording. The seed is the person; `take` varies everything else."""

    seed: int
    seconds: float = 60.0
    script: Script = "meal"
    conditions: Conditions = "hard"
    take: int = 0
    atypical: bool = False
    scan: Path | None = None
    swallowing: Swallowing | None = None
    """In a home. Without it, the seed decides."""
    rise_share: float = 1.0
    """In a home, scales the rise of each swallow."""
    length_share: float = 1.0

    def __post_init__(self) -> None:
        if self.seed < 0 or self.take < 0:
            raise UserError("A scene's seed and take cannot be negative.")
        if not 0 < self.seconds <= MAX_SECONDS:
            raise UserError(f"A scene lasts more than 0 and at most {MAX_SECONDS} seconds, not {self.seconds:g}.")
        if self.conditions != "home" and (self.swallowing or self.rise_share != 1 or self.length_share != 1):
            raise UserError("Only residents have a kind of swallowing or a share of its size. Set conditions to home.")
        if not 0 < self.rise_share <= 1.5:
            raise UserError(f"The share of the rise is above 0 and at most 1.5, not {self.rise_share:g}.")
        if not 0.5 <= self.length_share <= 1.5:
            raise UserError(f"The share of the length is from 0.5 to 1.5, not {self.length_share:g}.")

    @property
    def person(self) -> str:
        return f"simulated-{self.seed}"


@dataclass(frozen=True)
class Truth:
    throat: Floats
    """Column, row and depth in millimetres."""
    seen_share: float
    present: bool

    @property
    def out_of_view(self) -> str | None:
        return "empty" if not self.present else "hidden" if self.seen_share < IN_VIEW_SHARE else None


class Simulation(Source):
    input = "simulated"

    def __init__(self, scene: Scene, act: Callable[[Motion], object] | None = None) -> None:
        """`act` takes the place of the scene's script."""
        self.scene, self.duration_s, self.simulated_person = scene, scene.seconds, scene.person
        hard = scene.conditions != "paper"
        self._seeds = [scene.seed, scene.take, *scene.script.encode()]
        rng = np.random.default_rng(self._seeds)
        self.person = Person(scene.seed, hard=hard, atypical=scene.atypical, scan=scene.scan)
        self.optics = _random_optics(rng) if hard else Optics(Camera(), 165, rng.uniform(0.4, 1), 0.3)
        self.posture = Posture.drawn(rng) if scene.conditions == "home" else None
        if self.posture:
            self.person.move_in(scene.swallowing, scene.rise_share, scene.length_share, self.posture.head_forward_mm)
            self.optics = _with_flaws(self.optics, rng)
        self.camera = self.optics.camera
        self.times_s = np.arange(max(round(scene.seconds * self.camera.fps), 1)) / self.camera.fps
        habits = self.person.habits
        motion = (
            ResidentMotion(self.times_s, habits, rng) if self.posture else Motion(self.times_s, habits, rng, hard=hard)
        )
        self.motion = motion.play(act or scene.script)
        self.distance_mm = rng.uniform(max(220, self.optics.min_range_mm + 55), 500) if hard else 300
        self.below_deg = rng.uniform(0, 60) if hard else 45
        self.aside_deg = self._roll_deg = 0.0
        self._aim(rng, hard=hard)
        fed = bool(habits.resident and habits.resident.fed)
        self._walls, self._props = room_walls(rng), held_props(rng, fed=fed)
        self._furniture = furniture(rng, seat_taken=scene.script != "empty") if hard else None
        self._exit = np.array([rng.choice([-1, 1]) * 900, 350, rng.uniform(-200, 0)])
        self._hand_at = self.person.throat + rng.uniform((-15, -35, 35), (15, 0, 85))
        # Someone walks past behind the seat every so often.
        self._passer_z = -rng.uniform(550, 1500) if hard and rng.random() < 0.4 else None
        self._passer_x = (self.times_s + rng.uniform(0, 20)) % 20 * 900 - 3000

        curves = self.motion.curves
        self._body_turns = rotation(curves["lean"], curves["twist"])
        shifts = np.stack([curves[axis] for axis in "xyz"], 1) + curves["away"][:, None] * self._exit
        self._body_offsets = _HIPS - self._body_turns @ _HIPS + shifts
        self._out_of_view: list[str | None] = []
        if self.posture:
            self._settle(self.posture, rng, fed=fed)
            self._find_a_view(rng)

    def _settle(self, posture: Posture, rng: np.random.Generator, *, fed: bool) -> None:
        """Coordinates stay those of the trunk, so it is the room that leans."""
        assert self._furniture
        curves, room = self.motion.curves, rotation(pitch=-posture.lean_deg)
        curves["pitch"] += posture.pitch_deg - 0.6 * self.person.habits.slump_deg
        curves["yaw"] *= 0.6 if posture.name == "head turned" else 1
        curves["yaw"] += posture.yaw_deg
        curves["roll"] += posture.roll_deg
        curves["slide"] = curves["lift"]
        curves["fold"] = curves["lift"] + curves["pitch"].clip(0)
        self._walls = self._walls @ room.T
        pieces = [bed(rng) if posture.name == "in bed" else self._furniture.moved(room, _HIPS - room @ _HIPS)]
        if fed and self.scene.script != "empty":
            pieces.append(carer(rng).moved(room))
        self._furniture = join(pieces)

    def _find_a_view(self, rng: np.random.Generator) -> None:
        """Whoever sets the camera up tries a few places, and stays at the first from which the throat shows."""
        aside_deg = random_aside_deg(rng)
        for share in _ASIDE_SHARES:
            self.move_camera(rng, share * aside_deg)
            if self.scene.script == "empty" or self.render(0, self.new_sensor())[1].seen_share >= _GOOD_VIEW_SHARE:
                break

    def move_camera(
        self, rng: np.random.Generator, aside_deg: float, *, roll_deg: float = 0, distance_mm: float | None = None
    ) -> None:
        """To a place that suits a resident's posture. A roll of 90 lays the camera on its side."""
        assert self.posture
        self.below_deg, tilt_deg = self.posture.camera_angles(rng, aside_deg)
        self.aside_deg, self._roll_deg = aside_deg, tilt_deg + roll_deg
        self.distance_mm = distance_mm or rng.uniform(max(220, self.optics.min_range_mm + 55), 500)
        self._aim(rng, hard=True)

    def _aim(self, rng: np.random.Generator, *, hard: bool) -> None:
        """Place the camera below the throat and look at it, as well as a person setting it up would."""
        camera = self.camera
        aside_deg = self.aside_deg if self.posture else rng.normal(0, 12 if hard else 2)
        around = rotation(pitch=self.below_deg, yaw=aside_deg, roll=self._roll_deg)
        position = self.person.throat + around @ [0, 0, self.distance_mm]
        half_view_deg = np.degrees(np.arctan(np.array([camera.height, camera.width]) / 2 / camera.focal_px))
        off_centre = rng.uniform(-1, 1, 2) * half_view_deg * (0.4 if hard else 0.08)
        miss = np.array([*off_centre, rng.normal(0, 8 if hard else 1.5)]) + np.zeros((len(self.times_s), 1))
        drift = np.zeros_like(miss)
        if hard and rng.random() < _HAND_HELD.get(self.scene.script, 0):
            waves = np.sin(2 * np.pi * (self.times_s[:, None, None] * rng.uniform(0.05, 0.9, (6, 4))))
            shake = waves.mean(axis=-1) * np.exp(rng.uniform(-1.2, 1.1))
            miss, drift = miss + 3 * shake[:, :3], 20 * shake[:, 3:]
        self._views = np.diag([1, -1, -1]) @ np.swapaxes(around @ rotation(*miss.T), 1, 2)
        self._positions = position + drift

    def frames(self, every: int = 1) -> Generator[Frame, None, None]:
        sensor = self.new_sensor()
        self._out_of_view = []
        for index in range(0, len(self.times_s), every):
            frame, truth = self.render(index, sensor)
            self._out_of_view += [truth.out_of_view] * every
            yield frame

    def labels(self) -> list[Label]:
        """What happened in the frames played so far. A swallow that they cut short is `unsure`."""
        unscored, start = list(self._out_of_view), 0
        end_s = (len(unscored) - 1) / self.camera.fps
        labels = [label for label in self.motion.labels if label.start_s < end_s]
        for label in labels:
            if label.is_swallow and label.end_s >= end_s - 0.001:
                first = int(label.start_s * self.camera.fps)
                unscored[first:] = ["unsure"] * (len(unscored) - first)
        for name, run in groupby(unscored):
            end = start + len(list(run))
            if name:
                labels.append(Label(round(start / self.camera.fps, 3), round(end / self.camera.fps, 3), name))
            start = end
        return sorted(labels)

    def groups(self) -> list[str]:
        """What figures can be broken down by."""
        near = 220 if self.distance_mm < 310 else 310 if self.distance_mm < 400 else 400
        low = int(np.clip(self.below_deg // 20, 0, 2)) * 20
        groups = [
            f"script: {self.scene.script}",
            *(f"person: {tag}" for tag in self.person.tags),
            f"camera: {near // 10} to {({220: 31, 310: 40, 400: 50})[near]} cm",
            f"camera: {low} to {low + 20} degrees below",
            f"camera: {self.camera.fps:g} fps",
        ]
        if self.posture and (resident := self.person.habits.resident):
            aside = "0 to 25" if abs(self.aside_deg) < 25 else "25 to 50" if abs(self.aside_deg) < 50 else "50 to 70"
            groups += [f"swallowing: {resident.swallowing}", f"posture: {self.posture.name}"]
            groups.append(f"camera: {aside} degrees aside")
        return groups

    def warm_up(self) -> None:
        """Compile or load the kernels, so that the first frame is on time."""
        self.render(0, self.new_sensor())

    def new_sensor(self) -> Sensor:
        return Sensor(self.optics, np.random.default_rng([*self._seeds, 1]))

    def render(self, index: int, sensor: Sensor) -> tuple[Frame, Truth]:
        curves, person = self.motion.curves, self.person
        view, position = self._views[index], self._positions[index]
        walls = self._walls @ view.T / (1 - self._walls @ position).clip(0.05)[:, None]
        sensor.start(walls, self._furniture, view, -view @ position)
        if self._passer_z and abs(self._passer_x[index]) < 3000:
            walking = np.array([self._passer_x[index], 330, self._passer_z])
            sensor.draw(person.head.mesh, view @ rotation(yaw=90), view @ (walking - position))
        if curves["away"][index] > 0.99:
            return self._frame(index, sensor), Truth(np.zeros(3), 0, present=False)

        turn, offset = view @ self._body_turns[index], view @ (self._body_offsets[index] - position)
        shapes = np.array([curves[name][index] for name in SHAPES], np.float32)
        head_turn = rotation(*(curves[angle][index] for angle in ("pitch", "yaw", "roll"))).astype(np.float32)
        body = person.pose(shapes, curves["lift"][index], curves["thrust"][index], head_turn)
        landmarks = sensor.draw(body, turn, offset)[person.landmarks(self.aside_deg)]
        if person.neckwear:
            heaving = turn @ [0, 0.3, 0.4] * curves["breath"][index]
            sensor.draw(person.neckwear, turn, offset + heaving, two_sided=True)
        for name, prop in self._props.items():
            if (raised := curves[name][index]) > 0:
                target = self._hand_at if name == "hand" else body.vertices[person.lips]
                sensor.draw(prop.mesh, turn, offset + turn @ (target + (1 - raised) * prop.rest))
        frame = self._frame(index, sensor)
        present = bool(curves["away"][index] < 0.35)
        return frame, Truth(sensor.to_pixels(landmarks.mean(axis=0)), sensor.seen_share(landmarks), present)

    def _frame(self, index: int, sensor: Sensor) -> Frame:
        return Frame(sensor.expose(), float(self.times_s[index]), self.camera)


def _random_optics(rng: np.random.Generator) -> Optics:
    camera, min_range_mm, _ = _LENSES[rng.choice(len(_LENSES), p=[lens[2] for lens in _LENSES])]
    camera = replace(camera, focal_px=camera.focal_px * rng.uniform(0.98, 1.02), fps=float(rng.choice([15, 30])))
    noise_mm, holes = rng.uniform((0.25, 0), (1, 1))
    return Optics(camera, min_range_mm, noise_mm, holes, shadows=camera.width > camera.height)


def _with_flaws(optics: Optics, rng: np.random.Generator) -> Optics:
    spikes, rounding = rng.random(2) * (rng.random(2) < 0.6)
    return replace(optics, spikes=spikes, rounding=rounding, shadows=optics.shadows and rng.random() < 0.8)
