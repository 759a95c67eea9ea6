import re

import pytest

from helpers import ROOT
from swallow_core.errors import UserError
from swallow_daemon.config import Config, load_config


def load(tmp_path, text):
    (tmp_path / "c.yaml").write_text(text)
    return load_config(tmp_path / "c.yaml")


@pytest.mark.parametrize("text", ["", "# nothing\n", "---\n", "source:\n  # serial: 1\nmodel: null\n"])
def test_an_empty_file_is_whole_and_stays_on_loopback(tmp_path, text):
    config = load(tmp_path, text)
    assert config == Config()
    assert all(
        "127.0.0.1" in address
        for address in (config.events.endpoint, config.events.replay_endpoint, config.http.listen)
    )


def test_paths_start_from_the_files_folder(tmp_path):
    config = load(tmp_path, "source: {kind: Recording, path: lunch/, loop: yes}\nstate_dir: state/")
    assert (config.source.path, config.state_dir, config.source.loop) == (tmp_path / "lunch", tmp_path / "state", True)


def test_names_that_look_like_numbers_stay_as_typed(tmp_path):
    config = load(tmp_path, "device: 1.10\nsource: {serial: 012345670123}")
    assert (config.device, config.source.serial) == ("1.10", "012345670123")


def test_one_setting_changes_that_setting_alone(tmp_path, engine):
    changed = load(tmp_path, "pipeline: {crop: {far_mm: 700}}").load_model().settings
    assert changed.crop == engine.model.settings.crop.model_copy(update={"far_mm": 700})
    assert changed.detector == engine.model.settings.detector


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("devise: a", "devise is not a key. Did you mean device?"),
        (
            "pipeline: {filters: {spatial_alfa: 1}}",
            "pipeline.filters.spatial_alfa is not a key. Did you mean spatial_al",
        ),
        ("device: a\ndevice: b", "line 2: device is set twice"),
        ("source: {kind: recording}", "source: a recording needs a path"),
        ("source: {path: lunch}", "path goes with `kind: recording`"),
        ("buffer_frames: 0", "buffer_frames: Input should be greater than or equal to 4"),
        ("events: {endpoint: 'tcp://0.0.0.0:5556'}", "beyond loopback, which needs CURVE keys"),
        ("events: {replay_endpoint: 'tcp://*:5557'}", "set events.keys"),
        ("http: {listen: '[::]:9556'}", "needs a credential"),
        ("http: {listen: 'room.example:9556'}", "an IP address and not a name"),
        ("a: &a [x, x]\nb: &b [*a, *a]", "line 2"),
        ("http: {listen: 9556}", "http.listen: must be an address and a port"),
        ("a: [", "line 1"),
        ("- a", "valid dictionary"),
        ("a: " + "[" * 5000, "nested too deeply"),
        ("#" * 70_000, "too large"),
    ],
    ids=range(16),
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(UserError, match=re.escape(message)):
        load(tmp_path, text)


def test_the_example_loads_and_the_manual_lists_every_key():
    assert load_config(ROOT / "systemd/example.yaml").device == "room-12"
    manual, schema = (ROOT / "docs/configuration.md").read_text(), Config.model_json_schema()
    keys = {key for section in (schema, *schema["$defs"].values()) for key in section["properties"]}
    assert [key for key in keys if not re.search(rf"[`.]{key}[`.]", manual)] == []
