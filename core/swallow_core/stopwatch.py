"""Timing of the pipeline's stages. It is only reported: no decision depends on it."""

from collections.abc import Callable
from time import perf_counter

STAGES = ("finder", "filters", "crop", "window", "network")


class Stopwatch:
    def __init__(self, report: Callable[[str, float], object] | None = None) -> None:
        self._report = report
        self._started_s = 0.0

    def start(self) -> None:
        self._started_s = perf_counter()

    def lap(self, stage: str) -> None:
        if self._report:
            self._report(stage, perf_counter() - self._started_s)
            self.start()
