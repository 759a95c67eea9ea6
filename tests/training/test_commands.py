"""`swallow-model` from end to end, at the smallest sizes that exercise it."""

import csv
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from helpers import MEAL, RELEASED_MODEL, messages_of, refusal, swallow_model, swallowd
from swallow_core.labels.tables import Label, write_labels
from swallow_core.preprocessing.windows import offsets_s
from swallow_core.recordings import open_recording
from swallow_core.recordings.mcap_file import RecordingWriter
from swallow_export.model.folder import FINDER, NETWORK, Model
from swallow_simulator.scene import Simulation
from swallow_training.data import tracks
from swallow_training.data.takes import find_takes
from swallow_training.evaluation import commissioning
from swallow_training.fitting import loop as fitting
from swallow_training.fitting import training
from swallow_training.fitting.recipes import Schedule

PEOPLE = "sim:meal,people=800020-800021,seconds=10,conditions=paper"
TASKS = "sim:tasks,people=800030-800032,seconds=45,conditions=paper"
BRIEF = ("--epochs", 2, "--steps", 2, "--batch", 4)


def succeeds(*arguments):
    result = swallow_model(*arguments)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="module")
def site(meal, tmp_path_factory):
    """One person's recording, with key presses for labels, and a model fine-tuned on it."""
    folder = tmp_path_factory.mktemp("site")
    person = shutil.copytree(meal.parent, folder / "data/anyone")
    write_labels(person / meal.with_suffix(".csv").name, [Label(4.5, 4.5, "swallow")])
    succeeds("train", folder / "data", "--out", folder / "model", "--epochs", 3, "--steps", 2, "--batch", 4)
    return folder


@pytest.fixture(scope="module")
def whole_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    succeeds("train", PEOPLE, "--out", folder, *BRIEF)
    return Model.load(folder)


def test_simulate_writes_marked_and_labelled_recordings(tmp_path):
    succeeds("simulate", tmp_path, "--people", 2, "--seconds", 0.5, "--seed", 7)
    takes = find_takes([str(tmp_path)], {})
    assert [(take.person, take.reality) for take in takes] == [(f"simulated-{n}", "simulated") for n in (7, 8)]
    assert "exists" in refusal(swallow_model("simulate", tmp_path, "--seconds", 0.5, "--seed", 8))


def test_fine_tuning_starts_from_the_bundled_model_and_has_no_pass(site, meal):
    model, base = Model.load(site / "model"), Model.load()
    assert model.card.training[:-1] == base.card.training
    assert (model.card.training[-1].people, model.card.evaluations) == ([MEAL.person], [])
    assert model.card.training[-1].simulated_seeds == [(0, 1)]  # A resident, so that frail swallows are not forgotten.
    assert model.files[FINDER] == base.files[FINDER]
    assert model.files[NETWORK] != base.files[NETWORK]
    types = {message["type"] for message in messages_of(swallowd("analyze", meal, "--model", model.folder, "--json"))}
    assert types == {"status", "candidate"}
    assert "not empty" in refusal(swallow_model("train", site / "data", "--out", model.folder))


def test_evaluation_refuses_people_and_recordings_that_were_trained_on(site, tmp_path):
    for data in (site / "data", f"sim:rest,people={MEAL.seed}", "sim:meal,people=5"):
        assert "trained or tuned on simulated-" in refusal(swallow_model("evaluate", data, "--model", site / "model"))
    (take,) = find_takes([str(site / "data")], {})
    with pytest.raises(Exception, match="trained or tuned on renamed"):
        commissioning.admit([replace(take, person="renamed")], Model.load(site / "model").card)
    assert "may count once" in refusal(swallow_model("evaluate", PEOPLE, PEOPLE))


def test_too_little_evidence_says_what_is_missing_and_writes_nothing(model_copy):
    result = swallow_model("evaluate", PEOPLE, "--model", model_copy)
    assert (result.exit_code, "Missing: 50 swallows in view" in result.stdout) == (3, True)
    assert Model.load(model_copy).card == Model.load().card


def unmarked(scene, path, every):
    """At 320x240 and a lower rate, with nothing to say that it is simulated."""
    simulation = Simulation(scene)
    lens = simulation.camera
    camera = replace(lens, width=320, height=240, focal_px=lens.focal_px / 2, fps=lens.fps / every)
    path.parent.mkdir(parents=True)
    with RecordingWriter(path, camera) as writer:
        for frame in simulation.frames(every):
            writer.write(replace(frame, depth=frame.depth[::2, ::2].copy(), camera=camera))
    write_labels(path.with_suffix(".csv"), simulation.labels())


