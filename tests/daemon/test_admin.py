"""What admins install and run: doctor, the unit, the install script, and Prometheus."""

import itertools
import json
import os
import re
import shutil
import socket
import ssl
import subprocess
import sys
import time
import urllib.parse
from importlib import metadata
from types import SimpleNamespace

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from helpers import ROOT, SWALLOWD, Daemon, eventually, swallowd, write_config
from homes import HomeProcess, Staff
from staging import free_ports
from swallow_daemon.capture import hardware

SIMULATOR = {"kind": "simulator", "seed": 800_001}


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def doctor(*arguments):
    result = swallowd("doctor", "--config", *arguments)
    return result.exit_code, {line[9:21].strip(): (line[:8].strip(), line[22:]) for line in result.stdout.splitlines()}


def test_doctor_finds_a_sound_installation_sound(rs, tmp_path, monkeypatch):
    usb = "sys/bus/usb/devices/2-1"
    camera = {f"{usb}/product": "Intel(R) RealSense(TM) Depth Camera 435i", f"{usb}/speed": "5000"}
    write(tmp_path, camera | {f"{usb}/2-1:1.0/video4linux/video0/name": "", "dev/video0": ""})
    monkeypatch.setattr(hardware, "ROOT", tmp_path)
    monkeypatch.setattr("swallowd.checks.doctor.clock_is_synchronised", lambda: True)
    status, findings = doctor(write_config(tmp_path, runtime="openvino"))
    assert (status, findings.pop("commissioned")[0]) == (0, "WARNING")
    assert {"camera", "USB speed", "permissions", "runtime", "recordings", "model", "ports", "disk", "clock"} == set(
        findings
    )
    assert {level for level, _ in findings.values()} == {"ok"}
    assert not (tmp_path / "state").exists()


def test_doctor_gives_the_cure_for_each_fault(tmp_path, monkeypatch, model_copy):
    usb = "sys/bus/usb/devices/1-1"
    camera = {f"{usb}/product": "RealSense", f"{usb}/speed": "480", f"{usb}/1-1:1.0/video4linux/video0/name": ""}
    write(tmp_path, camera | {"etc/nv_tegra_release": "# R36 (release)", "state/journal.sqlite": "not one" * 99})
    monkeypatch.setattr(hardware, "ROOT", tmp_path)
    (tmp_path / "state").chmod(0o755)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1e6))
    monkeypatch.setattr(time, "time", lambda: 60.0)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        config = write_config(tmp_path, http={"listen": f"127.0.0.1:{taken.getsockname()[1]}"})
        result = swallowd("doctor", "--config", config)
    assert result.exit_code == 1
    for cure in (
        "USB 3 port",
        "usermod",
        "chmod",
        "present but unused",
        "Change http.listen",
        "MB are free",
        "restore",
    ):
        assert cure in result.stdout
    assert re.search("PROBLEM +clock +It reads 1970.*set-ntp", result.stdout)

    shutil.rmtree(tmp_path / "sys")
    (model_copy / "network.onnx").write_text("")
    _, findings = doctor(write_config(tmp_path, model="model"))
    assert findings["camera"][0] == findings["model"][0] == "PROBLEM"


@pytest.mark.parametrize(
    ("model", "mode", "finding"),
    [("455", (640, 480), "33 cm"), ("415", (640, 480), "30 cm"), ("455", (424, 240), None), ("405", (640, 480), None)],
)
def test_doctor_finds_a_camera_that_cannot_see_so_near(rs, tmp_path, monkeypatch, model, mode, finding):
    write(tmp_path, {"sys/bus/usb/devices/2-1/product": f"Intel(R) RealSense(TM) Depth Camera {model} "})
    monkeypatch.setattr(hardware, "ROOT", tmp_path)
    _, findings = doctor(write_config(tmp_path, source={"width": mode[0], "height": mode[1]}))
    level, text = findings["camera"]
    assert (level, (finding or model) in text) == ("PROBLEM" if finding else "ok", True)


def test_doctor_finds_a_recording_library_that_has_changed(tmp_path, monkeypatch):
    config = write_config(tmp_path, source=SIMULATOR)
    assert doctor(config, "--software")[0] == 0
    monkeypatch.delattr("mcap.writer.Writer.add_message")
    status, findings = doctor(config, "--software")
    assert (status, findings["recordings"][0]) == (1, "PROBLEM")


def test_a_tensorrt_that_cannot_load_is_reported_with_its_cure(tmp_path, monkeypatch, caplog):
    message = "libnvdla_compiler.so: cannot open shared object file"
    (tmp_path / "tensorrt.py").write_text(f"raise ImportError({message!r})")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "tensorrt", raising=False)
    level, text = doctor(write_config(tmp_path, source=SIMULATOR))[1]["runtime"]
    assert (level, message in text, "apt install nvidia-l4t-dla-compiler" in text) == ("WARNING", True, True)
    assert [record.levelname for record in caplog.records if message in record.message] == ["WARNING"]


