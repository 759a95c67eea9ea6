"""Bake the simulator's heads from MakeHuman's CC0 meshes: `pip install anny`, then run this file.

The result is a linear model of adult heads, necks and chests: a mean, one shape for each trait and the
principal components of what is left. Millimetres; x is across, y up and z forward, from the sternal notch.
"""

from pathlib import Path

import anny
import numpy as np
import torch
from anny.face_segmentation import get_face_segmentation_mask

TARGET = Path(__file__).parents[1] / "simulator/swallow_simulator/data/heads.npz"
STERNAL_NOTCH = 815
SAMPLES, COMPONENTS, CELL_MM = 400, 24, 4.0
VARIED = ("neck", "measure-neck", "chin", "head-fat", "head-scale", "head-age", "torso-scale", "nose-scale")


def main() -> None:
    rng = np.random.default_rng(0)
    model = anny.Anny(local_changes="default", skinning_method="lbs").to(dtype=torch.float32)
    changes = [name for name in model.local_change_labels if name.startswith(VARIED) and "trans" not in name]

    def body(phenotype: dict[str, float], local: dict[str, float]) -> np.ndarray:
        vertices = model(phenotype_kwargs=phenotype, local_changes_kwargs=local)["vertices"][0].numpy()
        return (vertices - vertices[STERNAL_NOTCH])[:, [0, 2, 1]] * [1000, 1000, -1000]

    traits = rng.uniform(-1, 1, (SAMPLES, 4))  # Female, old, heavy, muscular.
    bodies = np.array(
        [
            body(
                {
                    "gender": 0.5 + 0.5 * female,
                    "age": 0.85 + 0.15 * old,
                    "weight": 0.5 + 0.5 * heavy,
                    "muscle": 0.45 + 0.35 * muscular,
                    "height": rng.uniform(0.3, 0.55),
                },
                {name: rng.uniform(-0.6, 0.6) for name in changes},
            )
            for female, old, heavy, muscular in traits
        ]
    )

    # Keep the skin of the upper body, and merge the face's vertices where they lie closer than a camera resolves.
    mean = bodies.mean(axis=0)
    outside = get_face_segmentation_mask(model, ["body", "head", "eye_front.L", "eye_front.R"])
    faces = model.faces[outside].numpy()
    faces = faces[((mean[:, 1] > -330) & (abs(mean[:, 0]) < 330))[faces].all(axis=1)]
    cells = np.round(mean[faces.ravel()] / CELL_MM).astype(int)
    _, first, merged = np.unique(cells, axis=0, return_index=True, return_inverse=True)
    bodies = bodies[:, faces.ravel()[first]]
    faces = merged.reshape(-1, 3)
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]

    flat = bodies.reshape(SAMPLES, -1)
    design = np.column_stack([np.ones(SAMPLES), traits])
    fitted = np.linalg.lstsq(design, flat, rcond=None)[0]
    _, spread, directions = np.linalg.svd(flat - design @ fitted, full_matrices=False)
    residual = directions[:COMPONENTS] * spread[:COMPONENTS, None] / np.sqrt(SAMPLES)
    np.savez_compressed(
        TARGET,
        faces=faces.astype(np.uint16),
        mean=fitted[0].reshape(-1, 3).astype(np.float32),
        traits=fitted[1:].reshape(4, -1, 3).astype(np.float16),
        components=residual.reshape(COMPONENTS, -1, 3).astype(np.float16),
    )


if __name__ == "__main__":
    main()
