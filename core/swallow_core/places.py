"""Where files go when the user has not said. systemd names the service's folders in its environment."""

import os
from pathlib import Path

SERVICE_ENGINES = Path("/var/cache/swallowd-engines")
SITE_MODELS = Path("commissioning/models")
"""In a home's state folder."""


def cache_dir(purpose: str) -> Path:
    """For what can be made again."""
    return _folder("CACHE_DIRECTORY", "XDG_CACHE_HOME", ".cache") / purpose


def engine_dir() -> Path:
    """TensorRT's engines. They are executable code, so only the service's own user takes them from its folder."""
    is_service_user = SERVICE_ENGINES.is_dir() and SERVICE_ENGINES.stat().st_uid == os.geteuid()
    return SERVICE_ENGINES if is_service_user else cache_dir("engines")


def state_dir() -> Path:
    return _folder("STATE_DIRECTORY", "XDG_STATE_HOME", ".local/state")


def _folder(systemd: str, xdg: str, in_home: str) -> Path:
    first_named = os.environ.get(systemd, "").partition(":")[0]
    return Path(first_named or Path(os.environ.get(xdg) or Path.home() / in_home, "swallowd"))
