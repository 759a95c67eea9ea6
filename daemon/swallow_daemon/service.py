"""A monitor's process: a source, a monitor and their sockets, and the loop that turns them."""

import logging
import math
import os
import resource
import signal
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

from swallow_core.errors import UserError
from swallow_core.frames import Frame
from swallow_daemon import state_folder
from swallow_daemon.capture.frame_ring import FrameRing
from swallow_daemon.capture.intake import Intake
from swallow_daemon.capture.live import Demand, LiveSource
from swallow_daemon.clock import STOPPED_S, Moment
from swallow_daemon.config import Config, load_config
from swallow_daemon.home_link.commands import Commands
from swallow_daemon.home_link.forwarding import Forwarder
from swallow_daemon.home_link.link import HomeLink
from swallow_daemon.journal.keeper import Journal
from swallow_daemon.journal.outbox import Outbox
from swallow_daemon.messages import REQUEST, Message
from swallow_daemon.monitor import Monitor, Run
from swallow_daemon.outputs import systemd
from swallow_daemon.outputs.http_server import HttpServer
from swallow_daemon.outputs.logs import logging_aside
from swallow_daemon.outputs.metrics import Metrics
from swallow_daemon.outputs.mqtt.bridge import Bridge
from swallow_daemon.outputs.probes import probe_routes
from swallow_daemon.outputs.relay import relay_routes
from swallow_daemon.outputs.sockets import EventSockets
from swallow_daemon.prepared import Prepared

log = logging.getLogger(__name__)

