import shutil
import time
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from helpers import MEAL
from sdk_reference import record_db3
from swallow_core.errors import CutOffError, UserError
from swallow_core.frames import Camera, Frame, StreamClock
from swallow_core.recordings import mcap_file, open_recording, whole_frames
from swallow_core.recordings.mcap_file import RecordingWriter
from swallow_export.pipeline.checked import CheckedPipeline
from swallow_simulator.scene import Scene, Simulation

CAMERA = Camera(65, 49, 383.25, 49.875, 0.0001, 30)
DEPTHS = np.random.default_rng(0).integers(0, 65536, (40, 49, 65)).astype(np.uint16)
TIMES_S = np.cumsum([0] + [0.033] * 20 + [0.7] + [0.067] * 18)
OF_0_1_0 = Path(__file__).with_name("recording_of_0.1.0.mkv")
"""The same frames, as the first release wrote them."""


def write(path, far_mm=7000, **header):
    with RecordingWriter(path, CAMERA, far_mm=far_mm, **header) as writer:
        for depth, time_s in zip(DEPTHS, TIMES_S, strict=True):
            writer.write(Frame(depth, time_s, CAMERA))
    return path


@pytest.fixture(params=[".MCAP", ".mkv"])
def ours(request, tmp_path):
    path = tmp_path / f"a{request.param}"
    return shutil.copy(OF_0_1_0, path) if request.param == ".mkv" else write(path)


def depths(frames):
    return np.array([frame.depth.copy() for frame in frames])


def test_our_formats_keep_depth_times_and_lens(ours):
    source = open_recording(ours)
    np.testing.assert_array_equal(depths(source.frames()), DEPTHS)
    assert [frame.time_s for frame in source.frames()] == pytest.approx(TIMES_S, abs=6e-4)
    assert (next(source.frames()).camera, source.input) == (CAMERA, "recording")
    assert source.duration_s == pytest.approx(TIMES_S[-1] + 1 / 30, abs=2e-3)


@pytest.mark.parametrize(("far_mm", "exact_units"), [(650, 11_000), (2000, 22_000)])
def test_only_the_far_background_is_flattened(tmp_path, far_mm, exact_units):
    source = open_recording(write(tmp_path / "a.mcap", far_mm, simulated_person="simulated-1"))
    np.testing.assert_array_equal(depths(source.frames()), np.where(exact_units < DEPTHS, 2 * exact_units, DEPTHS))
    assert source.input == "simulated"


@pytest.mark.parametrize("scene", [Scene(800_022, 20, conditions="home"), Scene(800_021, 6, "empty", "paper"), MEAL])
def test_flattening_changes_no_state_and_no_event(tmp_path, engine, scene):
    def outcome(frames):
        checked = CheckedPipeline(engine.pipeline())
        steps = [(checked.step(frame), checked.state, checked.detail) for frame in frames]
        return [step[1:] for step in steps], [(one.start_s, one.confidence) for step in steps for one in step[0]]

    frames = [replace(frame, depth=frame.depth.copy()) for frame in Simulation(scene).frames(2)]
    if scene.script == "empty":  # Once flattened, a bare wall is the same in every frame.
        rng = np.random.default_rng(0)
        frames = [replace(frame, depth=rng.integers(1200, 1210, (480, 640), np.uint16)) for frame in frames]
    with RecordingWriter(tmp_path / "a.mcap", frames[0].camera) as writer:
        for frame in frames:
            writer.write(frame)
    states, events = outcome(open_recording(tmp_path / "a.mcap").frames())
    expected = outcome(frames)
    assert states == expected[0]
    assert ("camera_fault" not in dict(states), bool(events)) == (True, scene.script != "empty")
    np.testing.assert_allclose(events, expected[1], atol=1e-4)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.98])
def test_a_cut_off_file_gives_its_whole_frames_and_then_says_so(ours, share):
    content = ours.read_bytes()
    ours.write_bytes(content[: int(share * len(content))])
    source = open_recording(ours)
    kept = depths(whole_frames(source))
    assert len(kept) >= share * len(DEPTHS) - 2
    np.testing.assert_array_equal(kept, DEPTHS[: len(kept)])
    with pytest.raises(CutOffError, match="cut off after"):
        list(source.frames())


