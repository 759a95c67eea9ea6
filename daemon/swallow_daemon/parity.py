"""Whether a runtime of lower precision decides as FP32 does, on the windows of a simulated meal."""

import numpy as np

from swallow_core.detection import Scores
from swallow_core.finder import Network, softmax
from swallow_daemon.pipeline import Pipeline
from swallow_export.model import NETWORK, Model
from swallow_export.runtimes.openvino import OpenVino
from swallow_kernels.jit import F32
from swallow_simulator.scene import Scene, Simulation

_MEAL = Scene(900_000, 15, conditions="paper")
_SCORE_TOLERANCE = 0.02
_TIMING_TOLERANCE = 0.02  # In seconds of offset, and as a share of the length.


def agrees_with_fp32(model: Model, runtime: Network, finder: Network) -> bool:
    """Every window must get the same scores, and FP32 must find a swallow among them."""
    reference = OpenVino(model.files[NETWORK])
    classes = len(model.card.network.classes)
    agreed = []

    def compare(scores: Scores, window: F32, _: object) -> None:
        expected, got = reference(window).copy(), runtime(window)
        same_scores = np.allclose(softmax(got[:classes]), softmax(expected[:classes]), rtol=0, atol=_SCORE_TOLERANCE)
        same_timing = np.allclose(got[classes:], expected[classes:], rtol=0, atol=_TIMING_TOLERANCE)
        agreed.append(same_scores and (same_timing or scores.swallow < model.settings.detector.vote_threshold))

    pipeline = Pipeline(model, reference, finder, on_window=compare)
    found = [detection for frame in Simulation(_MEAL).frames() for detection in pipeline.step(frame)]
    return bool(found) and all(agreed)
