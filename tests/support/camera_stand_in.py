"""The real camera process, with the SDK's software device or its playback in the camera's place.

The folder that it is given holds `frames.npy`, which is played in a loop, and `fault`, which names what to stage
and which remedy ends it. What it does is noted in `log`.
"""

import contextlib
import ctypes
import os
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from sdk_reference import SoftwareCamera
from swallow_core.realsense import start_playback
from swallow_daemon.capture.camera_process import serve

PATH = Path(sys.argv[1])
FAULT = str(PATH / "fault")
WRAP_S = 2**32 / 1e6
starts, listeners = 0, []


def staged():
    with contextlib.suppress(FileNotFoundError):
        return (PATH / "fault").read_text().partition(" until ")[::2]
    return "", ""


def note(text):
    with (PATH / "log").open("a") as log:
        print(text, file=log)


def software(rs, request, say):
    global starts
    starts += 1
    how = "reset" if request["reset"] else "restart" if starts > 1 else "respawn"
    note(how)
    if starts == 1:
        # The SDK's software device delivers no notifications, so its listener is called directly.
        listen = rs.sensor.set_notifications_callback
        rs.sensor.set_notifications_callback = lambda sensor, heard: (listen(sensor, heard), listeners.append(heard))
    if staged()[1] == how:
        (PATH / "fault").unlink()
    while staged()[0] in ("absent", "unplugged"):
        note("fired " + staged()[0])
        say(waiting="No RealSense camera is plugged in.")
        time.sleep(0.1)
    if staged()[0] == "refuses":
        note("fired refuses")
        raise RuntimeError("Couldn't resolve requests")
    frames = np.asarray(np.load(PATH / "frames.npy", "r"))
    camera = SoftwareCamera(request["width"], request["height"], focal_px=385 * request["height"] / 480)
    camera.device.register_info(rs.camera_info.usb_type_descriptor, "2.1" if staged()[0] == "usb2" else "3.2")
    pipeline, config = rs.pipeline(), rs.config()
    pipeline.set_device(camera.device)
    config.enable_stream(rs.stream.depth)
    profile = pipeline.start(config)
    threading.Thread(target=film, args=(camera, frames, starts, request["fps"]), daemon=True).start()
    return pipeline, profile


def film(camera, frames, start, fps):
    Path("/proc/thread-self/comm").write_text("feeder")  # So that a benchmark can leave this thread out.
    began_s, tick, last = time.monotonic(), 0, ""
    while start == starts:
        tick += 1
        time.sleep(max(began_s + tick / fps - time.monotonic(), 0))
        fault, depth = staged()[0] if os.access(FAULT, os.F_OK) else "", frames[tick % len(frames)]
        fresh, last = fault != last, fault
        if fault and fresh:
            note(f"fired {fault}")
        if fault == "hung":
            ctypes.PyDLL(None).pause()  # With the GIL held, as the SDK does.
        elif fault == "crashed":
            ctypes.string_at(0)
        elif fault == "frozen":
            depth = frames[0]
        elif fault == "loop":
            depth = frames[tick % 16]
        elif fault == "zeros":
            depth = depth * (np.random.default_rng(tick).random(depth.shape) < 0.005)
        elif fault == "counter" and fresh:
            camera.pushed = 0
        elif fault == "same number":
            camera.pushed = max(camera.pushed - 1, 0)
        elif fault == "error" and fresh:
            listeners[-1](SimpleNamespace(get_description=lambda: "USB SCP overflow"))
        lost = {"usb2": tick % 6, "bursts": tick % 15 >= 5, "no metadata": tick % 10 == 0}.get(fault)
        if fault not in ("silent", "unplugged", "error") and not lost:
            if fault != "no metadata":
                camera.sensor.set_metadata(camera.rs.frame_metadata_value.frame_counter, camera.pushed + 1)
            # The camera's 32-bit clock wraps two seconds in.
            camera.push(depth, (WRAP_S - 2 + tick / fps) % WRAP_S)


serve((lambda rs, *_: start_playback(rs, PATH, real_time=True)) if PATH.is_file() else software)