def test_a_file_whose_writer_died_holds_every_frame(tmp_path):
    with RecordingWriter(tmp_path / "a.mcap", CAMERA, far_mm=7000) as writer:
        for depth, time_s in zip(DEPTHS, TIMES_S, strict=True):
            writer.write(Frame(depth, time_s, CAMERA))
        # After a power cut, the end of a file may be zeros.
        (tmp_path / "died.mcap").write_bytes((tmp_path / "a.mcap").read_bytes() + bytes(4096))
    np.testing.assert_array_equal(depths(whole_frames(open_recording(tmp_path / "died.mcap"))), DEPTHS)


@pytest.mark.parametrize("seed", range(20))
def test_damage_never_gives_wrong_pixels_or_loses_frames_silently(ours, seed):
    content, rng = bytearray(ours.read_bytes()), np.random.default_rng(seed)
    start, length = rng.integers(len(content) - 12_000), rng.choice([1, 50, 8000])
    content[start : start + length] = bytes(255 - value for value in content[start : start + length])
    ours.write_bytes(content)
    kept = []
    with pytest.raises(UserError, match=r"damaged|cut off"):
        kept.extend(frame.depth.copy() for frame in open_recording(ours).frames())
    assert all((depth == right).all() for depth, right in zip(kept, DEPTHS, strict=False))


def test_a_writer_never_overwrites(tmp_path):
    with pytest.raises(FileExistsError):
        write(write(tmp_path / "a.mcap"))


def test_a_newer_format_and_other_video_are_refused(tmp_path, monkeypatch):
    write(tmp_path / "a.mcap")
    monkeypatch.setattr(mcap_file, "FORMAT", 1)
    with pytest.raises(UserError, match="newer swallowd"):
        open_recording(tmp_path / "a.mcap")
    with av.open(tmp_path / "colour.mkv", "w") as container:
        stream = container.add_stream("ffv1", 30)
        stream.codec_context.width = stream.codec_context.height = 16
        container.mux(stream.encode(av.VideoFrame(16, 16, "yuv420p")) + stream.encode())
    with pytest.raises(UserError, match="colour video"):
        open_recording(tmp_path / "colour.mkv")


def test_pngs_play_in_the_order_of_their_numbers(tmp_path):
    for index, depth in enumerate(DEPTHS[:12]):
        Image.fromarray(depth).save(tmp_path / f"Depth_{index}.{'PNG' if index % 2 else 'png'}")
    (tmp_path / "._Depth_1.png").write_text("macOS leaves these")
    np.testing.assert_array_equal(depths(open_recording(tmp_path).frames()), DEPTHS[:12])
    last = list(open_recording(tmp_path, fps=15, focal_px=299).frames())[-1]
    assert (last.time_s, last.camera.focal_px) == (pytest.approx(11 / 15), 299)


@pytest.mark.parametrize(("size", "focal_px"), [((480, 640), 385), ((480, 848), 425), ((720, 1280), 637.5)])
def test_pngs_are_taken_for_a_d435s(tmp_path, size, focal_px):
    Image.fromarray(np.zeros(size, np.uint16)).save(tmp_path / "0.png")
    assert next(open_recording(tmp_path).frames()).camera == Camera(size[1], size[0], focal_px)


def test_a_slow_reader_loses_no_frame_of_an_sdk_file(rs, tmp_path):
    record_db3(tmp_path / "a.db3", DEPTHS[:, :48, :64], focal_px=383.25, baseline_mm=49.875, depth_unit_m=0.0001)
    frames = []
    for frame in open_recording(tmp_path / "a.db3").frames():
        frames.append(frame)
        time.sleep(0.25 * (len(frames) == 2))
    np.testing.assert_array_equal(depths(frames), DEPTHS[:, :48, :64])
    assert [frame.time_s for frame in frames] == pytest.approx(np.arange(40) / 30, abs=1e-3)
    assert vars(frames[0].camera) == pytest.approx(vars(Camera(64, 48, 383.25, 49.875, 0.0001, 30)))


def test_a_clock_that_wraps_becomes_a_gap():
    assert list(map(StreamClock(), [4294.9, 4294.95, 0.02, 0.05])) == pytest.approx([0, 0.05, 1.05, 1.08])
