"""Commissioning's rules, with scripted results in place of the child processes, and then against real processes."""

import base64
import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
import zipfile
from contextlib import ExitStack
from types import SimpleNamespace

import psutil
import pytest
from scipy import stats

from helpers import eventually, refusal, swallow_model, swallowd
from homes import HomeProcess, Staff
from staging import Stage, gone
from swallow_care.commissioning import child, evidence, models, progress, volunteers
from swallow_care.commissioning.service import Commissioning
from swallow_care.commissioning.state import Result, Round, SiteModel
from swallow_care.commissioning.store import Store
from swallow_core.errors import UserError
from swallow_core.labels import protocol
from swallow_core.recordings import open_recording, room, whole_frames
from swallow_export.model import archive
from swallow_export.model.folder import BUNDLED, Model, save_model

MARKS_S = [start_s + 3 for step, start_s in protocol.steps_until(protocol.ROUND_S) if step.swallow]
RESULT = {
    "input": "real",
    "model": "m-1",
    "precision": "fp32",
    "passed": True,
    "chewing_passed": True,
    "missing": [],
    "shortfalls": [],
    "each_person": {},
    "minutes": 27,
    "swallows": 63,
    "found": 62,
    "false_alarms": 1,
    "quiet_minutes": 25,
    "quiet_false_alarms": 1,
}


class Site:
    """With no threads: `work` takes one turn."""

    def __init__(self, folder, monkeypatch):
        remote = SimpleNamespace(read_model=lambda: archive.pack(archive.files_in(BUNDLED)))
        self.monitor = SimpleNamespace(uid="", live=True, status={"commissioned": False}, remote=remote)
        recorder = SimpleNamespace(config=SimpleNamespace(state_dir=folder), connections={1: self.monitor})
        (stopping := threading.Event()).set()
        self.service = Commissioning(recorder, stopping, lone=False)
        self.service.jobs._stopping = threading.Event()
        self.store, self.ran, self._run = self.service.store, [], child.run
        monkeypatch.setattr(child, "run", self._child)

    def _child(self, arguments, *rest):
        command, data = arguments[2:4]
        if command == "export":
            return self._run(arguments, *rest)
        self.ran.append((command, sorted(self.names[path.name] for path in data.iterdir())))
        self.meanwhile()
        if command == "train":
            shutil.copytree(BUNDLED, arguments[arguments.index("--out") + 1])
        return json.dumps(RESULT | self.result)

    def add(self, *names, rounds=3, video=None):
        with self.store.changing() as state:
            for name in names:
                volunteer = volunteers.add(state, name, "Filed", 0)
                for _ in range(rounds):
                    volunteer.rounds.append(
                        Round(monitor="", started_s=1, simulated=False, stage="marked", seconds=180, marks_s=MARKS_S)
                    )
        for one in (one for _, one in state.rounds if not self.store.video(one).exists()):
            self.store.video(one).write_bytes(video.read_bytes() if video else b"video")
        self.names = {volunteer.person: volunteer.name for volunteer in state.volunteers}
        return volunteer

    def work(self, meanwhile=lambda: None, **result):
        self.result, self.meanwhile = result, meanwhile
        self.service.jobs.turn()
        return self.store.state

    def evaluate(self, **result):
        with self.store.changing() as state:
            progress.start_evaluation(state, 0)
            progress.start_evaluation(state, 0)
        return self.work(**result)

    def erase(self, volunteer):
        self.service.erase([one.id for one in volunteer.rounds], volunteer.id)

    @property
    def missing(self):
        return " ".join(progress.missing(self.store.state, {"Room": self.monitor}))


@pytest.fixture
def site(tmp_path, monkeypatch):
    return Site(tmp_path, monkeypatch)


def test_those_a_model_falls_short_on_are_trained_on_and_never_count_again(site):
    site.add("A", "B")
    assert "3 people with 5 swallows each; there are 2" in site.missing
    with pytest.raises(UserError, match="cannot be checked yet"):
        site.evaluate()
    last = site.add("C")
    state = site.evaluate(passed=False)
    assert (state.needs_training, "there are 0" in site.missing) == (True, True)
    site.work()
    site.erase(last)
    site.add(" c ", "D", "E")
    assert "3 people with 5 swallows each; there are 2" in site.missing
    site.add("F")
    state = site.evaluate()
    assert site.ran == [("evaluate", list("ABC")), ("train", list("ABC")), ("evaluate", list("DEF"))]
    assert (state.in_use, site.missing) == (1, "The model that passed has to be put to use.")
    assert Store(site.store.folder.parent).state == state


