"""Messages as lines for people."""

from swallow_daemon.messages import EVENTS, Message

_EATING = ("meal", "snack", "drink", "eating")


def in_words(message: Message) -> str | None:
    """None for a status that only repeats the state."""
    if message["type"] in EVENTS:
        kind = "" if message["kind"] == "unknown" else f", {message['kind']}"
        span = f"{message['start_s']:8.1f} s  {message['type']} until {message['end_s']:.1f} s"
        rise = f", rise about {message['rise_mm']:.0f} mm" if message.get("rise_mm") else ""
        return f"{span}{kind}{rise}, confidence {message['confidence']:.2f}"
    if message["type"] in _EATING:
        whose, minutes = message["resident"] or "nobody", message["duration_s"] / 60
        seen = f"{message['visible_share']:.0%} seen" + ("" if message["verified"] else ", unverified")
        return f"{message['type']} of {minutes:.0f} min, credited to {whose!r}: {message['swallows']} swallows, {seen}"
    if message["type"] in ("alert", "cough_alert", "count_alert"):
        return f"alert{' for ' + repr(message['resident']) if message['resident'] else ''}: {message['text']}"
    if message["type"] == "status" and "seq" in message:
        return state_in_words(message)
    return None


def state_in_words(status: Message) -> str:
    return f"{status['stream_s']:8.1f} s  {status['state']}" + (f": {status['detail']}" if status["detail"] else "")
