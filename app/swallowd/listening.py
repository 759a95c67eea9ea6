"""`swallowd listen`: print what the client hears."""

import json
import logging
import re

from swallow_daemon.client import Client, Notice
from swallow_daemon.wording import in_words, state_in_words

log = logging.getLogger(__name__)


def listen(client: Client, *, as_json: bool) -> None:
    state_shown = False
    for item in client:
        if isinstance(item, Notice):
            log.warning("%s", item.text)
            state_shown = False
        elif as_json:
            print(json.dumps(item), flush=True)
        elif line := in_words(item) or (not state_shown and item["type"] == "status" and state_in_words(item)):
            print(f"{item['time']}  {item['device']} ({item['input']}) {line}", flush=True)
            state_shown = state_shown or item["type"] == "status"


def next_port(endpoint: str) -> str | None:
    """Where replay usually is."""
    match = re.fullmatch(r"(tcp://.+:)(\d{1,5})", endpoint)
    return f"{match[1]}{int(match[2]) + 1}" if match else None
