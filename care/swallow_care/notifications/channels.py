"""The ways to reach a contact. Each either delivers a notice, or says why it could not."""

import base64
import hashlib
import hmac
import json
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from swallow_core.errors import UserError
from swallow_daemon.site_config import Contact

PATIENCE_S = 10

_SHORTEST_SECRET = 16


@dataclass(frozen=True)
class Notice:
    key: str
    """The same in each try."""
    title: str
    text: str
    fields: dict[str, object]


Send = Callable[[Notice], object]


def channels_of(contact: Contact) -> dict[str, Send]:
    """By name. A name holds none of the URL but its scheme, since the rest is a secret."""
    channels: dict[str, Send] = {
        f"{contact.name}, {url.partition(':')[0][:20]} {number}": partial(_through_apprise, url)
        for number, url in enumerate(contact.apprise, 1)
    }
    if contact.webhook and contact.secret_file:
        channels[f"{contact.name}, webhook"] = partial(_to_webhook, str(contact.webhook), contact.secret_file)
    return channels


def request(method: str, url: str, body: bytes | None = None, headers: dict[str, str] | None = None) -> None:
    import requests

    try:
        options = {"timeout": PATIENCE_S, "allow_redirects": False, "stream": True}
        with requests.request(method, url, data=body, headers=headers, **options) as response:  # type: ignore[arg-type]
            if not 200 <= response.status_code < 300:
                raise UserError(f"It answered with status {response.status_code}.")
    except requests.RequestException as error:
        raise UserError(f"It cannot be reached ({type(error).__name__}).") from None


def _through_apprise(url: str, notice: Notice) -> None:
    import apprise

    logging.getLogger("apprise").disabled = True  # It would log addresses and texts.
    sender = apprise.Apprise(
        asset=apprise.AppriseAsset(app_id="swallowd", app_url="", image_url_mask="", image_url_logo="")
    )
    if not sender.add(url):
        raise UserError("Apprise does not understand its URL.")
    if not sender.notify(notice.text, notice.title, apprise.NotifyType.WARNING, apprise.NotifyFormat.TEXT):
        raise UserError("It refused the notification, or did not answer.")


def _to_webhook(url: str, secret_file: Path, notice: Notice) -> None:
    """Signed as the Standard Webhooks specification has it."""
    if len(secret := secret_file.read_bytes().strip()) < _SHORTEST_SECRET:
        raise UserError(f"{secret_file} holds under {_SHORTEST_SECRET} characters, so it could be guessed.")
    key = base64.b64decode(secret.removeprefix(b"whsec_")) if secret.startswith(b"whsec_") else secret
    body, stamp = (
        json.dumps(notice.fields | {"title": notice.title, "text": notice.text}).encode(),
        str(int(time.time())),
    )
    signature = base64.b64encode(hmac.digest(key, f"{notice.key}.{stamp}.".encode() + body, hashlib.sha256)).decode()
    headers = {"webhook-id": notice.key, "webhook-timestamp": stamp, "webhook-signature": f"v1,{signature}"}
    request("POST", url, body, headers | {"Content-Type": "application/json"})
