"""Whose each stretch of time is: reassigning, splitting, expiry, export and erasure, and restoring."""

import io
import json
import shutil
import subprocess
import zipfile

import pytest

from helpers import refusal, swallowd, write_config
from plots import Plot
from seats import LONDON, NOW_S, Seat, meals, resident
from swallow_care.monitors import inbox, reaching
from swallow_care.monitors.connection import FetchedClip
from swallow_care.records import clips, database, upkeep
from swallow_care.records import meals as editing
from swallow_care.records.models import Alert, Clip, Meal, Resident, new_uid
from swallow_care.records.rights import personal_data, scrubbing
from swallow_daemon.clock import DAY_S
from swallow_daemon.home_link.protocol import ClipInfo
from swallow_daemon.journal.file import JournalFile
from swallow_daemon.site_config import CareConfig, SiteConfig


@pytest.fixture
def seat(records):
    return Seat(records, own=True).play(Plot().sit(5))


def take_clip(seat):
    """Of the last few seconds."""
    times = {"begins_s": seat.now_s - 5, "from_s": 1, "to_s": 2, "seconds": 4}
    info = ClipInfo(id=new_uid(), why="detection", journal=seat.file.id, **times)
    (folder := database.state_dir() / clips.WAITING).mkdir(exist_ok=True)
    (folder / f"{info.id}.mcap").write_text("video")
    with seat.records() as records:
        inbox.record(records, [FetchedClip(info, b"strip")], CareConfig(clips=True))
    return info.id


def exported(person):
    reaching.export(person, file := io.BytesIO(), LONDON, "Manager")
    with zipfile.ZipFile(file) as archive:
        messages = [json.loads(line) for line in archive.read("messages.jsonl").splitlines()]
        return messages, {name[6:38] for name in archive.namelist() if name.startswith("clips/")}


def count(messages, kind):
    return sum(message["type"] == kind for message in messages)


def in_files(folder):
    # Another process reads them, since closing a file here would drop this one's locks on it.
    return subprocess.check_output(["cat", *(path for path in folder.rglob("*") if path.is_file())])


def keep_up(until_s):
    for now_s in range(int(NOW_S), int(until_s) + 1, 6 * 3600):
        upkeep.keep_up(SiteConfig(), now_s)


def test_clips_messages_and_alerts_follow_half_a_meal_to_its_new_owner(seat, records):
    a, b = resident("Wren-7f3a", clips=True, texture=6), resident("Finch-9c1d", clips=True, texture=4)
    first = take_clip(seat.choose(a).play(Plot().eat(8, chew_s=8)))
    second = take_clip(seat.play(Plot().eat(4, chew_s=8, repeats=2)))
    clips.judge(second, "swallow")
    seat.play(Plot().eat(1).leave())
    editing.annotate(Meal.objects.get(), kind="meal", texture=6, coughing="", helped="", note="")
    later = editing.reassign(editing.split(Meal.objects.get(), 118, seat.home_s), b, seat.home_s)
    seat.deliver()
    assert meals("texture") == [(a.name, 8, 6), (b.name, 13, 6)]
    assert [(alert.resident, alert.raised) for alert in Alert.objects.order_by("id")] == [(b, True), (b, False)]
    assert sorted(path.suffix for path in records.glob(f"reviewed/{b.name}/{second}.*")) == [".csv", ".mcap"]
    (of_a, clips_of_a), (of_b, clips_of_b) = exported(a), exported(b)
    assert (count(of_a, "swallow"), count(of_b, "swallow"), clips_of_a, clips_of_b) == (8, 13, {first}, {second})
    assert count(of_a, "chews") + count(of_b, "chews") == len(seat.stored("chews")) > 12
    assert (a.name in json.dumps(of_b), later.uid in json.dumps(of_a)) == (False, False)

    reaching.erase(b, "Manager")
    assert [word for word in (b.name, later.uid, second, "Food may not") if word.encode() in in_files(records)] == []
    assert (exported(a)[0], list(records.glob("reviewed/*"))) == (of_a, [])
    reaching.erase(a, "Manager")
    assert ({message["type"] for message in seat.stored()}, a.name.encode() in in_files(records)) == ({"status"}, False)


def test_a_texture_that_nobody_entered_follows_the_owner_and_a_clip_needs_their_consent(seat, records):
    take_clip(seat.choose(resident("A", clips=True, texture=6)).play(Plot().eat(9)))
    seat.play(Plot().eat(1).leave())
    editing.reassign(Meal.objects.get(), resident("B", texture=4), seat.home_s)
    assert (meals("texture"), Clip.objects.count(), list(records.glob("clips/*"))) == ([("B", 10, 4)], 0, [])
    take_clip(seat.play(Plot().sit(9)))
    assert (Clip.objects.count(), list(records.glob("clips/*"))) == (0, [])