def test_a_persons_folder_is_not_listed_again_for_each_recording(tmp_path, meal, monkeypatch):
    (tmp_path / "A").mkdir()
    for index in range(20):
        for suffix in (".mcap", ".csv"):
            (tmp_path / f"A/{index}{suffix}").symlink_to(meal.with_suffix(suffix))
    listed, iterdir = [], type(tmp_path).iterdir
    monkeypatch.setattr(type(tmp_path), "iterdir", lambda folder: listed.append(folder) or iterdir(folder))
    assert len(find_takes([str(tmp_path)], {})) == 20
    assert len(listed) < 10


def test_folders_of_clips_and_audacitys_labels_are_found(tmp_path):
    for folder in ("Ann B/Deep Breath/1", "Ann B/Drink/1", "ann  b/lunch"):
        (tmp_path / folder).mkdir(parents=True)
        Image.fromarray(np.zeros((4, 4), np.uint16)).save(tmp_path / folder / "0.png")
    assert "Put a table named lunch.csv" in refusal(swallow_model("evaluate", tmp_path))
    (tmp_path / "ann  b/lunch.txt").write_text("0\t0.03\trest\n")
    takes = find_takes([str(tmp_path)], {})
    assert {(take.person, take.reality) for take in takes} == {("ann b", "real")}
    assert [take.read_labels(1)[0].name for take in takes] == ["breath", "drinking", "rest"]
    assert "mixed" in refusal(swallow_model("evaluate", tmp_path, PEOPLE))
    assert "belongs to nobody" in refusal(swallow_model("evaluate", tmp_path / "ann  b"))
    assert "not of the form" in refusal(swallow_model("evaluate", "sim:meal,peeple=1"))
    assert "script: Input should be" in refusal(swallow_model("evaluate", "sim:lunch,people=1"))


def test_training_is_shown_what_the_pipeline_is_and_crops_are_cached(engine, tmp_path, monkeypatch):
    # Training keeps fifteen frames a second, so at that rate the two have the same frames to choose from.
    unmarked(MEAL, path := tmp_path / "data/anyone/meal.mcap", 2)
    model, takes, shown = engine.model, find_takes([str(tmp_path / "data")], {}), {}
    pipeline = engine.pipeline(on_window=lambda scores, inputs, _: shown.update({scores.time_s: inputs.copy()}))
    for frame in open_recording(path).frames():
        pipeline.step(frame)
    tracks.load_tracks(takes, model.settings, model.files[FINDER], tmp_path)
    monkeypatch.setattr(tracks, "_make", lambda *_: pytest.fail("The cache was not used."))
    (track,) = tracks.load_tracks(takes, model.settings, model.files[FINDER], tmp_path)
    out = np.empty_like(shown[0][0, 0])
    assert len(shown) > 50
    for time_s, inputs in shown.items():
        track.window(time_s, offsets_s(model.settings.window), model.settings.encoding, out)
        # The cache rounds depth, which can tip a cell at an edge into being unseen.
        assert np.mean(abs(out - inputs[0, 0]) > 0.06 / model.settings.encoding.scale_mm) < 0.002


@pytest.mark.parametrize(("epochs_done", "first_epochs_left"), [(1, 1), (3, 0)], ids=["window", "sequence"])
def test_a_run_that_is_stopped_resumes_to_the_same_weights(
    whole_run, tmp_path, monkeypatch, epochs_done, first_epochs_left
):
    validate, calls = fitting._validation_loss, []

    def interrupted(*arguments):
        calls.append(1)
        if len(calls) == epochs_done + 1:
            raise KeyboardInterrupt
        return validate(*arguments)

    monkeypatch.setattr(fitting, "_validation_loss", interrupted)
    assert swallow_model("train", PEOPLE, "--out", tmp_path / "resumed", *BRIEF).exit_code == 1
    assert succeeds("train", PEOPLE, "--out", tmp_path / "resumed", *BRIEF).count("Epoch 1") == first_epochs_left
    assert Model.load(tmp_path / "resumed").files == whole_run.files


def test_a_model_without_a_sequence_network_is_not_fine_tuned(tmp_path):
    assert "Leave out --from" in refusal(swallow_model("train", PEOPLE, "--out", tmp_path, "--from", RELEASED_MODEL))


