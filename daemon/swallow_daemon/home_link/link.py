"""A monitor's one home: the one that it is paired with, or else its own. A thread of its own looks after the link."""

import logging
import math
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from swallow_core.errors import UserError
from swallow_daemon.config import Config
from swallow_daemon.home_link.child import ChildHome
from swallow_daemon.home_link.command_server import CommandServer
from swallow_daemon.home_link.commands import Commands
from swallow_daemon.home_link.pairing import Endpoints, Link, Pairing, new_key_pair
from swallow_daemon.journal.keeper import Journal
from swallow_daemon.messages import Message
from swallow_daemon.outputs.sockets import EventSockets
from swallow_daemon.security.keys import HttpKeys
from swallow_daemon.site_config import SiteConfig

log = logging.getLogger(__name__)

_TURN_S = 0.25
_LOOK_EVERY_S = 2.0
_CLOSE_WITHIN_S = 4.0

_OwnHome = tuple[dict[str, object], str, HttpKeys | None]
"""What a child is started with. It is started again when any of it changes."""


class HomeLink:
    def __init__(self, journal: Journal, commands: Commands) -> None:
        self.state_dir = journal.path.parent
        self.child: ChildHome | None = None
        self.pairing: Pairing | None = None
        self.problem: str | None = None
        self.ready = threading.Event()
        """Set once the pairing has been looked for."""
        self._journal = journal
        self._commands = commands
        self._own_home: _OwnHome | None = None
        self._opened_for: Pairing | _OwnHome | None = None
        self._open = ExitStack()
        self._sockets: EventSockets | None = None
        self._sending = threading.Lock()
        self._closing = threading.Event()
        self._end_seq: int | None = None
        self._thread = threading.Thread(target=self._run, name="home", daemon=True)

    @property
    def records_failing(self) -> bool:
        return bool(self.child and self.child.problem)

    @property
    def silent_s(self) -> float | None:
        """None if there is no home."""
        return time.monotonic() - self._commands.heard_s if self._own_home or self.pairing else None

    @property
    def finishing(self) -> bool:
        return not self.ready.is_set() or bool(self.child and not self.child.finished)

    def configure(self, config: Config, http_keys: HttpKeys | None) -> None:
        site = _with_whole_paths(config.model_dump(include=set(SiteConfig.model_fields)))
        self._own_home = (site, config.device, http_keys) if config.care.enabled else None
        if not self._thread.ident:
            self._thread.start()

    def send(self, message: Message) -> None:
        with self._sending:
            if self._sockets:
                self._sockets.send(message)

    def finish(self, end_seq: int) -> None:
        self._end_seq = end_seq

    def close(self) -> None:
        self._closing.set()
        if self._thread.ident:
            self._thread.join(_CLOSE_WITHIN_S)

    def _run(self) -> None:
        looked_s = -math.inf
        while not self._closing.is_set():
            try:
                if time.monotonic() - looked_s >= _LOOK_EVERY_S:
                    looked_s = time.monotonic()
                    self._follow_the_pairing()
                    self._commands.outgoing.delete_old()
                    self._commands.set_up.recordings.delete_old()
                    self.problem = None
                if self.child:
                    if self._end_seq is not None:
                        self.child.finish(self._end_seq)
                    self.child.tend(_TURN_S)
                    continue
            except (UserError, OSError) as error:
                if str(error) != self.problem:
                    log.error("The home cannot reach this monitor: %s", error)
                self.problem = str(error)
            self.ready.set()
            self._closing.wait(_LOOK_EVERY_S)
        self._open.close()

    def _follow_the_pairing(self) -> None:
        self.pairing = Pairing.load(self.state_dir)
        wanted = self.pairing or self._own_home
        if wanted == self._opened_for:
            return
        self._open.close()
        self._opened_for = None
        if isinstance(wanted, Pairing):
            self._listen(wanted)
            log.info("Paired with the home at %s.", wanted.home_url)
        elif wanted:
            self._start_child(*wanted[:2])
        self._opened_for = wanted
        self.ready.set()

    def _start_child(self, config: dict[str, object], device: str) -> None:
        endpoints = Endpoints.private()
        our_public, our_secret = new_key_pair()
        its_public, its_secret = new_key_pair()
        self._listen(Link(endpoints=endpoints, secret_key=our_secret, peer_key=its_public))
        its_end = Link(endpoints=endpoints, secret_key=its_secret, peer_key=our_public)
        self.child = self._open.enter_context(closing(ChildHome(config, device, its_end)))
        self._open.callback(setattr, self, "child", None)

    def _listen(self, link: Link) -> None:
        endpoints = link.endpoints
        sockets = EventSockets(endpoints.messages, endpoints.replay, link.keys, self._journal, "the pairing's port")
        self._open.callback(sockets.close)
        self._open.callback(CommandServer(endpoints.commands, sockets, self._commands.table).close)
        self._open.callback(self._send_through, None)
        self._send_through(sockets)

    def _send_through(self, sockets: EventSockets | None) -> None:
        with self._sending:
            self._sockets = sockets


def _with_whole_paths(value: Any) -> Any:
    """As JSON can hold it, for a process with another working folder."""
    if isinstance(value, dict):
        return {name: _with_whole_paths(part) for name, part in value.items()}
    if isinstance(value, list):
        return [_with_whole_paths(part) for part in value]
    if isinstance(value, Path):
        return str(value.resolve())
    return value if isinstance(value, int | float | None) else str(value)
