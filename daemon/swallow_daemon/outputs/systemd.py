"""Telling systemd how the service is doing: one datagram for each thing said."""

import logging
import os
import socket

log = logging.getLogger(__name__)


def notify(*lines: str) -> None:
    if not (address := os.environ.get("NOTIFY_SOCKET")):
        return
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.sendto(
                "\n".join(lines).encode(), socket.MSG_DONTWAIT, "\0" + address[1:] if address[0] == "@" else address
            )
    except OSError as error:
        log.warning("systemd cannot be notified: %s.", error)
