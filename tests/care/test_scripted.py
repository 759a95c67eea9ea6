"""Scripted simulated video through the real model, against the simulator's truth."""

import json
import subprocess
import zipfile
from contextlib import closing

import jsonschema
import pytest
from swallow_daemon.care import bedside, clips

from care_rig import Rig, dine, sit, swallow_on_command, truth_of
from helpers import RELEASED_MODEL, ROOT, eventually, swallow_model, swallowd, write_config
from swallow_core.errors import UserError
from swallow_daemon.config import CareConfig
from swallow_export.model.folder import Model
from swallow_export.pipeline.engine import Engine
from swallow_training.data.takes import find_takes
from swallow_training.evaluation.commissioning import judge
from swallow_training.evaluation.outcomes import Outcome, Tally

SCHEMA = json.loads((ROOT / "daemon/swallow_daemon/messages.schema.json").read_text())


@pytest.fixture
def rig(tmp_path, engine):
    with closing(Rig(tmp_path / "state", engine, care=CareConfig(clips=True))) as rig:
        yield rig


def test_two_meals_with_a_covered_throat_and_a_change_of_seat_and_then_an_erasure(rig, tmp_path):
    first, other = rig.resident("Wren-7f3a"), rig.resident("Finch")
    rig.play(800_001, sit(2))
    rig.room.choose(first)
    truths = [truth_of(*(played := rig.play(800_001, dine(10, covered_s=20))))]
    assert rig.store.meals("1")[0].stage == "open"
    rig.play(800_001, None, script="empty", seconds=15)
    truths.append(truth_of(*rig.play(800_002, dine(10))))
    rig.monitor.fault("Unplugged.")
    rig.wait(11)

    meals = rig.store.meals("1 ORDER BY start_s")
    assert [meal.resident for meal in meals] == [first.id, None]
    for meal, (start_s, end_s, swallows) in zip(meals, truths, strict=True):
        assert meal.start_s - rig.began_s == pytest.approx(start_s, abs=3)
        assert meal.start_s - rig.began_s + meal.figures.duration_s == pytest.approx(end_s, abs=2)
        assert meal.figures.swallows == swallows
    covered = meals[0].figures
    assert (covered.visible_share, meals[1].figures.visible_share) == (
        pytest.approx(1 - 20 / covered.duration_s, abs=0.02),
        1,
    )
    assert covered.longest_gap_s < 15
    assert covered.chews_per_swallow == pytest.approx(len(played[0].chews_s) / 8, rel=0.25)
    assert rig.of_type("alert") == []
    assert [(m["resident"], m["verified"]) for m in rig.of_type("meal")] == [(first.name, True), (None, False)]
    jsonschema.validate(rig.messages, {"items": SCHEMA})

    # Reviewed clips are training data, and never evidence for a pass.
    waiting = eventually(lambda: len(rows := rig.store.rows("SELECT id, resident FROM clips")) >= 3 and rows)
    assert {row["resident"] for row in waiting} == {first.id}
    for row, verdict in zip(waiting, ("swallow", "other", "unsure"), strict=False):
        clips.judge(rig.store, row["id"], verdict)
    takes = find_takes([str(tmp_path / "state/reviewed")], {})
    assert sorted(sum(label.is_swallow for label in take.read_labels(None)) for take in takes) == [0, 1]
    verdict = judge([Outcome(take, Tally(hits=99), [], Tally()) for take in takes], rig.monitor.engine.model.card)
    assert "50 swallows in view; there are 0" in verdict.missing
    quick = ["--epochs", 1, "--steps", 1, "--batch", 4, "--out", tmp_path / "model"]
    assert swallow_model("train", tmp_path / "state/reviewed", *quick).exit_code == 0

    config = write_config(tmp_path)
    swallowd("export", first.name.lower(), tmp_path / "all.zip", "--config", config)
    with zipfile.ZipFile(tmp_path / "all.zip") as archive:
        theirs = [json.loads(line) for line in archive.read("messages.jsonl").splitlines()]
        assert json.loads(archive.read("records.json"))["meals"][0]["id"] == meals[0].id
        assert sum(name.endswith(".mkv") for name in archive.namelist()) == len(waiting) - 1
    assert theirs == [*rig.of_type("swallow")[: truths[0][2]], rig.of_type("meal")[0]]

    def traces():
        words = [first.name, meals[0].id, waiting[0]["id"], *(json.dumps(message) for message in theirs)]
        files = [path for path in (tmp_path / "state").rglob("*") if path.is_file()]
        # Another process reads them, since closing a file here would drop this one's locks on it.
        content = subprocess.check_output(["cat", *files])
        return [word for word in words if word.encode() in content] + [p for p in files if p.suffix in (".mkv", ".csv")]

    assert len(traces()) > len(theirs)
    assert swallowd("erase", first.name, "--config", config, "--yes").exit_code == 0
    assert traces() == []
    assert (rig.store.residents(), rig.store.meals("1")) == ([other], meals[1:])
    page = rig.journal.page(0)
    assert sum('"swallow"' in body for body in page.bodies) == truths[1][2]
    assert {gone["why"] for gone in page.missing} == {"erased"}


@pytest.mark.parametrize(("seed", "count"), [(800_003, 2), (800_004, 9)])
def test_an_rsst_is_counted_and_is_no_meal(rig, seed, count):
    rig.play(seed, sit(2))
    with pytest.raises(UserError, match="who is in the seat"):
        rig.room.start_trial("rsst")
    rig.room.choose(resident := rig.resident("A"))
    rig.room.start_trial("rsst")
    rig.play(seed, swallow_on_command(count))
    trial = rig.room.trial
    assert trial.over(rig.now_s)
    assert trial.count(trial.swallows) == pytest.approx(count, abs=1)
    bedside.confirm(rig.store, trial, rig.began_s, {"swallows": count})
    assert ("fewer than 3" in bedside.outcomes(rig.store, resident)[0].text) == (count < 3)
    assert rig.of_type("alert") == rig.store.meals("1") == []


def chew_for_over_a_minute(rig):
    def chew(motion):
        while motion._now_s < 68:
            motion.chew()

    rig.play(800_001, sit(2))
    rig.room.choose(rig.resident("A"))
    rig.play(800_001, chew)


def test_a_pass_that_did_not_test_chewing_raises_no_alert_for_it(tmp_path):
    with closing(Rig(tmp_path, Engine(Model.load(RELEASED_MODEL), "auto"))) as rig:
        chew_for_over_a_minute(rig)
        assert rig.monitor.commissioned
        assert len(rig.room.sitting._finder._chews) > 60
        assert rig.of_type("alert") == []


def test_long_chewing_raises_one_alert_for_a_verified_resident(rig):
    chew_for_over_a_minute(rig)
    assert [(m["rule"], m["resident"]) for m in rig.of_type("alert")] == [("long_chewing", "A")]
    jsonschema.validate(rig.messages, {"items": SCHEMA})
