import json
import subprocess
import sys

import jsonschema
import numpy as np
import pytest
from PIL import Image

from helpers import ROOT, SWALLOWD, events, messages_of, refusal, swallowd
from sdk_reference import record_db3
from swallow_core.detection.events import Detection
from swallow_core.labels.matching import match
from swallow_core.labels.tables import read_labels
from swallow_core.recordings import open_recording

SCHEMA = json.loads((ROOT / "daemon/swallow_daemon/messages.schema.json").read_text())


@pytest.fixture(scope="module")
def analysed(meal):
    return messages_of(swallowd("analyze", meal, "--json"))


def test_json_is_valid_numbered_messages_with_the_meals_swallows(meal, analysed):
    for message in analysed:
        jsonschema.validate(message, SCHEMA)
    numbers = [message["seq"] for message in analysed if "seq" in message]
    assert numbers == list(range(1, len(numbers) + 1))
    assert {(m["input"], m["type"]) for m in analysed} == {("simulated", "status"), ("simulated", "swallow")}
    matches = match(read_labels(meal.with_suffix(".csv")), [Detection(*event[1:]) for event in events(analysed)])
    assert matches.hits
    assert not matches.misses + matches.false_alarms


def test_the_same_frames_without_the_simulators_mark_give_candidates(meal, analysed, tmp_path):
    for index, frame in zip(range(240), open_recording(meal).frames(), strict=False):
        Image.fromarray(frame.depth).save(tmp_path / f"{index}.png", compress_level=0)
    messages = messages_of(swallowd("analyze", tmp_path, "--json"))
    assert {(m["input"], m["type"]) for m in messages} == {("recording", "status"), ("recording", "candidate")}
    assert not any(message.get("commissioned") for message in messages)
    assert events(messages)[0][1:3] == pytest.approx(events(analysed)[0][1:3], abs=0.05)


def test_a_cut_off_recording_gives_what_it_holds_and_an_error(meal, analysed, tmp_path):
    (tmp_path / "cut.mcap").write_bytes(meal.read_bytes()[: meal.stat().st_size * 6 // 10])
    result = swallowd("analyze", tmp_path / "cut.mcap", "--json")
    assert "cut off after 8." in refusal(result)
    assert events(messages_of(result))[0] == events(analysed)[0]


def test_seeing_nothing_is_not_reported_as_no_swallows(tmp_path):
    for index in range(5):
        Image.fromarray(np.zeros((48, 64), np.uint16)).save(tmp_path / f"{index}.png")
    assert swallowd("analyze", tmp_path).stdout.endswith("No throat was in view, so nothing is known about swallows.\n")


def test_real_files_are_read(rs, samples, tmp_path):
    rs.context().convert_bag_to_db3(str(samples / "d435-office.bag"), str(tmp_path / "office.db3"))
    for path, frames in ((samples / "d435-office.bag", 2), (tmp_path / "office.db3", 2), (samples / "mannequin", 90)):
        result = swallowd("analyze", path)
        assert (result.exit_code, f"read {frames} frames" in result.stdout) == (0, True)
    assert "no_subject" in swallowd("analyze", samples / "d435-office.bag").stdout
    (tmp_path / "cut.bag").write_bytes((samples / "d435-office.bag").read_bytes()[:500_000])
    assert "cut off" in refusal(swallowd("analyze", tmp_path / "cut.bag"))


def test_bad_input_gets_a_clear_error(tmp_path):
    for name in ("nothing", "colour", "cut", "mixed"):
        (tmp_path / name).mkdir()
    Image.new("RGB", (64, 48)).save(tmp_path / "colour/0.png")
    depth = np.random.default_rng(0).integers(0, 999, (48, 64)).astype(np.uint16)
    for index, rows in enumerate((48, 40)):
        Image.fromarray(depth[:rows]).save(tmp_path / f"mixed/{index}.png")
    (tmp_path / "cut/0.png").write_bytes((tmp_path / "mixed/0.png").read_bytes()[:900])
    (tmp_path / "empty.bag").touch()
    for name in ("text.mkv", "film.mp4"):
        (tmp_path / name).write_text("hello")
    for name, message in {
        "missing.bag": "does not exist",
        "empty.bag": "is empty",
        "nothing": "holds no PNG files",
        "colour": "colourised",
        "cut": "damaged or cut off",
        "mixed": "64x40, but the frames before it are 64x48",
        "text.mkv": "damaged or cut off",
        "film.mp4": "is not a recording",
    }.items():
        assert message in refusal(swallowd("analyze", tmp_path / name))
    assert "fps must be from" in refusal(swallowd("analyze", tmp_path / "mixed", "--fps", 0))
    assert "not a model folder" in refusal(swallowd("analyze", tmp_path / "mixed", "--model", tmp_path))


@pytest.mark.parametrize("share", [0.01, 0.5, 0.95])
def test_a_truncated_sdk_file_gets_a_clear_error(rs, tmp_path, share):
    record_db3(tmp_path / "a.db3", np.random.default_rng(0).integers(0, 999, (30, 48, 64)).astype(np.uint16))
    content = (tmp_path / "a.db3").read_bytes()
    (tmp_path / "cut.db3").write_bytes(content[: int(share * len(content))])
    result = subprocess.run([SWALLOWD, "analyze", tmp_path / "cut.db3", "--json"], capture_output=True, text=True)
    assert (result.returncode, "cut off" in result.stderr.splitlines()[-1]) == (1, True)
    assert all(json.loads(line) for line in result.stdout.splitlines())


def test_without_libusb_an_sdk_file_says_what_to_install(tmp_path, monkeypatch):
    (tmp_path / "pyrealsense2.py").write_text("raise ImportError('libusb-1.0.so.0: cannot open shared object file')")
    (tmp_path / "a.bag").write_text("x")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "pyrealsense2", raising=False)
    assert "apt install libusb-1.0-0" in refusal(swallowd("analyze", tmp_path / "a.bag"))
