"""Keys, credentials, limits and reloading, against the real daemon."""

import http.client
import signal
import socket
import ssl
import subprocess
from contextlib import closing, suppress

import pytest
import zmq

from helpers import SWALLOWD, eventually, refusal, swallowd
from staging import hearing
from swallow_core.errors import UserError
from swallow_daemon.client import Client, Notice, connect
from swallow_daemon.security.addresses import reachable
from swallow_daemon.security.keys import CurveKeys, HttpKeys

SIMULATOR = {"kind": "simulator", "seed": 800_001, "script": "rest"}


def reload(daemon):
    done = daemon.log.lower().count("reloaded")
    daemon.process.send_signal(signal.SIGHUP)
    eventually(lambda: daemon.log.lower().count("reloaded") > done)


def test_only_listed_clients_and_bearers_of_the_token_get_anything(stage, tmp_path):
    keys = tmp_path / "keys"
    assert "nurse-call.key_secret" in swallowd("keys", keys, "--client", "nurse-call", "--client", "stranger").stdout
    assert not any(path.stat().st_mode & 0o077 for path in (keys, *keys.rglob("*")))
    (keys / "allowed/stranger.key").unlink()
    events = {"endpoint": "tcp://127.0.0.1:0", "replay_endpoint": "tcp://127.0.0.1:0", "keys": "keys"}
    with stage.run("", source=SIMULATOR, events=events, http={"listen": "127.0.0.1:0", "keys": "keys"}) as daemon:
        endpoints = daemon.endpoint, daemon.replay_endpoint
        with zmq.Context() as context:
            outsiders = []
            for client in (Client(key=keys / "clients/stranger.key_secret"), Client()):
                outsiders += [
                    connect(context, *pair, client._keys) for pair in zip((zmq.SUB, zmq.REQ), endpoints, strict=True)
                ]
                outsiders[-2].subscribe(b"")
                outsiders[-1].send_json({"since": 0})
            listed = Client(*endpoints, position=0, key=keys / "clients/nurse-call.key_secret", silence_s=30)
            with closing(iter(listed)) as items:
                assert next(items)["seq"] == 1
                eventually(lambda: next(items)["stream_s"] > 3)
                assert not any(outsider.poll(0) for outsider in outsiders)
                for outsider in outsiders:
                    outsider.close()

                tls, token = ssl.create_default_context(cafile=keys / "tls.crt"), (keys / "metrics.token").read_text()
                for path in ("/metrics", "/healthz"):
                    assert daemon.get(path, tls)[0] == daemon.get(path, tls, Authorization="Bearer wrøng")[0] == 401
                    assert daemon.get(path, tls, Authorization=f"Bearer {token}")[0] == 200


def test_a_reload_cuts_off_a_client_that_is_no_longer_listed(stage, tmp_path):
    swallowd("keys", tmp_path / "keys", "--client", "app")
    events = dict(zip(("endpoint", "replay_endpoint"), stage.endpoints, strict=True), keys="keys")
    with stage.run("", source=SIMULATOR, events=events) as daemon:
        with closing(iter(Client(*stage.endpoints, key=tmp_path / "keys/clients/app.key_secret"))) as items:
            eventually(lambda: not isinstance(next(items), Notice))
            (tmp_path / "keys/allowed/app.key").unlink()
            reload(daemon)
            eventually(lambda: isinstance(next(items), Notice))
        with subprocess.Popen([SWALLOWD, "listen", "--config", stage.config], stdout=subprocess.PIPE) as listener:
            assert b"room-12" in listener.stdout.readline()
            listener.terminate()


def test_keys_are_kept_and_bad_ones_are_named(tmp_path):
    swallowd("keys", tmp_path, "--client", "a")
    before = CurveKeys.of_server(tmp_path), HttpKeys.load(tmp_path)
    assert "has a key already" in refusal(swallowd("keys", tmp_path, "--client", "a"))
    assert "letters, digits" in refusal(swallowd("keys", tmp_path, "--client", "../a"))
    assert "neither" in refusal(swallowd("keys", tmp_path, "--host", "a b"))
    swallowd("keys", tmp_path)
    assert (CurveKeys.of_server(tmp_path), HttpKeys.load(tmp_path)) == before
    with pytest.raises(UserError, match="is a public key"):
        Client(key=tmp_path / "allowed/a.key")
    (tmp_path / "tls.key").write_text("not a key")
    with pytest.raises(UserError, match="are damaged"):
        HttpKeys.load(tmp_path)
    (tmp_path / "server.key_secret").chmod(0o644)
    with pytest.raises(UserError, match="chmod"):
        CurveKeys.of_server(tmp_path)
    assert reachable("tcp://0.0.0.0:5556") == "tcp://127.0.0.1:5556"


def test_requests_are_bounded_and_a_bad_reload_changes_nothing(stage, model_copy):
    with stage.run("", source=SIMULATOR) as daemon, hearing(daemon.endpoint) as heard:
        address = daemon.url.removeprefix("http://")
        for request in ({"headers": {"X": "x" * 20_000}}, {"body": "x" * 20_000}):
            with closing(http.client.HTTPConnection(address)) as connection, suppress(ConnectionError):
                connection.request("GET", "/healthz", **request)
                assert connection.getresponse().status == 400
        with closing(http.client.HTTPConnection(address)) as connection:

            def refused():
                connection.request("GET", "/healthz")
                with connection.getresponse() as response:
                    return response.read() and response.status == 429

            assert any(refused() for _ in range(20_000))

        heard.wait_for(state="watching")
        with socket.create_server(("127.0.0.1", 0)) as taken:
            listen = {"listen": f"127.0.0.1:{taken.getsockname()[1]}"}
            for keys, words in (
                ({"devise": 1}, "Did you mean device"),
                ({"model": "none"}, "not a model folder"),
                ({"state_dir": "other"}, "by a restart"),
                ({"http": listen}, "Change http.listen"),
            ):
                stage.configure(**{"source": SIMULATOR, "device": "room-13"} | keys)
                reload(daemon)
                assert words in daemon.log
                heard.skip()
                last = heard.wait_for(state="watching", device="room-12")
        daemon.url = daemon.log.rpartition("metrics at ")[2].partition("/metrics")[0]
        assert daemon.metric("swallowd_reload_failed") == 1
        assert last["last_seq"] == 2

        # The source runs on through a change of name and settings.
        stage.configure(source=SIMULATOR, device="room-13", pipeline={"detector": {"min_votes": 2}})
        reload(daemon)
        assert heard.wait_for(state="watching", device="room-13", commissioned=False)["stream_s"] > last["stream_s"]
        stage.configure(source=SIMULATOR | {"script": "empty"}, model=str(model_copy))
        reload(daemon)
        heard.wait_for(state="no_subject", commissioned=True)
        assert daemon.metric("swallowd_reload_failed") == 0
