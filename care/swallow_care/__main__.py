"""The home that a lone monitor starts for itself. `swallow_daemon.home_link.child` is the other end."""

import logging
import os
import select
import signal
import socket
import sys
import time
from contextlib import closing

from swallow_care.records.database import set_up_django
from swallow_daemon.home_link.protocol import ChildStart
from swallow_daemon.outputs.logs import logging_aside
from swallow_daemon.site_config import SiteConfig

_NICENESS = 5  # The frames come first.


def main() -> None:
    os.nice(_NICENESS)
    logging.basicConfig(format="%(message)s")
    start = ChildStart.model_validate_json(_line())
    config = SiteConfig.model_validate(start.config)
    set_up_django()
    from swallow_care.service import Home

    with logging_aside(), closing(Home(config, (start.device, start.link))) as home:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        home.serve(config, socket.socket(fileno=start.listener))
        end_seq = None
        while True:
            problem = home.recorder.problem
            if end_seq is not None and (problem or home.recorder.finished_with(end_seq)):
                return
            os.write(sys.stdout.fileno(), f"{' '.join((problem or '').split())}\n".encode())
            if select.select([sys.stdin], [], [], 1)[0]:
                if not (line := _line()):
                    return  # The monitor has gone.
                end_seq = int(line)
                time.sleep(0.05)


def _line() -> bytes:
    """Unbuffered, so that `select` knows whether there is more."""
    line = b""
    while not line.endswith(b"\n") and (byte := os.read(sys.stdin.fileno(), 1)):
        line += byte
    return line


if __name__ == "__main__":
    try:
        main()
    except BrokenPipeError:
        sys.exit()
