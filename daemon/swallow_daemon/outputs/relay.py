"""Answering HTTP requests from code that blocks, a piece at a time, without holding up /metrics."""

import asyncio
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

from tornado.httputil import HTTPServerRequest
from tornado.iostream import StreamClosedError

from swallow_daemon.security.guard import Guarded, Refusal
from swallow_daemon.security.keys import HttpKeys

_THREADS, _MOST_WAITING = 8, 200


class Answer(NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    body: Generator[bytes, None, None]


Respond = Callable[[HTTPServerRequest], Answer]


class _Workers:
    def __init__(self, respond: Respond) -> None:
        self.respond = respond
        self.pool = ThreadPoolExecutor(_THREADS, "page")
        self.waiting = 0


class _Relay(Guarded):
    def initialize(self, workers: _Workers) -> None:
        self._workers = workers

    def authenticate(self, keys: HttpKeys) -> None:
        """Pages have a login of their own."""

    def compute_etag(self) -> None:
        """Nothing is cached."""

    async def get(self) -> None:
        workers = self._workers
        if workers.waiting >= _MOST_WAITING:
            raise Refusal(503, "Too many requests are waiting. Try again in a moment.")
        workers.waiting += 1
        try:
            await self._pass_on(await asyncio.wrap_future(workers.pool.submit(workers.respond, self.request)))
        finally:
            workers.waiting -= 1

    post = head = put = patch = delete = get

    async def _pass_on(self, answer: Answer) -> None:
        self.set_status(answer.status)
        for name, _ in answer.headers:
            self.clear_header(name)
        for name, value in answer.headers:
            self.add_header(name, value)
        pool = self._workers.pool
        with suppress(StreamClosedError):
            while piece := await asyncio.wrap_future(pool.submit(next, answer.body, b"")):
                if self.request.method != "HEAD":
                    self.write(piece)
                    await self.flush()
        answer.body.close()


def relay_routes(respond: Respond) -> list[Any]:
    """For every address that no earlier route takes."""
    return [(".*", _Relay, {"workers": _Workers(respond)})]
