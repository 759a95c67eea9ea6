import itertools
import subprocess
import sys
import time
from contextlib import closing
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import psutil
import pytest

from helpers import ROOT, eventually
from sdk_reference import record_db3
from swallow_core.errors import UserError
from swallow_daemon.camera_process import start_camera
from swallow_daemon.sources.camera import RealSense

MODE = {"serial": None, "width": 64, "height": 48, "fps": 30}


def camera(mode, path):
    source = RealSense(**MODE, child=[sys.executable, str(ROOT / "tests/camera_stand_in.py"), mode, str(path)])
    source.backoff_s, source.stall_s = 0.01, 1
    return source


def camera_processes(parent):
    return [child for child in parent.children() if "camera_stand_in" in " ".join(child.cmdline())]


def test_frames_come_whole_through_shared_memory_and_losses_are_counted(rs, tmp_path):
    numbers, lost, times_s = [], [], []
    with closing(camera("works", tmp_path / "starts").frames()) as frames:
        for frame in itertools.islice(frames, 40):
            time.sleep(0.6 * (len(numbers) == 5))
            assert (frame.depth == frame.depth[0, 0]).all()
            numbers.append(int(frame.depth[0, 0]))
            lost.append(frame.lost)
            times_s.append(frame.time_s)
        assert len(camera_processes(psutil.Process())) == 1
    assert (np.diff(numbers) - 1).tolist() == lost[1:]
    assert sum(lost) > 0
    assert (np.diff(times_s) > 0).all()
    assert (frame.camera.focal_px, frame.camera.depth_unit_m) == (383.25, pytest.approx(0.0001))
    assert not camera_processes(psutil.Process())


def test_the_sdks_playback_comes_through_too(rs, tmp_path):
    depths = np.random.default_rng(0).integers(0, 999, (60, 48, 64)).astype(np.uint16)
    record_db3(tmp_path / "a.db3", depths)
    with closing(camera("plays", tmp_path / "a.db3").frames()) as frames:
        places = [(depths == frame.depth).all(axis=(1, 2)).nonzero()[0].item() for frame in itertools.islice(frames, 5)]
    assert places == sorted(set(places))


def test_a_hung_sdk_is_killed_and_started_again(rs, tmp_path, caplog):
    source = camera("hangs", tmp_path / "starts")
    with closing(source.frames()) as frames:
        times_s = [frame.time_s for frame in itertools.islice(frames, 14)]
    assert len((tmp_path / "starts").read_text().split()) >= 2
    assert "stopped sending frames" in caplog.text
    assert np.diff(times_s).max() > source.stall_s
    assert source.problem is None


def test_a_camera_that_restarts_do_not_cure_is_reset(rs, tmp_path):
    with closing(camera("needs a reset", tmp_path / "starts").frames()) as frames:
        next(frames)
    assert (tmp_path / "starts").read_text().split() == ["False", "False", "True"]


def test_a_hung_child_dies_with_a_killed_daemon(rs, tmp_path):
    code = f"""
import sys
from swallow_daemon.sources.camera import RealSense
source = RealSense(**{MODE}, child=sys.argv[1:])
source.stall_s = 999
for frame in source.frames():
    print(flush=True)
"""
    command = [sys.executable, "-c", code, sys.executable, ROOT / "tests/camera_stand_in.py", "hangs", tmp_path / "s"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        (child,) = camera_processes(psutil.Process(parent.pid))
        time.sleep(0.5)
        parent.kill()
    eventually(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)


def test_without_libusb_the_camera_says_what_to_install(tmp_path, monkeypatch):
    (tmp_path / "pyrealsense2.py").write_text("raise ImportError('libusb-1.0.so.0: cannot open shared object file')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(UserError, match="apt install libusb"):
        next(RealSense(**MODE).frames())


@pytest.mark.parametrize(("wanted", "problem"), [("2", "Camera 2 is not plugged in"), (None, "Several cameras")])
def test_a_camera_is_chosen_by_serial_and_asked_for_depth_alone(monkeypatch, wanted, problem):
    """The SDK's software devices cannot be enumerated, so this part runs against a mock."""
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    rs, say = Mock(), Mock()
    one, two, three = (SimpleNamespace(get_info=lambda _, serial=serial: serial) for serial in "123")
    rs.context().query_devices.side_effect = [[one, three], [one, two] if wanted else [two]]
    start_camera(rs, MODE | {"serial": wanted, "reset": False}, say)
    assert problem in say.call_args.kwargs["problem"]
    rs.config().enable_device.assert_called_once_with("2")
    rs.config().enable_stream.assert_called_once_with(rs.stream.depth, 64, 48, rs.format.z16, 30)
