"""Passing the page's requests on to a monitor's own home, and answering them when there is none."""

import html
import http.client
import socket
from collections.abc import Generator
from contextlib import closing, suppress

from tornado.httputil import HTTPServerRequest

from swallow_daemon.home_link.link import HomeLink
from swallow_daemon.outputs.probes import Health
from swallow_daemon.outputs.relay import Answer

_PATIENCE_S = {"GET": 20, "POST": 300}  # An export or an erasure may take minutes.
_NOT_PASSED_ON = {"connection", "content-length", "date", "expect", "transfer-encoding", "upgrade"}
_SET_HERE = {"x-forwarded-for", "x-forwarded-proto", "x-real-ip", "x-scheme"}


class Forwarder:
    def __init__(self, home: HomeLink, health: Health) -> None:
        self._home = home
        self._health = health

    def respond(self, request: HTTPServerRequest) -> Answer:
        home = self._home
        home.ready.wait(_PATIENCE_S["GET"])
        if child := home.child:
            if child.reachable:
                with suppress(OSError, http.client.HTTPException):
                    return _forward(request, child.address)
            return self._notice(503, f"{child.problem or 'The care service did not answer.'} No meal is lost by this.")
        if home.problem:
            return self._notice(503, home.problem)
        if home.pairing:
            return self._notice(200 if request.path == "/" else 404, "Its page is on the home.", home.pairing.home_url)
        return self._notice(404, "It has no page, because care.enabled is false.")

    def _notice(self, status: int, text: str, link: str | None = None) -> Answer:
        monitoring = "is working" if self._health()["healthy"] else "is not monitoring"
        page = (
            '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
            '<title>swallowd</title><body style="font: 1.2rem system-ui; margin: 2rem">'
            f"<h1>The camera {monitoring}</h1><p>{html.escape(text)}</p>"
        )
        if link:
            page += f'<p><a href="{html.escape(link)}">{html.escape(link)}</a></p>'
        headers = [("Content-Type", "text/html; charset=utf-8")]
        if status == 503:
            page += "<p><strong>No alerts are shown until this page is back.</strong> It tries again by itself.</p>"
            headers.append(("Refresh", "3"))
        return Answer(status, headers, (piece for piece in [page.encode()]))


def _forward(request: HTTPServerRequest, address: str) -> Answer:
    connection = http.client.HTTPConnection("home")
    connection.sock = socket.socket(socket.AF_UNIX)
    connection.sock.settimeout(_PATIENCE_S.get(request.method or "", _PATIENCE_S["GET"]))
    left_out = _NOT_PASSED_ON | _SET_HERE
    headers = {name: value for name, value in request.headers.get_all() if name.lower() not in left_out}
    headers |= {"X-Real-Ip": request.remote_ip or "", "X-Scheme": request.protocol, "Connection": "close"}
    try:
        connection.sock.connect(address)
        connection.request(request.method or "GET", request.uri or "/", request.body or None, headers)
        response = connection.getresponse()
    except BaseException:
        connection.close()
        raise

    def body() -> Generator[bytes, None, None]:
        with closing(connection), response:
            yield from iter(lambda: response.read(1 << 16), b"")

    passed_on = [pair for pair in response.getheaders() if pair[0].lower() not in _NOT_PASSED_ON]
    return Answer(response.status, passed_on, body())
