"""`swallowd doctor`: what is wrong with an installation, and the cure for each thing."""

import getpass
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Literal

import numpy as np

from swallow_core.errors import UserError
from swallow_core.frames import Camera, Frame, Input
from swallow_core.framing import NEAREST_THROAT_MM
from swallow_core.realsense import load_sdk
from swallow_core.recordings import open_recording
from swallow_daemon import database, hardware, state_folder
from swallow_daemon.addresses import listener
from swallow_daemon.backup import DATABASES
from swallow_daemon.certificates import days_left
from swallow_daemon.clock import EARLIEST_S, rfc3339
from swallow_daemon.config import Config
from swallow_daemon.engine import Engine, configured_model
from swallow_daemon.keys import CERTIFICATE, CurveKeys, HttpKeys
from swallow_daemon.sockets import answers
from swallow_daemon.sources import open_source
from swallow_export.card import reality
from swallow_export.model import Model

Level = Literal["ok", "warning", "problem"]

_USB_3_MEGABITS = 5000
_CHIN_MM = 270  # How near the chin comes when the throat is at the usual 30 cm.
_RENEW_DAYS = 60
_LOW_DISK_BYTES, _FULL_DISK_BYTES = 1 << 30, 50 << 20


@dataclass(frozen=True)
class Finding:
    level: Level
    subject: str
    text: str
    """Unless all is well, it ends with the cure."""

    def __str__(self) -> str:
        return f"{self.level if self.level == 'ok' else self.level.upper():8} {self.subject:12} {self.text}"


Verdicts = Iterator[tuple[Level, str]]


def range_verdicts(camera: Camera) -> Verdicts:
    """Nothing if the camera sees a throat at any distance that the Aim page accepts."""
    if (nearest_mm := camera.nearest_mm) > NEAREST_THROAT_MM:
        level: Level = "problem" if nearest_mm > _CHIN_MM else "warning"
        cure = "Lower source.width and source.height, say to 424 and 240, or use a D435."
        yield level, f"At {camera.width}x{camera.height} it sees nothing nearer than {nearest_mm / 10:.0f} cm. {cure}"


