import io
import json
import random
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

from browsing import looked_at
from helpers import messages_of, refusal, swallow_vfss
from swallow_core.errors import UserError
from swallow_core.recordings.video_writer import VideoWriter
from swallow_vfss.files import open_study
from swallow_vfss.model import BUNDLED, SETTINGS
from swallow_vfss.phantom.saving import save_frames
from swallow_vfss.phantom.study import Phantom
from swallow_vfss.reader import find_peaks

SECRETS = {"PatientName": "Zyxwv^Qrstu", "PatientID": "ID-9182736", "PatientBirthDate": "19310203"}


@pytest.fixture(scope="module", params=[800_000, 800_001], ids=["negative", "positive"])
def phantom(request):
    phantom = Phantom(request.param)
    phantom.stack = np.stack(list(phantom.frames()))[::2]
    phantom.verdict, phantom.rate = ("negative", "positive")[request.param % 2], phantom.fps / 2
    return phantom


def read(path, *options):
    return messages_of(swallow_vfss("read", path, "--json", *options))


def test_a_tag_in_another_encoding_does_not_stop_a_video(tmp_path):
    with VideoWriter(path := tmp_path / "a.mp4", 30, "Muller") as writer:
        writer.write(np.zeros((64, 64), np.uint8))
    path.write_bytes(path.read_bytes().replace(b"Muller", "Müller".encode("latin-1")))
    assert len(list(open_study(path).frames())) == 1


def dicom(path, stack, fps, *, bits=8, kind="MONOCHROME2", syntax=None, marked=True):
    study = pydicom.Dataset()
    study.update(SECRETS | {"SOPClassUID": uid.XRayRadiofluoroscopicImageStorage, "CineRate": round(fps)})
    study.ImageComments = "swallowd phantom" * marked
    study.set_pixel_data(stack.astype("u2") << bits - 8 if bits > 8 else stack, kind, bits)
    if syntax == uid.JPEGBaseline8Bit:
        files = [io.BytesIO() for _ in stack]
        for frame, file in zip(stack, files, strict=True):
            Image.fromarray(frame).save(file, "JPEG", quality=92)
        study.PixelData, study.file_meta.TransferSyntaxUID = encapsulate([file.getvalue() for file in files]), syntax
    elif syntax == uid.MPEG4HP41:
        save_frames(stack, fps, video := path.with_name(".inner.mp4"))
        study.PixelData, study.file_meta.TransferSyntaxUID = encapsulate([video.read_bytes()]), syntax
    elif syntax:
        study.compress(syntax)
    study.save_as(path, enforce_file_format=True)


def test_every_format_facing_polarity_and_border_gives_the_same_verdict(phantom, tmp_path):
    stack, fps = phantom.stack, phantom.rate
    bordered = np.pad(stack, [(0, 0), (30, 50), (200, 90)], constant_values=stack[0, 0, 0])
    for name, frames in {
        "a.dcm": stack,
        "b.dcm": 255 - stack[..., ::-1],
        "c.avi": stack[..., ::-1],
        "d.mp4": 255 - stack,
        "e.mov": bordered,
    }.items():
        save_frames(np.ascontiguousarray(frames), fps, tmp_path / name)
    dicom(tmp_path / "f", 255 - stack, fps, bits=12, kind="MONOCHROME1", syntax=uid.RLELossless)
    dicom(tmp_path / "g.DCM", stack, fps, syntax=uid.JPEGBaseline8Bit)
    dicom(tmp_path / "h.dcm", stack, fps, bits=16)
    dicom(tmp_path / "i.dcm", stack, fps, syntax=uid.MPEG4HP41)
    results = read(tmp_path)
    assert [(result["verdict"], result["frames"]) for result in results] == [(phantom.verdict, len(stack))] * 9
    assert read(tmp_path / "d.mp4") == [results[3]]

    plain, mirrored = results[:2]
    assert plain["scores"] == pytest.approx(mirrored["scores"], abs=0.1)
    # The ROI is in the frame's own pixels, with the spine down its middle.
    spine_x, width = np.nonzero(phantom.mask(0))[1].mean(), stack.shape[2]
    for result, expected in ((plain, spine_x), (mirrored, width - spine_x), (results[4], spine_x + 200)):
        assert result["rois"][0]["x"] + result["rois"][0]["width"] / 2 == pytest.approx(expected, abs=5)
    assert all(phantom.positive(2 * peak["frame"]) for peak in plain["peaks"])


