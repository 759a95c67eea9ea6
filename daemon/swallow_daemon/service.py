"""The daemon: a source, a monitor and their sockets, and the loop that turns them."""

import logging
import math
import os
import resource
import signal
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

from swallow_core.errors import UserError
from swallow_daemon import state_folder, systemd
from swallow_daemon.care.room import Room
from swallow_daemon.clock import Moment
from swallow_daemon.config import Config, load_config
from swallow_daemon.frame_ring import FrameRing
from swallow_daemon.intake import Intake
from swallow_daemon.journal.keeper import Journal
from swallow_daemon.journal.outbox import JournalOutbox
from swallow_daemon.logs import logging_aside
from swallow_daemon.messages import Message
from swallow_daemon.metrics import Metrics
from swallow_daemon.monitor import Monitor
from swallow_daemon.mqtt.bridge import Bridge
from swallow_daemon.plan import Plan
from swallow_daemon.sockets import EventSockets
from swallow_daemon.sources.live import LiveSource
from swallow_daemon.web.probes import probe_routes
from swallow_daemon.web.routes import page_routes
from swallow_daemon.web.server import HttpServer

log = logging.getLogger(__name__)

_HEARTBEAT_S = 1.0
_STUCK_S = 5.0
_INTERRUPTED_S = 1.0  # The loop turns at least ten times in this.

_Part = TypeVar("_Part", EventSockets, HttpServer, Intake, Bridge)


class _Slot(Generic[_Part]):
    """Holds a part, and opens it anew only when what it was opened with changes."""

    def __init__(self, kind: type[_Part]) -> None:
        self._kind: Callable[..., _Part] = kind
        self._opened_with: tuple[Any, ...] | None = None

    def open(self, *arguments: Any) -> None:
        if arguments != self._opened_with:
            self.close()
            self.part: _Part = self._kind(*arguments)
            self._opened_with = arguments

    def close(self) -> None:
        if self._opened_with:
            self._opened_with = None
            self.part.close()


