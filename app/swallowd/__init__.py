"""swallowd from Python. docs/python.md has examples. Each name is imported when it is first used."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from swallow_core.errors import UserError
    from swallow_core.frames import Camera
    from swallow_daemon.client import Client, Notice
    from swallowd.analysing.analyzer import Analyzer, Stream, analyze, load_model, open_recording
    from swallowd.analysing.result import Analysis, Event, Span
    from swallowd.x_ray import agreement, read

_MODULES = {
    "swallow_core.errors": ("UserError",),
    "swallow_core.frames": ("Camera",),
    "swallow_daemon.client": ("Client", "Notice"),
    "swallowd.analysing.analyzer": ("Analyzer", "Stream", "analyze", "load_model", "open_recording"),
    "swallowd.analysing.result": ("Analysis", "Event", "Span"),
    "swallowd.x_ray": ("agreement", "read"),
}
__all__ = [
    "Analysis", "Analyzer", "Camera", "Client", "Event", "Notice", "Span", "Stream", "UserError",
    "agreement", "analyze", "load_model", "open_recording", "read",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(module), name)
    raise AttributeError(f"module 'swallowd' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
