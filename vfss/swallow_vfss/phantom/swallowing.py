"""What moves: jaw, hyoid, larynx, airway and bolus."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from swallow_kernels.jit import F32
from swallow_simulator.meshes import ramp
from swallow_vfss.phantom.canvas import SHAPE, ellipse, noise, paint, rounded, tube

Finding = Literal["normal", "penetration", "aspiration"]

_EVERY_S = 4.0
_EVIDENT_MM = 5.0  # Contrast this far into the airway makes a frame positive.
_ENTRANCE_TO_CORDS_MM = 28.0


@dataclass(frozen=True)
class _Path:
    points: NDArray[Any]

    def between(self, start_mm: float, end_mm: float) -> NDArray[Any]:
        lengths = np.concatenate([[0], np.hypot(*np.diff(self.points, axis=0).T).cumsum()])
        places = np.linspace(start_mm, min(end_mm, lengths[-1]), 20)
        return np.stack([np.interp(places, lengths, axis) for axis in self.points.T], axis=1)


class Swallowing:
    """A swallow every few seconds. The last of them has the finding."""

    def __init__(self, rng: np.random.Generator, finding: Finding, seconds: float, jaw_mm: float) -> None:
        """`jaw_mm` is how much deeper than usual the jaw is."""

        def near(points: list[tuple[int, int]], spread: float = 1.0) -> NDArray[Any]:
            return np.asarray(np.array(points) + rng.normal(0, spread, (len(points), 2)))

        self._count, self._start_s, self._pace = (
            max(int(seconds / _EVERY_S), 1),
            rng.uniform(0.7, 1.4),
            rng.uniform(0.8, 1.3),
        )
        self._larynx = np.array([rng.uniform(-1, 6), rng.uniform(-9, 12)])
        self._lift, self._drop = np.array([rng.uniform(3, 9), -rng.uniform(10, 22)]), rng.uniform(0, 7)
        food = [(98, -58), (70, -69), (42, -62), (25, -42), (21, -15), (19, 10), (16, 32), (15, 60), (15, 190)]
        self._food = _Path(rounded(near(food), closed=False))
        self._inlet = _Path(
            rounded(near([(26, 2), (33, 7), (39, 17), (42, 27), (44, 38), (42, 60), (37, 110)]), closed=False)
        )
        self._air, self._bone = -rng.uniform(0.12, 0.4), rng.uniform(0.12, 0.35)
        self._barium, self._radius = rng.uniform(0.6, 1.8), rng.uniform(3.5, 7.5)
        self._lumps = 1 + 0.15 * rng.standard_normal(20)
        self._grain = 1 + np.float32(0.45) * noise(rng, SHAPE, 4)
        self._jaw = near(
            [(14, -88), (20, -52), (30, -34), (70, -24), (104, -20), (110, -34), (106, -47), (52, -54), (44, -84)], 2.5
        )
        self._jaw[:, 1] += jaw_mm * np.array([0, 0, 0.4, 1, 1.4, 1.2, 0, 0, 0])
        self._other_side, self._calcified = rng.normal(0, 3, 2), rng.uniform(0, 0.3) * (rng.random() < 0.6)
        enamel = rng.uniform(0.2, 0.9)
        self._teeth = [
            (x, y, float(rng.choice([enamel, 2], p=[0.8, 0.2])))
            for x in range(56, 110, 9)
            for y in (-68, -54)
            if rng.random() < 0.7
        ]
        self._teeth *= bool(rng.random() < 0.75)
        # Residue lies close to the airway without being in it, and is what a reader must not be misled by.
        self._residue = rng.uniform((1.5, 2, 0.4), (5, 6, 1.1)) * (rng.random(3) < 0.55)
        self._depth_mm = {
            "normal": 0.0,
            "penetration": rng.uniform(13, _ENTRANCE_TO_CORDS_MM),
            "aspiration": rng.uniform(40, 100),
        }[finding]
        self._enters_s, self._stream_mm = rng.uniform(0.15, 0.9), rng.uniform(0.8, 1.9)
        self._stays_s = rng.uniform(0.35, 0.7) if finding == "penetration" and rng.random() < 0.5 else np.inf
        # Contrast may be faint, or trickle in after the swallow.
        self._stream = max(self._barium * (rng.uniform(0.15, 0.4) if rng.random() < 0.3 else 0.6), 0.2)
        self._flow_mm_s = 130.0
        if rng.random() < 0.25:
            self._flow_mm_s, self._stays_s = rng.uniform(8, 40), np.inf
            self._enters_s += rng.uniform(0, 0.4)
        chance = rng.random()
        if chance < 0.15:  # The recording starts in mid-bolus.
            self._start_s = -rng.uniform(0.1, self._enters_s + 0.15) * self._pace
        elif chance > 0.85 and finding == "normal":  # The bolus is never swallowed.
            self._start_s = seconds

    def _phase(self, time_s: float) -> tuple[int, float]:
        """Which swallow it is, and the time since its bolus left the mouth, at the usual pace."""
        number = min(int(time_s / _EVERY_S), self._count - 1)
        return number, (time_s - number * _EVERY_S - self._start_s) / self._pace

    def invasion_mm(self, time_s: float) -> float:
        """How far contrast reaches into the airway."""
        number, phase_s = self._phase(time_s)
        since_s = phase_s - self._enters_s
        reach = min(self._depth_mm, self._flow_mm_s * since_s, 130 * (self._stays_s - since_s) + self._depth_mm)
        return max(reach, 0.0) * (number == self._count - 1)

    def positive(self, time_s: float) -> bool:
        return self.invasion_mm(time_s) >= _EVIDENT_MM

    def draw(self, canvas: F32, time_s: float) -> None:
        number, phase_s = self._phase(time_s)
        raised = float(ramp(np.array(phase_s), 0.1, 0.45) * ramp(np.array(phase_s), 1.4, 0.85))
        larynx = self._larynx + raised * self._lift
        self._draw_jaw(canvas, float(ramp(np.array(phase_s), 0, -0.6)) * self._drop)
        self._draw_airway(canvas, larynx, raised)

        head_mm, tail_mm = 45 + 260 * max(phase_s, 0), 5 + 190 * max(phase_s - 0.12, 0)
        if tail_mm < 290:
            path = self._food.between(tail_mm, head_mm)
            narrowed = 1 - 0.45 * ramp(path[:, 1], 15, 35)
            radii = self._radius * np.sin(np.linspace(0.15, 2.9, 20)) ** 0.6 * narrowed * self._lumps
            paint(canvas, tube(path, radii), self._barium, blur_mm=0.9)
        if number or phase_s > 0.55:
            vallecula, sinus, coating = self._residue
            for x, y, size, tall in ((33, -9, vallecula, 0.8), (20, 23, sinus, 1.3)):
                if size:
                    paint(canvas, ellipse(x, y, size, size * tall) + larynx * [0.7, 1], 0.7 * self._barium, blur_mm=0.8)
            for shift in (-5, 6) if coating else ():
                wall = self._food.between(60, 150 if shift < 0 else 110) + np.array([shift, 0])
                paint(canvas, tube(wall, coating * self._lumps), 0.35 * self._barium, grain=self._grain)
        if (reach_mm := self.invasion_mm(time_s)) > 1:
            radii = self._stream_mm * self._lumps * np.linspace(1.2, 0.8, 20)
            paint(canvas, tube(self._inlet.between(0, reach_mm + 3) + larynx, radii), self._stream)

    def _draw_jaw(self, canvas: F32, open_mm: float) -> None:
        jaw = self._jaw + np.outer(self._jaw[:, 0] - 14, [0, open_mm / 90])
        for side in (jaw, jaw + self._other_side):
            paint(canvas, rounded(side), 0.7 * self._bone, blur_mm=0.7, rim=self._bone)
        for x, y, density in self._teeth:
            paint(canvas, ellipse(x, y + open_mm * (y > -60) * x / 100, 4.2, 8 if density < 1 else 3), density)

    def _draw_airway(self, canvas: F32, larynx: NDArray[Any], raised: float) -> None:
        air = self._air * (1 - 0.9 * raised)
        pharynx = rounded(
            [(60, -88, 5), (26, -80, 8), (20, -50, 6), (22, -20, 8), (24, 4, 9), (21, 22, 3)], closed=False
        )
        paint(canvas, tube(pharynx[:, :2], pharynx[:, 2]), air, blur_mm=1.3)
        paint(canvas, tube(self._inlet.between(0, 27) + larynx - [3, 0], np.linspace(6, 3, 20)), air, blur_mm=1.2)
        trachea = self._inlet.between(32, 120) + larynx - [8, 0]
        paint(canvas, tube([*trachea, (24, 180)], [4, 6, *[8] * 19]), self._air, blur_mm=1.3)
        epiglottis = np.array([(37, 6), (31, -3), (27 - 6 * raised, -16 + 20 * raised)]) + larynx
        paint(canvas, tube(epiglottis, 1.5), -0.7 * air)
        hyoid = np.array([(24, -14), (36, -10), (47, -7), (51, -5)]) + larynx + [5 * raised, 0]
        paint(canvas, rounded(tube(hyoid, [1.2, 1.5, 3, 4.5])), self._bone, rim=self._bone / 2)
        cartilage = np.array([(22, 6), (24, 36), (40, 38), (52, 18), (36, 20)]) + larynx
        paint(canvas, rounded(cartilage), self._calcified, blur_mm=0.8, grain=self._grain**2)
