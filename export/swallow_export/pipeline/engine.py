"""A model with its runtimes opened and proven, ready to make pipelines."""

import numpy as np

from swallow_core.frames import Camera, Frame
from swallow_core.preprocessing.finder import warm_up_finding
from swallow_core.preprocessing.preprocessor import Preprocessor
from swallow_core.preprocessing.windows import assemble
from swallow_core.stopwatch import Stopwatch
from swallow_export.model.folder import FINDER, SEQUENCE, Model
from swallow_export.pipeline.detector import Pipeline, WindowWatcher
from swallow_export.pipeline.picture import warm_up_checks
from swallow_export.runtimes import RuntimeName, open_runtime
from swallow_export.runtimes.openvino import OpenVino


class Engine:
    def __init__(self, model: Model, runtime: RuntimeName) -> None:
        self.model, self.runtime = model, open_runtime(model, runtime)
        # These two are so small that a trip to the GPU would cost more than it saves.
        self.finder = OpenVino(model.files[FINDER])
        self.sequence = OpenVino(model.files[SEQUENCE]) if SEQUENCE in model.files else None

    def __str__(self) -> str:
        return f"Model {self.model.id} with {self.runtime.name} ({self.runtime.arithmetic})"

    def pipeline(self, *, stopwatch: Stopwatch | None = None, on_window: WindowWatcher | None = None) -> Pipeline:
        networks = self.runtime, self.finder, self.sequence
        return Pipeline(self.model, *networks, stopwatch=stopwatch, on_window=on_window)

    def warm_up(self) -> None:
        """Compile or load every kernel now, and not while frames are waiting."""
        settings, camera = self.model.settings, Camera()
        frame = Frame(np.full((camera.height, camera.width), settings.crop.far_mm / 2, np.uint16), 0, camera)
        Preprocessor(camera, settings, self.finder).step(frame)
        warm_up_finding()
        # A blank wall shows no throat, so the paper's crop stands in to reach the later kernels.
        crop = settings.crop.model_copy(update={"method": "centroid", "in_view_check": False})
        preprocessor = Preprocessor(camera, settings.model_copy(update={"crop": crop}), None)
        preprocessor.step(frame)
        warm_up_checks(preprocessor.ring.crops[-1])
        latest, window = preprocessor.ring.crops[-1], np.zeros(settings.input_shape[2:], np.float32)
        count = settings.window.frames
        assemble([latest.encoded] * count, [latest.box] * count, latest.box, settings.encoding, window)