def test_jpeg_2000_is_decoded_exactly(tmp_path):
    stack = np.stack([Phantom(800_000).frame(index) for index in range(2)])
    dicom(tmp_path / "a.dcm", stack, 30, syntax=uid.JPEG2000Lossless)
    assert np.array_equal(list(open_study(tmp_path / "a.dcm").frames()), stack)


def test_a_real_study_is_unvalidated_and_names_no_patient(phantom, tmp_path):
    (tmp_path / "in").mkdir()
    dicom(tmp_path / "in/=<i>.dcm", phantom.stack, phantom.rate, marked=False)
    content = (tmp_path / "in/=<i>.dcm").read_bytes()
    # pydicom quotes a bad value, here the name, in its error.
    (tmp_path / "in/bad.dcm").write_bytes(
        content.replace(b"(\0\x08\0IS", b"(\0\x08\0ZZ").replace(b"PN\x0c", b"IS\x0c")[:9000]
    )
    options = ["--report", tmp_path / "out", "--overlay", "--ratings", tmp_path / "out/r.csv"]
    command = [Path(sys.executable).with_name("swallow-vfss"), "read", tmp_path / "in", "--json", *options]
    result = subprocess.run(command, capture_output=True)
    good, bad = map(json.loads, result.stdout.splitlines())
    assert (result.returncode, good["verdict"], bad["verdict"]) == (1, "unvalidated", "unreadable")
    assert bool(good["peaks"]) == (phantom.verdict == "positive")
    assert b"bad.dcm is damaged" in result.stderr
    outputs = result.stdout + result.stderr + b"".join(path.read_bytes() for path in (tmp_path / "out").iterdir())
    assert [secret for secret in SECRETS.values() if secret[:7].encode() in outputs] == []

    page = (tmp_path / "out/=<i>.dcm.html").read_text()
    assert ("=&lt;i&gt;.dcm: unvalidated" in page, page.count("data:image/jpeg")) == (True, max(len(good["peaks"]), 1))
    with av.open(tmp_path / "out/=<i>.dcm.overlay.mp4") as video:
        assert video.streams.video[0].frames == good["frames"]
    assert (tmp_path / "out/r.csv").read_text().splitlines()[1:] == [
        "'=<i>.dcm,Machine,1,unvalidated",
        "bad.dcm,Machine,1,unreadable",
    ]
    swallow_vfss("read", tmp_path / "in", "--ratings", tmp_path / "raw.csv", "--raw-calls")
    (tmp_path / "human.csv").write_text(f"video,Human\n=<i>,{phantom.verdict}\nbad,yes\n")
    result = json.loads(swallow_vfss("agreement", tmp_path / "human.csv", tmp_path / "raw.csv", "--json").stdout)
    row = result["interrater"][0]
    assert (row["n"], row["prr"] or row["nrr"], result["excluded"][0]["unreadable"]) == (1, 1, 1)


