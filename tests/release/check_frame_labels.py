"""A hospital's way to its own X-ray model: studies and frame labels, with no mask."""

import shutil

from helpers import messages_of, swallow_vfss
from swallow_export.model.folder import NETWORK
from swallow_vfss.model import Model
from swallow_vfss.phantom.saving import save_phantoms


def test_training_from_frame_labels_alone_earns_a_pass(tmp_path):
    save_phantoms(range(1_000_000, 1_000_100), data := tmp_path / "data", "mp4")
    for masks in data.glob("*/*.masks"):
        shutil.rmtree(masks)
    printed = swallow_vfss("train", data, "--from", "bundled", "--test-share", 0.5, "--out", tmp_path / "ours").stdout
    print(printed)
    assert "Passed for simulated input" in printed
    assert Model.load(tmp_path / "ours").files[NETWORK] != Model.load().files[NETWORK]
    (result,) = messages_of(swallow_vfss("read", data / "simulated-1000001", "--json", "--model", tmp_path / "ours"))
    assert result["verdict"] == "positive"
