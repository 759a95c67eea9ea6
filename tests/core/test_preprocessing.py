import numpy as np
import pytest

from swallow_core.frames import Camera, Frame
from swallow_core.geometry import Box
from swallow_core.preprocessing.preprocessor import Preprocessor
from swallow_core.preprocessing.windows import assemble
from swallow_core.settings import Crop, Encoding, Settings

PAPER = Settings(crop=Crop(method="centroid", in_view_check=False), encoding=Encoding(size_px=224))


def board(camera, time_s=0.0, across_mm=0.0, up_mm=0.0):
    """100 mm wide and 80 mm high, 300 mm away, before a wall."""
    y, x = np.mgrid[: camera.height, : camera.width] + 0.5
    x_mm, y_mm = (300 * (p - side / 2) / camera.focal_px for p, side in ((x, camera.width), (y, camera.height)))
    depth_mm = np.where((abs(x_mm - across_mm) < 50) & (abs(y_mm + up_mm) < 40), 300, 1500)
    return Frame(np.round(depth_mm / camera.unit_mm).astype(np.uint16), time_s, camera)


def cropped(frame):
    preprocessor = Preprocessor(frame.camera, PAPER, None)
    preprocessor.step(frame)
    return preprocessor.ring.crops[-1]


def test_the_crop_is_the_papers():
    frame = board(Camera())
    np.testing.assert_array_equal(cropped(frame).depth_mm, np.where(frame.depth > 600, 0, 300)[72:296, 208:432])


@pytest.mark.parametrize(
    "camera", [Camera(1280, 720, 643.7), Camera(240, 320, 299), Camera(848, 480, 425, 18, 0.0001, 15)]
)
def test_other_cameras_give_the_same_millimetres(camera):
    ours, reference = cropped(board(camera)).depth_mm, cropped(board(Camera())).depth_mm
    assert np.mean(abs(ours - reference) > 0.5) < 0.01
    assert np.mean(reference > 0) > 0.2


def test_the_crop_pads_at_the_frames_edge():
    crop = cropped(board(Camera(), up_mm=140))
    assert not crop.depth_mm[:100].any()
    assert crop.depth_mm[168, 112] == 300


def test_the_crop_holds_still_while_the_person_does():
    preprocessor, boxes = Preprocessor(Camera(), PAPER, None), []
    for index, across_mm in enumerate([0, 3, -3, 2] * 5 + [40] * 30):
        preprocessor.step(board(Camera(), index / 30, across_mm))
        boxes.append(preprocessor.ring.crops[-1].box)
    assert len(set(boxes[:20])) == 1
    assert boxes[-1].x * 300 == pytest.approx(40, abs=5)


def test_a_move_of_the_crop_does_not_show_in_the_window():
    scene = np.random.default_rng(0).normal(300, 3, (70, 70)).astype(np.float32)
    frames = [scene[:56, :56].copy(), scene[5:61, 3:59].copy()]
    boxes, out = [Box(0, 0, 0.56), Box(0.03, 0.05, 0.56)], np.ones((2, 56, 56), np.float32)
    assemble(frames, boxes, boxes[1], Encoding(name="range"), out)
    np.testing.assert_allclose(out[0, :51, :53], out[1, :51, :53], atol=1e-6)
    assert not out[0, 51:].any()


@pytest.mark.parametrize("fps", [15, 30, 90, 300])
def test_the_ring_covers_a_window_at_any_rate_and_no_more_than_it_needs(fps):
    camera = Camera(80, 60, 48, fps=fps)
    preprocessor = Preprocessor(camera, PAPER, None)
    for index in range(4 * fps):
        preprocessor.step(board(camera, index / fps))
    crops = preprocessor.ring.crops
    assert 1.8 < crops[-1].time_s - crops[0].time_s < 2.3
