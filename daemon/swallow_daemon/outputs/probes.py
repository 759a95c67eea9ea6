"""/metrics and /healthz."""

from collections.abc import Callable
from typing import Any

from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder

from swallow_daemon.security.guard import Guarded

Health = Callable[[], dict[str, Any]]
"""Has at least `healthy`."""


class _Metrics(Guarded):
    def initialize(self, registry: CollectorRegistry) -> None:
        self._registry = registry

    def get(self) -> None:
        encode, content_type = choose_encoder(self.request.headers.get("Accept", ""))
        self.set_header("Content-Type", content_type)
        self.write(encode(self._registry))


class _Health(Guarded):
    def initialize(self, health: Health) -> None:
        self._health = health

    def get(self) -> None:
        self.write(health := self._health())
        self.set_status(200 if health["healthy"] else 503)

    head = get


def probe_routes(registry: CollectorRegistry, health: Health) -> list[Any]:
    return [("/metrics", _Metrics, {"registry": registry}), ("/healthz", _Health, {"health": health})]