def test_too_little_evidence_shows_no_figure_and_spends_nobody(site):
    site.add("A", "B", "C")
    state = site.evaluate(passed=False, missing=["20 watched minutes"], shortfalls=["event F1"])
    assert (state.tuned_on, state.newest.result, progress.can_evaluate(state)) == ([], None, False)
    assert site.missing == "20 watched minutes."
    site.add("D", rounds=1)
    assert site.evaluate().in_use == 1


def test_marks_are_fixed_once_a_pass_rests_on_them_and_a_stale_page_changes_none(site):
    one = site.add("A", "B", "C").rounds[0]
    with site.store.changing() as state:
        volunteers.set_marks(state, one.id, MARKS_S[1:], MARKS_S, done=False)
        volunteers.set_marks(state, one.id, MARKS_S[1:], MARKS_S, done=False)
        assert "1 of the recordings" in progress.evidence_lacking(state)[0]
        for marks_s, before_s, cause in (([1], MARKS_S, "Someone else"), ([999], MARKS_S[1:], "outside")):
            with pytest.raises(UserError, match=cause):
                volunteers.set_marks(state, one.id, marks_s, before_s, done=True)
        volunteers.set_marks(state, one.id, MARKS_S[1:], MARKS_S[1:], done=True)
    with pytest.raises(UserError, match="cannot be changed"):
        volunteers.set_marks(site.evaluate(), one.id, MARKS_S, MARKS_S[1:], done=True)


def test_an_erasure_during_training_leaves_no_file_and_no_model_that_learnt_from_them(site):
    site.add("A", "B")
    last = site.add("C")
    site.evaluate(passed=False)
    (site.store.cache / "crops").mkdir(parents=True)
    erasing = threading.Thread(target=site.erase, args=[last])
    state = site.work(lambda: (erasing.start(), eventually(lambda: not site.store.state.job)))
    erasing.join()
    assert (len(state.models), site.store.cache.exists()) == (1, False)
    assert [path for path in site.store.folder.rglob("*") if path.stem in {one.id for one in last.rounds}] == []
    assert (len(site.work().models), site.ran[-1]) == (2, ("train", ["A", "B"]))


def test_a_failed_job_is_named_and_not_repeated_by_itself(site):
    def fail():
        raise UserError("It was stopped.")

    site.add("A", "B", "C")
    site.evaluate(passed=False)
    site.work(fail)
    assert (site.work().problem, len(site.ran)) == ("Training did not finish. It was stopped.", 2)


def test_one_file_goes_to_another_computer_and_its_model_comes_back_without_a_pass(site, meal, tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "can_train", lambda: False)
    site.add("A", "B", "C")
    assert site.evaluate(passed=False).needs_training
    assert site.work().job is None
    with site.store.changing() as state:
        state.volunteers = state.volunteers[:1]
        state.volunteers[0].rounds = [
            state.volunteers[0].rounds[0].model_copy(update={"seconds": 13, "marks_s": [4.5]})
        ]
    shutil.copy(meal, site.store.video(state.rounds[0][1]))
    (kit := tmp_path / "training.zip").write_bytes(b"".join(models.training_kit(site.store)))
    brief = "--epochs", 1, "--steps", 2, "--batch", 4, "--cache", tmp_path / "pc"
    assert "Name a new .zip" in refusal(swallow_model("train", kit, "--out", tmp_path / "folder", *brief))
    assert swallow_model("train", kit, "--out", tmp_path / "model.zip", *brief).exit_code == 0
    assert [path for path in (tmp_path / "pc").rglob("*") if path.is_file()] == []
    files = archive.unpack((tmp_path / "model.zip").read_bytes())
    claims = {"evaluations": json.loads((BUNDLED / "card.json").read_text())["evaluations"]}
    files["card.json"] = json.dumps(json.loads(files["card.json"]) | claims).encode()
    for content, cause in (
        (b"text", "not a model's zip"),
        (kit.read_bytes(), "holds no model"),
        (archive.pack(files | {"network.onnx": b""}), "not the file that its card describes"),
    ):
        with pytest.raises(UserError, match=cause):
            models.bring_in(site.store, content, 0)
    models.bring_in(site.store, archive.pack(files), 0)
    with pytest.raises(UserError, match="here already"):
        models.bring_in(site.store, archive.pack(files), 0)
    assert (Model.load(site.store.model(2)).card.evaluations, site.store.state.needs_training) == ([], False)
    with zipfile.ZipFile(kit) as sent:
        assert [name for name in sent.namelist() if "/A/" in name] == []


