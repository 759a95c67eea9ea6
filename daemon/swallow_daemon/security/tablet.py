"""`swallowd tablet`: keys and the configuration to match, in one step."""

import ipaddress
import json
import os
import re
import shutil
from pathlib import Path

from swallow_core import atomic
from swallow_core.errors import UserError
from swallow_daemon.config import load_config
from swallow_daemon.security.addresses import host_and_port
from swallow_daemon.security.certificates import fingerprint, hosts_of
from swallow_daemon.security.keys import CERTIFICATE, hand_over, make_keys

_HTTP_SECTION = re.compile(r"^http *:.*\n(?:(?:[ \t]*(?:#.*)?\r?\n)*[ \t]+\S.*\n)*", re.MULTILINE)


def open_to_tablets(path: Path, address: str) -> str:
    """Returns what to tell the admin. The rest of the file, comments included, stays as it is."""
    before, path = load_config(path), path.resolve()
    folder, port = (before.http.keys or path.parent / "keys").resolve(), host_and_port(before.http.listen)[1]
    host = f"[{address}]" if ":" in address else address
    local = _is_loopback(address)
    listen = f"{host if local else '[::]' if ':' in address else '0.0.0.0'}:{port}"
    section = f'http:\n  listen: "{listen}"\n  keys: {json.dumps(str(folder), ensure_ascii=False)}\n'
    text = _HTTP_SECTION.sub("", path.read_text("utf-8-sig", "replace").rstrip() + "\n") + section
    with atomic.replacing(path) as draft:
        draft.write_text(text, "utf-8")
        try:
            old, new = load_config(path), load_config(draft)
        except UserError:
            old, new = before, None
        if not new or new.model_copy(update={"http": old.http}) != old:
            raise UserError(f"{path} cannot be changed safely. Put each top-level key on a line of its own.")
        certificate = folder / CERTIFICATE
        known = hosts_of(certificate.read_bytes()) if certificate.exists() else []
        make_keys(folder, [], [] if address in known else [address, *known])
        hand_over(folder)
        shutil.copymode(path, draft)
        if os.geteuid() == 0:
            os.chown(draft, path.stat().st_uid, path.stat().st_gid)
    return (
        f"Reload the service, then open https://{host}:{port}/ on the tablet.\n"
        f"The page listens {'only on this machine' if local else 'on every network of this machine'}.\n"
        f"The browser will warn once. Check that the certificate's SHA-256 fingerprint is\n"
        f"{fingerprint(certificate.read_bytes())}"
    )


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        if re.fullmatch(r"[\d.]*|.*:.*", address):
            raise UserError(f"{address} is no IP address.") from None
        return address.lower() == "localhost"
