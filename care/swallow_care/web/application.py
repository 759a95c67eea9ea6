"""Django behind the HTTP server."""

from collections.abc import Generator
from contextlib import closing
from typing import Any

from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from tornado.httputil import HTTPServerRequest
from tornado.wsgi import WSGIContainer

from swallow_care.web.request import HomeView, Request
from swallow_daemon.outputs.relay import Answer
from swallow_daemon.security.addresses import host_and_port
from swallow_daemon.security.keys import HttpKeys
from swallow_daemon.site_config import SiteConfig


class _Handler(WSGIHandler):
    request_class = Request


class Application:
    def __init__(self, home: HomeView) -> None:
        self.home = home
        self._handler = _Handler()
        self._container = WSGIContainer(self._handler)

    def configure(self, config: SiteConfig) -> HttpKeys | None:
        self.home.keys = keys = HttpKeys.load(config.http.keys) if config.http.keys else None
        # Cookies do not tell ports apart, and one machine may serve several homes.
        name = f"swallowd-{host_and_port(config.http.listen)[1]}"
        settings.SESSION_COOKIE_NAME = f"__Host-{name}" if keys else name
        settings.SESSION_COOKIE_SECURE = bool(keys)
        return keys

    def respond(self, request: HTTPServerRequest) -> Answer:
        started: list[Any] = []
        environ = self._container.environ(request) | {Request.HOME: self.home}
        response = self._handler(environ, lambda *arguments: started.extend(arguments))  # type: ignore[arg-type]
        if not response.streaming:
            response.close()  # In this thread, whose connection to the database that closes.

        def body() -> Generator[bytes, None, None]:
            with closing(response):
                yield from filter(None, response)

        return Answer(response.status_code, [(name, value.strip()) for name, value in started[1]], body())
