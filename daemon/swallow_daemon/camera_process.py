"""The child process that holds the RealSense SDK.

It writes frames into slots of shared memory in turn, and one line of JSON to stdout for each thing it has to
say: a `camera`, a filled `slot`, a `problem` or a `fatal` one. Each byte on stdin gives a slot back.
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
from typing import Any

import numpy as np

from swallow_core.errors import UserError
from swallow_core.realsense import describe, load_sdk

Say = Callable[..., None]
Start = Callable[[Any, dict[str, Any], Say], tuple[Any, Any]]
"""From the SDK and the request to a started pipeline and its profile."""

_PR_SET_PDEATHSIG = 1
_RESET_TAKES_S = 3


def start_camera(rs: Any, request: dict[str, Any], say: Say) -> tuple[Any, Any]:
    context, wanted, reset = rs.context(), request["serial"], request["reset"]
    while True:
        # Asking is quick, where starting a pipeline without a camera blocks for 15 s.
        devices = {device.get_info(rs.camera_info.serial_number): device for device in context.query_devices()}
        serials = [serial for serial in devices if wanted in (None, serial)]
        if len(serials) == 1 and not reset:
            break
        if len(serials) == 1:
            devices[serials[0]].hardware_reset()
            reset = False
            time.sleep(_RESET_TAKES_S)
            continue
        if serials:
            say(problem=f"Several cameras are plugged in. Set source.serial to one of {', '.join(serials)}.")
        elif devices:
            say(problem=f"Camera {wanted} is not plugged in. These are: {', '.join(devices)}.")
        else:
            say(problem="No RealSense camera is plugged in, or this user may not open it.")
        time.sleep(1)
    pipeline, config = rs.pipeline(context), rs.config()
    config.enable_device(serials[0])
    # An exact mode, because on USB 2 the SDK would otherwise settle for a slower one without a word.
    config.enable_stream(rs.stream.depth, request["width"], request["height"], rs.format.z16, request["fps"])
    return pipeline, pipeline.start(config)


def serve(start: Start = start_camera) -> None:
    # Die with the parent, even from inside a call that never returns.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    # The SDK prints to stdout too.
    pipe = os.dup(1)
    os.dup2(2, 1)

    def say(**note: object) -> None:
        os.write(pipe, json.dumps(note).encode() + b"\n")

    request = json.loads(sys.argv[-1])
    try:
        rs = load_sdk()
        _stream(rs, *start(rs, request, say), request, say)
    except UserError as error:
        say(fatal=str(error))
    except RuntimeError as error:
        say(problem=f"The camera failed at {request['width']}x{request['height']}, {request['fps']} fps: {error}")
    except BrokenPipeError:
        pass
    finally:
        os._exit(1)  # Stopping the SDK in good order can hang.


def _stream(rs: Any, pipeline: Any, profile: Any, request: dict[str, Any], say: Say) -> None:
    device = profile.get_device()
    facts = ("name", "serial_number", "firmware_version", "usb_type_descriptor")
    known = [
        f"{fact} {device.get_info(info)}" for fact in facts if device.supports(info := getattr(rs.camera_info, fact))
    ]
    say(camera=asdict(describe(rs, profile)), description=", ".join([*known, f"SDK {rs.__version__}"]))
    slots = np.frombuffer(mmap.mmap(request["memory"], 0), np.uint16).reshape(-1, request["height"], request["width"])
    os.set_blocking(0, False)
    sent = returned = lost = 0
    last_number = None
    while True:
        depth = pipeline.wait_for_frames().get_depth_frame()
        # None of the camera's own clocks is monotonic.
        arrived_s = time.monotonic()
        if not depth or (number := depth.get_frame_number()) == last_number:
            continue
        lost += max(number - last_number - 1, 0) if last_number is not None else 0
        last_number = number
        with contextlib.suppress(BlockingIOError):
            returned += len(os.read(0, len(slots)))
        if sent - returned == len(slots):
            lost += 1
            continue
        slots[sent % len(slots)] = np.asarray(depth.get_data())
        say(slot=sent % len(slots), monotonic_s=arrived_s, lost=lost)
        sent, lost = sent + 1, 0


if __name__ == "__main__":
    serve()
