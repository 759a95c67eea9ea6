"""Whether noise, resolution and depth unit leave enough of the throat to see a swallow.

The limits lie just short of where the model of 0.1.0 starts to miss simulated swallows. They were chosen on
people 11000 to 11149, and `benchmarks/health.py` tests them on others.
"""

import math
from collections import deque

import numpy as np

from swallow_core.frames import Camera
from swallow_core.preprocessing.crops import Crop
from swallow_core.preprocessing.framing import NEAREST_THROAT_MM
from swallow_core.preprocessing.preprocessor import Preprocessor
from swallow_kernels import shrink
from swallow_kernels.jit import F32, kernel

NOISY = "The picture has too much noise or shake to show a swallow. Move the camera closer, steady it, and clean it."
COARSE = "The resolution is too coarse to show a swallow. Move the camera closer, or raise source.width and height."
COARSE_UNIT = "The depth unit is too coarse to show a swallow. Set the camera's to 1 mm or less."

_LARGEST_UNIT_MM = 2.05
_LARGEST_PIXEL_MM = 3.5  # On the throat.

_CELLS = 56  # Across the crop.
_NOISE_LIMITS_MM = {3: 0.31, 9: 0.53}  # By the grain's size in cells. Coarse grain looks more like a larynx.
_FEWEST_CELLS = 50
_SETTLED_CROPS = 5  # The temporal filter needs a few frames.
_EVERY_S, _SAMPLES = 0.19, 15
_CURED = 0.92  # Of a limit, so that a picture at the limit does not flicker.
_DROWNED = 1.5  # So much noise hides the throat from the finder.


class Picture:
    def __init__(self) -> None:
        self.problem: str | None = None
        self._sampled_s = -math.inf
        self._in_view: deque[float] = deque(maxlen=_SAMPLES)
        self._hidden: deque[float] = deque(maxlen=_SAMPLES)
        """Samples of the noise, as shares of its limit."""
        self._noisy = self._coarse = False

    @property
    def measured(self) -> bool:
        return bool(self._in_view)

    @property
    def noise(self) -> float:
        """As a share of its limit. Movement only ever adds to a sample, so a low one is taken."""
        return sorted(self._in_view)[(len(self._in_view) - 1) // 3] if self._in_view else math.nan

    def update(self, preprocessor: Preprocessor) -> None:
        crops = preprocessor.ring.crops
        if preprocessor.view == "no_subject":
            self._in_view.clear()
            self._hidden.clear()
            self._noisy = self._coarse = False
        elif len(crops) >= _SETTLED_CROPS and crops[-1].box == crops[-2].box:
            in_view = preprocessor.view == "watching"
            if crops[-1].time_s - self._sampled_s >= _EVERY_S or (in_view and not self.measured):
                self._sampled_s = crops[-1].time_s
                self._sample(_middle_mm(crops[-2]), _middle_mm(crops[-1]), preprocessor.camera, in_view=in_view)
        self.problem = self._judge(preprocessor.camera)

    def _sample(self, before_mm: F32, now_mm: F32, camera: Camera, *, in_view: bool) -> None:
        if (noise := _noise(now_mm - before_mm)) is None:
            return
        if in_view:
            self._hidden.clear()
            self._in_view.append(noise)
            # The first few samples are given the benefit of the doubt.
            self._noisy = self.noise > (_CURED if self._noisy else 1 + 0.2 / len(self._in_view))
            pixel_mm = float(now_mm[now_mm > 0].mean()) / camera.focal_px
            self._coarse = pixel_mm > _LARGEST_PIXEL_MM * (_CURED if self._coarse else 1)
        else:
            self._hidden.append(noise)
            self._noisy |= len(self._hidden) == _SAMPLES and min(self._hidden) > _DROWNED

    def _judge(self, camera: Camera) -> str | None:
        if camera.unit_mm > _LARGEST_UNIT_MM:
            return COARSE_UNIT
        if self._coarse or NEAREST_THROAT_MM / camera.focal_px > _LARGEST_PIXEL_MM:
            return COARSE
        return NOISY if self._noisy else None


def warm_up_checks(crop: Crop) -> None:
    _noise(_middle_mm(crop).copy())


def _middle_mm(crop: Crop) -> F32:
    """The depth of the cells in the middle five sevenths of the crop. NaN is unseen."""
    side_px = len(crop.depth_mm)
    cells = side_px // max(round(side_px / _CELLS), 1)
    depth_mm = np.empty((cells, cells), np.float32)
    shrink(crop.depth_mm, crop.seen, depth_mm)
    return depth_mm[cells // 7 : -(cells // 7), cells // 7 : -(cells // 7)]


def _noise(change_mm: F32) -> float | None:
    """From one filtered frame's change, as a share of the limit. None if too little is seen."""
    shares = []
    for grain, limit_mm in _NOISE_LIMITS_MM.items():
        reach = max(round(grain * len(change_mm) / (_CELLS * 5 / 7)), 1)
        sizes_mm = np.sort(_differences(change_mm, reach))
        if sizes_mm.size >= _FEWEST_CELLS:
            # The largest quarter is left out, as edges and the larynx itself lie there.
            shares.append(float(sizes_mm[: (kept := sizes_mm.size * 3 // 4)].sum()) / kept / limit_mm)
    return max(shares, default=None)


@kernel
def _differences(values: F32, reach: int) -> F32:
    """Of each seen cell from the four around it, which takes out the movement of the whole neck."""
    found, count = np.empty(values.size, np.float32), 0
    for y in range(reach, len(values) - reach):
        for x in range(reach, len(values) - reach):
            around = values[y - reach, x] + values[y + reach, x] + values[y, x - reach] + values[y, x + reach]
            found[count] = abs(values[y, x] - around / 4)
            count += found[count] == found[count]
    return found[:count]
