import itertools
import re
import subprocess
import sys
import time
from contextlib import closing
from unittest.mock import Mock

import numpy as np
import psutil
import pytest

from helpers import ROOT, eventually
from sdk_reference import record_db3
from staging import Stage, gone, hearing, prepare_frames
from swallow_core.errors import UserError
from swallow_daemon.capture.camera import RealSense
from swallow_daemon.capture.camera_process import LossEstimate, start_camera
from swallow_daemon.capture.live import Demand
from swallow_daemon.capture.recovery import Recovery
from swallow_daemon.clock import steady_s
from swallow_simulator.scene import Scene, Simulation

pytestmark = pytest.mark.live

MODE = {"serial": None, "width": 64, "height": 48, "fps": 30}


def camera(path):
    if not path.is_file():
        np.save(path / "frames.npy", np.arange(1, 999, dtype=np.uint16)[:, None, None] + np.zeros((48, 64), np.uint16))
    source = RealSense(**MODE)
    source.command = [sys.executable, str(ROOT / "tests/support/camera_stand_in.py"), str(path)]
    return source


def camera_processes(parent):
    return [child for child in parent.children() if "camera_stand_in" in " ".join(child.cmdline())]


def test_frames_come_whole_through_shared_memory_and_losses_are_counted(rs, tmp_path):
    numbers, lost, times_s = [], [], []
    with closing(camera(tmp_path).frames()) as frames:
        for frame in itertools.islice(frames, 40):
            time.sleep(0.9 * (len(numbers) == 5))
            assert (frame.depth == frame.depth[0, 0]).all()
            numbers.append(int(frame.depth[0, 0]))
            lost.append(frame.lost)
            times_s.append(frame.time_s)
        assert len(camera_processes(psutil.Process())) == 1
    assert (np.diff(numbers) - 1).tolist() == lost[1:]
    assert sum(lost) > 0
    assert (np.diff(times_s) > 0).all()
    assert (frame.camera.focal_px, frame.camera.depth_unit_m) == (38.5, pytest.approx(0.001))
    assert not camera_processes(psutil.Process())


def test_frames_come_in_batches_that_end_as_a_window_falls_due_and_keep_their_pixels_while_on_loan(rs, tmp_path):
    source, held = camera(tmp_path), []
    source.lends, source.demand = 60, Demand(windows=(0.2, 0.1))
    with closing(source.frames()) as frames:
        for frame in itertools.islice(frames, 150):
            held.append((frame, int(frame.depth[0, 0]), steady_s() - source._origin_s))
            if len(held) > 50:
                earlier, number, _ = held[-50]
                assert (earlier.depth == number).all()
                earlier.give_back()
    waits_s = [(int((frame.time_s + 0.1) / 0.2), came_s - frame.time_s) for frame, _, came_s in held[20:]]
    assert np.median([wait_s for _, wait_s in waits_s]) > 0.06
    assert np.median([later[1] for earlier, later in itertools.pairwise(waits_s) if later[0] > earlier[0]]) < 0.03
    assert [number for _, number, _ in held] == sorted({number for _, number, _ in held})


def test_batches_do_not_make_a_short_gap_look_like_a_long_one(rs, tmp_path):
    source = camera(tmp_path)
    source.lends, source.demand = 60, Demand(windows=(0.2, 0.1))
    (tmp_path / "fault").write_text("bursts")
    with closing(source.frames()) as frames:
        times_s = [
            (frame.time_s, steady_s() - source._origin_s, frame.give_back()) for frame in itertools.islice(frames, 40)
        ]
    waits_s = [
        came_s - time_s
        for (before_s, *_), (time_s, came_s, _) in itertools.pairwise(times_s)
        if time_s - before_s > 0.3
    ]
    assert len(waits_s) > 4
    assert np.median(waits_s) < 0.02


def test_the_sdks_playback_comes_through_too(rs, tmp_path):
    depths = np.random.default_rng(0).integers(0, 999, (60, 48, 64)).astype(np.uint16)
    record_db3(tmp_path / "a.db3", depths)
    with closing(camera(tmp_path / "a.db3").frames()) as frames:
        places = [(depths == frame.depth).all(axis=(1, 2)).nonzero()[0].item() for frame in itertools.islice(frames, 5)]
    assert places == sorted(set(places))


def test_remedies_come_in_turn_ever_more_slowly_and_a_few_good_frames_prove_no_cure():
    recovery, tried = Recovery(), []
    recovery.good_frame(0)
    for now_s in range(1000):
        if recovery.due(now_s):
            tried.append((now_s, recovery.next_remedy()))
            recovery.started(now_s)
            recovery.good_frame(now_s)
    assert [remedy for _, remedy in tried[:4]] == ["restart", "reset", "respawn", "restart"]
    assert np.diff([now_s for now_s, _ in tried])[:8].tolist() == [6, 10, 18, 34, 66, 122, 122, 122]
    for now_s in range(1000, 1011):
        recovery.good_frame(now_s)
    assert (recovery.due(1011), recovery.due(1012), recovery.next_remedy()) == (False, True, "restart")


def test_a_hung_child_dies_with_a_killed_daemon(rs, stage):
    with stage.run("camera") as daemon:
        eventually(lambda: daemon.metric("swallowd_frames_total"))
        stage.set("fault", "hung")
        eventually(lambda: "fired hung" in stage.camera_log())
        (child,) = camera_processes(psutil.Process(daemon.process.pid))
    eventually(lambda: gone(child))


