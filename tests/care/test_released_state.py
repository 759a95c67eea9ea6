"""A state folder that version 0.1.0 wrote from simulated video, with that version's exports of its residents.

Only its clips were shrunk afterwards, and the chews of its made-up earlier meals left out.
"""

import csv
import io
import json
import sqlite3
import subprocess
import sys
import time
import zipfile
from contextlib import closing

import pytest
from django.core.management import call_command

from helpers import ROOT, refusal, swallowd, write_config
from swallow_care.records import alerts, clips, database, residents
from swallow_care.records.models import Alert, Clip, FixedBaseline, Meal, Monitor, Publication, Resident
from swallow_core.recordings import open_recording

A, B = "Resident A", 'Ré "B", 日本'


def unpack(folder):
    with zipfile.ZipFile(ROOT / "tests/care/state_of_0.1.0.zip") as archive:
        archive.extractall(folder, [name for name in archive.namelist() if name != "exports.json"])
        return json.loads(archive.read("exports.json"))


def sql(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement).fetchall()


def table(text):
    return [[cell.removesuffix(".0") for cell in row] for row in csv.reader(io.StringIO(text))]


def export(name, config):
    out = config.with_name("out.zip")
    assert swallowd("export", name, out, "--config", config).exit_code == 0
    with zipfile.ZipFile(io.BytesIO(out.read_bytes())) as archive:
        out.unlink()
        return {name: archive.read(name) for name in archive.namelist()}


def test_it_opens_with_nothing_changed_or_lost(tmp_path):
    before, config = unpack(tmp_path / "state"), write_config(tmp_path, timezone="UTC")
    journal = sql(tmp_path / "state/journal.sqlite", "SELECT * FROM messages")
    unassigned = sql(tmp_path / "state/care.sqlite", "SELECT id FROM meals WHERE resident IS NULL")
    for name, old in before.items():
        files = export(name, config)
        new = json.loads(files["records.json"])
        old_resident = old["records"].pop("resident")
        assert new["resident"]["verified_models"] == list(filter(None, [old_resident.pop("verified_model")]))
        assert old_resident.items() <= new["resident"].items()
        for part, rows in old["records"].items():
            assert len(rows) == len(new[part])
            for row in rows:
                (now,) = [one for one in new[part] if one["id"] == row.get("id", one["id"])]
                if part == "meals":
                    for record in (row["record"], now["record"]):
                        record["swallows"] = [swallow[:2] for swallow in record["swallows"]]
                    assert row["figures"].items() <= now["figures"].items()
                now["from_s"], now["to_s"] = now.get("event_from_s"), now.get("event_to_s")
                now["verdict"] = now.get("verdict") or None
                kept = row.keys() - {"stage", "journal", "published", "path", "figures"}
                assert {key: row[key] for key in kept} == {key: now[key] for key in kept}
        old_rows = table(old["csv"])
        assert [row[: len(old_rows[0])] for row in table(files["meals.csv"].decode("utf-8-sig"))] == old_rows
        # Version 0.1.0 also handed over messages that named someone else, or were about another's meal.
        messages = {m["seq"]: m for _, body in journal if (m := json.loads(body))["seq"] in old["messages"]}
        own = {meal["id"] for meal in new["meals"]}
        wanted = [seq for seq, m in messages.items() if "meal" not in m or (m["resident"] == name and m["meal"] in own)]
        assert [json.loads(line)["seq"] for line in files["messages.jsonl"].splitlines()] == wanted
    assert sum(len(rows) > 0 for rows in before[A]["records"].values()) == 5

    with database.opened(tmp_path / "state"):
        assert [(meal.uid,) for meal in Meal.objects.filter(resident=None)] == unassigned != []
        assert [(alert.id, alert.acknowledged_s is None) for alert in alerts.shown()] == [(2, False), (1, True)]
        assert (clips.to_review().get().strip[:4], Publication.objects.filter(unsent__isnull=False).count()) == (
            b"\x89PNG",
            0,
        )
        assert all(list(open_recording(max(clips.files_of(clip.uid))).frames()) for clip in Clip.objects.all())
        assert residents.add("New", "Them", 0, simulated=True).id == 4  # The third had been erased.
    assert sql(tmp_path / "state/journal.sqlite", "SELECT * FROM messages") == journal
    assert sql(tmp_path / "state/before-upgrade/care.sqlite", "PRAGMA user_version") == [(1,)]

    swallowd("erase", A, "--config", config, "--yes")
    files = [path for path in (tmp_path / "state").rglob("*") if path.is_file()]
    assert [word for word in (A, "peas") if word.encode() in subprocess.check_output(["cat", *files])] == []
    assert [path for path in files if path.suffix == ".mkv"] == []


