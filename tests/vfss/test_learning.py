import json
import shutil
from collections import Counter

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from helpers import messages_of, refusal, swallow_vfss
from swallow_core.errors import UserError
from swallow_export.model.folder import FINDER, NETWORK
from swallow_export.runtimes.openvino import OpenVino
from swallow_training.evaluation.commissioning import record
from swallow_training.fitting.onnx_export import load_weights, to_onnx
from swallow_vfss.cases import find_cases, read_frame_labels
from swallow_vfss.evaluation import Outcome, figures, judge
from swallow_vfss.learning import networks
from swallow_vfss.learning.examples import spine_examples
from swallow_vfss.model import BUNDLED, Model
from swallow_vfss.phantom.study import Phantom


def test_the_demos_studies_train_a_model_that_is_judged_on_other_patients(tmp_path):
    demo = swallow_vfss("demo", "--studies", 5, "--seed", 800_010, "--out", tmp_path / "demo")
    assert "5 of 5 phantom studies were read rightly" in demo.stdout
    assert len(list(tmp_path.glob("demo/reports/*/*.html"))) == 5
    data, quick = tmp_path / "demo/studies", ["--epochs", 1, "--steps", 2, "--batch", 4, "--learning-rate", 1e-5]
    result = swallow_vfss("train", data, "--from", BUNDLED, "--out", tmp_path / "ours", "--test-share", 0.2, *quick)
    assert "spine_dice" in result.stdout
    assert "Missing: 10 patients; there are 1." in result.stdout
    assert len(Model.load(tmp_path / "ours").card.training[-1].people) == 4
    assert "trained or tuned on" in refusal(swallow_vfss("evaluate", data, "--model", tmp_path / "ours"))
    assert "trained or tuned on" in refusal(swallow_vfss("evaluate", "phantom:0-3"))
    study = next(data.glob("*/*.mp4"))
    assert (
        messages_of(swallow_vfss("read", study, "--json", "--model", tmp_path / "ours"))[0]["verdict"] == "unvalidated"
    )

    # With frame labels alone.
    case = find_cases([str(data)])[0]
    true_mask = case.mask(30, None, Phantom(800_010).shape)
    for folder in data.glob("*/*.masks"):
        shutil.rmtree(folder)
    assert (
        swallow_vfss("train", data, "--from", "bundled", "--out", tmp_path / "b", "--test-share", 0, *quick).exit_code
        == 0
    )
    assert Model.load(tmp_path / "b").files[FINDER] == Model.load().files[FINDER]
    assert len(spine_examples(Model.load().card.settings, find_cases([str(data)])[0])) == 3
    assert "3 frames written" in swallow_vfss("masks", data).stdout
    case = find_cases([str(data)])[0]
    proposed = case.mask(case.masked_frames()[1], None, true_mask.shape)
    assert (proposed & true_mask).sum() / (proposed | true_mask).sum() > 0.6
    outline = case.video.with_suffix(".labelme") / f"{case.masked_frames()[1]}.json"
    square = {"shapes": [{"label": "C2", "points": [[0, 0], [9, 0], [9, 9], [0, 9]], "shape_type": "polygon"}]}
    outline.write_text(json.dumps(square))
    assert "3 frames written" not in swallow_vfss("masks", data).stdout
    assert np.count_nonzero(case.mask(case.masked_frames()[1], None, true_mask.shape)) == 100

    study.with_suffix(".csv").unlink()
    assert "has no labels" in refusal(swallow_vfss("evaluate", data))