def test_a_mode_that_usb_2_cannot_carry_is_blamed_on_it():
    rs, device = Mock(), Mock()
    device.get_info.side_effect = lambda info: "2.1" if info is rs.camera_info.usb_type_descriptor else "1"
    rs.context().query_devices.return_value = [device]
    rs.pipeline().start.side_effect = RuntimeError("Couldn't resolve requests")
    with pytest.raises(RuntimeError, match="use a USB 3 port"):
        start_camera(rs, MODE | {"reset": False}, Mock())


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
    one, two, three = (Mock(get_info=lambda _, serial=serial: serial) for serial in "123")
    rs.context().query_devices.side_effect = [[one, three], [one, two] if wanted else [two]]
    start_camera(rs, MODE | {"serial": wanted, "reset": False}, say)
    assert problem in say.call_args.kwargs["waiting"]
    rs.config().enable_device.assert_called_once_with("2")
    rs.config().enable_stream.assert_called_once_with(rs.stream.depth, 64, 48, rs.format.z16, 30)


def test_among_several_cameras_the_one_that_staff_choose_is_taken(monkeypatch, tmp_path):
    monkeypatch.setattr(time, "sleep", lambda seconds: (tmp_path / "chosen").write_text("3"))
    rs, say = Mock(), Mock()
    rs.context().query_devices.return_value = [Mock(get_info=lambda _, serial=serial: serial) for serial in "13"]
    start_camera(rs, MODE | {"reset": False, "chosen": str(tmp_path / "chosen")}, say)
    assert say.call_args.kwargs["serials"] == ["1", "3"]
    rs.config().enable_device.assert_called_once_with("3")


def test_a_camera_that_is_busy_or_in_recovery_mode_is_skipped_and_named():
    class Devices(list):
        def __getitem__(self, index):
            if index == 0:
                raise RuntimeError("failed to set power state")
            return super().__getitem__(index)

    rs, say = Mock(), Mock()
    recovering = Mock(supports=lambda _: False, get_info=lambda _: "Intel RealSense D4XX Recovery")
    rs.context().query_devices.return_value = Devices([None, recovering, Mock(get_info=lambda _: "7")])
    start_camera(rs, MODE | {"reset": False}, say)
    rs.config().enable_device.assert_called_once_with("7")
    busy, broken = (call.kwargs["notice"] for call in say.call_args_list)
    assert ("power state" in busy, "D4XX Recovery is skipped" in broken) == (True, True)


@pytest.mark.parametrize("seed", range(5))
def test_losses_are_estimated_from_time_and_late_frames_are_no_losses(seed):
    rng, estimate = np.random.default_rng(seed), LossEstimate(30)
    arrivals_s = np.arange(9000) / 29.9 + rng.uniform(0, 0.005, 9000) + 0.028 * (np.arange(9000) % 97 == 0)
    assert sum(estimate.lost_before(time_s, 1) for time_s in arrivals_s) == 0
    kept, estimate = rng.random(9000) > 0.05 * (seed + 1), LossEstimate(30)
    assert sum(estimate.lost_before(time_s, 1) for time_s in arrivals_s[kept]) == pytest.approx((~kept).sum(), rel=0.05)


def test_without_metadata_the_self_test_says_so_and_counts_losses(rs, stage):
    stage.set("fault", "no metadata")
    command = [*stage.command("camera"), "doctor", "--self-test", "--seconds", "3", "--config", stage.configure()]
    text = subprocess.run(command, capture_output=True, text=True).stdout
    assert "passes on no frame metadata" in text
    assert int(re.search(r"(\d+) dropped", text)[1]) >= 7


def test_an_empty_chair_is_looked_at_five_times_a_second_and_no_swallow_is_lost_on_waking(rs, tmp_path):
    scenes = [Scene(800_001, 4, "empty", "paper"), Scene(800_001, 8, conditions="paper")]
    stage = Stage(tmp_path, prepare_frames(tmp_path, scenes))
    with stage.run("camera") as daemon, hearing(daemon.endpoint) as heard:
        heard.wait_for(lambda status: status["stream_s"] > 2, state="no_subject")
        woke_s = heard.wait_for(state="watching")["stream_s"]
        swallow = next(label for label in Simulation(scenes[1]).motion.labels if label.is_swallow)
        assert heard.wait_for(type="candidate")["end_s"] - woke_s == pytest.approx(swallow.end_s - 0.4, abs=0.5)
        assert "camera_fault" not in [message.get("state") for message in daemon.stored()[2:]]
    (tmp_path / "alone").mkdir()
    source = camera(tmp_path / "alone")
    source.demand = Demand(0.19)
    with closing(source.frames()) as frames:
        dozed = list(itertools.islice(frames, 8))[3:]
    assert min(np.diff([frame.time_s for frame in dozed])) >= 0.19
    assert (sum(frame.skipped for frame in dozed) > 10, source.problem) == (True, None)


@pytest.mark.parametrize(("fault", "lost_share"), [("", 0), ("no metadata", 0.1)])
def test_frames_that_are_not_needed_are_left_out_and_losses_are_still_counted(rs, tmp_path, fault, lost_share):
    source = camera(tmp_path)
    source.demand = Demand(1.5 / source._request["fps"])
    (tmp_path / "fault").write_text(fault)
    with closing(source.frames()) as frames:
        kept = list(itertools.islice(frames, 60))[5:]
    lost, skipped = (sum(getattr(frame, name) for frame in kept) for name in ("lost", "skipped"))
    assert min(np.diff([frame.time_s for frame in kept])) >= 0.999 * source.demand.shortest_gap_s
    assert skipped > len(kept) / 2
    assert all(frame.since_skipped_s > 0 for frame in kept if frame.skipped)
    assert lost / (lost + skipped + len(kept)) == pytest.approx(lost_share, abs=0.04)
