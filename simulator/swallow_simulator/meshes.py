"""Triangle meshes, and the small pieces of geometry that the scene is built from."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from swallow_kernels.jit import F32, I32, kernel

Floats = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Mesh:
    """Faces wind anticlockwise as seen from outside."""

    vertices: F32
    faces: I32

    def moved(self, turn: ArrayLike | None = None, offset: ArrayLike = 0) -> "Mesh":
        turned = self.vertices if turn is None else self.vertices @ np.transpose(turn)
        return Mesh(np.asarray(np.add(turned, offset), np.float32), self.faces)


def join(meshes: list[Mesh]) -> Mesh:
    starts = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes[:-1]])
    faces = np.concatenate([mesh.faces + start for mesh, start in zip(meshes, starts, strict=True)])
    return Mesh(np.concatenate([mesh.vertices for mesh in meshes]), faces.astype(np.int32))


def rotation(pitch: ArrayLike = 0, yaw: ArrayLike = 0, roll: ArrayLike = 0) -> Floats:
    """From degrees, one matrix for each set of angles. A positive pitch bows forward."""
    angles = np.radians(np.array(np.broadcast_arrays(pitch, yaw, roll)))
    matrices = np.empty((angles[0].size, 3, 3))
    _fill_rotations(np.cos(angles).reshape(3, -1), np.sin(angles).reshape(3, -1), matrices)
    return matrices.reshape(*angles.shape[1:], 3, 3)


@kernel
def _fill_rotations(cosines: Floats, sines: Floats, out: Floats) -> None:
    for index, matrix in enumerate(out):
        matrix[:] = np.eye(3)
        for angle, a, b in ((2, 0, 1), (0, 1, 2), (1, 2, 0)):  # Roll, then pitch, then yaw.
            cos, sin = cosines[angle, index], sines[angle, index]
            for column in range(3):
                first, second = matrix[a, column], matrix[b, column]
                matrix[a, column], matrix[b, column] = cos * first - sin * second, sin * first + cos * second


def ramp(values: ArrayLike, zero_at: ArrayLike, one_at: ArrayLike) -> Floats:
    """A smooth step, which may also fall."""
    x = np.clip(np.subtract(values, zero_at) / np.subtract(one_at, zero_at), 0, 1)
    return np.asarray(x * x * (3 - 2 * x))


def bell(values: ArrayLike, centre: ArrayLike, width: float) -> Floats:
    return np.asarray(np.exp(-0.5 * (np.subtract(values, centre) / width) ** 2))


@cache
def _grid_faces(rows: int, columns: int) -> I32:
    index = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)
    a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]
    return np.concatenate([np.stack([a, b, c], -1), np.stack([a, c, d], -1)]).reshape(-1, 3)


def sheet(points: Floats) -> Mesh:
    """The surface through a grid of points whose rows run upwards, and columns rightwards, from outside."""
    return Mesh(points.reshape(-1, 3).astype(np.float32), _grid_faces(*points.shape[:2]))


def solid(size: ArrayLike, *, round_ends: float = 1, round_sides: float = 1, detail: int = 8) -> Mesh:
    """A superellipsoid: an egg, or with roundness near zero an upright cylinder or a box."""

    def power(values: Floats, exponent: float) -> Floats:
        return np.asarray(np.sign(values) * np.abs(values.round(9)) ** exponent)

    up = np.linspace(-np.pi / 2, np.pi / 2, detail + 1)[:, None]
    around = np.linspace(0, 2 * np.pi, 2 * detail + 1)
    radius = power(np.cos(up), round_ends)
    x, z = radius * power(np.sin(around), round_sides), radius * power(np.cos(around), round_sides)
    return sheet(np.stack(np.broadcast_arrays(x, power(np.sin(up), round_ends), z), -1) * size / 2)


def refine(shapes: F32, faces: I32, region: NDArray[np.bool_], longest_mm: float) -> tuple[F32, I32]:
    """Split edges in `region` until none is longer than `longest_mm` in the first of the stacked `shapes`."""
    while True:
        ends = np.roll(faces, -1, axis=1)
        length = np.linalg.norm(shapes[0][faces] - shapes[0][ends], axis=-1)
        length *= region[faces] & region[ends]
        keys = np.minimum(faces, ends).astype(np.int64) << 32 | np.maximum(faces, ends)
        # Each face nominates its longest edge, and every face that has a nominated edge splits it: no cracks.
        split = np.unique(keys[np.arange(len(faces)), length.argmax(axis=1)][length.max(axis=1) > longest_mm])
        if not split.size:
            return shapes, faces
        first_new = shapes.shape[1]
        shapes = np.concatenate([shapes, (shapes[:, split >> 32] + shapes[:, split & 0xFFFFFFFF]) / 2], axis=1)
        region = np.concatenate([region, np.ones(split.size, bool)])
        for _ in range(3):
            ends = np.roll(faces, -1, axis=1)
            keys = np.minimum(faces, ends).astype(np.int64) << 32 | np.maximum(faces, ends)
            marked = np.isin(keys, split)
            rows = np.flatnonzero(marked.any(axis=1))
            edge = marked[rows].argmax(axis=1)
            a, b, c = (faces[rows, (edge + step) % 3] for step in range(3))
            middle = first_new + np.searchsorted(split, keys[rows, edge])
            halves = [np.stack([a, middle, c], 1), np.stack([middle, b, c], 1)]
            faces = np.concatenate([np.delete(faces, rows, axis=0), *halves]).astype(np.int32)
