"""The real camera process, with the SDK's software device or its playback in the camera's place."""

import ctypes
import sys
import threading
import time
from pathlib import Path

import numpy as np

from sdk_reference import SoftwareCamera
from swallow_core.realsense import start_playback
from swallow_daemon.camera_process import serve

MODE, PATH = sys.argv[1], Path(sys.argv[2])


def software(rs, request, say):
    with PATH.open("a") as starts:
        print(request["reset"], file=starts)
    if MODE == "needs a reset" and not request["reset"]:
        raise RuntimeError("Frame didn't arrive")
    camera = SoftwareCamera(request["width"], request["height"], focal_px=383.25, depth_unit_m=0.0001)
    pipeline, config = rs.pipeline(), rs.config()
    pipeline.set_device(camera.device)
    config.enable_stream(rs.stream.depth)
    profile = pipeline.start(config)

    def film():
        while True:
            time.sleep(0.02)
            camera.push(np.full((request["height"], request["width"]), camera.pushed + 1, np.uint16))
            if MODE == "hangs" and camera.pushed == 10:
                ctypes.PyDLL(None).pause()  # With the GIL held, as the SDK does.

    threading.Thread(target=film, daemon=True).start()
    return pipeline, profile


serve((lambda rs, *_: start_playback(rs, PATH, real_time=True)) if MODE == "plays" else software)
