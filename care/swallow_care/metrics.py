"""The home's Prometheus metrics. None names a resident."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version

from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, InfoMetricFamily
from prometheus_client.registry import Collector

from swallow_care.monitors.connection import SILENT_S
from swallow_care.monitors.recorder import Recorder
from swallow_care.notifications.notifier import Notifier


class Metrics(Collector):
    """It reads nothing from the records, so that it answers while they are failing."""

    def __init__(self, recorder: Recorder, notifier: Notifier) -> None:
        self._notifier = notifier
        self._recorder = recorder
        self._version = version("swallowd")
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def collect(self) -> Iterator[Metric]:
        recorder, folder = self._recorder, self._recorder.config.state_dir
        yield InfoMetricFamily("swallowd_home", "What is running.", {"version": self._version})
        yield _gauge("records_failing", "1 while care records cannot be stored.", bool(recorder.problem))
        yield _gauge("unsent_messages", "Meals and alerts that wait for their monitor.", recorder.unsent)
        yield _gauge("failing_channels", "Notification channels whose last try failed.", len(self._notifier.failing))
        up = GaugeMetricFamily("swallowd_home_monitor_up", "1 while it is heard.", labels=["monitor"])
        behind = GaugeMetricFamily(
            "swallowd_home_monitor_behind", "1 while it has messages to catch up on.", labels=["monitor"]
        )
        waiting = GaugeMetricFamily("swallowd_home_open_alerts", "Alerts that wait.", labels=["monitor"])
        for one in recorder.connections.values():
            up.add_metric([one.uid], one.status is not None and one.silent_s < SILENT_S)
            behind.add_metric([one.uid], one.behind or one.waiting > 10)
            waiting.add_metric([one.uid], len(one.open_alerts))
        yield from (up, behind, waiting)
        with suppress(OSError):
            yield _gauge("damaged_files", "Damaged databases kept.", len(list(folder.glob("*-damaged-*.sqlite"))))
            yield _gauge("disk_free_bytes", "Space left for the state folder.", shutil.disk_usage(folder).free)


def _gauge(name: str, text: str, value: float) -> Metric:
    return GaugeMetricFamily(f"swallowd_home_{name}", text, value)
