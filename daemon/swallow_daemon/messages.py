"""What messages hold, as types. `messages.schema.json` says the same for other languages."""

from typing import Any, Literal

SCHEMA = 1

Message = dict[str, Any]
State = Literal["starting", "watching", "no_subject", "obscured", "paused", "camera_fault"]
AlertRule = Literal["long_chewing", "repeated_swallows", "trend", "monitoring_down"]
EVENTS = ("swallow", "candidate")

CHEWS = "chews"
REQUEST = "request"
"""An acknowledgement that came over MQTT, stored so that the home gets it whenever it is back."""

EMPTY_SEAT_S = 5.0
"""After this long in `no_subject`, whoever was there has left."""

LATE_AFTER_S = 120.0
"""A message that goes out this long after what it tells of is marked `late`."""


def stream_origin_s(message: Message) -> float:
    """Where second 0 of the stream lies on the journal's clock, by an event or a summary of chews."""
    end_s = message["chews_s"][-1] if message["type"] == CHEWS else message["end_s"]
    return float(message["clock_s"] - message.get("lag_s", 0) - end_s)


def happened_s(message: Message) -> float:
    """The middle of an event, or the first of some chews, on the journal's clock."""
    in_stream_s = message["chews_s"][0] if message["type"] == CHEWS else (message["start_s"] + message["end_s"]) / 2
    return float(stream_origin_s(message) + in_stream_s)


def message_key(message: Message) -> str:
    """Names a stored message for good. Those that version 0.1.0 stored have no id."""
    return message.get("id") or f"{message['journal']}:{message['seq']}"
