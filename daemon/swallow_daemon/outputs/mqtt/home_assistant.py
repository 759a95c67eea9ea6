"""What Home Assistant is told of a room. It is retained on the broker, so it names no resident."""

from typing import get_args

from swallow_daemon.messages import AlertRule, State

_STALE_AFTER_S = 35


def discovery(device: str, slug: str, topic: str) -> dict[str, dict[str, object]]:
    """Each entity by its discovery topic."""
    state = {"state_topic": f"{topic}/state", "expire_after": _STALE_AFTER_S}
    entities: dict[tuple[str, str], dict[str, object]] = {
        ("sensor", "state"): {
            **state,
            "device_class": "enum",
            "options": get_args(State),
            "value_template": "{{ value_json.state }}",
        },
        ("binary_sensor", "commissioned"): {
            **state,
            "value_template": "{{ 'ON' if value_json.commissioned else 'OFF' }}",
        },
        # An event is lost on a Home Assistant that is away, and a retained state is not.
        ("binary_sensor", "open_alerts"): {
            "state_topic": f"{topic}/open_alerts",
            "json_attributes_topic": f"{topic}/open_alerts",
            "device_class": "problem",
            "value_template": "{{ 'ON' if value_json['count'] else 'OFF' }}",
        },
        # An event's type says where its input came from, so that no automation takes a replay for a resident.
        **{
            ("event", name): {
                "state_topic": f"{topic}/{name}",
                "event_types": ["live", "recording", "simulated"],
                "value_template": _event("input"),
            }
            for name in ("swallow", "meal")
        },
        ("event", "alert"): {
            "state_topic": f"{topic}/alert",
            "event_types": get_args(AlertRule),
            "value_template": _event("rule"),
        },
    }
    return {
        f"homeassistant/{component}/swallowd-{slug}/{name}/config": {
            "name": name.capitalize().replace("_", " "),
            "unique_id": f"swallowd-{slug}-{name}",
            "availability_topic": f"{topic}/availability",
            "device": {"identifiers": [f"swallowd-{slug}"], "name": device, "model": "swallowd"},
            "qos": 1,
            **entity,
        }
        for (component, name), entity in entities.items()
    }


def _event(type_field: str) -> str:
    """A template that fires no event for a late message."""
    event = f"dict(value_json, event_type=value_json.{type_field})"
    return "{{ '' if value_json.get('late') else " + event + " | to_json }}"
