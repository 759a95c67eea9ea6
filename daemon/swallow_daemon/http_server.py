"""/metrics and /healthz."""

import json
import socket
import threading
from collections.abc import Callable, Iterable
from socketserver import TCPServer
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler

from prometheus_client import CollectorRegistry, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from swallow_core.errors import UserError
from swallow_daemon.config import host_and_port

Health = Callable[[], dict[str, Any]]
"""Has at least `healthy`."""


class _Handler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, format: str, *args: Any) -> None:
        """A line for each scrape would bury the log."""


class _Server(ThreadingWSGIServer):
    def __init__(self, host: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)

    def server_bind(self) -> None:
        # The standard one looks up the address's name, which may ask the network.
        TCPServer.server_bind(self)
        self.server_name, self.server_port = self.socket.getsockname()[:2]
        self.setup_environ()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that hangs up or stays silent is not worth a traceback."""


class HttpServer:
    def __init__(self, listen: str, registry: CollectorRegistry, health: Health) -> None:
        try:
            self._server = _Server(*host_and_port(listen))
        except OSError as error:
            raise UserError(f"Cannot listen on {listen}: {error.strerror}. Change http.listen.") from None
        self.url = f"http://{listen.rpartition(':')[0]}:{self._server.server_port}"
        self._metrics, self._health = make_wsgi_app(registry), health
        self._server.set_app(self._route)
        threading.Thread(target=self._server.serve_forever, args=(0.2,), name="http", daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def _route(self, request: dict[str, Any], respond: Any) -> Iterable[bytes]:
        status, body = "404 Not Found", {"error": "There are /metrics and /healthz."}
        if not _names_loopback(request.get("HTTP_HOST", "localhost")):
            status, body = "403 Forbidden", {"error": "Ask for localhost or a loopback address."}
        elif request["PATH_INFO"] == "/metrics":
            return list(self._metrics(request, respond))
        elif request["PATH_INFO"] == "/healthz":
            body = self._health()
            status = "200 OK" if body["healthy"] else "503 Service Unavailable"
        respond(status, [("Content-Type", "application/json")])
        return [json.dumps(body).encode()]


def _names_loopback(host: str) -> bool:
    """A web site can point its own name at 127.0.0.1, and so read from here through a local browser."""
    try:
        host_and_port(host if host.rpartition(":")[2].isdecimal() else f"{host}:80")
    except ValueError:
        return False
    return True
