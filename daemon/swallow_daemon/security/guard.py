"""Who may ask, and how often. Every handler starts from `Guarded`."""

import hmac
from functools import lru_cache
from typing import Any

from tornado.web import HTTPError, RequestHandler

from swallow_daemon.security.addresses import is_local
from swallow_daemon.security.keys import HttpKeys
from swallow_daemon.security.token_bucket import TokenBucket

_REQUESTS_PER_S, _BURST = 100, 300
_CLIENTS_REMEMBERED = 1024


class Gate:
    def __init__(self, keys: HttpKeys | None) -> None:
        self.keys = keys
        # Each address has its own, so that a stranger's flood does not shut staff out.
        self.bucket = lru_cache(_CLIENTS_REMEMBERED)(lambda address: TokenBucket(_REQUESTS_PER_S, _BURST))


class Refusal(HTTPError):
    """With words for whoever asked."""

    def __init__(self, status: int, text: str) -> None:
        super().__init__(status)
        self.text = text


class Guarded(RequestHandler):
    @property
    def gate(self) -> Gate:
        gate: Gate = self.settings["gate"]
        return gate

    def set_default_headers(self) -> None:
        self.clear_header("Server")
        self.set_header("Cache-Control", "no-store")
        self.set_header("X-Content-Type-Options", "nosniff")

    def prepare(self) -> None:
        bucket = self.gate.bucket(self.request.remote_ip)
        if bucket.wait_s():
            raise Refusal(429, f"The limit is {_REQUESTS_PER_S} requests a second.")
        bucket.spend()
        if self.gate.keys:
            self.authenticate(self.gate.keys)
        elif not _names_loopback(self.request.host_name):
            raise Refusal(403, "Ask for localhost or a loopback address.")

    def authenticate(self, keys: HttpKeys) -> None:
        given = self.request.headers.get("Authorization", "")
        if not hmac.compare_digest(given.encode(), f"Bearer {keys.token}".encode()):
            raise Refusal(401, "Send the token from the keys folder, as `Authorization: Bearer TOKEN`.")

    def write_error(self, status_code: int, **kwargs: Any) -> None:
        if status_code == 401:
            self.set_header("WWW-Authenticate", "Bearer")
        error = kwargs.get("exc_info", [None] * 3)[1]
        self.finish({"error": error.text if isinstance(error, Refusal) else self._reason})


def _names_loopback(host: str) -> bool:
    """A web site can point its own name at 127.0.0.1, and so read from here through a local browser."""
    try:
        return is_local(f"{host}:80")
    except ValueError:
        return False