class Service:
    room: Room
    _plan: Plan

    def __init__(
        self,
        config: Config,
        on_message: Callable[[Message], object],
        path: Path | None = None,
        on_ready: Callable[["Service"], object] = lambda service: None,
    ) -> None:
        """`path` is what SIGHUP reads again."""
        self._config, self._on_message, self._path, self._on_ready = config, on_message, path, on_ready
        self._sockets, self._http, self._intake = _Slot(EventSockets), _Slot(HttpServer), _Slot(Intake)
        self._metrics = Metrics()
        self._bridge = _Slot(Bridge)
        self._monitor: Monitor | None = None
        self._ring: FrameRing | None = None
        self._stopping = self._reload_asked = self._reloading = False
        self._reloaded: SimpleQueue[Plan | Exception] = SimpleQueue()
        self._turned_s = time.monotonic()

    def run(self, source: LiveSource | None = None) -> None:
        """Until the source ends, or SIGTERM or SIGINT arrives. Without a `source`, the configuration's is opened."""
        config = self._config
        os.umask(0o077)
        # Subscribers must not use up the descriptors that the journal and the camera need.
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
        with ExitStack() as stack:
            if self._path:
                stack.callback(signal.signal, signal.SIGHUP, signal.signal(signal.SIGHUP, self._ask_to_reload))
            stack.enter_context(state_folder.claimed(config.state_dir))
            stack.enter_context(logging_aside())
            self._journal = Journal(config.state_dir, config.retention_days)
            self._outbox = JournalOutbox(self._journal, self._send, self._stored_late, self._wake)
            stack.callback(self._outbox.close)
            self.room = Room(config, self._journal.clock)
            stack.callback(self.room.ledger.close)
            self._routes = probe_routes(self._metrics.registry, self._health) + page_routes(self.room)
            plan = Plan.first(config, source)
            # Until here a signal ends the process at once, even in the middle of building an engine.
            for number in (signal.SIGTERM, signal.SIGINT):
                stack.callback(signal.signal, number, signal.signal(number, self._stop))
            for slot in (self._sockets, self._http, self._bridge, self._intake):
                stack.callback(slot.close)
            self._follow(plan)
            stack.callback(self._outbox.flush)
            stack.callback(self.room.close)
            self._on_ready(self)
            systemd.notify("READY=1")
            self._loop()
            systemd.notify("STOPPING=1")

    @property
    def url(self) -> str:
        return self._http.part.url

    def _follow(self, plan: Plan) -> None:
        config, last = plan.config, self._plan if self._monitor else None
        self._sockets.open(config.events, plan.curve_keys, self._journal)
        self._http.open(config.http.listen, plan.http_keys, self._routes)
        # Nothing below can fail, so a plan that is refused leaves the monitor as it was.
        self._bridge.open(plan.broker, config.device, self._journal)
        sockets, self._plan, self.room.config = self._sockets.part, plan, config
        self._journal.retention_days = config.retention_days
        log.info("%s, reading %s input.", plan.engine, plan.source.input)
        log.info(
            "Events on %s, replay on %s, metrics at %s/metrics",
            *(sockets.endpoint, sockets.replay_endpoint, self._http.part.url),
        )
        log.info("The page is at %s/", self.url)
        if not last or (last.engine, last.source, last.config.device) != (plan.engine, plan.source, config.device):
            if self._monitor:
                self._monitor.finish()
                self._outbox.flush()
            self._monitor = Monitor(
                plan.engine,
                self._outbox,
                device=config.device,
                source=plan.source.input,
                stopwatch=self._metrics.stopwatch,
                on_window=self.room.window,
            )
            self.room.attach(self._monitor, plan.source.simulated_person)
        assert self._monitor
        self._intake.open(plan.source, config.buffer_frames, self._config.state_dir)
        self._ring = self._intake.part.ring
        self._metrics.watch(self._monitor, self._intake.part, self._outbox, sockets, self.room, self._bridge.part)

    def _loop(self) -> None:
        """Nothing here waits for a disk, a lock or the network."""
        clock = self._journal.clock
        turned_s, beat_s = clock.now().clock_s, -math.inf
        while (monitor := self._monitor) and not (self._stopping or (intake := self._intake.part).ring.drained):
            frame = intake.ring.get(timeout_s=0.1)
            self._turned_s, now = time.monotonic(), clock.now()
            if (away_s := now.clock_s - turned_s) > _INTERRUPTED_S:
                monitor.interrupted(since=Moment(now.wall_s - away_s, turned_s))
            turned_s = now.clock_s
            if frame:
                self.room.see(frame)
                # Skipping a window loses less than dropping a frame, which the filters need.
                monitor.step(frame, shed=len(intake.ring) > intake.ring.capacity // 2)
                intake.report(dozing=monitor.dozing, bad_frame=monitor.checked.delivery.bad_frame)
            elif problem := intake.problem:
                monitor.fault(problem)
            elif intake.overdue:
                monitor.frame_overdue()
            if now.clock_s >= beat_s:
                beat_s = max(beat_s + _HEARTBEAT_S, now.clock_s + _HEARTBEAT_S / 2)
                self._beat(monitor)
            self.room.carry_out_orders()
            self._outbox.deliver()
            self._go_on_reloading()
        assert monitor
        monitor.finish()

    def _beat(self, monitor: Monitor) -> None:
        if step_s := self._journal.clock.step_s():
            log.warning("The wall clock was stepped by %.0f s. Order and durations do not depend on it.", step_s)
            self._metrics.clock_steps.inc()
            monitor.clock_stepped(step_s)
            self.room.clock_stepped(step_s)
        monitor.heartbeat()
        self.room.beat()
        if (open_alerts := self.room.books.open_alerts) is not None:
            self._bridge.part.show_alerts(open_alerts.values())
        # Only this loop feeds the watchdog. A missing camera is reported, as a restart would not cure it.
        systemd.notify("WATCHDOG=1", f"STATUS={monitor.state}. {self._journal.problem or ''}".strip())

    def _go_on_reloading(self) -> None:
        """A new engine may take minutes to build, so monitoring goes on while a thread prepares it."""
        if self._reload_asked and not self._reloading:
            self._reload_asked, self._reloading = False, True
            threading.Thread(target=self._prepare, name="reload", daemon=True).start()
        if self._reloaded.empty():
            return
        outcome, self._reloading = self._reloaded.get(), False
        if isinstance(outcome, Plan):
            try:
                self._follow(outcome)
                log.info("Reloaded %s.", self._path)
            except UserError as error:
                outcome = error
                self._follow(self._plan)
        if isinstance(outcome, Exception):
            log.error("Not reloaded, so the old settings stand: %s", outcome)
        self._metrics.reload_failed.set(isinstance(outcome, Exception))

    def _prepare(self) -> None:
        try:
            self._reloaded.put(self._plan.changed_to(load_config(self._path)))
        except Exception as error:  # Whatever it is, it must not end the monitoring.
            self._reloaded.put(error)

    def _send(self, message: Message) -> None:
        self._sockets.part.send(message)
        self._bridge.part.hear(message)
        self.room.hear(message)
        self._metrics.count(message)
        self._on_message(message)

    def _stored_late(self, message: Message) -> None:
        self.room.stored_late(message)

    def _wake(self) -> None:
        if self._ring is not None:
            self._ring.wake()

    def _stop(self, *_: object) -> None:
        self._stopping = True

    def _ask_to_reload(self, *_: object) -> None:
        self._reload_asked = True

    def _health(self) -> dict[str, Any]:
        state = self._monitor.state if self._monitor else "starting"
        turning = time.monotonic() - self._turned_s < _STUCK_S
        return {
            "healthy": turning and state not in ("starting", "camera_fault"),
            "state": state if turning else "stuck",
        }