@pytest.mark.parametrize("after_s", range(10, 100, 7))
def test_a_split_parts_no_mouthful_and_can_be_undone(seat, after_s):
    seat.play(Plot().eat(6, 20, chew_s=8, repeats=2).leave())
    meal = Meal.objects.get()
    later = editing.split(meal, after_s, NOW_S)
    assert [sum(part) for part in list(zip(*meals("repeated_swallows"), strict=True))[1:]] == [18, 12]
    editing.join(meal, later, NOW_S)
    assert Meal.objects.get().figures == meal.figures
    assert [m["swallows"] for m in seat.deliver().stored("meal") if m["meal"] == later.uid][-1] == 0


@pytest.mark.parametrize("has_residents", [True, False])
def test_what_nobody_claims_expires_with_its_messages_where_there_are_residents(seat, has_residents):
    if has_residents:
        seat.choose(resident("A")).play(Plot().eat(8).leave())
    seat.play(Plot().sit(9).swallow("saliva").sit(400).eat(10, chew_s=8).leave())
    keep_up(NOW_S + 2.9 * DAY_S)
    assert (None, 10) in meals()
    keep_up(NOW_S + 3.3 * DAY_S)
    left = seat.deliver().stored("swallow", "meal", "chews")
    if has_residents:
        assert (meals(), [message["type"] for message in left]) == ([("A", 8)], ["swallow"] * 8 + ["meal"])
    else:
        assert (meals(), count(left, "swallow"), count(left, "meal")) == ([], 11, 1)


def test_an_old_meal_that_is_made_nobodys_gets_its_three_days(seat):
    take_clip(seat.choose(resident("A", clips=True)).play(Plot().eat(9)))
    seat.play(Plot().eat(1).leave())
    keep_up(NOW_S + 6 * DAY_S)
    editing.reassign(Meal.objects.get(), None, NOW_S + 6 * DAY_S)
    upkeep.keep_up(SiteConfig(), NOW_S + 6.1 * DAY_S)
    assert (meals(), Clip.objects.get().resident, len(seat.deliver().stored("swallow"))) == ([(None, 10)], None, 10)
    for quarter in range(25, 38):
        upkeep.keep_up(SiteConfig(), NOW_S + quarter / 4 * DAY_S)
    assert (meals(), Clip.objects.count(), seat.deliver().stored("swallow", "meal")) == ([], 0, [])


def test_a_wrong_date_expires_little(seat):
    seat.choose(resident("A")).play(Plot().eat(9).leave().eat(9).leave())
    upkeep.keep_up(SiteConfig(), NOW_S)
    upkeep.keep_up(SiteConfig(), NOW_S + 9000 * DAY_S)
    assert len(meals()) == 2
    upkeep.keep_up(SiteConfig(retention_days=0.3), NOW_S + 9000 * DAY_S)
    assert meals() == []


def test_erasure_reaches_a_monitor_that_was_off_and_stores_nothing_more_of_someone_still_seated(records):
    seat, person = Seat(records / "far").play(Plot().sit(5)), resident("A")
    seat.choose(person).play(Plot().eat(9, chew_s=5)).linked = False
    assert "did not answer, and erase their messages as soon as they do: room" in reaching.erase(person, "Manager")
    seat.play(Plot().eat(9, repeats=2).leave().eat(8).leave())
    seat.linked = True
    left = seat.deliver().stored("swallow", "chews", "meal", "alert")
    assert (meals(), [message["type"] for message in left]) == ([(None, 8)], ["swallow"] * 8 + ["meal"])


def restored(seat, tmp_path):
    """As the service would go on afterwards."""
    seat.file.close()
    database.connection.close()
    result = swallowd("restore", tmp_path / "backup", "--config", write_config(tmp_path))
    assert result.exit_code == 0, result.output
    database.open_records(tmp_path / "state")
    seat.file = JournalFile(seat.path)
    seat.restart(30).play(Plot().leave())
    return result.stdout


@pytest.mark.parametrize("lost", [None, "care.sqlite", "both"])
def test_a_backup_from_the_middle_of_a_meal_never_replaces_the_whole_one(seat, tmp_path, lost):
    seat.choose(resident("A")).play(Plot().eat(9))
    swallowd("backup", tmp_path / "backup", "--config", write_config(tmp_path))
    (whole,) = seat.play(Plot().eat(9).leave().sit(9)).stored("meal")
    seat.choose(Resident.objects.get()).play(Plot().eat(8).leave())
    journal, later = seat.file.id, seat.stored("meal")[1]
    seat.file.close()
    database.connection.close()
    for name in {None: [], "both": ["care.sqlite", "journal.sqlite"]}.get(lost, [lost]):
        (tmp_path / "state" / name).write_bytes(b"damaged" * 999)
    text = restored(seat, tmp_path)
    assert ("journal" in text.partition(".sqlite.")[0], seat.file.id != journal) == (lost != "care.sqlite",) * 2
    assert [m for m in seat.stored("meal") if m not in (whole, later)] == []
    found = [("A", 9, whole["meal"])] if lost == "both" else [("A", 18, whole["meal"]), ("A", 8, later["meal"])]
    assert meals("uid") == found


