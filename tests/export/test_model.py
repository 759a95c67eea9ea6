import json

import pytest

from helpers import ROOT
from swallow_core.errors import UserError
from swallow_export.model.folder import BUNDLED, CARD, NETWORK, Model, save_card


def test_the_bundled_model_is_small_and_proven_on_simulated_input_alone():
    model = Model.load()
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) < 5e6
    assert model.commissioned("simulated", "fp32")
    assert not model.commissioned("real", "fp32")
    assert all(run.inputs == ["simulated"] for run in model.card.training)
    for path in BUNDLED.iterdir():
        assert b"site-packages" not in path.read_bytes()
        assert str(ROOT).encode() not in path.read_bytes()


@pytest.mark.parametrize(
    "changes", [{"detector": {"threshold": 0.51}}, {"filters": {"temporal_alpha": 1}}, {"crop": {"far_mm": 700}}]
)
def test_other_settings_void_a_pass(changes):
    model = Model.load().with_settings(changes)
    assert not model.commissioned("simulated", "fp32")
    assert model.voided_pass("simulated", "fp32").passed


def test_other_weights_or_precision_void_a_pass(model_copy):
    model = Model.load(model_copy)
    assert not model.commissioned("simulated", "fp16")
    assert model.voided_pass("simulated", "fp16")
    other = model.card.model_copy(update={"sha256": model.card.sha256 | {NETWORK: "0" * 64}})
    assert other.fingerprint(model.settings) != model.card.fingerprint(model.settings)


def test_a_later_failure_takes_a_pass_away(model_copy):
    card = Model.load(model_copy).card
    failure = card.evaluations[-1].model_copy(update={"passed": False})
    save_card(model_copy, card.model_copy(update={"evaluations": [*card.evaluations, failure]}))
    assert not Model.load(model_copy).commissioned("simulated", "fp32")


def test_the_frames_in_a_window_cannot_be_changed():
    with pytest.raises(UserError, match="set when it is trained"):
        Model.load().with_settings({"window": {"snippets": 3}})


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        (NETWORK, lambda content: content[:-1], "not the file that its card describes"),
        (CARD, lambda content: content[:100], "is damaged"),
        (CARD, lambda content: b"[" * 100_000, "is damaged"),
        (CARD, lambda content: content.replace(b'"saliva"', b'"sneeze"'), "network.classes"),
        (CARD, lambda content: json.dumps(json.loads(content) | {"format": 3}).encode(), "Upgrade swallowd"),
    ],
)
def test_a_damaged_model_is_refused(model_copy, name, damage, message):
    (model_copy / name).write_bytes(damage((model_copy / name).read_bytes()))
    with pytest.raises(UserError, match=message):
        Model.load(model_copy)