def test_a_full_disk_is_foreseen(site, monkeypatch):
    site.monitor.remote.set_up = lambda: SimpleNamespace(round_bytes=500_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=room.SPARE_BYTES + 900_000_000))
    volunteer = site.add("A", rounds=0)
    with pytest.raises(UserError, match="may take 1000 MB, and 900 MB can be spared"):
        volunteers.record(site.store, volunteer.id, site.monitor, 0, same_disk=True)
    assert site.store.state.rounds == []


@pytest.mark.parametrize(("count", "total"), [(0, 21), (1, 63), (17, 21), (63, 63)])
def test_the_intervals_are_scipys(count, total):
    assert evidence.share(count, total)[1:] == pytest.approx(
        stats.binomtest(count, total).proportion_ci(method="wilson"), abs=1e-4
    )
    exact = stats.gamma.ppf(0.025, count) if count else 0, stats.gamma.ppf(0.975, count + 1)
    assert evidence.rate(count, 1)[1:] == pytest.approx(exact, abs=0.03)


def test_a_job_and_its_workers_end_with_the_home(tmp_path):
    worker = "import subprocess; subprocess.run(['sleep', '600'])"
    home = f"from swallow_care.commissioning import child; child.run(['-c', {worker!r}], '{tmp_path}', lambda _: True)"
    with subprocess.Popen([sys.executable, "-c", home]) as process:
        family = eventually(lambda: len(found := psutil.Process(process.pid).children(True)) == 3 and found)
        assert os.sched_getscheduler(family[-1].pid) == os.SCHED_IDLE
        process.kill()
    eventually(lambda: all(map(gone, family)))


def token_for(config):
    return {"Authorization": "Bearer " + swallowd("token", "app", "--config", config).stdout.strip()}


def test_a_recording_outlives_a_killed_monitor_and_is_erased_everywhere(stage):
    stage.set("orders", json.dumps({"seed": 800_051, "atypical": False, "take": 0, "until_s": 25}))
    with stage.run("volunteers") as daemon:
        staff = Staff(daemon.url).log_in(stage.state)
        assert "Tick both" in staff.ask("/commissioning", {"action": "add", "name": "A", "consent": "Filed"})[1]
        staff.post("/commissioning", action="add", name="A", consent="Filed", agreed="on", new="on")
        theirs = staff.at
        eventually(lambda: staff.live()["state"] == "watching")
        staff.post(theirs, action="record")
        recording = staff.at
        eventually(lambda: staff.live()["title"] == "Recording a volunteer")
        assert "already under way" in staff.ask(theirs, {"action": "record"})[1]
        eventually(lambda: json.loads(staff.get(f"{recording}.json")).get("elapsed_s", 0) >= 25)
        for time_s in (22, 22.2, 100):
            staff.post(recording, action="press", at_s=time_s)
        time.sleep(0.5)
    with stage.run("volunteers") as daemon:
        staff = Staff(daemon.url).log_in(stage.state)
        eventually(lambda: "data-marks='[22.0]'" in staff.get(recording))
        (video,) = stage.state.rglob("*.mcap")
        assert len(list(whole_frames(open_recording(video)))) == 251
        assert "Press Resume" in staff.ask(theirs, {"action": "record"})[1]
        staff.post(theirs, action="resume")
        eventually(lambda: staff.live()["state"] == "watching")
        staff.post(theirs, action="record")
        staff.post(theirs, action="erase")
        eventually(lambda: staff.live()["state"] != "paused" and not [*stage.state.rglob("*.mcap")])
        assert [*stage.state.rglob("*.jpg")] == []
        answer = json.loads(staff.ask("/api/v1/commissioning", **token_for(stage.config))[1])
        assert (answer["commissioned"], "there are 0" in answer["missing"][0]) == (False, True)