def test_without_a_spine_it_is_unreadable_and_never_negative(tmp_path):
    rng, good = np.random.default_rng(0), Phantom(800_000)
    spineless = [Phantom(seed, spine=False) for seed in range(800_001, 800_004)]
    studies = {
        "black": [np.zeros((200, 200), np.uint8)] * 40,
        "noise": rng.integers(0, 255, (40, 200, 200), np.uint8),
        "one frame": [good.frame(0)],
        "lost half-way": [*map(good.frame, range(40)), *rng.integers(0, 255, (40, *good.shape), np.uint8)],
        **{str(other.seed): map(other.frame, range(40)) for other in spineless},
    }
    for name, frames in studies.items():
        save_frames(frames, 30, tmp_path / f"{name}.mp4")
    assert [result["verdict"] for result in read(tmp_path)] == ["unreadable"] * len(studies)
    # Frames with the beam off hide nothing.
    save_frames([*[np.zeros(good.shape, np.uint8)] * 60, *map(good.frame, range(40))], 30, tmp_path / "paused.mp4")
    assert read(tmp_path / "paused.mp4")[0]["verdict"] == "negative"


@pytest.mark.parametrize("suffix", ["dcm", "avi", "mp4"])
def test_damaged_files_are_named(tmp_path, suffix):
    phantom, path, rng = Phantom(800_000, side_px=64), tmp_path / f"a.{suffix}", random.Random(0)
    save_frames(map(phantom.frame, range(30)), 30, path)
    original = path.read_bytes()
    for content in (b"", original[:200], original[: len(original) // 2], b"#EXTM3U\n#EXTINF:1\nother.mp4\n"):
        path.write_bytes(content)
        assert path.name in refusal(swallow_vfss("read", path))
    whole = 0
    for _ in range(150):
        start = rng.randrange(rng.choice([700, len(original)]))
        path.write_bytes(original[:start] + rng.randbytes(8) + original[start + 8 :])
        try:
            whole += len(list(open_study(path).frames())) == 30
        except UserError as error:
            assert len(str(error).splitlines()) == 1  # noqa: PT017 Either outcome will do, but no other.
    assert 0 < whole < 150


def test_a_peak_must_last_and_a_flicker_does_not_split_it():
    scores = [0.9] * 3 + [0.1] * 9 + [0.6, 0.8, None, 0.7, 0.6] + [0.1] * 9
    assert [vars(peak) for peak in find_peaks(scores, [score or 0 for score in scores], 30, SETTINGS["narrow"])] == [
        {"first_frame": 12, "last_frame": 16, "frame": 13, "score": 0.8}
    ]


def test_the_bundled_model_is_small_and_is_no_depth_model(tmp_path):
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) < 5e6
    with VideoWriter(tmp_path / "a.mp4", 30) as writer:
        writer.write(np.zeros((64, 64), np.uint8))
    depth_model = BUNDLED.parents[2] / "export/swallow_export/bundled"
    assert "not a vfss model" in refusal(swallow_vfss("read", tmp_path / "a.mp4", "--model", depth_model))


def test_the_index_and_a_report_in_a_browser(tmp_path, file_browser):
    (tmp_path / "in").mkdir()
    for name, seed in (("a #1", 800_000), ("b?", 900_001)):
        phantom = Phantom(seed)
        dicom(tmp_path / f"in/{name}.dcm", np.stack(list(phantom.frames())), phantom.fps)
    (tmp_path / "in/c.mp4").write_text("hello")
    (peak,) = read(tmp_path / "in", "--report", tmp_path / "out")[1]["peaks"]
    # At its onset there is nothing to see yet.
    assert peak["frame"] > peak["first_frame"] + 3
    page = file_browser(tmp_path / "out")
    looked_at(page, "vfss-index")
    assert page.locator("tr th[scope]").all_inner_texts() == ["Patient 1", "Patient 2"]
    assert [secret for secret in SECRETS.values() if secret in page.content()] == []
    page.get_by_role("link").first.click()
    page.wait_for_function("(atS) => Math.abs(video.currentTime - atS) < 0.1", arg=peak["time_s"])
    looked_at(page, "vfss-report")
    page.get_by_label("Frame", exact=True).fill("3")
    page.get_by_role("button", name="Play").click()
    page.wait_for_function("() => slider.value > 10 && slider.value < 40")
