"""A folder of keys: CURVE's for ZeroMQ, and a certificate and a token for HTTP."""

import hashlib
import os
import re
import secrets
import shutil
import ssl
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import zmq
from zmq.auth import create_certificates, load_certificate

from swallow_core import atomic
from swallow_core.errors import UserError

SERVER, ALLOWED, CLIENTS = "server", "allowed", "clients"
TOKEN, CERTIFICATE, TLS_KEY = "metrics.token", "tls.crt", "tls.key"
PASSWORD = "password.sha256"

_MAX_BYTES = 16 << 10
_SHORTEST_TOKEN = 16
_PEM_BEGIN, _PEM_END = "-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----"
_SERVICE_USER = "swallowd"


@dataclass(frozen=True)
class CurveKeys:
    public: bytes
    secret: bytes
    peers: frozenset[bytes]
    """The allow-list of a server, or a client's one server."""

    @classmethod
    def of_server(cls, folder: Path) -> "CurveKeys":
        allowed = frozenset(_key_pair(path)[0] for path in (folder / ALLOWED).glob("*.key"))
        return cls(*_secret_pair(folder / f"{SERVER}.key_secret"), allowed)

    @classmethod
    def of_client(cls, path: Path) -> "CurveKeys":
        pair = _secret_pair(path)
        server = re.search(r'server-key = "?([^"\s]{40})', path.read_text(errors="replace"))
        # The daemon's own key is its own client's too, so that `swallowd listen --config` needs no other.
        return cls(*pair, frozenset([server[1].encode() if server else pair[0]]))


@dataclass(frozen=True)
class HttpKeys:
    folder: Path
    token: str
    password_hash: str | None
    """Of the shared password of version 0.1.0, which now only makes the first manager."""
    digest: str
    """Changes with the certificate, so that a reload notices."""

    @classmethod
    def load(cls, folder: Path) -> "HttpKeys":
        token = _read(folder / TOKEN, secret=True).decode(errors="replace").strip()
        if len(token) < _SHORTEST_TOKEN:
            raise UserError(f"{folder / TOKEN} is shorter than {_SHORTEST_TOKEN} characters, so it could be guessed.")
        files = _read(folder / CERTIFICATE, secret=False) + _read(folder / TLS_KEY, secret=True)
        password = _read(path, secret=True).decode(errors="replace") if (path := folder / PASSWORD).exists() else ""
        keys = cls(folder, token, password.strip() or None, hashlib.sha256(files).hexdigest())
        keys.tls()
        return keys

    def certificate_der(self) -> bytes:
        """The server's own, which is the first of a chain."""
        pem = (self.folder / CERTIFICATE).read_text()
        return ssl.PEM_cert_to_DER_cert(pem[pem.index(_PEM_BEGIN) : pem.index(_PEM_END) + len(_PEM_END)])

    def tls(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            context.load_cert_chain(self.folder / CERTIFICATE, self.folder / TLS_KEY, password="")
        except ssl.SSLError:
            raise UserError(f"{CERTIFICATE} and {TLS_KEY} in {self.folder} are damaged, or are no pair.") from None
        return context


def make_keys(folder: Path, clients: Sequence[str], hosts: Sequence[str]) -> list[Path]:
    """Makes what is missing, and a new certificate if `hosts` are given. Returns the clients' files."""
    from swallow_daemon.security.certificates import self_signed

    for name in clients:
        if not re.fullmatch(r"\w[\w.-]{0,63}", name):
            raise UserError("A client's name may hold letters, digits, dots and dashes, as in nurse-call.")
        if (taken := folder / ALLOWED / f"{name}.key").exists():
            raise UserError(f"{name} has a key already. To replace it, delete {taken} first.")
    for path in (folder, folder / ALLOWED, folder / CLIENTS):
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    if hosts or not (folder / CERTIFICATE).exists():
        certificate, key = self_signed(hosts)
        atomic.write(folder / TLS_KEY, key)
        atomic.write(folder / CERTIFICATE, certificate)
    if not (folder / TOKEN).exists():
        atomic.write(folder / TOKEN, secrets.token_urlsafe(32))
    if not (folder / f"{SERVER}.key_secret").exists():
        create_certificates(folder, SERVER)
    server_key, made = CurveKeys.of_server(folder).public.decode(), []
    for name in dict.fromkeys(clients):
        public, secret = create_certificates(folder / CLIENTS, name, {"server-key": server_key})
        atomic.move(Path(public), folder / ALLOWED / f"{name}.key")
        made.append(Path(secret))
    return made


def password_hash(password: str) -> str:
    """For codes that swallowd has made at random, which need no slow hash."""
    return hashlib.sha256(re.sub(r"[\s-]", "", password.lower()).encode()).hexdigest()


def hand_over(folder: Path) -> None:
    """Keys that root has made go to the service's user, if there is one."""
    if os.geteuid() == 0:
        ours = (f"{SERVER}.key*", TOKEN, CERTIFICATE, TLS_KEY, PASSWORD, ALLOWED, f"{ALLOWED}/*.key")
        with suppress(LookupError):
            for path in (folder, *(path for pattern in ours for path in folder.glob(pattern))):
                shutil.chown(path, _SERVICE_USER)


def _read(path: Path, *, secret: bool) -> bytes:
    if not path.is_file():
        raise UserError(f"{path} is missing. `swallowd keys` makes it.")
    if path.stat().st_size > _MAX_BYTES:
        raise UserError(f"{path} is too large to be a key.")
    if secret and path.stat().st_mode & 0o007:
        raise UserError(f"Every user of this machine may open {path}. Run `chmod o-rwx` on it.")
    return path.read_bytes()


def _key_pair(path: Path, *, secret: bool = False) -> tuple[bytes, bytes | None]:
    _read(path, secret=secret)
    try:
        public, private = load_certificate(path)
        if len(public) != 40 or (private and zmq.curve_public(private) != public):
            raise ValueError
    except (ValueError, zmq.ZMQError):
        raise UserError(f"{path} is damaged, or is no CURVE key.") from None
    return public, private


def _secret_pair(path: Path) -> tuple[bytes, bytes]:
    public, private = _key_pair(path, secret=True)
    if not private:
        raise UserError(f"{path} is a public key. Give the file that ends in .key_secret.")
    return public, private