def test_a_restore_brings_back_nobody_who_was_erased(seat, tmp_path, records):
    seat.choose(resident("Wren-7f3a")).play(Plot().eat(9).leave().sit(5)).choose(resident("B")).play(
        Plot().eat(8).leave()
    )
    swallowd("backup", tmp_path / "backup", "--config", write_config(tmp_path))
    reaching.erase(Resident.objects.get(name="Wren-7f3a"), "Manager")
    seat.linked = False
    restored(seat, tmp_path)
    assert (meals(), len(seat.stored("swallow")), b"Wren" in in_files(records)) == ([("B", 8)], 8, False)

    # A later backup carries the list to a new machine.
    shutil.move(tmp_path / "backup", tmp_path / "old")
    swallowd("backup", tmp_path / "backup", "--config", write_config(tmp_path))
    for backup in ("backup", "old"):
        swallowd("restore", tmp_path / backup, "--config", write_config(tmp_path, state_dir="new"))
    assert b"Wren" not in in_files(tmp_path / "new")


def test_a_backup_saves_what_is_whole_and_names_what_is_not(seat, tmp_path):
    database.connection.close()
    (tmp_path / "state/care.sqlite").write_bytes(b"damaged" * 999)
    assert "care.sqlite is damaged" in refusal(swallowd("backup", tmp_path / "b", "--config", write_config(tmp_path)))
    assert sorted(path.name for path in (tmp_path / "b").iterdir()) == ["erasures.sqlite", "journal.sqlite"]


def test_an_erasure_that_is_cut_short_is_finished_at_the_next_start(seat, records, monkeypatch):
    seat.choose(resident("A")).play(Plot().eat(9).leave())
    with monkeypatch.context() as patch:
        patch.setattr(Resident, "delete", lambda self: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            personal_data.erase(Resident.objects.all())
    assert meals() == [("A", 9)]
    database.open_records(records)
    assert (meals(), seat.deliver().stored("swallow")) == ([], [])


@pytest.mark.parametrize("monitor_goes_off", [False, True])
def test_large_records_are_not_rewritten_while_somebody_eats(seat, records, monkeypatch, monitor_goes_off):
    def free_pages():
        return database.connection.connection.execute("PRAGMA freelist_count").fetchone()[0]

    monkeypatch.setattr(scrubbing, "_BRIEF_BYTES", 0)
    seat.choose(resident("A")).play(Plot().eat(9).leave().sit(5)).choose(resident("B")).play(Plot().eat(9))
    Meal.objects.filter(resident__name="A").update(note="Wren " * 9000)
    assert "cleared later" in reaching.erase(Resident.objects.get(name="A"), "Manager")
    upkeep.keep_up(SiteConfig(), NOW_S)
    assert (meals(), b"Wren" in in_files(records), free_pages() > 0) == ([("B", 9)], False, True)

    database.open_records(records)
    if monitor_goes_off:
        monkeypatch.setattr(scrubbing, "_SILENT_S", -1)
    else:
        seat.play(Plot().eat(1).leave())
    upkeep.keep_up(SiteConfig(), NOW_S)
    assert (free_pages(), scrubbing.owed()) == (0, [])


def test_reviewed_clips_outlive_records_that_no_longer_know_them(seat, records):
    clips.judge(take_clip(seat.choose(resident("A", clips=True)).play(Plot().eat(2))), "swallow")
    Clip.objects.all().delete()
    upkeep.keep_up(SiteConfig(), NOW_S)
    assert len(list(records.glob("reviewed/A/*"))) == 2
    reaching.erase(Resident.objects.get(), "Manager")
    assert list(records.glob("reviewed/*")) == []


def test_a_drink_that_staff_call_a_meal_takes_their_food_level(seat):
    seat.choose(resident("A", texture=6, drink_level=0)).play(Plot().eat(3, kind="drinking").leave())
    assert meals("kind", "texture") == [("A", 3, "drink", 0)]
    editing.annotate(Meal.objects.get(), kind="meal", texture=0, coughing="", helped="", note="")
    assert meals("kind", "texture") == [("A", 3, "meal", 6)]
