"""From raw frames to the ring of crops. Monitoring, training and evaluation all go through here."""

import math

import numpy as np

from swallow_core.frames import Camera, Frame
from swallow_core.geometry import Box
from swallow_core.preprocessing.crops import CropRing
from swallow_core.preprocessing.finder import Network, Sighting, ThroatFinder
from swallow_core.preprocessing.framing import CropPlacer, Evidence, SteadyView, View
from swallow_core.settings import Settings
from swallow_core.stopwatch import Stopwatch
from swallow_kernels import DepthFilter, silhouette_moments

LOOK_EVERY_S = 0.19
_MIN_SEEN_SHARE = 0.12
_MARGIN_PX = 20


class Preprocessor:
    def __init__(
        self,
        camera: Camera,
        settings: Settings,
        finder: Network | None,
        stopwatch: Stopwatch | None = None,
        *,
        doze: bool = True,
    ) -> None:
        """Without `doze`, a seat that seems empty is cropped too."""
        self._may_doze = doze and settings.crop.in_view_check
        self.camera, self._settings, self._stopwatch = camera, settings, stopwatch or Stopwatch()
        self._filter = DepthFilter(
            width=camera.width,
            height=camera.height,
            focal_px=camera.focal_px,
            baseline_mm=camera.baseline_mm,
            depth_unit_m=camera.depth_unit_m,
            **settings.filters.model_dump(),
        )
        self.filtered = np.zeros((camera.height, camera.width), np.uint16)
        self._finder = ThroatFinder(camera, finder) if finder and settings.needs_finder else None
        self.ring = CropRing(camera, settings)
        # The silhouette needs the whole picture, and so do the filled holes that the `range` encoding shows.
        crop = settings.crop
        self._crop_alone = crop.method == "throat" and crop.in_view_check and settings.encoding.name == "relief"
        self._filtered_for: Box | None = None
        self.reset()

    def reset(self) -> None:
        """Forget everything, as after a gap in the stream."""
        self._filter.reset()
        self.ring.clear()
        self._placer, self._steady = CropPlacer(self.camera, self._settings), SteadyView()
        self._looked_s = -math.inf
        self._found = Evidence(0, 0)
        self.sighting: Sighting | None = None

    @property
    def view(self) -> View | None:
        return self._steady.view

    @property
    def nobody_found(self) -> bool:
        """Also in a room that gives too few readings for `view` to call it empty."""
        return self.view == "no_subject" or bool(self.sighting and self.sighting.empty > 0.5)

    @property
    def dozing(self) -> bool:
        """Whether the frames between two looks of the finder would go unused."""
        return self._may_doze and self._found.empty > 0.5 and self.view in (None, "no_subject")

    def step(self, frame: Frame) -> None:
        crop, time_s, stopwatch = self._settings.crop, frame.time_s, self._stopwatch
        stopwatch.start()
        if self._finder and time_s - self._looked_s >= LOOK_EVERY_S:
            self.sighting = sighting = self._finder.look(frame)
            self._looked_s, self._found = time_s, Evidence.of_finder(sighting)
            if crop.method == "throat":
                self._placer.follow_throat(sighting, time_s)
            stopwatch.lap("finder")
        evidence = self._found
        if self.dozing:
            # The finder reads raw frames, so an empty seat needs no filtering.
            if self.ring.crops:
                self._filter.reset()
                self.ring.clear()
            self._steady.update(evidence, time_s)
            return

        box = self._placer.box
        if self._crop_alone and box != self._filtered_for:
            self._filtered_for = box
            self._filter.restrict(*(self._around(box) if box else ()))
        self._filter.apply(frame.depth, self.filtered)
        stopwatch.lap("filters")
        if crop.method == "centroid" or not crop.in_view_check:
            area, sum_x, sum_y, readings = silhouette_moments(self.filtered, self._filter.measured, self.ring.far)
            if crop.method == "centroid" and area:
                self._placer.follow_centroid(sum_x / area, sum_y / area, time_s)
            if not crop.in_view_check:
                evidence = Evidence.of_silhouette(area / self.filtered.size, readings / self.filtered.size)
        box = self._placer.box
        latest = self.ring.add(self.filtered, self._filter.measured, box, time_s) if box else None
        if latest is None or latest.seen_share < _MIN_SEEN_SHARE:
            evidence = evidence._replace(in_view=0)
        view = self._steady.update(evidence, time_s)
        if latest:
            latest.watched = view == "watching"
            latest.turns = self.sighting.turns if self.sighting else 0
        stopwatch.lap("crop")

    def _around(self, box: Box) -> tuple[range, range]:
        camera = self.camera
        reach = box.side / 2 * camera.focal_px + _MARGIN_PX
        row, column = box.y * camera.focal_px + camera.height / 2, box.x * camera.focal_px + camera.width / 2
        return range(int(row - reach), int(row + reach) + 1), range(int(column - reach), int(column + reach) + 1)