def test_early_stopping_ends_with_the_best_weights(tmp_path):
    class Overshoots(fitting.Task):
        """Training pulls the weight towards 10, and validation likes it at 2."""

        def epoch(self, network, number, size, rng):
            epochs.append(number)
            yield torch.ones(1, 1), torch.tensor(10.0)

        def validation(self):
            yield torch.ones(1, 1), torch.tensor(2.0)

        def loss(self, outputs, target):
            return (outputs - target).abs().sum()

    epochs, network = [], torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(network.weight)
    schedule = Schedule(epochs=50, steps=1, batch=2, learning_rate=1, cosine=False, keep_best=True, patience=3)
    with fitting.ranks() as place:
        fitting.fit(network, Overshoots(), schedule, checkpoint=tmp_path / "c.pt", seed=0, place=place)
    assert (network.weight.item(), len(epochs)) == (pytest.approx(2, abs=1e-3), 5)


def test_two_ranks_train_one_model_under_torchrun(tmp_path):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2, "--local-addr", "127.0.0.1"]
    launch += ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0", "-m", "swallow_training"]
    command = [*launch, "train", PEOPLE, "--out", tmp_path / "model", *BRIEF]
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=400)
    assert result.returncode == 0, result.stderr
    assert (result.stdout.count("Epoch 2"), result.stdout.count("Wrote")) == (2, 1)  # Two networks, and one folder.
    assert Model.load(tmp_path / "model").files[NETWORK] != Model.load().files[NETWORK]


def test_a_model_and_a_finder_train_from_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "FINDER_SCHEDULE", Schedule(epochs=1, steps=3, batch=8, learning_rate=1e-3))
    options = ("--recipe", "scratch", "--finder-people", 4, "--crop", "centroid", "--size", 28, *BRIEF)
    succeeds("train", PEOPLE, "--out", tmp_path / "model", *options)
    runs = Model.load(tmp_path / "model").card.training
    assert [(run.part, run.simulated_seeds) for run in runs] == [("finder", [(0, 4)]), ("network", [(800020, 800022)])]


def test_compare_writes_its_study_resumes_and_its_models_run_in_the_daemon(tmp_path, meal):
    command = ["compare", TASKS, "--out", tmp_path, "--size", 32, "--epochs", 1, "--network", "vivit"]
    command += ["--network", "x3d-compact", "--activation", "leaky_relu", "--slope", 0.2]
    first, again = succeeds(*command), succeeds(*command)
    assert (first.count("Training "), again.count("Training ")) == (3, 0)
    assert again in first
    assert "Simulated input of 3 people" in (tmp_path / "results.md").read_text()
    assert len((tmp_path / "results.csv").read_text().splitlines()) == 1 + 3 * (2 + 4 + 8)
    assert re.search(r"Mean of 8 classes +\| \S+ \(0.328\)", first)
    predictions = list(csv.DictReader((tmp_path / "predictions.csv").open()))
    assert sum(row["model"] == "vivit" for row in predictions) == len(predictions) / 3 >= 8
    assert all(np.array(Image.open(tmp_path / name)).std() > 10 for name in ("f1.png", "confusion.png"))
    assert "other data or settings" in refusal(swallow_model(*command, "--epochs", 2))

    model = tmp_path / "models/vivit-fold0"
    assert (Model.load(model).settings.crop.method, Model.load(model).settings.encoding.name) == ("centroid", "range")
    assert "read 420 frames" in swallowd("analyze", meal, "--model", model).stdout
    unseen = "sim:tasks,people=800040,seconds=45,conditions=paper"
    report = json.loads(succeeds("evaluate", unseen, "--model", model, "--clips", "--json"))
    assert np.sum(report["levels"]["8"]["confusion"]) >= 8


def test_export_and_explain(tmp_path, meal):
    succeeds("export", "--to", tmp_path / "copy", "--fp16", tmp_path / "half.onnx")
    assert Model.load(tmp_path / "copy").files == Model.load().files
    assert (tmp_path / "half.onnx").stat().st_size < 0.6 * len(Model.load().files[NETWORK])
    assert "the window at 5.0 s" in succeeds("explain", meal, "--at", 5, "--out", tmp_path / "a.png")
    assert np.array(Image.open(tmp_path / "a.png")).std() > 10
    assert "No throat was in view at 99 s" in refusal(swallow_model("explain", meal, "--at", 99))
