"""Writing the log from a thread of its own, since a stalled disk stalls whoever reads our stderr."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from logging.handlers import QueueHandler
from queue import Full, Queue

_MOST_WAITING = 10_000
_CLOSE_WITHIN_S = 1.0


class _DroppingHandler(QueueHandler):
    def enqueue(self, record: logging.LogRecord) -> None:
        with suppress(Full):
            super().enqueue(record)


@contextmanager
def logging_aside() -> Iterator[None]:
    root, records = logging.getLogger(), Queue[logging.LogRecord | None](_MOST_WAITING)
    handlers = root.handlers

    def write() -> None:
        while record := records.get():
            for handler in handlers:
                handler.handle(record)

    # The standard QueueListener would wait for a stalled disk for ever when it is stopped.
    thread = threading.Thread(target=write, name="log", daemon=True)
    thread.start()
    root.handlers = [_DroppingHandler(records)]
    try:
        yield
    finally:
        root.handlers = handlers
        with suppress(Full):
            records.put_nowait(None)
        thread.join(_CLOSE_WITHIN_S)
