"""One frame with its spine and ROI."""

from dataclasses import dataclass, field

import numpy as np

from swallow_kernels.jit import U8
from swallow_vfss.affine import Matrix, inverse, warped
from swallow_vfss.normalising import Normalised
from swallow_vfss.spine import Roi


@dataclass(frozen=True, eq=False)
class Look:
    """A frame in which the U-Net found the spine."""

    frame: Normalised
    mask: U8
    roi: Roi
    pose: Matrix = field(default_factory=lambda: np.eye(3))
    """How the spine has moved since the study's first look."""


@dataclass(frozen=True)
class Region:
    index: int
    frame: Normalised
    roi: Roi | None = None
    bright_bolus: bool = False
    look: Look | None = None
    motion: Matrix = field(default_factory=lambda: np.eye(3))
    """Of the spine since `look`."""
    repeated: bool = False
    """It has the place of the frame before it, and takes that one's score."""

    def mask(self) -> U8 | None:
        """1 on the spine, over the normalised picture."""
        if not self.look:
            return None
        to_look = inverse(self.motion @ self.look.frame.matrix) @ self.frame.matrix
        return warped(self.look.mask, to_look, self.frame.picture.shape, 0)
