"""No command connects to, or looks up, anything beyond loopback. `CI` is unset, as it quietens libraries."""

import ipaddress
import json
import os
import re
import subprocess
import sys

from helpers import write_config
from swallow_care.records.database import opened
from swallow_care.simulated import simulated_resident
from swallow_training.cli import main as swallow_model
from swallow_vfss.cli import main as swallow_vfss
from swallow_vfss.model import BUNDLED as VFSS_MODEL
from swallowd.cli import main as swallowd

# One process for them all, since importing PyTorch is most of the time.
RUN_EACH = """
import contextlib, json, os, signal, sys, threading, time
from swallowd import cli as daemon
from swallow_training import cli as model
from swallow_vfss import cli as vfss
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell ignores it in what it puts in the background.
for program, *words in json.loads(sys.argv[1]):
    if words[0] in ("listen", "home"):
        threading.Timer(3, os.kill, [os.getpid(), signal.SIGINT]).start()
    with contextlib.suppress(SystemExit):
        {"swallowd": daemon, "swallow-model": model, "swallow-vfss": vfss}[program].main(words)
time.sleep(1)  # Telemetry is sent from threads.
"""


def beyond_loopback(trace):
    addresses = re.findall(r'sin6?_port=htons\((\d+)\).*?(?:inet_addr\(|AF_INET6, )"([^"]+)"', trace)
    foreign = [host for port, host in addresses if port == "53" or not ipaddress.ip_address(host).is_loopback]
    return foreign + re.findall(r"/etc/resolv\.conf|io\.systemd\.Resolve", trace)


def test_the_check_notices_a_connection_and_a_look_up():
    line = 'connect(3, {sa_family=AF_INET, sin_port=htons(%d), sin_addr=inet_addr("%s")}, 16) = 0\n'
    trace = line % (443, "192.0.2.1") + line % (53, "127.0.0.53") + line % (5556, "127.0.0.1")
    assert beyond_loopback(trace) == ["192.0.2.1", "127.0.0.53"]


def test_every_command(rs, program, tmp_path, meal):
    write_config(tmp_path, source={"kind": "simulator", "seconds": 1})
    (tmp_path / "camera.yaml").write_text("state_dir: other")
    (tmp_path / "care/state").mkdir(parents=True)
    write_config(tmp_path / "care")
    with opened(tmp_path / "care/state", create=True):
        simulated_resident("A", "model", 0)
    (tmp_path / "home.yaml").write_text("{state_dir: home, http: {listen: '127.0.0.1:0'}}")
    scene, quick = "sim:meal,people=800001-800002,seconds=8,conditions=paper", "--epochs 1 --batch 4"
    commands = f"""
        swallowd demo --seconds 1
        swallowd run --config config.yaml
        swallowd analyze {meal}
        swallowd listen tcp://127.0.0.1:1
        swallowd record r --person a --config config.yaml
        swallowd review {meal}
        swallowd doctor --config camera.yaml
        swallowd doctor --config config.yaml --self-test --seconds 1
        swallowd keys keys --client a --host room.example
        swallowd backup b --config config.yaml
        swallowd restore b --config config.yaml
        swallowd history --config config.yaml
        swallowd home --config home.yaml
        swallowd invite --config home.yaml --url http://127.0.0.1:1
        swallowd setup-code --config home.yaml
        swallowd token app --config home.yaml
        swallowd pair --undo --config config.yaml
        swallowd merge state --config home.yaml
        swallowd report --config care/config.yaml
        swallowd export A a.zip --config care/config.yaml
        swallowd erase A --yes --config care/config.yaml
        swallowd tablet room.example --config care/config.yaml
        swallow-model simulate s --seconds 1
        swallow-model train {scene} {quick} --steps 1 --out m
        swallow-model evaluate --dry-run {scene}
        swallow-model export --fp16 half.onnx
        swallow-model explain {meal} --out e
        swallow-model compare sim:tasks,people=800001-800004,seconds=30,conditions=paper {quick} --out c \
            --network vivit --activation relu --size 16 --crop throat
        swallow-vfss demo --studies 1 --out v
        swallow-vfss read v/studies --ratings a.csv --session 1 --session 2
        swallow-vfss masks v/studies
        swallow-vfss agreement a.csv --figure a.png
        swallow-vfss train phantom:800000-800003 --from {VFSS_MODEL} --test-share 0 {quick} --steps 1 --out w
        swallow-vfss evaluate phantom:800004-800004
    """
    commands = [line.split() for line in commands.strip().splitlines()]
    assert {words[1] for words in commands} == {*swallowd.commands, *swallow_model.commands, *swallow_vfss.commands}
    calls = "trace=connect,sendto,sendmsg,sendmmsg,openat"
    strace = [program("strace"), "-f", "--seccomp-bpf", "-qq", "-o", tmp_path / "trace", "-e", calls]
    env = {
        name: value
        for name, value in os.environ.items()
        if not re.search("^CI$|TELEMETRY|GITHUB_|JENKINS|TF_BUILD", name)
    }
    command = [*strace, sys.executable, "-c", RUN_EACH, json.dumps(commands)]
    result = subprocess.run(command, cwd=tmp_path, env=env | {"HOME": str(tmp_path)}, capture_output=True, text=True)
    # `record` and `review` stop where they need a terminal.
    errors = [line for line in result.stderr.splitlines() if line.startswith("Error")]
    assert (result.returncode, [line for line in errors if "terminal" not in line]) == (0, []), result.stderr
    trace = (tmp_path / "trace").read_text()
    assert 'htons(1), sin_addr=inet_addr("127.0.0.1")' in trace
    assert beyond_loopback(trace) == []
