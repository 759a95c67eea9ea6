"""Prometheus metrics. Counts are read from their owners at each scrape."""

import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast, get_args

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Metric,
    ProcessCollector,
    disable_created_metrics,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily
from prometheus_client.registry import Collector

from swallow_core.stopwatch import STAGES, Stopwatch
from swallow_daemon.capture.camera import RealSense
from swallow_daemon.capture.hardware import has_nvidia_gpu
from swallow_daemon.capture.intake import Intake
from swallow_daemon.capture.recovery import REMEDIES
from swallow_daemon.home_link.link import HomeLink
from swallow_daemon.journal.outbox import Outbox
from swallow_daemon.messages import EVENTS, Message, State
from swallow_daemon.monitor import Monitor
from swallow_daemon.outputs.mqtt.bridge import Bridge
from swallow_daemon.outputs.sockets import EventSockets

_BUCKETS_S = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1)


class Metrics(Collector):
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        durations = Histogram(
            "swallowd_stage_duration_seconds", "Time in each stage.", ["stage"], registry=registry, buckets=_BUCKETS_S
        )
        stages = {stage: durations.labels(stage) for stage in STAGES}
        self.stopwatch = Stopwatch(lambda stage, seconds: stages[stage].observe(seconds))
        events = Counter("swallowd_events", "Detections published.", ["type"], registry=registry)
        self._events = {name: events.labels(name) for name in EVENTS}
        self.reload_failed = Gauge("swallowd_reload_failed", "1 if the last reload was refused.", registry=registry)
        self.clock_steps = Counter("swallowd_clock_steps", "Steps of the wall clock.", registry=registry)
        self._heard = Gauge("swallowd_status_age_seconds", "Time since the last status.", registry=registry)
        self._heard.set_function(lambda: time.monotonic() - self._status_s)
        self._status_s = time.monotonic()
        self._readings: _Readings | None = None
        registry.register(self)

    def count(self, message: Message) -> None:
        if message["type"] in self._events:
            self._events[message["type"]].inc()
        elif message["type"] == "status":
            self._status_s = time.monotonic()

    def watch(
        self, monitor: Monitor, intake: Intake, outbox: Outbox, sockets: EventSockets, home: HomeLink, bridge: Bridge
    ) -> None:
        self._readings = _Readings(
            monitor, intake, outbox, sockets, home, bridge, version("swallowd"), has_nvidia_gpu()
        )

    def collect(self) -> Iterator[Metric]:
        if readings := self._readings:
            for part in (readings.of_monitor, readings.of_intake, readings.of_journal):
                yield from part()


@dataclass(frozen=True)
class _Readings:
    monitor: Monitor
    intake: Intake
    outbox: Outbox
    sockets: EventSockets
    home: HomeLink
    bridge: Bridge
    version: str
    has_gpu: bool

    def of_monitor(self) -> Iterator[Metric]:
        monitor, engine = self.monitor, self.monitor.engine
        facts = {"version": self.version, "device": monitor.device, "input": monitor.input, "model": engine.model.id}
        facts |= {"runtime": engine.runtime.name, "precision": engine.runtime.arithmetic}
        yield InfoMetricFamily("swallowd", "What is running.", facts)
        states = {state: state == monitor.state for state in get_args(State)}
        yield _labelled(GaugeMetricFamily, "state", "1 for the present state.", "state", states)
        yield _gauge("commissioned", "1 if detections count as swallows.", monitor.passes.swallows)
        yield _gauge("gpu_unused", "1 if a GPU is there and idle.", self.has_gpu and not engine.runtime.on_gpu)
        yield _counter("windows_shed", "Windows skipped to catch up.", monitor.pipeline.windows_shed)
        with suppress(OSError):
            yield _gauge("threads", "Threads of the daemon.", len(list(Path("/proc/self/task").iterdir())))

    def of_intake(self) -> Iterator[Metric]:
        ring, source = self.intake.ring, self.intake.source
        yield _counter("frames", "Frames received from the source.", ring.received)
        dropped = {"source": ring.lost, "ring": ring.dropped}
        yield _labelled(
            CounterMetricFamily, "frames_dropped", "Frames that never reached the pipeline.", "where", dropped
        )
        yield _gauge("frames_waiting", "Frames in the ring.", len(ring))
        yield _gauge("frame_age_seconds", "Time since the last good frame.", self.intake.good_frame_age_s)
        checked = self.monitor.checked
        yield _gauge("noise_ratio", "Noise at the throat, as a share of its limit.", checked.picture.noise)
        yield _gauge(
            "valid_pixel_ratio", "Share of the last frame that held a reading.", checked.delivery.reading_share
        )
        if isinstance(source, RealSense):
            applied = {remedy: source.recovery.applied[remedy] for remedy in REMEDIES}
            yield _labelled(CounterMetricFamily, "camera_remedies", "Tries at curing the camera.", "remedy", applied)
            if source.facts:
                yield InfoMetricFamily("swallowd_camera", "The camera and its SDK.", source.facts)
            yield from ProcessCollector("swallowd_camera", lambda: source.pid or 0, registry=None).collect()

    def of_journal(self) -> Iterator[Metric]:
        outbox = self.outbox
        yield _gauge("journal_held_messages", "Messages in memory that wait to be stored.", outbox.held)
        yield _counter("journal_failures", "Messages that went out with a null seq.", outbox.failures)
        yield _gauge(
            "journal_failing",
            "1 while messages or care records cannot be stored.",
            outbox.failing or self.home.records_failing,
        )
        if (silent_s := self.home.silent_s) is not None:
            yield _gauge("home_silent_seconds", "Time since the home was last in touch.", silent_s)
        if self.bridge.broker:
            yield _gauge("mqtt_connected", "1 while the broker is connected.", self.bridge.connected)
        yield _gauge("mqtt_refused_topics", "Topics on which the broker refuses messages.", self.bridge.refused)
        yield _counter("replay_requests", "Replay requests answered.", self.sockets.requests)
        with suppress(OSError):
            folder = self.home.state_dir
            yield _gauge("damaged_files", "Damaged databases kept.", len(list(folder.glob("*-damaged-*.sqlite"))))
            yield _gauge("disk_free_bytes", "Space left for the state folder.", shutil.disk_usage(folder).free)


def _gauge(name: str, text: str, value: float) -> Metric:
    return GaugeMetricFamily(f"swallowd_{name}", text, value)


def _counter(name: str, text: str, value: float) -> Metric:
    return CounterMetricFamily(f"swallowd_{name}", text, value)


def _labelled(kind: Any, name: str, text: str, label: str, values: Mapping[Any, float]) -> Metric:
    family = kind(f"swallowd_{name}", text, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return cast(Metric, family)
