"""Importing libraries that would otherwise report home. Every import of one goes through here."""

import importlib
import os
import sys
from typing import Any


def import_quietly(name: str) -> Any:
    """OpenVINO and ONNX Runtime both send usage data by default, from the moment they are imported."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
    return importlib.import_module(name)