@pytest.mark.parametrize("name", ["unet", "xception"])
def test_the_full_size_networks_learn_export_and_agree_with_pytorch(name, tmp_path):
    torch.manual_seed(0)
    network, inputs = getattr(networks, name)("full"), torch.randn(2, 1, 64, 64)
    # The published counts, for one channel in and one out.
    assert sum(map(torch.numel, network.parameters())) == {"unet": 31_036_481, "xception": 20_808_425}[name]
    optimiser, losses = torch.optim.Adam(network.parameters(), 1e-4), []
    for _ in range(3):
        losses.append((network(inputs) - 1).square().mean())
        optimiser.zero_grad()
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < losses[0]
    # Without settled statistics, an untrained network gives the same answer to everything.
    torch.optim.swa_utils.update_bn([inputs], network)
    content, first = to_onnx(network, inputs[:1].numpy())
    expected = network(inputs[1:]).detach().numpy().ravel()
    assert OpenVino(content)(inputs[1:].numpy()) == pytest.approx(expected, abs=1e-3)
    assert first != pytest.approx(expected, abs=1e-2)

    if name == "xception":
        weights = network.state_dict() | {"conv1.weight": torch.ones(32, 3, 3, 3), "fc.weight": torch.ones(1000, 2048)}
        save_file({key: value.contiguous() for key, value in weights.items()}, tmp_path / "w.safetensors")
        (network := networks.xception("full", 2)).load_imagenet(tmp_path / "w.safetensors")
        assert network.conv1.weight.mean(dim=(0, 2, 3)).tolist() == [3, 0]
        with pytest.raises(UserError, match="size must be full"):
            networks.xception("narrow").load_imagenet(tmp_path / "w.safetensors")


def test_the_bundled_weights_load_again_and_facing_does_not_matter():
    model, inputs = Model.load(), np.random.default_rng(0).standard_normal((1, 2, 160, 160), np.float32)
    for network, name, picture in (
        (networks.unet("narrow"), FINDER, inputs[:, :1].copy()),
        (networks.xception("narrow", 2), NETWORK, inputs[..., :128, :128].copy()),
    ):
        load_weights(network.eval(), model.files[name])
        expected = network(torch.from_numpy(picture)).detach().numpy().ravel()
        assert OpenVino(model.files[name])(picture) == pytest.approx(expected, abs=1e-3)
    assert OpenVino(model.files[NETWORK])(picture[..., ::-1]) == pytest.approx(expected, abs=1e-3)


def test_the_pass_counts_an_unreadable_study_as_wrong(tmp_path):
    def outcomes(unreadable):
        calls = ["unreadable"] * unreadable + ["positive"] * (20 - unreadable) + ["negative"] * 20
        return [Outcome(str(i % 10), i < 20, call, Counter({(i < 20, True): 1}), [0.9]) for i, call in enumerate(calls)]

    assert (judge(outcomes(2)).passed, judge(outcomes(2)[1:]).missing) == (True, ["20 positive studies; there are 19"])
    assert judge(outcomes(3)).shortfalls == ["video sensitivity is 0.850, below 0.9"]
    folder = shutil.copytree(BUNDLED, tmp_path / "model")
    assert not Model.load(folder).commissioned("real", "fp32")
    record(Model.load(folder), judge(outcomes(0)), "real", "fp32", "data", figures(outcomes(0)))
    assert Model.load(folder).commissioned("real", "fp32")
    card = json.loads((folder / "card.json").read_text())
    card["settings"]["threshold"] = 0.1
    (folder / "card.json").write_text(json.dumps(card))
    assert not Model.load(folder).commissioned("real", "fp32")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("first_frame,last_frame\n", set()),
        ("Study 1;\n\nLast frame;First Frame\n5;3\n9,0;9\n1.250;1 250\n", {3, 4, 5, 9, 1250}),
        ("frame\tlabel\n0\tno\n1\tYes\n2\t1\n", {1, 2}),
        ("first_frame,last_frame\n5,3\n", "line 2: it ends before"),
        ("frame,label\n1,maybe\n", "line 2: 'maybe'"),
        ("", "needs the columns"),
    ],
    ids=range(6),
)
def test_frame_labels(tmp_path, text, expected):
    (path := tmp_path / "a.csv").write_text(text)
    if isinstance(expected, set):
        assert read_frame_labels(path) == expected
    else:
        with pytest.raises(UserError, match=expected):
            read_frame_labels(path)