@pytest.mark.parametrize("column", ["record", "figures"])
def test_a_damaged_byte_in_a_meal_costs_little(tmp_path, column):
    before = unpack(tmp_path / "state")
    sql(
        tmp_path / "state/care.sqlite",
        f"UPDATE meals SET {column} = CAST(x'ff' || substr({column}, 2) AS TEXT) WHERE note != ''",
    )
    with database.opened(tmp_path / "state"):
        meal = Meal.objects.exclude(note="").get()
        (old,) = [one for one in before[A]["records"]["meals"] if one["note"]]
        assert (meal.swallows, meal.read_record() is None) == (old["figures"]["swallows"], column == "record")


def test_an_upgrade_that_is_killed_is_done_again_and_a_newer_format_is_left_alone(tmp_path):
    unpack(tmp_path / "state")
    script = (
        "import os, sys, pathlib; from swallow_care.records import database; database.set_up_django()\n"
        "from swallow_care.records.importing import format_1\n"
        "format_1._note_publications = lambda *_: os.kill(os.getpid(), 9)\n"
        "database.open_records(pathlib.Path(sys.argv[1]))"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "state"]).returncode == -9
    assert sql(tmp_path / "state/care.sqlite", "SELECT count(*) FROM meals") == [(31,)]
    with database.opened(tmp_path / "state"):
        assert Meal.objects.count() == 31
    sql(tmp_path / "state/care.sqlite", f"PRAGMA user_version = {database.FORMAT + 1}")
    assert "newer swallowd" in refusal(swallowd("report", "--config", write_config(tmp_path)))


def test_the_migrations_match_the_models(records):
    call_command("makemigrations", check_changes=True, dry_run=True, skip_checks=True)
    assert len(list((ROOT / "care/swallow_care/records/migrations").glob("0*.py"))) == database.FORMAT - 1


def test_two_folders_merge_into_one_home_and_staff_say_who_is_the_same(tmp_path):
    config = write_config(tmp_path)
    for name in ("one", "two"):
        unpack(tmp_path / name)
    # The second is another room's, and has been upgraded already.
    for statement in (
        "UPDATE residents SET consent_s = consent_s + 1",
        "UPDATE alerts SET start_s = start_s + 1",
        "UPDATE tests SET start_s = start_s + 1",
        "UPDATE meals SET id = 'f' || substr(id, 3) || '0', start_s = start_s + 3600",
        "DELETE FROM clips",
    ):
        sql(tmp_path / "two/care.sqlite", statement)
    journal = "json_set(body, '$.device', 'lounge', '$.journal', 'another')"
    sql(tmp_path / "two/journal.sqlite", f"UPDATE messages SET body = {journal}")
    swallowd("report", A, "--config", write_config(tmp_path / "two", state_dir="."))
    untouched = (tmp_path / "one/care.sqlite").read_bytes()
    assert "twice" not in swallowd("merge", tmp_path / "one", "--config", config).stdout
    assert "'Resident A (lounge)'" in swallowd("merge", tmp_path / "two", "--config", config).stdout
    assert "merged already" in refusal(swallowd("merge", tmp_path / "one", "--config", config))
    assert "no care.sqlite" in refusal(swallowd("merge", tmp_path, "--config", config))
    assert (tmp_path / "one/care.sqlite").read_bytes() == untouched
    with database.opened(tmp_path / "state"):
        assert (Meal.objects.count(), Alert.objects.count(), Monitor.objects.count()) == (62, 4, 2)
        assert len(list((tmp_path / "state").glob(f"reviewed/{A}/*"))) == 2
        residents.combine(kept := residents.named(A), residents.named(f"{A} (lounge)"), time.time())
        assert (Resident.objects.count(), FixedBaseline.objects.count(), kept.meal_set.count()) == (3, 1, 58)
        assert {meal.monitor.name for meal in kept.meal_set.all()} == {"room", "lounge"}
        assert all(meal.read_record() for meal in kept.meal_set.all())
