"""Simulated video through the real service, model and home, against the simulator's truth."""

import json
import zipfile

import jsonschema
import pytest

from acts import dine, sit, swallow_on_command, truth_of
from helpers import ROOT, swallow_model, swallowd
from screenings import screening
from swallow_care.records import bedside_tests, clips
from swallow_care.records.models import Clip, Meal
from swallow_training.data.takes import find_takes
from swallow_training.evaluation.commissioning import judge
from swallow_training.evaluation.outcomes import Outcome, Tally

SCHEMA = json.loads((ROOT / "daemon/swallow_daemon/messages.schema.json").read_text())


def test_two_meals_with_a_covered_throat_and_a_change_of_seat_and_then_an_erasure(tmp_path, engine):
    truths = []

    def script(show):
        yield from show.play(800_001, sit(2))
        yield from show.name("Wren-7f3a")
        truths.append((yield from show.play(800_001, dine(10, covered_s=20))))
        yield from show.play(800_001, None, script="empty", seconds=15)
        truths.append((yield from show.play(800_002, dine(10))))
        yield from show.until(lambda: Clip.objects.count() >= 3)

    with screening(tmp_path, script, care={"clips": True}) as show:
        meals, first = list(Meal.objects.order_by("start_s")), show.resident
        assert [meal.resident for meal in meals] == [first, None]
        for meal, (start_s, end_s, swallows) in zip(meals, (truth_of(*one) for one in truths), strict=True):
            assert (meal.from_s, meal.to_s) == (pytest.approx(start_s, abs=3), pytest.approx(end_s, abs=2))
            assert meal.swallows == swallows
        covered = meals[0]
        assert [meal.visible_share for meal in meals] == [pytest.approx(1 - 20 / covered.duration_s, abs=0.02), 1]
        assert covered.longest_gap_s < 15
        assert covered.chews_per_swallow == pytest.approx(len(truths[0][0].chews_s) / 8, rel=0.25)
        assert show.of_type("alert") == []
        assert [(m["resident"], m["verified"]) for m in show.of_type("meal")] == [(first.name, True), (None, False)]
        jsonschema.validate(show.messages, {"items": SCHEMA})

        # Reviewed clips are training data, and never evidence for a pass.
        waiting = list(Clip.objects.all())
        assert {clip.resident for clip in waiting} == {first}
        for clip, verdict in zip(waiting, ("swallow", "other", "unsure"), strict=False):
            clips.judge(clip.uid, verdict)
    takes = find_takes([str(tmp_path / "state/reviewed")], {})
    assert sorted(sum(label.is_swallow for label in take.read_labels(None)) for take in takes) == [0, 1]
    verdict = judge([Outcome(take, Tally(hits=99), [], Tally()) for take in takes], engine.model.card)
    assert "50 swallows in view; there are 0" in verdict.missing
    quick = ["--epochs", 1, "--steps", 1, "--batch", 4, "--out", tmp_path / "model"]
    assert swallow_model("train", tmp_path / "state/reviewed", *quick).exit_code == 0

    swallowd("export", first.name.lower(), tmp_path / "all.zip", "--config", show.config)
    with zipfile.ZipFile(tmp_path / "all.zip") as archive:
        theirs = [json.loads(line) for line in archive.read("messages.jsonl").splitlines()]
        assert json.loads(archive.read("records.json"))["meals"][0]["id"] == covered.uid
        assert sum(name.endswith(".mcap") for name in archive.namelist()) == len(waiting)
    assert [m for m in theirs if m["type"] != "chews"] == [
        *show.of_type("swallow")[: covered.swallows],
        show.of_type("meal")[0],
    ]

    def traces():
        words = [first.name, covered.uid, waiting[0].uid, *(json.dumps(message) for message in theirs)]
        files = [path for path in (tmp_path / "state").rglob("*") if path.is_file()]
        content = b"".join(path.read_bytes() for path in files)
        return [word for word in words if word.encode() in content] + [
            p for p in files if p.suffix in (".mcap", ".csv")
        ]

    assert len(traces()) > len(theirs)
    assert swallowd("erase", first.name, "--config", show.config, "--yes").exit_code == 0
    assert traces() == []


@pytest.mark.parametrize(("seed", "count"), [(800_003, 2), (800_004, 9)])
def test_an_rsst_is_counted_and_is_no_meal(tmp_path, seed, count):
    def script(show):
        yield from show.play(seed, sit(2))
        yield from show.name("A")
        with show.seat() as seat:
            bedside_tests.start(seat, "rsst")
        yield from show.play(seed, swallow_on_command(count))
        yield from show.play(seed, sit(2))

    with screening(tmp_path, script) as show:
        assert bedside_tests.unconfirmed().get().camera["swallows"] == pytest.approx(count, abs=1)
        assert show.of_type("alert") == list(Meal.objects.all()) == []


def test_long_chewing_raises_one_alert_for_a_verified_resident(tmp_path):
    def chew(motion):
        while motion._now_s < 72:
            motion.chew()

    def script(show):
        yield from show.play(800_001, sit(2))
        yield from show.name("A")
        yield from show.play(800_001, chew)

    with screening(tmp_path, script) as show:
        assert [(m["rule"], m["resident"]) for m in show.of_type("alert")] == [("long_chewing", "A")]
        assert [message["swallows"] for message in show.of_type("eating")] == [0]
    jsonschema.validate(show.messages, {"items": SCHEMA})
