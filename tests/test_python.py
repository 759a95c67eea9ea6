"""`import swallowd`, and `analyze --out`."""

import csv
import shutil
import subprocess
import sys
from dataclasses import asdict

import av
import numpy as np
import pytest

import swallowd
from browsing import looked_at
from helpers import messages_of, refusal
from helpers import swallowd as command
from swallow_core.labels.tables import read_labels
from swallow_training.data.takes import find_takes
from swallowd.analysing import data_set

IMPORTING = """
import logging, os, sys
before = dict(os.environ), list(logging.root.handlers), set(sys.modules)
import swallowd
assert (dict(os.environ), logging.root.handlers) == before[:2]
assert {name.partition(".")[0] for name in set(sys.modules) - before[2]} <= {"swallowd", *sys.stdlib_module_names}
"""


def test_importing_loads_nothing_and_changes_nothing():
    subprocess.run([sys.executable, "-c", IMPORTING], check=True)
    assert all(getattr(swallowd, name) for name in swallowd.__all__)


def test_a_file_a_stream_and_the_command_give_the_same_events(meal):
    analyzer = swallowd.Analyzer()
    analysis, stream = analyzer.analyze(str(meal)), analyzer.stream()
    stepped = [
        event
        for frame in swallowd.open_recording(meal).frames()
        for event in stream.step(frame.depth, 7 + frame.time_s)
    ]
    printed = [message for message in messages_of(command("analyze", meal, "--json")) if "start_s" in message]
    assert printed
    assert all(
        asdict(event).items() <= message.items() for event, message in zip(analysis.events, printed, strict=True)
    )
    assert [(event.type, event.end_s) for event in stepped] == [("candidate", one["end_s"]) for one in printed]
    assert analysis.seconds_in("watching") > 13
    assert (analysis.scores["swallow"].max() > 0.8, analysis.trace.movement.shape) == (True, (32, 140))
    assert "labelled swallows in view" in analysis._repr_html_()
    for depth, time_s, cause in ((np.zeros((480, 640)), 99, "uint16"), (np.zeros((480, 640), "u2"), 1, "later than")):
        with pytest.raises(swallowd.UserError, match=cause):
            stream.step(depth, time_s)


@pytest.fixture
def data(meal, tmp_path):
    person = shutil.copytree(meal.parent, tmp_path / "data/=Ann <b>")
    (person / "cut.mcap").write_bytes(meal.read_bytes()[: meal.stat().st_size // 5])
    (person / "text.mcap").write_text("hello")
    return tmp_path / "data"


def test_a_data_set_is_written_resumed_and_can_be_trained_on_but_earns_no_pass(data, meal, tmp_path, monkeypatch):
    monkeypatch.setattr(data_set, "each", lambda work, jobs, _: [done.append(job.name) or work(job) for job in jobs])
    out, done = data / "found", []
    assert "takes --out" in refusal(command("analyze", data))
    assert "holds other files" in refusal(command("analyze", data, "--out", data))
    result = command("analyze", data, "--out", out, "--overlay")
    assert (result.exit_code, "Read 1 of 3" in result.stdout) == (1, True)
    cut, whole, text = csv.DictReader((out / "recordings.csv").open(encoding="utf-8-sig"))
    assert ("cut off" in cut["problem"], text["events"], whole["recording"]) == (True, "", f"'=Ann <b>/{meal.name}")
    assert whole["events"] == whole["found"] == whole["labelled"] != "0"
    with av.open(out / f"reports/=Ann <b>/{meal.name}.mp4") as video:
        assert video.streams.video[0].frames == 14 * 15

    table = out / f"labels/=Ann <b>/{meal.stem}.csv"
    assert sum(label.is_swallow for label in read_labels(table, 14)) == int(whole["events"])
    table.write_text(corrected := table.read_text() + "0,1,talking\n")
    (data / "=Ann <b>" / meal.name).touch()
    done.clear()
    command("analyze", data, "--out", out, "--overlay")
    assert (done, table.read_text()) == ([f"=Ann <b>/{meal.name}", "=Ann <b>/text.mcap"], corrected)
    shutil.copy(table, shutil.copytree(meal.parent, tmp_path / "train/ann"))
    assert [take.picked_by_model for take in find_takes([str(tmp_path / "train")], {})] == [True]


def test_the_reports_in_a_browser(data, meal, tmp_path, file_browser):
    command("analyze", data, "--out", tmp_path / "found", "--overlay")
    page = file_browser(tmp_path / "found")
    looked_at(page, "analysis-index")
    page.get_by_role("link", name=meal.name).click()
    page.wait_for_function("() => document.querySelector('video').duration > 13")
    looked_at(page, "analysis")
    assert page.inner_text("strong") == f"=Ann <b>/{meal.name}"
