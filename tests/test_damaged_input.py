"""Seeded mutations of everything that a user hands over. Each ends in a result or a clear error, and in no crash."""

import json
import random
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from helpers import ROOT, refusal, swallowd, write_config
from sdk_reference import record_db3
from swallow_core.errors import UserError
from swallow_core.frames import Camera, Frame
from swallow_core.recordings import open_recording
from swallow_core.recordings.mcap_file import RecordingWriter
from swallow_daemon.config import load_config
from swallow_export.model.folder import Model, sha256
from swallow_export.pipeline.engine import Engine
from swallow_training.fitting.loop import fit, ranks
from swallow_training.fitting.recipes import FINDER_SCHEDULE

DEPTHS = np.random.default_rng(0).integers(200, 900, (12, 48, 64)).astype(np.uint16)


def mutations(content, count):
    for seed in range(count):
        rng, changed = random.Random(seed), bytearray(content)
        for _ in range(rng.choice([1, 1, 5])):
            # Headers are where most of the parsing is.
            start = rng.randrange(max(min(len(changed), rng.choice([600, 6000, 1 << 30])), 1))
            size = rng.choice([1, 1, 4, 64])
            changed[start : start + rng.choice([size, size, size, 0, len(changed)])] = rng.choice(
                [rng.randbytes(size), b"\xff" * size, bytes(size), b"9" * size, changed[:size], b""]
            )
        yield bytes(changed)


def refused(action):
    try:
        action()
    except UserError as error:
        if len(str(error).splitlines()) > 2 or len(str(error)) > 700:
            pytest.fail(f"Not a clear error: {error}")
        return True
    return False


def refusals(path, original, count, action):
    total = 0
    for content in mutations(original, count):
        path.write_bytes(content)
        total += refused(action)
    return total


def read(path):
    frames = [frame.depth.copy() for frame in open_recording(path).frames()]
    assert np.array_equal(frames, DEPTHS)


def test_our_own_recordings_are_read_right_or_refused(tmp_path):
    with RecordingWriter(path := tmp_path / "a.mcap", Camera(64, 48)) as writer:
        for index, depth in enumerate(DEPTHS):
            writer.write(Frame(depth, index / 30, Camera(64, 48)))
    assert refusals(path, path.read_bytes(), 300, lambda: read(path)) > 200


def test_png_folders_are_read_right_or_refused(tmp_path):
    for index, depth in enumerate(DEPTHS):
        Image.fromarray(depth).save(path := tmp_path / f"{index}.png")
    assert refusals(path, path.read_bytes(), 200, lambda: read(tmp_path)) > 150


@pytest.mark.parametrize("kind", ["db3", "bag"])
def test_the_sdks_recordings_never_crash_the_command(rs, tmp_path, request, kind):
    path = tmp_path / f"a.{kind}"
    if kind == "db3":
        record_db3(path, DEPTHS)
    else:
        shutil.copyfile(request.getfixturevalue("samples") / "d435-office.bag", path)
    assert refusals(path, path.read_bytes(), 25, lambda: list(open_recording(path).frames())) > 5


@pytest.mark.parametrize("name", ["card.json", "network.onnx", "finder.onnx", "check.npz"])
@pytest.mark.parametrize("runtime", ["auto", "openvino"])
def test_models(model_copy, name, runtime):
    path, card = model_copy / name, json.loads((model_copy / "card.json").read_text())
    original, outcomes = path.read_bytes(), []
    for content in mutations(original, 80 if name == "card.json" else 20):
        path.write_bytes(content)
        if name != "card.json" and content != original:
            assert refused(lambda: Model.load(model_copy))
            # As if the file had been damaged before its card was written.
            card["sha256"][name] = sha256(content)
            (model_copy / "card.json").write_text(json.dumps(card))
        outcomes.append(refused(lambda: Engine(Model.load(model_copy), runtime).warm_up()))
    assert sum(outcomes) > len(outcomes) / 3


def test_configurations(tmp_path):
    path, original = tmp_path / "c.yaml", (ROOT / "systemd/example.yaml").read_bytes()
    lines = b"".join(line for line in original.splitlines(keepends=True) if not line.strip().startswith(b"#"))
    assert refusals(path, lines, 600, lambda: load_config(path)) > 300


def test_oversized_files_are_refused_unread(tmp_path, model_copy):
    for path in (tmp_path / "c.yaml", tmp_path / "a.mcap", model_copy / "network.onnx"):
        with path.open("wb") as file:
            file.truncate(100 << 30)
    assert "too large" in refusal(swallowd("run", "--config", tmp_path / "c.yaml"))
    assert "damaged" in refusal(swallowd("analyze", tmp_path / "a.mcap"))
    assert "over the limit" in swallowd("doctor", "--config", write_config(tmp_path, model="model")).stdout
    (tmp_path / "wide").mkdir()
    Image.new("I;16", (5000, 8)).save(tmp_path / "wide/0.png")
    assert "too large" in refusal(swallowd("analyze", tmp_path / "wide"))


def test_neither_a_model_nor_a_checkpoint_can_run_code(tmp_path, model_copy):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    np.savez(model_copy / "check.npz", input=np.array([Trap()]), output=np.zeros(1))
    card = json.loads((model_copy / "card.json").read_text())
    card["sha256"]["check.npz"] = sha256((model_copy / "check.npz").read_bytes())
    (model_copy / "card.json").write_text(json.dumps(card))
    with pytest.raises(UserError, match="damaged"):
        Engine(Model.load(model_copy), "auto")

    torch.save({"epoch": Trap()}, tmp_path / "checkpoint.pt")
    with pytest.raises(UserError, match="Delete it"), ranks() as place:
        fit(torch.nn.Linear(1, 1), None, FINDER_SCHEDULE, checkpoint=tmp_path / "checkpoint.pt", seed=0, place=place)
    assert not (tmp_path / "sprung").exists()
