"""What is wrong with a monitor's installation."""

import getpass
import tempfile
from collections.abc import Callable
from functools import cached_property
from importlib import metadata
from pathlib import Path

import numpy as np

from swallow_care.records.database import NAME as RECORDS
from swallow_core.errors import UserError
from swallow_core.frames import Camera, Frame, Input
from swallow_core.preprocessing.framing import NEAREST_THROAT_MM
from swallow_core.realsense import load_sdk
from swallow_core.recordings import open_recording
from swallow_daemon.capture import hardware
from swallow_daemon.capture.sources import open_source
from swallow_daemon.config import Config
from swallow_daemon.home_link.pairing import Pairing
from swallow_daemon.passes import passes_of
from swallow_daemon.security.keys import CurveKeys
from swallow_export.model.card import reality
from swallow_export.model.folder import Model
from swallow_export.pipeline.engine import Engine
from swallowd.checks.doctor import Doctor, Level, Verdicts

_USB_3_MEGABITS = 5000
_CHIN_MM = 270  # How near the chin comes when the throat is at the usual 30 cm.


def range_verdicts(camera: Camera) -> Verdicts:
    """Nothing if the camera sees a throat at any distance that the Aim page accepts."""
    if (nearest_mm := camera.nearest_mm) > NEAREST_THROAT_MM:
        level: Level = "problem" if nearest_mm > _CHIN_MM else "warning"
        cure = "Lower source.width and source.height, say to 424 and 240, or use a D435."
        yield level, f"At {camera.width}x{camera.height} it sees nothing nearer than {nearest_mm / 10:.0f} cm. {cure}"


