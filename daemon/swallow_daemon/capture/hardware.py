"""What Linux knows of the camera, the GPU and the clock, without the SDK or CUDA."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from swallow_core.frames import Camera

ROOT = Path("/")

_NVIDIA, _DISPLAY_CLASS = "0x10de", "0x03"
# By model: the focal length in pixels of the whole sensor, taken as 1280x800, and the baseline in millimetres.
_LENSES = {"405": (644, 18), "415": (1000, 55), "435": (642, 50), "455": (642, 95), "456": (642, 95), "457": (642, 95)}


@dataclass(frozen=True)
class UsbCamera:
    name: str
    megabits: float
    nodes: list[Path]

    @property
    def accessible(self) -> bool:
        return all(os.access(node, os.R_OK | os.W_OK) for node in self.nodes)

    def lens(self, width: int, height: int) -> Camera | None:
        """From the model's data sheet, since the service may be holding the camera. None for an unknown model."""
        model = re.search(r"4\d\d", self.name)
        if not model or model[0] not in _LENSES:
            return None
        focal_px, baseline_mm = _LENSES[model[0]]
        return Camera(width, height, focal_px * max(width / 1280, height / 800), baseline_mm)


def usb_cameras() -> list[UsbCamera]:
    return [
        UsbCamera(
            name,
            float(_text(device / "speed") or 0),
            sorted(ROOT / "dev" / node.name for node in device.glob("*/video4linux/video*")),
        )
        for device in sorted(ROOT.glob("sys/bus/usb/devices/*"))
        if "realsense" in (name := _text(device / "product")).lower()
    ]


def jetson_release() -> str:
    """Empty on any other machine."""
    return _text(ROOT / "etc/nv_tegra_release").partition("\n")[0].strip("# ")


def has_nvidia_gpu() -> bool:
    return bool(jetson_release()) or any(
        _text(device / "vendor") == _NVIDIA and _text(device / "class").startswith(_DISPLAY_CLASS)
        for device in ROOT.glob("sys/bus/pci/devices/*")
    )


def processor() -> str:
    names = [line for line in _text(ROOT / "proc/cpuinfo").splitlines() if line.startswith("model name")]
    return _text(ROOT / "proc/device-tree/model").strip("\0") or "".join(names[:1]).partition(": ")[2]


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""
