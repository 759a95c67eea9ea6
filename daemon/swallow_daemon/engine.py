"""A model with its runtimes opened and proven, ready to make pipelines."""

import logging
from functools import cached_property
from pathlib import Path

import numpy as np

from swallow_core.frames import Camera, Frame, Input
from swallow_core.preprocessing import Preprocessor
from swallow_core.stopwatch import Stopwatch
from swallow_core.windows import assemble
from swallow_daemon.config import Config, load_config
from swallow_daemon.parity import agrees_with_fp32
from swallow_daemon.pipeline import Pipeline, WindowWatcher
from swallow_export.card import reality
from swallow_export.model import FINDER, SEQUENCE, Model
from swallow_export.runtimes import RuntimeName, open_runtime
from swallow_export.runtimes.openvino import OpenVino

log = logging.getLogger(__name__)


def configured_model(config: Config) -> Model:
    return Model.load(config.model).with_settings(config.pipeline.model_dump(exclude_unset=True))


class Engine:
    def __init__(self, model: Model, runtime: RuntimeName) -> None:
        self.model, self.runtime = model, open_runtime(model, runtime)
        # These two are so small that a trip to the GPU would cost more than it saves.
        self.finder = OpenVino(model.files[FINDER])
        self.sequence = OpenVino(model.files[SEQUENCE]) if SEQUENCE in model.files else None

    @classmethod
    def from_config(cls, config: Config) -> "Engine":
        return cls(configured_model(config), config.runtime)

    @classmethod
    def from_options(cls, config: Path | None, model: Path | None, runtime: RuntimeName | None) -> "Engine":
        """A command's own options win over the configuration file's."""
        given = {name: value for name, value in (("model", model), ("runtime", runtime)) if value}
        return cls.from_config(load_config(config).model_copy(update=given))

    def __str__(self) -> str:
        return f"Model {self.model.id} with {self.runtime.name} ({self.runtime.arithmetic})"

    def pipeline(self, *, stopwatch: Stopwatch | None = None, on_window: WindowWatcher | None = None) -> Pipeline:
        networks = self.runtime, self.finder, self.sequence
        return Pipeline(self.model, *networks, stopwatch=stopwatch, on_window=on_window)

    def has_pass(self, source: Input) -> bool:
        """A pass in FP32 carries over to a runtime that agrees with FP32. That is only tried on simulated input."""
        kind = reality(source)
        if (verdict := self.model.verdict(kind, self.runtime.precision)) is not None:
            return verdict
        return kind == "simulated" and self.model.commissioned(kind, "fp32") and self._agrees_with_fp32

    @cached_property
    def _agrees_with_fp32(self) -> bool:
        return agrees_with_fp32(self.model, self.runtime, self.finder, self.sequence)

    def commissioned(self, source: Input) -> bool:
        """Whether detections on this input are swallows. If they are not, say why."""
        kind, precision = reality(source), self.runtime.precision
        if self.has_pass(source):
            if not self.has_chewing_pass(source):
                log.warning("The model's chewing is not proven, so it raises no long-chewing alert. Evaluate it again.")
            return True
        if voided := self.model.voided_pass(kind, precision):
            log.error(
                "The model's pass for %s input no longer holds: its weights, settings or precision have changed. "
                "Detections are candidates until you run `swallow-model evaluate %s` with this --model or --config.",
                kind,
                voided.data,
            )
        else:
            log.warning("The model has passed no evaluation on %s input, so its detections are candidates.", kind)
        return False

    def has_chewing_pass(self, source: Input) -> bool:
        """Whether the evaluation that gave the pass also proved chewing, so that an alert may rest on it."""
        kind = reality(source)
        evaluation = self.model.latest(kind, self.runtime.precision) or self.model.latest(kind, "fp32")
        return self.has_pass(source) and evaluation is not None and evaluation.chewing_passed

    def warm_up(self) -> None:
        """Compile or load every kernel now, and not while frames are waiting."""
        settings, camera = self.model.settings, Camera()
        frame = Frame(np.full((camera.height, camera.width), settings.crop.far_mm / 2, np.uint16), 0, camera)
        Preprocessor(camera, settings, self.finder).step(frame)
        # A blank wall shows no throat, so the paper's crop stands in to reach the later kernels.
        crop = settings.crop.model_copy(update={"method": "centroid", "in_view_check": False})
        preprocessor = Preprocessor(camera, settings.model_copy(update={"crop": crop}), None)
        preprocessor.step(frame)
        latest, window = preprocessor.ring.crops[-1], np.zeros(settings.input_shape[2:], np.float32)
        count = settings.window.frames
        assemble(
            [preprocessor.ring.encoded(latest)] * count, [latest.box] * count, latest.box, settings.encoding, window
        )