def test_the_self_test_runs_the_camera_and_names_neither_host_nor_detection(rs, stage):
    command = [*stage.command("camera"), "doctor", "--self-test", "--seconds", "2", "--config", stage.configure()]
    text = subprocess.run(command, capture_output=True, text=True).stdout
    for expected in ("pyrealsense2 2.", "usb 3.2", "metadata yes", "live input, 320x240 at", "network", "watching"):
        assert expected in text
    assert "room-12" not in text
    assert "candidate " not in text


@pytest.mark.parametrize("name", ["swallowd@.service", "swallowd-home.service"])
def test_systemd_accepts_the_unit_and_finds_it_hardened(program, tmp_path, name):
    unit = (ROOT / "systemd" / name).read_text().replace("/opt/swallowd/bin/swallowd", SWALLOWD)
    (path := tmp_path / name.replace("@", "@room")).write_text(unit)
    analyze = program("systemd-analyze", "systemd")
    result = subprocess.run([analyze, "verify", path], capture_output=True)
    assert (result.returncode, path.name.encode() in result.stderr) == (0, False)
    if int(subprocess.check_output([analyze, "--version"]).split()[1]) >= 250:
        assert subprocess.run([analyze, "security", "--offline=true", "--threshold=30", path]).returncode == 0


@pytest.mark.parametrize(
    ("release", "expected"),
    [
        ("R36", "tensorrt-cu12.*link_system_tensorrt"),
        ("R38", "tensorrt-cu13.*link_system_tensorrt"),
        ("", r"pinned_install /opt/swallowd/releases/\w+ \.\[train,vfss\]\n"),
    ],
)
def test_the_install_script_reaches_jetpacks_tensorrt_and_picks_free_ports(tmp_path, release, expected):
    write(tmp_path, {"etc/swallowd/room-12.yaml": (ROOT / "systemd/example.yaml").read_text()})
    write(tmp_path, {"etc/nv_tegra_release": f"# {release} (release), REVISION: 4.0\n# KERNEL"} if release else {})
    command, env = [ROOT / "scripts/install", "--dry-run", "room-13"], os.environ | {"SYSROOT": str(tmp_path)}
    write(tmp_path, {"tools/df": "#!/bin/sh\necho Avail 50G"})
    (tmp_path / "tools/df").chmod(0o755)
    env["PATH"] = f"{tmp_path / 'tools'}:{env['PATH']}"
    assert "train" not in subprocess.check_output([*command, "--no-training"], env=env, text=True)
    steps = subprocess.check_output(command, env=env, text=True)
    assert re.search(expected, steps, re.DOTALL)
    assert ("s/:5556/:5558/" in steps, "--system-site-packages" in steps) == (True, False)
    assert steps.index("doctor --software --config") < steps.index("current.new")


def test_the_install_script_installs_a_home(tmp_path):
    command, env = (
        [ROOT / "scripts/install", "--dry-run", "--home", "--tablet", "192.168.1.12"],
        os.environ | {"SYSROOT": str(tmp_path)},
    )
    write(tmp_path, {"run/systemd/system/up": ""})
    steps = subprocess.check_output(command, env=env, text=True)
    for step in (
        "home.yaml /etc/swallowd/home/home.yaml",
        "system/swallowd-home.service",
        "tablet 192.168.1.12 --config",
        "enable --now swallowd-home",
        "setup-code --config",
    ):
        assert step in steps
    assert swallowd("doctor", "--software", "--home", "--config", ROOT / "systemd/home.yaml").exit_code == 0


def test_a_jetson_takes_tensorrt_from_the_system_and_nothing_else(tmp_path):
    names = ("tensorrt/__init__.py", "tensorrt-10.3.0.dist-info/METADATA", "scipy/__init__.py")
    write(tmp_path / "system", dict.fromkeys(names, ""))
    (packages := tmp_path / "venv/lib/python3.10/site-packages").mkdir(parents=True)
    command = ["sh", "-ec", '. scripts/releases.sh; link_system_tensorrt "$0"', tmp_path / "venv"]
    subprocess.run(command, cwd=ROOT, env=os.environ | {"PYTHONPATH": str(tmp_path / "system")}, check=True)
    assert sorted(path.name for path in packages.iterdir() if path.exists()) == [
        "tensorrt",
        "tensorrt-10.3.0.dist-info",
    ]


def test_an_upgrade_keeps_the_extras_that_an_admin_added(tmp_path):
    packages = "opt/swallowd/lib/python3.11/site-packages"
    write(tmp_path, {f"{packages}/{name}.dist-info/RECORD": "" for name in ("pydicom-3.0.2", "tensorrt_cu12-10.9.0")})
    command, env = [ROOT / "scripts/install", "--dry-run", "room-12"], os.environ | {"SYSROOT": str(tmp_path)}
    steps = subprocess.check_output(command, env=env, text=True)
    assert (".[tensorrt-cu12,vfss]" in steps, "tensorrt-cu12==10.9.0" in steps) == (True, True)


