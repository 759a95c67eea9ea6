"""Prometheus metrics. Counts are read from their owners at each scrape."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector, disable_created_metrics
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily
from prometheus_client.registry import Collector

from swallow_core.stopwatch import STAGES, Stopwatch
from swallow_daemon.frame_ring import FrameRing
from swallow_daemon.journal import Message
from swallow_daemon.monitor import Monitor, State

_BUCKETS_S = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1)
_EVENTS = ("swallow", "candidate")


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        durations = Histogram(
            "swallowd_stage_duration_seconds",
            "Time in each stage.",
            ["stage"],
            registry=self.registry,
            buckets=_BUCKETS_S,
        )
        stages = {stage: durations.labels(stage) for stage in STAGES}
        self.stopwatch = Stopwatch(lambda stage, seconds: stages[stage].observe(seconds))
        events = Counter("swallowd_events", "Detections published.", ["type"], registry=self.registry)
        self._events = {name: events.labels(name) for name in _EVENTS}

    def count(self, message: Message) -> None:
        if message["type"] in self._events:
            self._events[message["type"]].inc()

    def watch(self, monitor: Monitor, ring: FrameRing) -> None:
        self.registry.register(_Readings(monitor, ring))


class _Readings(Collector):
    def __init__(self, monitor: Monitor, ring: FrameRing) -> None:
        self._monitor, self._ring = monitor, ring
        engine = monitor.engine
        self._facts = {
            "version": version("swallowd"),
            "device": monitor.device,
            "input": monitor.input,
            "model": engine.model.id,
            "runtime": engine.runtime.name,
            "precision": engine.runtime.precision,
        }

    def collect(self) -> Iterator[Metric]:
        monitor, ring = self._monitor, self._ring
        yield InfoMetricFamily("swallowd", "What is running.", self._facts)
        yield CounterMetricFamily("swallowd_frames", "Frames received from the source.", ring.received)
        dropped = CounterMetricFamily(
            "swallowd_frames_dropped", "Frames that never reached the pipeline.", labels=["where"]
        )
        dropped.add_metric(["source"], ring.lost)
        dropped.add_metric(["ring"], ring.dropped)
        yield dropped
        yield GaugeMetricFamily("swallowd_frames_waiting", "Frames in the ring.", len(ring))
        yield CounterMetricFamily(
            "swallowd_windows_shed", "Windows skipped to catch up.", monitor.pipeline.windows_shed
        )
        yield CounterMetricFamily(
            "swallowd_journal_failures", "Messages that could not be stored.", monitor.journal.failures
        )
        yield GaugeMetricFamily(
            "swallowd_commissioned", "1 if detections count as swallows.", int(monitor.commissioned)
        )
        states = GaugeMetricFamily("swallowd_state", "1 for the present state.", labels=["state"])
        for state in get_args(State):
            states.add_metric([state], int(state == monitor.state))
        yield states
