"""The child process that holds the RealSense SDK.

It writes frames into slots of shared memory, and one line of JSON to stdout for each thing it has to say: a
`camera`, whether its frames have `metadata`, some `frames`, a `notice`, that it is `waiting` for a camera, a `problem`
or a `fatal` one.
Each line on stdin orders a `remedy`, or says how many frames were `taken`, gives back `free` slots and sets the `pace`.
"""

import contextlib
import ctypes
import heapq
import json
import math
import mmap
import os
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from swallow_core.errors import UserError
from swallow_core.realsense import describe, load_sdk
from swallow_daemon.clock import steady_s

Say = Callable[..., None]
Start = Callable[[Any, dict[str, Any], Say], tuple[Any, Any]]
"""From the SDK and the request to a started pipeline and its profile."""


class Pace(NamedTuple):
    """When frames are handed over. A process that wakes for each frame spends more on waking than on the frame."""

    every_s: float = 0.0
    from_s: float = 0.0
    """They are handed over together, by the first frame after each whole number of `every_s` from this time."""
    shortest_gap_s: float = 0.0
    """A frame that comes sooner than this after the last one kept is not wanted."""


_PR_SET_PDEATHSIG = 1
_RESET_TAKES_S = 3
_WAIT_S = 0.2
_LATE_S = 0.05  # Frames wait this much longer for the one that would end their batch.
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
            request["reset"] = streamer.stream(rs, pipeline, profile) == "reset"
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
        self._memory = mmap.mmap(request["memory"], 0)
        self._slots = np.frombuffer(self._memory, np.uint16).reshape(-1, request["height"], request["width"])
        self._free = list(range(len(self._slots)))
        """A heap. The lowest is taken, so the others use no memory unless the daemon falls behind."""
        self._usual_slots = request["usual_slots"]
        self._not_taken = 0
        self._say = say
        self._pace = Pace()
        self._batch: list[dict[str, object]] = []
        self._kept_s = self._due_s = self._orders_due_s = 0.0
        self._unread = b""
        os.set_blocking(0, False)

    def stream(self, rs: Any, pipeline: Any, profile: Any) -> str:
        """Until a remedy is ordered, which it returns."""
        device, say = profile.get_device(), self._say
        for sensor in device.query_sensors():
            sensor.set_notifications_callback(lambda notice: say(notice=notice.get_description()))
        camera = describe(rs, profile)
        say(camera=asdict(camera), facts={**_facts(rs, device), "sdk": rs.__version__})
        lost = skipped = unopened = 0
        last_number, skipped_s = None, 0.0
        estimate, counter = LossEstimate(camera.fps), rs.frame_metadata_value.frame_counter
        while True:
            wait_s = min(self._due_s + _LATE_S - steady_s(), _WAIT_S) if self._batch else _WAIT_S
            arrived, frames = pipeline.try_wait_for_frames(max(math.ceil(1000 * wait_s), 1))
            # None of the camera's own clocks is monotonic.
            arrived_s = steady_s()
            if arrived and arrived_s - self._kept_s < self._pace.shortest_gap_s:
                # The next one's number will show whether any were lost.
                unopened, skipped_s = unopened + 1, arrived_s
                continue
            if remedy := self._read_orders(arrived_s):
                self._hand_over()
                return remedy
            depth = frames.get_depth_frame() if arrived else None
            if depth and (number := depth.get_frame_number()) != last_number:
                counted_by_camera = depth.supports_frame_metadata(counter)
                if last_number is None:
                    say(metadata=counted_by_camera)
                step, last_number = 1 if last_number is None else number - last_number, number
                lost += max(step - 1 - unopened, 0)
                if not counted_by_camera:
                    lost += estimate.lost_before(arrived_s, max(step, 1 + unopened))
                skipped, unopened = skipped + unopened, 0
                if self._full:
                    lost += 1
                else:
                    missing = {"lost": lost, "skipped": skipped, "since_skipped_s": skipped and arrived_s - skipped_s}
                    self._keep(depth, arrived_s, missing=missing, counter_reset=step < 0)
                    lost = skipped = 0
            if arrived_s >= self._due_s:
                self._hand_over()

    @property
    def _full(self) -> bool:
        """A daemon that was stopped must not wake to a rush of old frames."""
        return not self._free or self._not_taken >= self._usual_slots

    def _keep(self, depth: Any, arrived_s: float, **facts: object) -> None:
        if not self._batch:
            every_s, from_s, _ = self._pace
            # From the frame before, so that one which ends a gap waits no longer.
            self._due_s = self._kept_s + ((from_s - self._kept_s) % every_s if every_s else 0)
        self._kept_s = arrived_s
        slot = heapq.heappop(self._free)
        self._not_taken += 1
        self._slots[slot] = np.asarray(depth.get_data())
        self._batch.append({"slot": slot, "arrived_s": arrived_s, **facts})

    def _hand_over(self) -> None:
        if self._batch:
            self._say(frames=self._batch)
            self._batch = []
            self._orders_due_s = 0.0  # The daemon answers each batch.

    def _read_orders(self, now_s: float) -> str | None:
        """Returns a remedy, if one is ordered."""
        if now_s < self._orders_due_s and not self._full:
            return None
        self._orders_due_s = now_s + _WAIT_S
        with contextlib.suppress(BlockingIOError):
            self._unread += os.read(0, 1 << 16)
        *lines, self._unread = self._unread.split(b"\n")
        remedy = None
        for order in map(json.loads, lines):
            remedy = order.get("remedy", remedy)
            self._not_taken -= order.get("taken", 0)
            self._pace = Pace(*order.get("pace", self._pace))
            for slot in order.get("free", ()):
                self._release(slot)
        return remedy

    def _release(self, slot: int) -> None:
        heapq.heappush(self._free, slot)
        if slot >= self._usual_slots:
            size, page = self._slots[slot].nbytes, mmap.PAGESIZE
            first, end = -(-slot * size // page) * page, (slot + 1) * size // page * page
            if first < end:
                self._memory.madvise(mmap.MADV_REMOVE, first, end - first)


if __name__ == "__main__":
    serve()
