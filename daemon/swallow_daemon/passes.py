"""What a model has been proven to do, with one runtime, on one kind of input."""

import logging
from typing import NamedTuple

import numpy as np

from swallow_core.detection.events import Scores
from swallow_core.frames import Input
from swallow_export.model.card import reality
from swallow_export.model.folder import NETWORK
from swallow_export.pipeline.detector import Pipeline
from swallow_export.pipeline.engine import Engine
from swallow_export.runtimes.openvino import OpenVino
from swallow_simulator.scene import Scene, Simulation

log = logging.getLogger(__name__)

_MEAL = Scene(900_000, 15, conditions="paper")
_SCORE_TOLERANCE = 0.02
_TIMING_TOLERANCE = 0.02  # In seconds for the middle, and as a share of the length.


class Passes(NamedTuple):
    swallows: bool
    """Whether detections are swallows, and not candidates."""
    chewing: bool
    """Whether an alert may rest on chewing."""


def passes_of(engine: Engine, source: Input) -> Passes:
    """A pass in FP32 carries over to a runtime that agrees with FP32. That is only tried on simulated input."""
    model, kind, precision = engine.model, reality(source), engine.runtime.precision
    passed = model.verdict(kind, precision)
    if passed is None:
        passed = kind == "simulated" and model.commissioned(kind, "fp32") and _agrees_with_fp32(engine)
    evaluation = model.latest(kind, precision) or model.latest(kind, "fp32")
    return Passes(passed, passed and evaluation is not None and evaluation.chewing_passed)


def logged_passes(engine: Engine, source: Input) -> Passes:
    """`passes_of`, with a line in the log for what is lacking."""
    passes, kind = passes_of(engine, source), reality(source)
    if passes.swallows:
        if not passes.chewing:
            log.warning("The model's chewing is not proven, so it raises no long-chewing alert. Evaluate it again.")
    elif voided := engine.model.voided_pass(kind, engine.runtime.precision):
        log.error(
            "The model's pass for %s input no longer holds: its weights, settings or precision have changed. "
            "Detections are candidates until you run `swallow-model evaluate %s` with this --model or --config.",
            kind,
            voided.data,
        )
    else:
        log.warning("The model has passed no evaluation on %s input, so its detections are candidates.", kind)
    return passes


def _agrees_with_fp32(engine: Engine) -> bool:
    """Every window must get the same scores, and FP32 must find a swallow among them."""
    expected: list[Scores] = []
    got: list[Scores] = []
    model = engine.model
    fp32 = OpenVino(model.files[NETWORK])
    reference = Pipeline(model, fp32, engine.finder, engine.sequence, on_window=lambda one, *_: expected.append(one))
    tried = engine.pipeline(on_window=lambda one, *_: got.append(one))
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
