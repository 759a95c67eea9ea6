"""Whether a runtime of lower precision decides as FP32 does, on the windows of a simulated meal."""

import numpy as np

from swallow_core.detection import Scores
from swallow_core.finder import Network
from swallow_daemon.pipeline import Pipeline
from swallow_export.model import NETWORK, Model
from swallow_export.runtimes.openvino import OpenVino
from swallow_simulator.scene import Scene, Simulation

_MEAL = Scene(900_000, 15, conditions="paper")
_SCORE_TOLERANCE = 0.02
_TIMING_TOLERANCE = 0.02  # In seconds for the middle, and as a share of the length.


def agrees_with_fp32(model: Model, runtime: Network, finder: Network, sequence: Network | None) -> bool:
    """Every window must get the same scores, and FP32 must find a swallow among them."""
    expected: list[Scores] = []
    got: list[Scores] = []
    fp32 = OpenVino(model.files[NETWORK])
    reference = Pipeline(model, fp32, finder, sequence, on_window=lambda one, *_: expected.append(one))
    tried = Pipeline(model, runtime, finder, sequence, on_window=lambda one, *_: got.append(one))
    found = []
    for frame in Simulation(_MEAL).frames():
        found += reference.step(frame)
        tried.step(frame)
    votes_from = model.settings.detector.vote_threshold
    return bool(found) and all(_same(*pair, votes_from) for pair in zip(expected, got, strict=True))


def _same(expected: Scores, got: Scores, votes_from: float) -> bool:
    shares = [list(scores.classes.values()) for scores in (expected, got)]
    timings = [(scores.middle_s, np.log(scores.duration_s)) for scores in (expected, got)]
    same_timing = np.allclose(timings[0], timings[1], rtol=0, atol=_TIMING_TOLERANCE)
    return np.allclose(shares[0], shares[1], rtol=0, atol=_SCORE_TOLERANCE) and (
        same_timing or expected.swallow < votes_from
    )
