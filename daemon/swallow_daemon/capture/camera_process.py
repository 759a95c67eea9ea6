"""The child process that holds the RealSense SDK.

It writes frames into slots of shared memory in turn, and one line of JSON to stdout for each thing it has to
say: a `camera`, whether its frames have `metadata`, a filled `slot`, a `notice`, that it is `waiting` for a camera,
a `problem` or a `fatal` one.
Each byte on stdin gives a slot back, or orders a remedy.
"""

import contextlib
import ctypes
import json
import mmap
import os
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from swallow_core.errors import UserError
from swallow_core.realsense import describe, load_sdk
from swallow_daemon.clock import steady_s

Say = Callable[..., None]
Start = Callable[[Any, dict[str, Any], Say], tuple[Any, Any]]
"""From the SDK and the request to a started pipeline and its profile."""

SLOT_FREE, RESTART, RESET = b".", b"s", b"r"
DOZE = b"z"
"""Gives a slot back too, and asks for no frame until `doze_s` after the last."""

_PR_SET_PDEATHSIG = 1
_RESET_TAKES_S = 3
_WAIT_MS = 200
_FACTS = {"name": "name", "serial": "serial_number", "firmware": "firmware_version", "usb": "usb_type_descriptor"}


def start_camera(rs: Any, request: dict[str, Any], say: Say) -> tuple[Any, Any]:
    context, wanted, reset = rs.context(), request["serial"], request["reset"]
    while True:
        # Asking is quick, where starting a pipeline without a camera blocks for 15 s.
        devices, unusable = _list_devices(rs, context)
        serials = [serial for serial in devices if wanted in (None, serial)]
        if (chosen := _chosen(request)) in serials:
            serials = [chosen]
        if len(serials) == 1 and not reset:
            break
        reset = False  # A camera that has just been plugged in needs none.
        if len(serials) == 1:
            devices[serials[0]].hardware_reset()
            time.sleep(_RESET_TAKES_S)
            continue
        if serials:
            cause = f"Several cameras are plugged in. Choose in Set-up, or set source.serial: {', '.join(serials)}."
        elif devices:
            cause = f"Camera {wanted} is not plugged in. These are: {', '.join(devices)}."
        else:
            cause = "No RealSense camera is plugged in, or this user may not open it."
        say(waiting=" ".join([cause, *unusable]), serials=serials)
        time.sleep(1)
    for text in unusable:
        say(notice=text)
    pipeline, config = rs.pipeline(context), rs.config()
    config.enable_device(serials[0])
    # An exact mode, because on USB 2 the SDK would otherwise settle for a slower one without a word.
    config.enable_stream(rs.stream.depth, request["width"], request["height"], rs.format.z16, request["fps"])
    try:
        return pipeline, pipeline.start(config)
    except RuntimeError as error:
        if _facts(rs, devices[serials[0]])["usb"].startswith("2"):
            raise RuntimeError(f"it is on USB 2; use a USB 3 port and cable ({error})") from None
        raise


def _chosen(request: dict[str, Any]) -> str:
    with contextlib.suppress(OSError):
        return Path(request.get("chosen") or os.devnull).read_text()
    return ""


def _list_devices(rs: Any, context: Any) -> tuple[dict[str, Any], list[str]]:
    """The cameras by serial number, and a sentence on each that cannot be used."""
    listed, devices, unusable = context.query_devices(), {}, []
    # To take a device from the list opens it, and a plain loop would end at the first that fails.
    for index in range(len(listed)):
        try:
            device = listed[index]
            if device.supports(rs.camera_info.serial_number):
                devices[device.get_info(rs.camera_info.serial_number)] = device
            else:
                name = device.get_info(rs.camera_info.name)
                unusable.append(f"{name} is skipped: it is in recovery mode, and needs its firmware installed again.")
        except RuntimeError as error:
            unusable.append(f"Device {index + 1} is skipped: another program may be using it ({error}).")
    return devices, unusable