def test_the_pins_are_plain_and_cover_every_requirement_on_every_platform():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    assert all(not pin.url and [spec.operator for spec in pin.specifier] == ["=="] for pin in pins)
    for python, machine in itertools.product(("3.10", "3.11", "3.12", "3.13", "3.14", "3.15"), ("x86_64", "aarch64")):
        platform = {"python_version": python, "python_full_version": f"{python}.4", "platform_machine": machine}
        versions = {pin.name: next(iter(pin.specifier)).version for pin in pins if holds(pin, platform)}
        for needed in map(Requirement, metadata.requires("swallowd")):
            if holds(needed, platform | {"extra": "train"}) and needed.name != "swallowd":
                assert versions[canonicalize_name(needed.name)] in needed.specifier, (needed, platform)


def holds(requirement, platform):
    return not requirement.marker or requirement.marker.evaluate(platform)


def test_promtool_passes_the_rules_and_each_has_a_test(program):
    tests = ROOT / "tests/daemon/alerts_test.yaml"
    subprocess.run([program("promtool", "prometheus"), "test", "rules", tests], check=True)
    rules = yaml.safe_load((ROOT / "systemd/alerts.yaml").read_text())["groups"][0]["rules"]
    assert [rule["alert"] for rule in rules if f'"{rule["alert"]}"' not in tests.read_text()] == []


def test_a_real_prometheus_scrapes_it_and_every_panel_and_rule_finds_its_metrics(rs, program, stage, tmp_path):
    swallowd("keys", tmp_path / "keys")
    manual = (ROOT / "docs/operating.md").read_text()
    settings = yaml.safe_load(re.search(r"```yaml\n(rule_files:.*?)```", manual, re.DOTALL)[1])
    (port,) = free_ports(1)
    with (
        HomeProcess(tmp_path / "home") as home,
        stage.run("camera", http={"listen": "127.0.0.1:0", "keys": "keys"}) as daemon,
    ):
        (job,) = settings["scrape_configs"]
        of_home = {"job_name": "swallowd-home", "static_configs": [{"targets": [home.url.removeprefix("http://")]}]}
        settings["scrape_configs"].append(of_home)
        job["static_configs"] = [{"targets": [daemon.url.removeprefix("https://")]}]
        job["authorization"]["credentials_file"] = str(tmp_path / "keys/metrics.token")
        job["tls_config"]["ca_file"] = str(tmp_path / "keys/tls.crt")
        settings |= {"rule_files": [str(ROOT / "systemd/alerts.yaml")], "global": {"scrape_interval": "500ms"}}
        (tmp_path / "p.yaml").write_text(yaml.safe_dump(settings))
        options = [f"--config.file={tmp_path}/p.yaml", f"--web.listen-address=127.0.0.1:{port}"]
        server = subprocess.Popen([program("prometheus"), *options, f"--storage.tsdb.path={tmp_path}/data"])

        def query(text):
            try:
                path = "/api/v1/query?" + urllib.parse.urlencode({"query": text})
                status, body = Daemon.get(SimpleNamespace(url=f"http://127.0.0.1:{port}"), path)
            except OSError:
                return []
            assert status in (200, 503), body
            return json.loads(body)["data"]["result"] if status == 200 else []

        try:
            eventually(
                lambda: query('swallowd_state{state="watching"} == 1') and query("rate(swallowd_frames_total[1m])")
            )
            eventually(lambda: query("swallowd_home_info"))
            files = "".join((ROOT / "systemd" / name).read_text() for name in ("alerts.yaml", "dashboard.json"))
            assert [name for name in set(re.findall(r"\b(?:swallowd|process)_\w+", files)) if not query(name)] == []
            for panel in json.loads((ROOT / "systemd/dashboard.json").read_text())["panels"]:
                answer = query(panel["targets"][0]["expr"].replace("$instance", ".*"))
                # No count is drawn for a model that is not commissioned.
                assert bool(answer) != panel["title"].startswith("Swallows"), panel["title"]
        finally:
            server.kill()
            server.wait()

        tls = ssl.create_default_context(cafile=tmp_path / "keys/tls.crt")
        _, text = daemon.get("/metrics", tls, Authorization="Bearer " + (tmp_path / "keys/metrics.token").read_text())
        texts = text, Staff(home.url).get("/metrics")
    for text in texts:
        subprocess.run([program("promtool", "prometheus"), "check", "metrics"], input=text, text=True, check=True)
    names = set(re.findall(r"^# TYPE (swallowd\w+)", "".join(texts), re.MULTILINE))
    assert [name for name in names if name not in manual and "_process_" not in name] == []


def test_a_gpu_is_ready_before_the_service_and_the_onnxruntime_extra_brings_cuda():
    (after,) = re.findall(r"^After=(.*)", (ROOT / "systemd/swallowd@.service").read_text(), re.MULTILINE)
    assert {"nvpmodel.service", "nvidia-persistenced.service"} <= set(after.split())
    needs = [Requirement(line) for line in metadata.requires("swallowd")]
    assert [need.extras for need in needs if need.name == "onnxruntime-gpu"] == [{"cuda", "cudnn"}]