class MonitorDoctor(Doctor):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.engine: Engine | None = None
        self._model: Model | None = None
        self._input: Input = "live"

    def checks(self, *, software_only: bool) -> dict[str, Callable[[], Verdicts]]:
        checks: dict[str, Callable[[], Verdicts]] = {
            "camera": self._camera,
            "USB speed": self._usb,
            "permissions": self._permissions,
            "model": self._load_model,
            "runtime": self._runtime,
            "recordings": self._recordings,
            "commissioned": self._commissioned,
            "ports": self._ports,
            "keys": self._keys,
            "disk": self._disk,
            "journal": self._databases,
            "home": self._pairing,
            "clock": self._clock,
        }
        if software_only:
            checks = {subject: checks[subject] for subject in ("model", "runtime", "recordings")}
            checks["SDK"] = self._sdk
        return checks

    @cached_property
    def _cameras(self) -> list[hardware.UsbCamera]:
        return hardware.usb_cameras() if self.config.source.kind == "realsense" else []

    def _camera(self) -> Verdicts:
        source = self.config.source
        if source.kind != "realsense":
            self._input = open_source(source, self.config.state_dir).input
            yield "ok", f"None is needed: the source is {self._input} input."
            return
        if not self._cameras:
            yield "problem", "No RealSense is on USB. Plug it in; if it is, unplug it or its hub for ten seconds."
        elif len(self._cameras) > 1 and not source.serial:
            yield "problem", "Several are plugged in. Set source.serial; the service's log lists them."
        else:
            yield "ok", ", ".join(camera.name for camera in self._cameras)
        for camera in self._cameras:
            if lens := camera.lens(source.width, source.height):
                yield from range_verdicts(lens)
        load_sdk()

    def _sdk(self) -> Verdicts:
        if self.config.source.kind == "realsense":
            try:
                yield "ok", f"{load_sdk().__version__} loads."
            except UserError as error:
                # Where there is no wheel, the admin adds a build of their own afterwards.
                yield "problem" if any(metadata.distributions(name="pyrealsense2")) else "warning", str(error)

    def _usb(self) -> Verdicts:
        for camera in self._cameras:
            if camera.megabits >= _USB_3_MEGABITS:
                yield "ok", "USB 3."
            else:
                yield "problem", "USB 2. Use a USB 3 port and cable, and push the plug in quickly and fully."

    def _permissions(self) -> Verdicts:
        for camera in self._cameras:
            if not camera.nodes:
                yield "warning", "The camera has no video device. Run `sudo modprobe uvcvideo`."
            elif not camera.accessible:
                cure = f"Install the udev rule, run `sudo usermod -aG video {getpass.getuser()}` and log in again."
                yield "problem", f"This user may not open {camera.nodes[0]}. {cure}"
            else:
                yield "ok", "The camera can be opened."
        yield from self._folder()

    def _load_model(self) -> Verdicts:
        self._model = self.config.load_model(self.config.state_dir)
        yield "ok", f"{self._model.id} is whole."

    def _runtime(self) -> Verdicts:
        if not self._model:
            return
        self.engine = Engine(self._model, self.config.runtime_for(self._model))
        runtime = self.engine.runtime
        if runtime.better_ones_failed:
            yield "warning", f"{runtime.name} is used in place of " + " ".join(runtime.better_ones_failed)
        elif not runtime.on_gpu and hardware.has_nvidia_gpu():
            cure = "Install a GPU runtime, as docs/install.md says."
            if self.config.runtime != "auto":
                cure = "Set runtime to auto."
            elif hardware.jetson_release():
                cure = "Run scripts/install, whose environment can see JetPack's TensorRT."
            yield "warning", f"An NVIDIA GPU is present but unused: the network runs on the CPU. {cure}"
        else:
            yield "ok", f"{runtime.name} ({runtime.arithmetic}) gives the model's known answer."

    def _recordings(self) -> Verdicts:
        camera = Camera(64, 48)
        depths = np.random.default_rng(0).integers(0, 1000, (3, camera.height, camera.width), np.uint16)
        cure = "Run scripts/install, or `pip install -c constraints.txt .`, for libraries that are known to work."
        with tempfile.TemporaryDirectory() as folder:
            try:
                from swallow_core.recordings.mcap_file import RecordingWriter

                with RecordingWriter(path := Path(folder, "check.mcap"), camera) as writer:
                    for index, depth in enumerate(depths):
                        writer.write(Frame(depth, index / camera.fps, camera))
                read = np.array([frame.depth.copy() for frame in open_recording(path).frames()])
            except Exception as error:  # A library that has changed may raise any kind.
                raise UserError(f"One cannot be written and read back ({error}). {cure}") from None
        if np.array_equal(read, depths):
            yield "ok", "One was written, and read back unchanged."
        else:
            yield "problem", f"One was changed by writing and reading it. {cure}"

    def _commissioned(self) -> Verdicts:
        if not self.engine:
            return
        kind, model = reality(self._input), self.engine.model
        if (passes := passes_of(self.engine, self._input)).swallows:
            yield "ok", f"Detections on {kind} input are swallows."
            if not passes.chewing:
                yield "warning", "Chewing is not proven, so it raises no alert. Run `swallow-model evaluate` again."
        elif voided := model.voided_pass(kind, self.engine.runtime.precision):
            yield "problem", f"The pass no longer holds. Run `swallow-model evaluate {voided.data}` with this --config."
        else:
            yield "warning", f"Detections on {kind} input are only candidates. Follow docs/commissioning.md."

    def _ports(self) -> Verdicts:
        events = self.config.events
        return self._free({"events.endpoint": events.endpoint, "events.replay_endpoint": events.replay_endpoint})

    def _pairing(self) -> Verdicts:
        if pairing := Pairing.load(self.config.state_dir):
            yield "ok", f"It is paired with {pairing.home_url}."
            if (path := self.config.state_dir / RECORDS).exists():
                yield "warning", f"No erasure reaches {path}. Merge it into the home, then delete it."

    def _keys(self) -> Verdicts:
        if folder := self.config.events.keys:
            if allowed := CurveKeys.of_server(folder).peers:
                yield "ok", f"{len(allowed)} clients may subscribe."
            else:
                yield "warning", f"No client may subscribe. Run `swallowd keys {folder} --client NAME`."
        yield from self._certificate()
