"""Ordinary files that were once misread in silence. Each gives the clean file's result, or names the cause."""

import csv
import io
import json
import random
import shutil
import unicodedata
from datetime import datetime, timedelta

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import uid

from helpers import messages_of, refusal, swallow_vfss
from sdk_reference import record_db3
from swallow_core.errors import UserError
from swallow_core.frames import StreamClock
from swallow_core.labels.tables import Label, read_labels
from swallow_core.recordings import open_recording
from swallow_daemon.config import load_config
from swallow_vfss.agreement.ratings import read_ratings
from swallow_vfss.files import open_study

NOTES = ["", "fine", 'a 2" bite', "cough, then; wet", "two\nlines", '"quoted"', "é日本", "# 3"]


def saved(path, header, rows, rng):
    """As some spreadsheet would, with more columns, in another order."""
    extra = [["No.", "Note"], *([f"# {number}", rng.choice(NOTES)] for number in range(1, len(rows) + 1))]
    table = [more + row for more, row in zip(extra, [header, *rows], strict=True)]
    order = rng.sample(range(len(table[0])), len(table[0])) if rng.random() < 0.5 else range(len(table[0]))
    table[0] = [rng.choice([str.upper, str.title, str])(name) for name in table[0]]
    writer = csv.writer(
        text := io.StringIO(),
        delimiter=rng.choice(",;\t"),
        lineterminator=rng.choice(["\n", "\r\n"]),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
    writer.writerows([["Ward 3"], []] * (rng.random() < 0.5))
    for row in table:
        writer.writerows([[row[place] for place in order] + [""] * rng.randrange(2), *[[]] * (rng.random() < 0.2)])
    path.write_bytes(
        unicodedata.normalize(rng.choice(["NFC", "NFD"]), text.getvalue()).encode(rng.choice(["utf-8", "utf-8-sig"]))
    )
    return path


@pytest.mark.parametrize("seed", range(40))
def test_tables_written_in_many_ways_read_back_the_same(tmp_path, seed):
    rng = random.Random(seed)
    labels = [Label(3 * n + 0.5, 3 * n + 2, rng.choice(["eating", "talking"])) for n in range(rng.randint(1, 9))]
    rows = [[label.start_s, label.end_s, label.name] for label in labels]
    assert read_labels(saved(tmp_path / "l.csv", ["start_s", "end_s", "label"], rows, rng)) == labels
    calls = {f"é{number}": rng.random() < 0.5 for number in range(rng.randint(1, 9))}
    tables = [
        saved(
            tmp_path / f"{rater}.csv",
            ["video", rater],
            [[v, "yes" if call else "no"] for v, call in calls.items()],
            rng,
        )
        for rater in "AB"
    ]
    ratings = read_ratings(tables, None)
    assert [list(one.values()) for one in ratings.calls.values()] == [list(calls.values())] * 2
    assert (len(ratings.videos), ratings.missing()) == (len(calls), {})


@pytest.mark.parametrize(
    ("content", "outcome"),
    [
        (b'start,end,label,note\n1,2,eating,"oops\n3,4,eating,\n', 'line 2: a cell starts with a "'),
        (b'start,end,label,note\n1,2,eating,"oops\n3,4,eating,"and\n5,6,eating,\n', "line 2: a cell starts"),
        ("start,end,label,note\n1,2,eating,é".encode("cp1252"), "Save it as 'CSV UTF-8'"),
        (b"1\t2\teating\t\n3\t4\teating\t\n", 2),
        (b"n,start,end,label\n# 1,1,2,eating\n# a remark\n# 2,3,4,eating\n", 2),
    ],
    ids=range(5),
)
def test_label_tables(tmp_path, content, outcome):
    (path := tmp_path / "a.csv").write_bytes(content)
    if isinstance(outcome, int):
        assert len(read_labels(path)) == outcome
    else:
        with pytest.raises(UserError, match=outcome):
            read_labels(path)


def test_a_column_that_may_be_no_rater_is_named(tmp_path):
    rows = "".join(f"v{n},{n % 3 + 1},{n % 2},{n % 2}\n" for n in range(9))
    (path := tmp_path / "r.csv").write_text(f"video,Trial,A,B\n{rows}")
    result = swallow_vfss("agreement", path, "--json")
    assert ([row["kappa"] for row in json.loads(result.stdout)["interrater"]], "'Trial'" in result.stderr) == (
        [1, 1],
        True,
    )
    path.write_text(f"video,Versuch,A,B\n{rows}")
    assert "'Versuch' counts up" in refusal(swallow_vfss("agreement", path))


def test_a_video_whose_zeros_were_dropped_is_matched(tmp_path):
    (tmp_path / "a.csv").write_text("video,A\n1,yes\n10,no\n")
    (tmp_path / "b.csv").write_text("video,B\n01.dcm,yes\n10.dcm,no\n")
    assert read_ratings([tmp_path / "a.csv", tmp_path / "b.csv"], None).videos == ["1", "10"]


def test_a_name_with_a_hash_and_a_zone_in_lower_case(tmp_path):
    (path := tmp_path / "c.yaml").write_text('device: "Room #12" #1 of 3\ntimezone: europe/london # Ours')
    assert (load_config(path).device, load_config(path).timezone.key) == ("Room #12", "Europe/London")
    path.write_text("device: Room #12")
    with pytest.raises(UserError, match="line 1: # starts a comment"):
        load_config(path)


def test_a_timestamp_that_is_a_little_early_makes_no_gap():
    assert list(map(StreamClock(), [5, 5.033, 5.030, 5.1])) == pytest.approx([0, 0.033, 0.0331, 0.1])


def test_an_sdk_file_in_capitals(rs, tmp_path):
    record_db3(tmp_path / "a.db3", np.ones((3, 48, 64), np.uint16))
    assert len(list(open_recording(shutil.move(tmp_path / "a.db3", tmp_path / "A.DB3")).frames())) == 3


@pytest.mark.parametrize("name", ["{s:.3f}", "Depth_{ms:.2f}", "cam2_{ms:.0f}", "{ms:.0f}000000", "{n}_{ms:.0f}"])
def test_pngs_that_are_named_by_their_times(tmp_path, name):
    for number in (0, 1, 2, 3, 6):
        time_s = 1_790_000_000 + number / 15
        Image.new("I;16", (8, 8)).save(tmp_path / f"{name.format(s=time_s, ms=1000 * time_s, n=number)}.png")
    assert [15 * frame.time_s for frame in open_recording(tmp_path).frames()] == pytest.approx(
        [0, 1, 2, 3, 6], abs=0.02
    )
    assert open_recording(tmp_path, fps=10).duration_s == 0.5


def dicom(path, frames=3, syntax=None, *, pictures=True, **header):
    study = pydicom.Dataset()
    study.update({"SOPClassUID": uid.XRayRadiofluoroscopicImageStorage} | header)
    study.set_pixel_data(np.zeros((frames, 40, 40), np.uint8).squeeze(), "MONOCHROME2", 8)
    study.file_meta.TransferSyntaxUID = syntax or study.file_meta.TransferSyntaxUID
    if not pictures:
        del study.PixelData, study.Rows
        study.SOPClassUID = uid.XRayRadiationDoseSRStorage
    study.save_as(path, enforce_file_format=True)
    return path


def frame_group(number):
    content, group = pydicom.Dataset(), pydicom.Dataset()
    time = datetime(2027, 1, 1, 9, 59, 59, 900_000) + timedelta(seconds=number / 15)  # noqa: DTZ001
    content.FrameAcquisitionDateTime = f"{time:%Y%m%d%H%M%S.%f}"
    group.FrameContentSequence = [content]
    return group


@pytest.mark.parametrize(
    "header",
    [
        {"FrameTimeVector": [0, 66.67]},
        {"FrameTimeVector": 66.67},
        {"PerFrameFunctionalGroupsSequence": [frame_group(number) for number in range(3)]},
        {"CineRate": 15, "syntax": uid.DeflatedExplicitVRLittleEndian},
    ],
    ids=range(4),
)
def test_dicoms_ways_of_giving_a_rate(tmp_path, header):
    study = open_study(dicom(tmp_path / "a.dcm", **header), fps=99)
    assert (study.fps, len(list(study.frames()))) == (pytest.approx(15, abs=0.01), 3)


def test_no_rate_gives_no_verdict_and_what_is_no_study_is_skipped(tmp_path):
    assert "--fps" in refusal(swallow_vfss("read", dicom(tmp_path / "a.dcm")))
    dicom(tmp_path / "dose report.dcm", pictures=False)
    dicom(tmp_path / "still.dcm", frames=1)
    result = swallow_vfss("read", tmp_path, "--fps", 7.5, "--json", "--report", tmp_path / ".out")
    assert (result.exit_code, [(one["video"], one["fps"]) for one in messages_of(result)]) == (0, [("a.dcm", 7.5)])
    assert "<li>dose report.dcm</li><li>still.dcm</li>" in (tmp_path / ".out/index.html").read_text()
