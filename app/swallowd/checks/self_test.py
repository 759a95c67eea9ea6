"""`swallowd doctor --self-test`: the real pipeline on this machine's camera, in words fit for a bug report.

It stores no frame, and prints no detection or host name.
"""

import os
import platform
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata

from swallow_core.errors import UserError
from swallow_core.stopwatch import Stopwatch
from swallow_daemon.capture import hardware
from swallow_daemon.capture.camera import RealSense
from swallow_daemon.capture.frame_ring import FrameRing
from swallow_daemon.capture.sources import open_source
from swallow_daemon.capture.tap import Tapped
from swallow_daemon.capture.thread import Capture
from swallow_daemon.monitor import Monitor
from swallow_daemon.passes import passes_of
from swallowd.checks.doctor import Finding
from swallowd.checks.monitor import MonitorDoctor, range_verdicts

_PACKAGES = ("swallowd", "numpy", "numba", "openvino", "pyrealsense2", "tensorrt", "cuda-bindings", "onnxruntime-gpu")
_FIRST_FRAME_S = 10
_BUSIEST = 0.7  # Of real time. Any more leaves no room to catch up.


def self_test(doctor: MonitorDoctor, seconds: float) -> Iterator[Finding]:
    machine = [hardware.processor(), f"{os.cpu_count()} cores", platform.platform(), hardware.jetson_release()]
    yield Finding("ok", "machine", ", ".join(filter(None, machine)))
    versions = [f"Python {platform.python_version()}"]
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{package} {metadata.version(package)}")
    yield Finding("ok", "versions", ", ".join(versions))
    try:
        yield from _stream(doctor, seconds)
    except (UserError, OSError) as error:
        yield Finding("problem", "stream", str(error))


def _stream(doctor: MonitorDoctor, seconds: float) -> Iterator[Finding]:
    config, engine = doctor.config, doctor.engine
    if not engine:
        raise UserError("It needs a model and a runtime that work.")
    engine.warm_up()
    source = Tapped(config.state_dir) if doctor.running else open_source(config.source, config.state_dir)
    spent_s: dict[str, float] = defaultdict(float)
    stopwatch = Stopwatch(lambda stage, taken_s: spent_s.update({stage: spent_s[stage] + taken_s}))
    monitor = Monitor(engine, passes_of(engine, source.input), device="", source=source.input, stopwatch=stopwatch)
    ring, states, times_s = FrameRing(config.buffer_frames), Counter[str](), list[float]()
    with Capture(source, ring):
        deadline_s = time.monotonic() + _FIRST_FRAME_S
        while time.monotonic() < deadline_s and not ring.drained:
            if frame := ring.get(0.1):
                if not times_s:
                    deadline_s, camera = time.monotonic() + seconds, frame.camera
                monitor.step(frame)
                times_s.append(frame.time_s)
                states[monitor.state] += 1
    if isinstance(source, RealSense) and source.facts:
        facts = [f"{fact} {value}" for fact, value in source.facts.items() if value and fact != "serial"]
        yield Finding("ok", "device", ", ".join(facts))
        if source.facts.get("metadata") == "no":
            text = "The kernel passes on no frame metadata, so lost frames are estimated from time."
            yield Finding("warning", "metadata", f"{text} librealsense's kernel patch makes the count exact.")
        for level, text in range_verdicts(source.camera):
            yield Finding(level, "range", text)
    if len(times_s) < 2 or source.problem or monitor.state == "camera_fault":
        raise UserError(source.problem or monitor.detail or "No frames arrived. Unplug the camera and try again.")

    length_s = times_s[-1] - times_s[0]
    fps, load = (len(times_s) - 1) / length_s, sum(spent_s.values()) / length_s
    text = (
        f"{source.input} input, {camera.width}x{camera.height} at {fps:.1f} of {camera.fps:g} fps, "
        f"{ring.lost + ring.dropped} dropped, {monitor.checked.delivery.reading_share:.0%} of pixels valid."
    )
    if fps < 0.9 * camera.fps:
        yield Finding("problem", "stream", f"{text} Try another cable or port, and stop other programs.")
    else:
        yield Finding("ok", "stream", text)
    text = ", ".join(f"{stage} {1000 * taken_s / length_s:.0f}" for stage, taken_s in spent_s.items())
    if load > _BUSIEST:
        yield Finding("problem", "speed", f"{text} ms a second. Lower source.fps, or raise the power mode.")
    else:
        yield Finding("ok", "speed", f"{text} ms a second.")
    text = ", ".join(f"{state} {count / len(times_s):.0%}" for state, count in states.most_common())
    if states["watching"]:
        picture = monitor.checked.picture
        noise = f" Noise is at {picture.noise:.0%} of its limit." if picture.measured else ""
        yield Finding("ok", "view", f"{text}.{noise}")
    else:
        yield Finding("warning", "view", f"{text}. Sit 30 cm from the camera, so that the network is timed too.")
