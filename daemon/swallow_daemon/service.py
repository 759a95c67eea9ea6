"""The daemon: a source, a monitor and their sockets, and the loop that turns them."""

import logging
import os
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Any

import zmq

from swallow_daemon import state_folder, systemd
from swallow_daemon.capture import Capture
from swallow_daemon.config import Config
from swallow_daemon.engine import Engine
from swallow_daemon.frame_ring import FrameRing
from swallow_daemon.http_server import HttpServer
from swallow_daemon.journal import Journal, Message
from swallow_daemon.metrics import Metrics
from swallow_daemon.monitor import Monitor
from swallow_daemon.sockets import Publisher, ReplayServer
from swallow_daemon.sources.live import LiveSource
from swallow_daemon.tap import Tap

log = logging.getLogger(__name__)

_HEARTBEAT_S = 1.0
_NO_FRAMES_S = 1.5
_FIRST_FRAME_S = 5.0
_STUCK_S = 5.0


class Service:
    def __init__(self, config: Config, source: LiveSource, on_message: Callable[[Message], object]) -> None:
        self._config, self._source, self._on_message = config, source, on_message
        self._ring, self._metrics = FrameRing(config.buffer_frames), Metrics()
        self._stopping = False
        self._turned_s = time.monotonic()

    def run(self) -> None:
        """Until the source ends, or SIGTERM or SIGINT arrives."""
        config = self._config
        os.umask(0o077)
        with ExitStack() as stack:
            stack.enter_context(state_folder.claimed(config.state_dir))
            engine = Engine.from_config(config)
            engine.warm_up()
            # Until here a signal ends the process at once, even in the middle of building an engine.
            for number in (signal.SIGTERM, signal.SIGINT):
                stack.callback(signal.signal, number, signal.signal(number, self._stop))
            journal = stack.enter_context(closing(Journal(config.state_dir / "journal.sqlite")))
            context = stack.enter_context(zmq.Context())
            self._publisher = stack.enter_context(closing(Publisher(context, config.events.endpoint)))
            replay = stack.enter_context(closing(ReplayServer(context, config.events.replay_endpoint, journal)))
            http = stack.enter_context(closing(HttpServer(config.http.listen, self._metrics.registry, self._health)))
            log.info("%s, reading %s input.", engine, self._source.input)
            log.info(
                "Events on %s, replay on %s, metrics at %s/metrics", self._publisher.endpoint, replay.endpoint, http.url
            )
            self._monitor = Monitor(
                engine,
                journal,
                self._send,
                device=config.device,
                source=self._source.input,
                stopwatch=self._metrics.stopwatch,
            )
            self._metrics.watch(self._monitor, self._ring)
            tap = stack.enter_context(closing(Tap(context, config.state_dir, self._source)))
            stack.enter_context(Capture(self._source, self._ring, tap.offer))
            systemd.notify("READY=1")
            self._loop(self._monitor)
            systemd.notify("STOPPING=1")

    def _loop(self, monitor: Monitor) -> None:
        ring, beat_s, shedding = self._ring, time.monotonic(), False
        overdue_s = beat_s + _FIRST_FRAME_S
        while not (self._stopping or ring.drained):
            frame = ring.get(timeout_s=0.1)
            self._turned_s = now_s = time.monotonic()
            if frame:
                # Skipping a window loses less than dropping a frame, which the filters need.
                behind = len(ring) > ring.capacity // 2
                if behind and not shedding:
                    log.warning("The pipeline is %d frames behind, and is skipping windows to catch up.", len(ring))
                shedding = behind or (shedding and len(ring) > 0)
                monitor.step(frame, shed=behind)
                overdue_s = time.monotonic() + _NO_FRAMES_S
            elif now_s > overdue_s or self._source.problem:
                monitor.fault(self._source.problem or "No frames are arriving.")
            if now_s >= beat_s:
                beat_s = max(beat_s + _HEARTBEAT_S, now_s + _HEARTBEAT_S / 2)
                monitor.heartbeat()
                # Only this loop feeds the watchdog. A missing camera is reported, as a restart would not cure it.
                systemd.notify("WATCHDOG=1", f"STATUS={monitor.state}")
        monitor.finish()

    def _send(self, message: Message) -> None:
        self._publisher.send(message)
        self._metrics.count(message)
        self._on_message(message)

    def _stop(self, *_: object) -> None:
        self._stopping = True

    def _health(self) -> dict[str, Any]:
        monitor: Monitor | None = getattr(self, "_monitor", None)
        state = monitor.state if monitor else "starting"
        turning = time.monotonic() - self._turned_s < _STUCK_S
        return {
            "healthy": turning and state not in ("starting", "camera_fault"),
            "state": state if turning else "stuck",
        }