class Doctor:
    """It changes nothing, and may run beside the service."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.engine: Engine | None = None
        self._model: Model | None = None
        self._input: Input = "live"

    def findings(self, *, software_only: bool = False) -> Iterator[Finding]:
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
            "journal": self._journal,
            "clock": self._clock,
        }
        if software_only:
            checks = {subject: checks[subject] for subject in ("model", "runtime", "recordings")}
            checks["SDK"] = self._sdk
        for subject, check in checks.items():
            try:
                yield from (Finding(level, subject, text) for level, text in check())
            except UserError as error:
                yield Finding("problem", subject, str(error))
            except OSError as error:
                yield Finding("problem", subject, f"{error.filename}: {error.strerror}. Run as the service's user.")

    @cached_property
    def running(self) -> bool:
        return state_folder.in_use(self.config.state_dir)

    @cached_property
    def _cameras(self) -> list[hardware.UsbCamera]:
        return hardware.usb_cameras() if self.config.source.kind == "realsense" else []

    def _camera(self) -> Verdicts:
        source = self.config.source
        if source.kind != "realsense":
            self._input = open_source(source).input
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
        folder = self.config.state_dir
        if not os.access(self._nearest_folder, os.W_OK | os.X_OK) or not self._nearest_folder.is_dir():
            yield "problem", f"This user cannot write to {folder}. Run as the service's user, or change state_dir."
        elif folder.exists() and any(path.stat().st_mode & 0o077 for path in (folder, *folder.iterdir())):
            yield "warning", f"Other users may look into {folder}. Run `chmod -R go= {folder}`."
        else:
            yield "ok", "The state folder is writable and private."

    @property
    def _nearest_folder(self) -> Path:
        folder = self.config.state_dir.absolute()
        return next(path for path in (folder, *folder.parents) if path.exists())

    def _load_model(self) -> Verdicts:
        self._model = configured_model(self.config)
        yield "ok", f"{self._model.id} is whole."

    def _runtime(self) -> Verdicts:
        if not self._model:
            return
        self.engine = Engine(self._model, self.config.runtime)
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
        depths = np.random.default_rng(0).integers(0, 1 << 16, (3, camera.height, camera.width), np.uint16)
        cure = "Run scripts/install, or `pip install -c constraints.txt .`, for libraries that are known to work."
        with tempfile.TemporaryDirectory() as folder:
            try:
                from swallow_core.recordings.matroska import Header, MatroskaWriter

                with MatroskaWriter(path := Path(folder, "check.mkv"), Header(camera=camera)) as writer:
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
        if self.engine.has_pass(self._input):
            yield "ok", f"Detections on {kind} input are swallows."
            if not self.engine.has_chewing_pass(self._input):
                yield "warning", "Chewing is not proven, so it raises no alert. Run `swallow-model evaluate` again."
        elif voided := model.voided_pass(kind, self.engine.runtime.precision):
            yield "problem", f"The pass no longer holds. Run `swallow-model evaluate {voided.data}` with this --config."
        else:
            yield "warning", f"Detections on {kind} input are only candidates. Follow docs/commissioning.md."

    def _ports(self) -> Verdicts:
        if self.running:
            yield "ok", "The service is running, and holds its own."
            return
        events = self.config.events
        wanted = {"events.endpoint": events.endpoint, "events.replay_endpoint": events.replay_endpoint}
        clashes = []
        with ExitStack() as held:
            for key, address in (wanted | {"http.listen": self.config.http.listen}).items():
                try:
                    if not address.startswith("ipc://"):
                        held.enter_context(listener(address.removeprefix("tcp://")))
                    elif answers(address.removeprefix("ipc://")):
                        clashes.append(f"{address} is in use. Change {key}.")
                except OSError as error:
                    clashes.append(f"Cannot listen on {address}: {os.strerror(error.errno or 0)}. Change {key}.")
        yield ("problem", " ".join(clashes)) if clashes else ("ok", "All are free.")

    def _keys(self) -> Verdicts:
        if folder := self.config.events.keys:
            if allowed := CurveKeys.of_server(folder).peers:
                yield "ok", f"{len(allowed)} clients may subscribe."
            else:
                yield "warning", f"No client may subscribe. Run `swallowd keys {folder} --client NAME`."
        if folder := self.config.http.keys:
            HttpKeys.load(folder)
            if (days := days_left((folder / CERTIFICATE).read_bytes())) > _RENEW_DAYS:
                yield "ok", f"The certificate holds for {days} more days."
            else:
                yield "warning", f"The certificate runs out. Run `swallowd keys {folder} --host ADDRESS` and reload."

    def _disk(self) -> Verdicts:
        free = shutil.disk_usage(self._nearest_folder).free
        if free > _LOW_DISK_BYTES:
            yield "ok", f"{free / 1e9:.1f} GB are free."
        else:
            level: Level = "warning" if free > _FULL_DISK_BYTES else "problem"
            yield level, f"Only {free / 1e6:.0f} MB are free. Delete other files, or lower retention_days."

    def _journal(self) -> Verdicts:
        for kept in sorted(self.config.state_dir.glob("*-damaged-*.sqlite")):
            yield "warning", f"{kept} was damaged. Check the disk, then archive or delete the file."
        for name, known_format in DATABASES.items():
            if not (path := self.config.state_dir / name).exists():
                continue
            try:
                with database.named_errors(path):
                    database.refuse_newer(path, known_format)
                    with database.reading(path) as db:
                        database.check(db)
            except UserError as error:
                raise UserError(f"{error} `swallowd restore` puts a backup in its place.") from None
            yield "ok", f"{name} is whole."

    def _clock(self) -> Verdicts:
        now, cure = rfc3339(time.time()), "Run `sudo timedatectl set-ntp true`, or set it and fit a clock battery."
        if time.time() < EARLIEST_S:
            yield "problem", f"It reads {now}. {cure}"
        elif not hardware.clock_is_synchronised():
            yield "warning", f"It reads {now}, and nothing keeps it right. {cure}"
        else:
            yield "ok", "It is synchronised."
