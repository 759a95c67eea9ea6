"""The home's process: the recorder, the hourly upkeep, and the HTTP server."""

import gc
import logging
import math
import os
import resource
import signal
import socket
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from django.db import connection

from swallow_care.commissioning.service import Commissioning
from swallow_care.metrics import Metrics
from swallow_care.monitors.recorder import Recorder
from swallow_care.notifications.notifier import Notifier
from swallow_care.records import accounts, database, upkeep
from swallow_care.web.application import Application
from swallow_care.web.request import HomeView
from swallow_core.config_file import read_config
from swallow_core.errors import UserError
from swallow_daemon import state_folder
from swallow_daemon.clock import DAY_S
from swallow_daemon.home_link.pairing import Link
from swallow_daemon.outputs import systemd
from swallow_daemon.outputs.http_server import HttpServer
from swallow_daemon.outputs.logs import logging_aside
from swallow_daemon.outputs.probes import probe_routes
from swallow_daemon.outputs.relay import relay_routes
from swallow_daemon.site_config import SiteConfig

log = logging.getLogger(__name__)

_CATCHES_UP_WITHIN_S = 120.0
_TURN_S = 0.25


class Home:
    def __init__(self, config: SiteConfig, own: tuple[str, Link] | None = None) -> None:
        os.umask(0o077)
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
        self.stopping = threading.Event()
        self.recorder = Recorder(config, own)
        notifier = Notifier(self.recorder, self.stopping)
        commissioning = Commissioning(self.recorder, self.stopping, lone=own is not None)
        self._application = Application(HomeView(self.recorder, own is not None, notifier, commissioning))
        self._routes = probe_routes(Metrics(self.recorder, notifier).registry, self._health)
        self._routes += relay_routes(self._application.respond)
        self._http: HttpServer | None = None
        gc.freeze()  # A page that makes many objects would otherwise wait while all of Django is searched for garbage.
        threading.Thread(target=self._keep_up, name="upkeep", daemon=True).start()

    def serve(self, config: SiteConfig, listener: socket.socket | None = None) -> str:
        """Returns the page's address. Call it again for a new configuration."""
        keys = self._application.configure(config)
        if self._http:
            self._http.close()
            self._http = None
        self._http = HttpServer(listener or config.http.listen, keys, self._routes)
        self.recorder.config = config
        return self._http.url

    def close(self) -> None:
        self.stopping.set()
        if self._http:
            self._http.close()
        self.recorder.close()

    def _health(self) -> dict[str, Any]:
        problem = self.recorder.problem
        return {"healthy": self.recorder.ready.is_set() and not problem, "problem": problem}

    def _keep_up(self) -> None:
        checked_s = -math.inf
        while self.recorder.ready.wait() and not self.stopping.is_set():
            wait_s = upkeep.EVERY_S
            try:
                if not accounts.has_manager():
                    log.warning("Nobody can log in yet. `swallowd setup-code` prints the code for the first manager.")
                # Trends are judged once the meals that the home has missed are in.
                deadline_s = time.monotonic() + _CATCHES_UP_WITHIN_S
                while self.recorder.catching_up and time.monotonic() < deadline_s:
                    time.sleep(_TURN_S)
                if time.monotonic() - checked_s > DAY_S:
                    checked_s = time.monotonic()
                    if database.damage(self.recorder.config.state_dir):
                        self.recorder.check_for_damage()
                        self.stopping.wait(5)
                upkeep.keep_up(self.recorder.config, time.time())
            except Exception as error:  # It is tried again, and recording goes on meanwhile.
                log.error("The hourly upkeep failed: %r", error)
                wait_s = 60
            connection.close()
            self.stopping.wait(wait_s)


def run(config: SiteConfig, path: Path | None) -> None:
    """`swallowd home`, until SIGTERM or SIGINT arrives. `path` is what SIGHUP reads again."""
    if not config.care.enabled:
        raise UserError("care.enabled is for a monitor. A home cannot do without it.")
    reload_asked = threading.Event()
    with ExitStack() as stack:
        stack.enter_context(state_folder.claimed(config.state_dir))
        stack.enter_context(logging_aside())
        home = stack.enter_context(closing(Home(config)))
        for number, event in (
            (signal.SIGTERM, home.stopping),
            (signal.SIGINT, home.stopping),
            (signal.SIGHUP, reload_asked),
        ):
            stack.callback(signal.signal, number, signal.signal(number, lambda *_, event=event: event.set()))
        url = home.serve(config)
        home.recorder.tried.wait()
        log.info("The home's page is at %s/, and its metrics at %s/metrics", url, url)
        systemd.notify("READY=1")
        while not home.stopping.is_set():
            time.sleep(_TURN_S)
            systemd.notify("WATCHDOG=1", f"STATUS={home.recorder.problem or 'Recording.'}")
            if reload_asked.is_set():
                reload_asked.clear()
                _reload(home, path)
        systemd.notify("STOPPING=1")


def _reload(home: Home, path: Path | None) -> None:
    old = home.recorder.config
    try:
        config = read_config(path, SiteConfig)
        if config.state_dir.resolve() != old.state_dir.resolve():
            raise UserError("state_dir can only be changed by a restart.")
        log.info("Reloaded %s. The page is at %s/", path, home.serve(config))
    except (UserError, OSError) as error:
        log.error("Not reloaded, so the old settings stand: %s", error)
        home.serve(old)