_HEARTBEAT_S = 1.0
_IDLE_TURN_S = 0.25
_STUCK_S = 5.0
_FINISH_WITHIN_S = 12.0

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
    _prepared: Prepared
    _monitor: Monitor

    def __init__(self, config: Config, on_message: Callable[[Message], object], path: Path | None = None) -> None:
        """`path` is what SIGHUP reads again."""
        self._config = config
        self._on_message = on_message
        self._path = path
        self._sockets = _Slot(EventSockets)
        self._http = _Slot(HttpServer)
        self._intake = _Slot(Intake)
        self._bridge = _Slot(Bridge)
        self._metrics = Metrics()
        self._ring: FrameRing | None = None
        self._started = self._stopping = self._reload_asked = self._reloading = False
        self._reloaded: SimpleQueue[Prepared | Exception] = SimpleQueue()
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
            self._run = Run(self._journal.clock)
            self._outbox = stack.enter_context(closing(Outbox(self._journal, self._send, self._wake)))
            self._commands = Commands(self._journal, self._outbox, self._run, self._wake)
            self._home = stack.enter_context(closing(HomeLink(self._journal, self._commands)))
            self._routes = probe_routes(self._metrics.registry, self._health)
            self._routes += relay_routes(Forwarder(self._home, self._health).respond)
            prepared = Prepared.first(config, source)
            # Until here a signal ends the process at once, even in the middle of building an engine.
            for number in (signal.SIGTERM, signal.SIGINT):
                stack.callback(signal.signal, number, signal.signal(number, self._stop))
            for slot in (self._sockets, self._http, self._bridge, self._intake):
                stack.callback(slot.close)
            self._apply_config(prepared)
            stack.callback(self._outbox.flush)
            systemd.notify("READY=1")
            self._loop()
            self._store(self._monitor.finish())
            if not self._stopping:
                self._end_the_stream()
            systemd.notify("STOPPING=1")

    def _apply_config(self, prepared: Prepared) -> None:
        config = prepared.config
        self._sockets.open(config.events.endpoint, config.events.replay_endpoint, prepared.curve_keys, self._journal)
        self._http.open(config.http.listen, prepared.http_keys, self._routes)
        # Nothing below can fail, so a configuration that is refused leaves the monitor as it was.
        self._bridge.open(prepared.broker, config.device, self._journal)
        self._journal.retention_days = config.retention_days
        if not self._started or _identity(prepared) != _identity(self._prepared):
            self._start_monitor(prepared)
        self._prepared = self._commands.set_up.prepared = prepared
        self._started = True
        self._home.configure(config, prepared.http_keys)
        sockets, url = self._sockets.part, self._http.part.url
        log.info("%s, reading %s input.", prepared.engine, prepared.source.input)
        log.info("Events on %s, replay on %s, metrics at %s/metrics", sockets.endpoint, sockets.replay_endpoint, url)
        if config.care.enabled:
            log.info("The page is at %s/", url)
        self._intake.open(prepared.source, config.buffer_frames, self._config.state_dir)
        self._ring = self._intake.part.ring
        self._metrics.watch(self._monitor, self._intake.part, self._outbox, sockets, self._home, self._bridge.part)

    def _start_monitor(self, prepared: Prepared) -> None:
        last_status = self._journal.last_run_status
        if self._started:
            self._store(self._monitor.finish())
            self._outbox.flush()
            last_status = self._monitor.status()
        self._monitor = Monitor(
            prepared.engine,
            prepared.passes,
            device=prepared.config.device,
            source=prepared.source.input,
            run=self._run,
            stopwatch=self._metrics.stopwatch,
        )
        self._commands.attach(self._monitor, prepared.source.simulated_person)
        self._store(self._monitor.start(last_status))

    def _loop(self) -> None:
        """Nothing here waits for a disk, the network or the home."""
        clock = self._journal.clock
        turned_s = clock.now().clock_s
        tick_s = -math.inf
        while not (self._stopping or self._intake.part.ring.drained):
            frame = self._intake.part.ring.get(timeout_s=_IDLE_TURN_S)
            self._turned_s = time.monotonic()
            now = clock.now()
            if (away_s := now.clock_s - turned_s) > STOPPED_S:
                self._store(self._monitor.interrupted(since=Moment(now.wall_s - away_s, turned_s)))
            turned_s = now.clock_s
            self._store(self._step(frame))
            if now.clock_s >= tick_s:
                tick_s = max(tick_s + _HEARTBEAT_S, now.clock_s + _HEARTBEAT_S / 2)
                self._tick()
            self._commands.carry_out()
            self._outbox.deliver()
            self._go_on_reloading()

    def _step(self, frame: Frame | None) -> list[Message]:
        monitor, intake = self._monitor, self._intake.part
        if not frame:
            if problem := intake.problem:
                return monitor.fault(problem)
            return monitor.frame_overdue() if intake.overdue else []
        # Skipping a window loses less than dropping a frame, which the filters need.
        messages = monitor.step(frame, shed=len(intake.ring) > intake.ring.capacity // 2)
        # A volunteer's recording keeps every frame, and an observer's marks are timed by the latest.
        demand = Demand() if self._commands.set_up.recording_now else monitor.demand
        intake.report(demand, bad_frame=monitor.checked.delivery.bad_frame)
        self._commands.on_frame(frame, messages)
        return messages

    def _tick(self) -> None:
        monitor = self._monitor
        if step_s := self._journal.clock.step_s():
            log.warning("The wall clock was stepped by %.0f s. Order and durations do not depend on it.", step_s)
            self._metrics.clock_steps.inc()
            self._store([monitor.status() | {"clock_step_s": round(step_s, 3)}])
        self._store(monitor.tick())
        while requests := self._bridge.part.requests:
            request = requests.popleft()
            self._store([monitor.message(REQUEST, alert=request.alert, by=f"{request.by} (MQTT)", done=request.done)])
        self._outbox.beat(monitor.status())
        if self._commands.open_alerts is not None:
            self._bridge.part.show_alerts(self._commands.open_alerts)
        # Only this loop feeds the watchdog. A missing camera is reported, as a restart would not cure it.
        systemd.notify("WATCHDOG=1", f"STATUS={monitor.state}. {self._journal.problem or ''}".strip())

    def _end_the_stream(self) -> None:
        """No more frames will come. The monitor's own home gets time to end the meal and publish it."""
        self._store([self._monitor.status() | {"ended": True}])
        self._outbox.flush()
        self._home.finish(self._outbox.last_seq)
        deadline_s = time.monotonic() + _FINISH_WITHIN_S
        while self._home.finishing and not self._stopping and time.monotonic() < deadline_s:
            # A home that has only just connected learns from this what it has missed.
            position = {"journal": self._outbox.journal_id, "last_seq": self._outbox.last_seq}
            self._home.send(self._monitor.status() | position)
            self._commands.carry_out()
            self._outbox.deliver()
            time.sleep(0.05)

    def _go_on_reloading(self) -> None:
        """A new engine may take minutes to build, so monitoring goes on while a thread prepares it."""
        model_changed = self._commands.set_up.model_changed
        if (self._reload_asked or model_changed.is_set()) and not self._reloading:
            model_changed.clear()
            read_again, self._reload_asked = self._reload_asked, False
            self._reloading = True
            threading.Thread(target=self._prepare, args=[read_again], name="reload", daemon=True).start()
        if self._reloaded.empty():
            return
        outcome, self._reloading = self._reloaded.get(), False
        if isinstance(outcome, Prepared):
            try:
                self._apply_config(outcome)
                log.info("Reloaded %s.", self._path or "the model")
            except UserError as error:
                outcome = error
                self._apply_config(self._prepared)
        if isinstance(outcome, Exception):
            log.error("Not reloaded, so the old settings stand: %s", outcome)
        self._metrics.reload_failed.set(isinstance(outcome, Exception))

    def _prepare(self, read_again: bool) -> None:
        try:
            config = load_config(self._path) if read_again else self._prepared.config
            self._reloaded.put(self._prepared.changed_to(config))
        except Exception as error:  # Whatever it is, it must not end the monitoring.
            self._reloaded.put(error)

    def _store(self, messages: list[Message]) -> None:
        for message in messages:
            self._outbox.store(message)

    def _send(self, message: Message) -> None:
        self._sockets.part.send(message)
        self._home.send(message)
        self._bridge.part.hear(message)
        self._metrics.count(message)
        self._on_message(message)

    def _wake(self) -> None:
        if self._ring is not None:
            self._ring.wake()

    def _stop(self, *_: object) -> None:
        self._stopping = True

    def _ask_to_reload(self, *_: object) -> None:
        self._reload_asked = True

    def _health(self) -> dict[str, Any]:
        state = self._monitor.state if self._started else "starting"
        turning = time.monotonic() - self._turned_s < _STUCK_S
        return {
            "healthy": turning and state not in ("starting", "camera_fault"),
            "state": state if turning else "stuck",
        }


def _identity(prepared: Prepared) -> tuple[object, ...]:
    """What a monitor is made from. It is made anew when any of it changes."""
    return prepared.engine, prepared.source, prepared.config.device
