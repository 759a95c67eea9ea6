"""The home that a lone monitor runs for itself, as a child process."""

import logging
import os
import select
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress

from swallow_daemon.home_link.pairing import Link
from swallow_daemon.home_link.protocol import ChildStart

log = logging.getLogger(__name__)

_SILENT_S = 4.0
_STOP_WITHIN_S = 2.0


class ChildHome:
    """It writes a line each second, which is empty unless something is wrong. One that dies or hangs is replaced."""

    command: Sequence[str] = (sys.executable, "-m", "swallow_care")
    hung_after_s = 30.0
    retry_after_s = 2.0

    def __init__(self, config: dict[str, object], device: str, link: Link) -> None:
        # The socket outlives each child, so that a request waits for one that is starting.
        self._listener = socket.socket(socket.AF_UNIX)
        self.address = f"\0swallowd-{uuid.uuid4().hex}-page"
        self._listener.bind(self.address)
        self._listener.listen(128)
        self._start = ChildStart(config=config, device=device, link=link, listener=self._listener.fileno())
        self._process: subprocess.Popen[bytes] | None = None
        self._heard_s = time.monotonic()
        self._has_spoken = self._has_died = False
        self._said = b""
        self._end_seq: int | None = None
        self.finished = False

    @property
    def problem(self) -> str | None:
        """Why the care records cannot be used or stored."""
        return self._said.decode(errors="replace") or (None if self.reachable else "The care service is not running.")

    @property
    def reachable(self) -> bool:
        if self._has_spoken:
            return time.monotonic() - self._heard_s < _SILENT_S
        return not self._has_died

    def finish(self, end_seq: int) -> None:
        """Ask it to exit once it has dealt with the messages up to this one."""
        self._end_seq = end_seq

    def tend(self, seconds: float) -> None:
        """Call it again and again. It takes up to this long."""
        if self.finished or (
            not self._process and time.monotonic() - self._heard_s < self.retry_after_s * self._has_died
        ):
            time.sleep(seconds)
            return
        process = self._process = self._process or self._spawn()
        assert process.stdout
        if self._end_seq is not None:
            self._tell(str(self._end_seq))
        if select.select([process.stdout], [], [], seconds)[0]:
            if lines := os.read(process.stdout.fileno(), 1 << 16).splitlines():
                self._said, self._heard_s, self._has_spoken = lines[-1], time.monotonic(), True
            else:
                self._replace("has stopped")
        elif time.monotonic() - self._heard_s > self.hung_after_s:
            self._replace("has hung")

    def close(self) -> None:
        self._end()
        self._listener.close()

    def _spawn(self) -> "subprocess.Popen[bytes]":
        self._heard_s = time.monotonic()
        self._process = subprocess.Popen(
            self.command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            pass_fds=[self._listener.fileno()],
            env={name: value for name, value in os.environ.items() if name != "NOTIFY_SOCKET"},
            cwd="/",  # Python would look for modules in the present folder.
            start_new_session=True,
        )
        self._tell(self._start.model_dump_json())
        return self._process

    def _tell(self, line: str) -> None:
        assert self._process
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(line.encode() + b"\n")

    def _replace(self, what: str) -> None:
        self._end()
        self._has_spoken, self._has_died, self._heard_s = False, True, time.monotonic()
        self.finished = self._end_seq is not None
        if not self.finished:
            log.error("The care service %s, and is started again. Monitoring goes on.", what)

    def _end(self) -> None:
        if process := self._process:
            self._process = None
            with process:
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_STOP_WITHIN_S)
                process.kill()
