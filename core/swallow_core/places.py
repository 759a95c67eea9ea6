"""Where files go when the user has not said. systemd names the service's folders in its environment."""

import os
from pathlib import Path


def cache_dir(purpose: str) -> Path:
    """For what can be made again."""
    return _folder("CACHE_DIRECTORY", "XDG_CACHE_HOME", ".cache") / purpose


def state_dir() -> Path:
    return _folder("STATE_DIRECTORY", "XDG_STATE_HOME", ".local/state")


def _folder(systemd: str, xdg: str, in_home: str) -> Path:
    return Path(os.environ.get(systemd) or Path(os.environ.get(xdg) or Path.home() / in_home, "swallowd"))
