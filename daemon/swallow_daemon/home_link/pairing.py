"""What a monitor and its home know of each other. Everything between them goes through CURVE, with these keys."""

import os
import uuid
from pathlib import Path
from typing import NamedTuple

import zmq
from pydantic import BaseModel, Field, ValidationError

from swallow_core import atomic
from swallow_core.errors import UserError
from swallow_daemon.security.keys import CurveKeys

NAME = "pairing.json"


class Endpoints(NamedTuple):
    messages: str
    replay: str
    commands: str

    @classmethod
    def at(cls, host: str, first_port: int) -> "Endpoints":
        host = f"[{host}]" if ":" in host else host
        return cls(*(f"tcp://{host}:{first_port + step}" for step in range(3)))

    @classmethod
    def private(cls) -> "Endpoints":
        """Abstract Unix sockets, which need neither a port nor a disk."""
        name = uuid.uuid4().hex
        return cls(*(f"ipc://@swallowd-{name}-{use}" for use in cls._fields))


class Link(BaseModel, frozen=True):
    """One end of a link: where the monitor listens, this end's secret key, and the other end's public key."""

    format: int = Field(1, le=1)
    endpoints: Endpoints
    secret_key: str = Field(min_length=40, max_length=40)
    peer_key: str = Field(min_length=40, max_length=40)

    @property
    def keys(self) -> CurveKeys:
        secret = self.secret_key.encode()
        return CurveKeys(zmq.curve_public(secret), secret, frozenset([self.peer_key.encode()]))


class Pairing(Link, frozen=True):
    """A monitor's end, as `swallowd pair` leaves it in the state folder."""

    home_url: str

    def save(self, state_dir: Path) -> None:
        owner = state_dir.stat()
        with atomic.replacing(state_dir / NAME) as draft:
            draft.touch(0o600)
            draft.write_text(self.model_dump_json())
            if os.geteuid() == 0:
                os.chown(draft, owner.st_uid, owner.st_gid)

    @classmethod
    def load(cls, state_dir: Path) -> "Pairing | None":
        try:
            return cls.model_validate_json((state_dir / NAME).read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError:
            raise UserError(f"{state_dir / NAME} is damaged, or is from a newer swallowd. Pair it again.") from None


def new_key_pair() -> tuple[str, str]:
    """The public key and the secret one."""
    public, secret = zmq.curve_keypair()
    return public.decode(), secret.decode()