def serve(start: Start = start_camera) -> None:
    request = json.loads(sys.argv[-1])
    # Die with the parent, even from inside a call that never returns.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != request["parent"]:
        return
    # The SDK prints to stdout too.
    pipe = os.dup(1)
    os.dup2(2, 1)

    def say(**note: object) -> None:
        os.write(pipe, json.dumps(note).encode() + b"\n")

    try:
        rs, streamer = load_sdk(), _Streamer(request, say)
        while True:
            pipeline, profile = start(rs, request, say)
            request["reset"] = streamer.stream(rs, pipeline, profile) == RESET
            with contextlib.suppress(RuntimeError):  # It may have stopped itself.
                pipeline.stop()
    except UserError as error:
        say(fatal=str(error))
    except RuntimeError as error:
        say(problem=f"The camera failed at {request['width']}x{request['height']}, {request['fps']} fps: {error}")
    except BrokenPipeError:
        pass
    finally:
        os._exit(1)  # Stopping the SDK in good order can hang.


def _facts(rs: Any, device: Any) -> dict[str, str]:
    infos = {fact: getattr(rs.camera_info, name) for fact, name in _FACTS.items()}
    return {fact: device.get_info(info) if device.supports(info) else "" for fact, info in infos.items()}


class LossEstimate:
    """Without metadata the host numbers the frames as they come, so those lost on USB show only as time."""

    _DRIFT = 0.98  # Forgets the little by which a camera's true rate differs from its nominal one.

    def __init__(self, fps: float) -> None:
        self._fps = fps
        self._last_s: float | None = None
        self._behind = 0.0
        """How many more frames were due than have come."""

    def lost_before(self, arrived_s: float, numbered: int) -> int:
        """A loss is counted one frame later, since after a frame that was merely late the next is early."""
        due = numbered if self._last_s is None else (arrived_s - self._last_s) * self._fps
        behind = max(self._behind * self._DRIFT + due - numbered, 0)
        lost = int(min(behind, self._behind) + 0.3)
        self._last_s = arrived_s
        self._behind = behind - lost
        return lost


class _Streamer:
    def __init__(self, request: dict[str, Any], say: Say) -> None:
        memory = mmap.mmap(request["memory"], 0)
        self._slots = np.frombuffer(memory, np.uint16).reshape(-1, request["height"], request["width"])
        self._say, self._sent, self._returned = say, 0, 0
        self._dozing, self._doze_s = False, request["doze_s"]
        os.set_blocking(0, False)

    def stream(self, rs: Any, pipeline: Any, profile: Any) -> bytes:
        """Until a remedy is ordered, which it returns."""
        device, say, slots = profile.get_device(), self._say, self._slots
        for sensor in device.query_sensors():
            sensor.set_notifications_callback(lambda notice: say(notice=notice.get_description()))
        camera = describe(rs, profile)
        say(camera=asdict(camera), facts={**_facts(rs, device), "sdk": rs.__version__})
        lost, skipped, last_number, sent_s = 0, 0, None, 0.0
        estimate = LossEstimate(camera.fps)
        while not (order := self._orders()):
            arrived, frames = pipeline.try_wait_for_frames(_WAIT_MS)
            # None of the camera's own clocks is monotonic.
            arrived_s = steady_s()
            depth = frames.get_depth_frame() if arrived else None
            if not depth or (number := depth.get_frame_number()) == last_number:
                continue
            counted_by_camera = depth.supports_frame_metadata(rs.frame_metadata_value.frame_counter)
            if last_number is None:
                say(metadata=counted_by_camera)
            step, last_number = 1 if last_number is None else number - last_number, number
            lost += max(step - 1, 0)
            if not counted_by_camera:
                lost += estimate.lost_before(arrived_s, max(step, 1))
            if self._dozing and step > 0 and arrived_s - sent_s < self._doze_s:
                skipped += 1
                continue
            if self._sent - self._returned == len(slots):
                lost += 1
                continue
            slots[self._sent % len(slots)] = np.asarray(depth.get_data())
            say(slot=self._sent % len(slots), arrived_s=arrived_s, lost=lost, skipped=skipped, counter_reset=step < 0)
            self._sent, lost, skipped, sent_s = self._sent + 1, 0, 0, arrived_s
        return order

    def _orders(self) -> bytes:
        try:
            heard = os.read(0, 64)
        except BlockingIOError:
            return b""
        orders = heard.translate(None, SLOT_FREE + DOZE)
        self._returned, self._dozing = self._returned + len(heard) - len(orders), heard.endswith(DOZE)
        return orders[-1:]


if __name__ == "__main__":
    serve()
