"""Bare heads with neck and chest: drawn from the baked shape model, or read from a scan."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swallow_core.errors import UserError
from swallow_kernels.jit import F32, I32
from swallow_simulator.meshes import Floats, Mesh, ramp, refine

_THROAT_EDGE_MM = 5.5
_MAX_SCAN_BYTES = 32 << 20


@dataclass(frozen=True)
class Head:
    """A mesh with the sternal notch at its origin, and landmarks on its midline."""

    mesh: Mesh
    chin: Floats
    cervical: Floats
    """Where the underside of the chin meets the neck."""
    neck: Floats
    """The front of the neck, from below the notch up to the cervical point."""

    def neck_z(self, y: Floats | float) -> Floats:
        return np.asarray(np.interp(y, self.neck[:, 1], self.neck[:, 2]))


def random_head(rng: np.random.Generator, *, female: float, old: float, heavy: float) -> Head:
    """The traits run from -1 to 1."""
    shapes, faces = _shape_model()
    chin = _chin_vertex(shapes[0])
    while True:
        weights = [1, female, old, heavy, rng.uniform(-1, 1), *rng.normal(0, 0.8, len(shapes) - 5)]
        vertices = np.einsum("s,svc->vc", np.array(weights, np.float32), shapes)
        # MakeHuman's necks are on the short side.
        vertices[:, 1] += rng.uniform(0, 22) * ramp(vertices[:, 1] + 0.3 * vertices[:, 2], -10, 50)
        head = _with_landmarks(Mesh(vertices * np.float32(rng.uniform(0.94, 1.06)), faces), chin)
        # A linear model's tails hold necks and chins that nobody has.
        if 30 < head.cervical[1] < 100 and 45 < head.chin[2] - head.cervical[2] + 15 < 110:
            return head


@cache
def scanned_head(path: Path) -> Head:
    """Read a Wavefront OBJ in metres, with y up and the face towards z."""
    if path.stat().st_size > _MAX_SCAN_BYTES:
        raise UserError(f"{path} is over {_MAX_SCAN_BYTES >> 20} MB. Decimate the mesh first.")
    rows = [line.split() for line in path.read_text(encoding="utf-8-sig", errors="replace").splitlines()]
    try:
        vertices = 1000 * np.array([row[1:4] for row in rows if row[:1] == ["v"]], np.float32)
        polygons = [[int(corner.split("/")[0]) - 1 for corner in row[1:]] for row in rows if row[:1] == ["f"]]
        faces = np.array([(p[0], p[i], p[i + 1]) for p in polygons for i in range(1, len(p) - 1)], np.int32)
        if not (250 < np.ptp(vertices[faces, 1]) < 2200 and faces.min() >= 0):
            raise ValueError("its size or its faces are not those of one")
        chin = vertices[_chin_vertex(vertices)]
        throat = vertices[_midline(vertices, chin[1] - 130, chin[1] - 25)]
        throat = throat[throat[:, 2] > chin[2] - 135]
        vertices -= throat[throat[:, 2].argmin()] * [0, 1, 1]
        shapes, faces = refine(vertices[None], faces, _throat_region(vertices), _THROAT_EDGE_MM)
        return _with_landmarks(Mesh(shapes[0], faces), _chin_vertex(vertices))
    except (ValueError, IndexError) as error:
        raise UserError(f"{path} is not a head and neck in metres, y up and facing z ({error}).") from None


@cache
def _shape_model() -> tuple[F32, I32]:
    with np.load(Path(__file__).parent / "data/heads.npz") as data:
        shapes = np.concatenate([data["mean"][None], data["traits"], data["components"]], dtype=np.float32)
        return refine(shapes, data["faces"].astype(np.int32), _throat_region(shapes[0]), _THROAT_EDGE_MM)


def _throat_region(vertices: F32) -> NDArray[Any]:
    x, y, z = vertices.T
    return np.asarray((abs(x) < 55) & (y > -25) & (y < y[_chin_vertex(vertices)] + 12) & (z > -30))


def _midline(vertices: F32, low_y: float, high_y: float) -> NDArray[Any]:
    x, y, _ = vertices.T
    return np.flatnonzero((abs(x) < 5) & (y > low_y) & (y < high_y))


def _chin_vertex(vertices: F32) -> int:
    """The point below the nose that reaches furthest forward and down."""
    _, y, z = vertices.T
    face = _midline(vertices, y.max() - 210, y.max() - 100)
    nose = face[z[face].argmax()]
    jaw = _midline(vertices, y[nose] - 105, y[nose] - 40)
    return int(jaw[(z - 1.2 * y)[jaw].argmax()])


def _with_landmarks(mesh: Mesh, chin_vertex: int) -> Head:
    chin = mesh.vertices[chin_vertex].astype(float)
    front = mesh.vertices[_midline(mesh.vertices, -90, chin[1] + 10)].astype(float)
    front = front[front[:, 2] > -20]
    # Scans often hold the inside of the mouth. Skin is what can be seen from in front and below.
    across, towards = front[:, 1] + front[:, 2], front[:, 2] - front[:, 1]
    inside = ((abs(across - across[:, None]) < 6) & (towards - towards[:, None] > 20)).any(axis=1)
    cervical = front[np.where(inside, np.inf, towards).argmin()]
    neck = front[front[:, 1] <= cervical[1]]
    return Head(mesh, chin, cervical, neck[neck[:, 1].argsort()])
