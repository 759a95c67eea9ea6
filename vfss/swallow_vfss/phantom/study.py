"""A whole phantom study from one seed: a patient, a swallow, and the machine that films them."""

import math
from collections.abc import Container, Iterator
from functools import cached_property

import cv2
import numpy as np

from swallow_kernels.jit import F32, U8
from swallow_vfss.phantom import anatomy
from swallow_vfss.phantom.canvas import MM, ORIGIN, SHAPE, blank, ellipse, noise, paint, tube
from swallow_vfss.phantom.swallowing import Finding, Swallowing
from swallow_vfss.study import Picture, Study

VERSION = 2
"""Raise it when a seed starts to give other pictures."""


class Phantom(Study):
    """Odd seeds are positive. Without a spine, it is something that must be found unreadable."""

    reality = "simulated"

    def __init__(
        self, seed: int, *, seconds: float | None = None, side_px: int | None = None, spine: bool = True
    ) -> None:
        self.seed, self._spine = seed, spine
        rng = np.random.default_rng([seed, 0])
        self.finding: Finding = "normal" if seed % 2 == 0 else "penetration" if rng.random() < 0.65 else "aspiration"
        self.fps, usual_s = float(rng.choice([15, 25, 30], p=[0.15, 0.1, 0.75])), rng.uniform(4, 5)
        self.count = round((seconds or usual_s) * self.fps)
        self._jaw_mm = rng.uniform(-4, 18)
        self._swallowing = Swallowing(rng, self.finding, seconds or usual_s, self._jaw_mm)
        height = int(rng.choice([256, 320, 384]))
        self.shape = (side_px, side_px) if side_px else (height, int(height * rng.choice([1, 1, 1.25, 1.75])))

        field_mm, facing, lean = rng.uniform(165, 330), rng.choice([-1, 1]), rng.normal(0.07, 0.19)
        slack = (field_mm - 150) / 2
        self._centre = np.array([22, 8]) + rng.uniform(-0.55, 0.55, 2) * slack - [0, 0.2 * slack]
        if rng.random() < 0.3:  # Set up for the mouth, with the lowest vertebrae cut off.
            self._centre = np.array([rng.uniform(15, 45), rng.uniform(55, 75) - 0.44 * field_mm])
        self._step_mm, self._facing, self._lean = field_mm / self.shape[0], facing, lean
        self._sway = rng.uniform(0, 1) * np.array([[5], [3], [0.05]]), rng.uniform(0.1, 0.8, (3, 3)), rng.random((3, 3))
        self._exposure, self._gamma = rng.uniform(0.25, 0.75), rng.uniform(0.5, 1.2)
        self._scatter = rng.uniform(0, 0.25)
        self._noise, self._blur_mm, self._sharpen = (
            rng.uniform(0.004, 0.03),
            rng.uniform(0.2, 0.8),
            rng.uniform(-0.5, 1),
        )
        self._inverted, self._flicker = rng.random() < 0.35, rng.uniform(0, 0.04)
        # Some machines show attenuation, as film does, and not the light that came through.
        self._film_contrast = rng.uniform(1, 3) if rng.random() < 0.4 else None

    def positive(self, index: int) -> bool:
        return self._swallowing.positive(index / self.fps)

    def frames(self) -> Iterator[Picture]:
        return map(self.frame, range(self.count))

    def chosen_frames(self, wanted: Container[int], last: int) -> Iterator[tuple[int, Picture]]:
        return ((index, self.frame(index)) for index in range(last + 1) if index in wanted)

    def frame(self, index: int) -> U8:
        rng, canvas = np.random.default_rng([self.seed, 2, index]), self._body[0].copy()
        if self._spine or self.seed % 3 == 0:
            self._swallowing.draw(canvas, index / self.fps)
        canvas = np.asarray(cv2.GaussianBlur(canvas, (0, 0), max(self._blur_mm, self._step_mm / 2.5) / MM), np.float32)
        field, captions = self._screen
        # The machine sets its exposure by the middle of the neck.
        neck = float(self._body[0][ORIGIN[1] - 40 : ORIGIN[1] + 40, ORIGIN[0] : ORIGIN[0] + 50].mean())
        light = np.exp(neck - self._filmed(canvas, index)) * np.float32(1 - self._scatter) + np.float32(self._scatter)
        light *= np.float32(self._exposure * (1 + self._flicker * rng.normal()))
        light += np.sqrt(light) * noise(rng, self.shape, 1.4) * np.float32(self._noise)
        grey = light.clip(1e-4, 1) ** np.float32(self._gamma)
        if self._film_contrast:
            grey = 1 / (1 + (np.float32(self._exposure) / light.clip(1e-4)) ** np.float32(self._film_contrast))
        if self._sharpen > 0:
            grey += np.float32(self._sharpen) * (grey - cv2.blur(grey, (9, 9)))
        grey = (1 - grey if self._inverted else grey) * field + captions
        return np.asarray(255 * grey.clip(0, 1) + 0.5).astype(np.uint8)

    def mask(self, index: int) -> U8:
        """255 on the column of vertebral bodies from C2 to C7."""
        return np.asarray(255 * (self._filmed(self._body[1], index) * (self._screen[0] > 0.3) > 0.5), np.uint8)

    def _filmed(self, canvas: F32, index: int) -> F32:
        sizes, rates_hz, phases = self._sway
        *shift, nod = (sizes * np.sin(2 * np.pi * (rates_hz * index / self.fps + phases))).sum(axis=1)
        (across, down), angle = self._grid, self._lean + nod
        cos, sin, (x, y) = math.cos(angle), math.sin(angle), ((self._centre + shift) / MM + ORIGIN).tolist()
        columns, rows = cos * across + sin * down + x, cos * down - sin * across + y
        return np.asarray(
            cv2.remap(canvas, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), np.float32
        )

    @cached_property
    def _grid(self) -> tuple[F32, F32]:
        """Where each pixel lies on the canvas. Bending it gives each patient their own curve and proportions."""
        rng, (height, width) = np.random.default_rng([self.seed, 3]), self.shape
        down, across = np.mgrid[:height, :width].astype(np.float32)
        across = (across - width / 2) * self._step_mm * int(self._facing) * rng.uniform(0.88, 1.12)
        down = (down - height / 2) * self._step_mm
        across += rng.normal(0.0012, 0.0014) * np.minimum(down**2, 110**2)
        bends = [2 * noise(rng, self.shape, 70 / self._step_mm) for _ in range(2)]
        return (across + bends[0]) / np.float32(MM), (down + bends[1]) / np.float32(MM)

    @cached_property
    def _body(self) -> tuple[F32, F32]:
        rng = np.random.default_rng([self.seed, 1])
        if self._spine or self.seed % 3 == 0:
            return anatomy.body(rng, self._jaw_mm, with_spine=self._spine)
        canvas = np.float32(0.8) + np.float32(rng.uniform(0, 0.4)) * noise(rng, SHAPE, rng.uniform(2, 80))
        for _ in range(rng.integers(0, 25)):
            shape = ellipse(*rng.uniform(-120, 120, 2), *rng.uniform(3, 50, 2))
            shape = tube(rng.uniform(-150, 150, (2, 2)), rng.uniform(1, 12)) if rng.random() < 0.5 else shape
            paint(canvas, shape, rng.normal(0, 0.4), blur_mm=rng.uniform(0.4, 3), rim=rng.uniform(0, 0.3))
        return canvas, blank()

    @cached_property
    def _screen(self) -> tuple[F32, F32]:
        """What collimation lets through, and what is written or left around it."""
        rng, (height, width) = np.random.default_rng([self.seed, 4]), self.shape
        down, across = (np.mgrid[:height, :width] - np.array([height, width])[:, None, None] / 2) / (height / 2)
        radius = np.hypot(across, down)
        inside = radius < rng.uniform(0.98, 1.25) if rng.random() < 0.5 else abs(across) < rng.uniform(0.8, 1.4)
        inside &= abs(down) < rng.uniform(0.88, 1.3)
        field = cv2.GaussianBlur(inside.astype(np.float32), (0, 0), height * rng.uniform(0.001, 0.008))
        writing = np.zeros(self.shape, np.uint8)
        for _ in range(rng.integers(0, 6)):
            words = "".join(rng.choice(list("0123456789 kVmA:/LR"), rng.integers(2, 12)))
            place = (
                int(width * rng.choice([0.01, 0.8])),
                int(height * (rng.uniform(0.04, 0.15) + rng.choice([0, 0.83]))),
            )
            cv2.putText(writing, words, place, cv2.FONT_HERSHEY_SIMPLEX, height / 900, (255,), max(height // 400, 1))
        border = rng.choice([0, 0.06, 0.5, 1], p=[0.55, 0.25, 0.05, 0.15]) * (1 - field) + writing / 255
        return (field * (1 - rng.uniform(0, 0.2) * np.minimum(radius, 1.4) ** 2)).astype("f4"), border.astype("f4")