def site_with_two_passes(state_dir):
    store, bundled = Store(state_dir), Model.load()
    earned = bundled.card.evaluations[-1].model_copy(update={"input": "real"})
    with store.changing() as state:
        for number in (1, 2):
            card = bundled.card.model_copy(update={"name": f"site-{number}", "evaluations": [earned]})
            save_model(store.model(number), card, bundled.files)
            result = Result(**RESULT | {"model": Model.load(store.model(number)).id})
            state.models.append(SiteModel(number=number, origin="trained", made_s=0, result=result))
        state.put_to_use(1)
    return store


@pytest.mark.live
def test_one_model_serves_every_camera_and_a_new_one_needs_only_a_short_check(tmp_path, frames_file):
    home = HomeProcess(tmp_path / "home")
    site_with_two_passes(home.state)
    with home, ExitStack() as stack:
        staff, token, stages = Staff(home.url).log_in(home.state), token_for(home.config), []

        def monitors():
            items = json.loads(staff.ask("/api/v1/monitors", **token)[1])["items"]
            return [(one["model"][:6], one["commissioned"]) for one in items]

        def start(stage):
            return stage.run("volunteers,nibbles", device=stage.folder.name)

        for name in ("Dining room", "Room 12"):
            (tmp_path / name).mkdir()
            stages.append(stage := Stage(tmp_path / name, frames_file))
            stage.set("orders", json.dumps({"seed": 800_051, "atypical": False}))
            invitation = re.search(r"pair (\S+)", staff.post("/monitors", action="invite"))[1]
            swallowd("pair", invitation, "--config", stage.configure(device=name))
        stack.enter_context(start(stages[0]))
        with start(stages[1]):
            eventually(lambda: monitors() == [("site-1", True)] * 2)
        for _ in range(2):
            staff.post("/commissioning", action="use", model=2)
        stack.enter_context(start(stages[1]))
        eventually(lambda: monitors() == [("site-2", True)] * 2)
        assert "Go back to model 1" in staff.get("/commissioning")
        staff.post("/commissioning", action="use", model=1)
        eventually(lambda: monitors() == [("site-1", True)] * 2)

        def short_check(swallows):
            eventually(lambda: staff.live(1)["state"] == "watching")
            staff.post("/commissioning/camera?seat=1", action="start")
            time.sleep(6)  # It makes up a swallow each second.
            staff.post(staff.at, action="finish", swallows=swallows)
            return json.loads(staff.ask("/api/v1/commissioning", **token)[1])["missing"]

        assert short_check(15) == ["The short check of Dining room.", "The short check of Room 12."]
        assert short_check(6) == ["The short check of Room 12."]
        staff.post("/commissioning/camera?seat=1", action="moved")
        assert "new or has been moved" in staff.get("/?seat=1")
        piece = base64.urlsafe_b64encode(b"no zip").decode()
        assert "zip" in staff.ask("/commissioning", {"action": "import", "size": 6, "piece": piece})[1]
    assert swallowd("backup", tmp_path / "backup", "--config", home.config).exit_code == 0
    assert Model.load(tmp_path / "backup/models/site-2").commissioned("real", "fp32")


def test_a_model_that_the_configuration_names_later_wins_and_a_damaged_choice_is_dropped(tmp_path, model_copy):
    from swallow_daemon.config import Config
    from swallow_export.model import chosen

    packed = archive.pack(archive.files_in(site_with_two_passes(tmp_path).model(2)))
    chosen.store(tmp_path, chosen.Chosen(choice="a" * 32, instead_of=""), packed)
    model = Config().load_model(tmp_path)
    assert model.card.name == "site-2"
    assert (Config().runtime_for(model), Config().runtime_for(Model.load())) == ("cpu", "auto")
    assert Config(model=model_copy).load_model(tmp_path).folder == model_copy
    (model.folder / "network.onnx").write_bytes(b"")
    assert Config().load_model(tmp_path).folder == BUNDLED
