"""A still X-ray film made into a study, with a fluoroscope's noise and a patient's movement."""

import cv2
import numpy as np

from swallow_vfss.study import Study


class MovingFilm(Study):
    reality, fps = "real", 30.0

    def __init__(self, path, seed, seconds=4):
        self.picture, self.seed, self.count = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), seed, round(30 * seconds)

    def frames(self):
        rng, (height, width) = np.random.default_rng(self.seed), self.picture.shape
        sizes, rates_hz, noise = rng.uniform(0.3, 1) * np.array([8, 6, 3]), rng.uniform(0.2, 0.8, 3), rng.uniform(2, 8)
        for index in range(self.count):
            *shift_px, turn_deg = sizes * np.sin(2 * np.pi * rates_hz * index / self.fps)
            matrix = cv2.getRotationMatrix2D((width / 2, height / 2), turn_deg, 1)
            matrix[:, 2] += shift_px
            frame = cv2.warpAffine(self.picture, matrix, (width, height), borderMode=cv2.BORDER_REFLECT)
            frame = frame * rng.normal(1, 0.01) + noise * rng.standard_normal(frame.shape, np.float32)
            yield frame.clip(0, 255).astype(np.uint8)
