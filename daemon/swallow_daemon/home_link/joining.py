"""`swallowd pair`: a monitor takes up a home's invitation."""

import base64
import hashlib
import hmac
import http.client
import json
import os
import secrets
import ssl
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from pydantic import BaseModel, Field

from swallow_core.errors import UserError
from swallow_daemon.home_link.pairing import Endpoints, Pairing, new_key_pair
from swallow_daemon.journal import database
from swallow_daemon.journal import file as journal_file
from swallow_daemon.security.addresses import is_local, listener

PATH = "/pair"

_FIRST_PORTS = range(5600, 5900, 3)
_PATIENCE_S = 15


class Invitation(NamedTuple):
    """As one word: the home's address, a secret that works once, and the digest of its certificate."""

    url: str
    secret: str
    certificate: str

    @classmethod
    def new(cls, url: str, certificate_der: bytes | None) -> "Invitation":
        return cls(url, secrets.token_hex(12), _digest(certificate_der) if certificate_der else "")

    @classmethod
    def parse(cls, text: str) -> "Invitation":
        url, _, rest = text.strip().partition(f"{PATH}/")
        secret, _, certificate = rest.partition(".")
        try:
            parts = urlsplit(url)
            safe = (parts.scheme == "https" and certificate) or (parts.scheme == "http" and is_local(parts.netloc))
            if safe and secret and parts.hostname and parts.port != 0:
                return cls(url, secret, certificate)
        except ValueError:
            pass
        raise UserError("That is no whole invitation. Copy it from the home's Monitors page, or `swallowd invite`.")

    def __str__(self) -> str:
        return f"{self.url}{PATH}/{self.secret}" + (f".{self.certificate}" if self.certificate else "")


class JoinRequest(BaseModel):
    secret: str
    device: str = Field(min_length=1, max_length=100)
    position: dict[str, int]
    """Where its journal ends. The home follows it from there."""
    host: str = Field(pattern="^[A-Za-z0-9._:-]+$", max_length=253)
    first_port: int = Field(ge=1, le=65533)
    key: str = Field(pattern=r"^[!-~]{40}$")


def join(invitation: Invitation, state_dir: Path, device: str, host: str | None, port: int | None) -> Pairing:
    """`host` is this machine as the home reaches it. Unless it is given, it is the address that reaches the home."""
    state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not os.access(state_dir, os.W_OK):
        raise UserError(f"This user cannot write to {state_dir}. Run it with sudo, or as the service's user.")
    public, secret = new_key_pair()
    try:
        with closing(_connect(invitation)) as connection:
            ours = connection.sock.getsockname()[0]
            everywhere = "::" if ":" in ours else "0.0.0.0"
            listen_on = ours if is_local(f"[{ours}]:1") and not host else everywhere
            port = port or _free_ports(listen_on)
            request = JoinRequest(
                secret=invitation.secret,
                device=device,
                position=_position(state_dir),
                host=host or ours,
                first_port=port,
                key=public,
            )
            connection.request("POST", PATH, request.model_dump_json(), {"Content-Type": "application/json"})
            answer = json.load(connection.getresponse())
    except (OSError, http.client.HTTPException, ValueError) as error:
        raise UserError(
            f"The home at {invitation.url} cannot be reached ({error}). Check that it is running."
        ) from None
    if "key" not in answer:
        raise UserError(str(answer.get("error")))
    endpoints = Endpoints.at(listen_on, port)
    pairing = Pairing(endpoints=endpoints, secret_key=secret, peer_key=answer["key"], home_url=invitation.url)
    pairing.save(state_dir)
    return pairing


def _position(state_dir: Path) -> dict[str, int]:
    if not (path := state_dir / journal_file.NAME).exists():
        return {}
    with database.named_errors(path), database.reading(path) as db:
        return dict([journal_file.position(db)])


def _connect(invitation: Invitation) -> http.client.HTTPConnection:
    parts = urlsplit(invitation.url)
    if parts.scheme == "http":
        connection = http.client.HTTPConnection(parts.netloc, timeout=_PATIENCE_S)
        connection.connect()
        return connection
    # The invitation vouches for the one certificate, so no authority has to.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    secure = http.client.HTTPSConnection(parts.netloc, timeout=_PATIENCE_S, context=context)
    secure.connect()
    if not hmac.compare_digest(_digest(secure.sock.getpeercert(True) or b"").encode(), invitation.certificate.encode()):
        secure.close()
        raise UserError(f"What answers at {invitation.url} is not the home that made this invitation.")
    return secure


def _free_ports(host: str) -> int:
    """The first of three. It is drawn at random, because another monitor here may be switched off just now."""
    for first in secrets.SystemRandom().sample(_FIRST_PORTS, len(_FIRST_PORTS)):
        with ExitStack() as held:
            try:
                for step in range(3):
                    held.enter_context(listener(f"[{host}]:{first + step}"))
            except OSError:
                continue
        return first
    raise UserError("No three ports in a row are free. Name the first with --port.")


def _digest(certificate_der: bytes) -> str:
    return base64.b32encode(hashlib.sha256(certificate_der).digest()[:20]).decode().lower()
