import json
import os
import re
import subprocess
import sys
import threading
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import yaml
import zmq
from click.testing import CliRunner
from pexpect.fdpexpect import fdspawn
from prometheus_client.parser import text_string_to_metric_families

from swallow_export.runtimes.numba_x3d import fits_processor
from swallow_simulator.scene import Scene
from swallow_training.cli import main as model_main
from swallow_vfss.cli import main as vfss_main
from swallowd.cli import main as swallowd_main

CPU_RUNTIME = "numba" if fits_processor() else "openvino"
ROOT = Path(__file__).parents[2]
RELEASED_MODEL = ROOT / "tests/export/model_of_0.1.0"
SWALLOWD = str(Path(sys.executable).with_name("swallowd"))
MEAL = Scene(800_001, 14, conditions="paper")


def _invoke(command, arguments):
    return CliRunner().invoke(command, [str(argument) for argument in arguments], catch_exceptions=False)


def swallowd(*arguments):
    return _invoke(swallowd_main, arguments)


def swallow_model(*arguments):
    return _invoke(model_main, arguments)


def swallow_vfss(*arguments):
    return _invoke(vfss_main, arguments)


def refusal(result):
    """The message of a command that failed as a user's mistake should."""
    assert result.exit_code == 1, result.output
    message = result.stderr[result.stderr.index("Error: ") :]
    assert len(message.splitlines()) <= 2
    return message


def messages_of(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def events(messages):
    return [(m["type"], m["start_s"], m["end_s"], m["kind"], m["confidence"]) for m in messages if "start_s" in m]


def play(engine, frames):
    """The detections, and the view after each frame."""
    pipeline, found, views = engine.pipeline(), [], []
    for frame in frames:
        found += pipeline.step(frame)
        views.append(pipeline.view)
    return found + pipeline.finish(), views


def eventually(condition, seconds=60):
    """The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.02)
    return value


@contextmanager
def connected(kind, endpoint):
    with zmq.Context() as context, context.socket(kind) as socket:
        socket.linger, socket.rcvtimeo = 0, 60_000
        socket.connect(endpoint)
        if kind == zmq.SUB:
            socket.subscribe(b"")
        yield socket


def write_config(folder, **keys):
    ports = {"endpoint": "tcp://127.0.0.1:0", "replay_endpoint": "tcp://127.0.0.1:0"}
    keys = {"device": "room-12", "state_dir": "state", "events": ports, "http": {"listen": "127.0.0.1:0"}} | keys
    (folder / "config.yaml").write_text(yaml.safe_dump(keys))
    return folder / "config.yaml"


class Daemon:
    """A real daemon process, on whichever ports it reports."""

    def __init__(self, *command, env=None, cwd=None):
        self.process = subprocess.Popen(
            [str(word) for word in command],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | (env or {}),
            cwd=cwd,
        )
        self.log = ""
        while not (found := re.search(r"Events on (.+), replay on (.+), metrics at (\S+)/metrics", self.log)):
            line = self.process.stderr.readline()
            assert line, self.log
            self.log += line
        self.endpoint, self.replay_endpoint, self.url = found.groups()
        self._reader = threading.Thread(target=self._read_log, daemon=True)
        self._reader.start()

    def _read_log(self):
        for line in self.process.stderr:
            self.log += line

    def wait(self):
        """The exit status, once the whole log is read."""
        self.process.wait(60)
        self._reader.join(60)
        return self.process.returncode

    def stored(self):
        messages, more = [], True
        while more:
            answer = self.ask({"since": messages[-1]["seq"] if messages else 0})
            messages, more = messages + answer["messages"], answer["more"]
        return messages

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.wait()
        self.process.stdout.close()
        self.process.stderr.close()
        print(self.log[-3000:], file=sys.stderr)

    def ask(self, request):
        with connected(zmq.REQ, self.replay_endpoint) as socket:
            socket.send(request if isinstance(request, bytes) else json.dumps(request).encode())
            return socket.recv_json()

    def get(self, path, tls=None, **headers):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls))
        try:
            with opener.open(urllib.request.Request(self.url + path, headers=headers), timeout=60) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            with error:
                return error.code, error.read().decode()

    def metrics(self):
        families = text_string_to_metric_families(self.get("/metrics")[1])
        return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}

    def metric(self, *key):
        return self.metrics().get(key)

    def hear_to_the_end(self):
        """Every message that a plain subscriber gets until the daemon exits."""
        heard = []
        with connected(zmq.SUB, self.endpoint) as socket:
            while socket.poll(500) or self.process.poll() is None:
                if socket.poll(0):
                    topic, body = socket.recv_multipart()
                    heard.append(json.loads(body))
                    assert topic.decode() == heard[-1]["type"]
        return heard


@contextmanager
def terminal(*arguments):
    """pexpect's own spawn forks, which a process with the native libraries loaded does not survive."""
    ours, theirs = os.openpty()
    process = subprocess.Popen([SWALLOWD, *map(str, arguments)], stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    with fdspawn(ours, encoding="utf-8", timeout=90, maxread=1 << 16) as screen:
        try:
            yield screen
            assert process.wait(30) == 0
        finally:
            process.kill()
