"""Against a real SMTP server and real webhooks on loopback, which refuse, hang and come back."""

import asyncio
import base64
import email
import email.policy
import hmac
import json
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from aiosmtpd.controller import Controller
from paho.mqtt.publish import single

from helpers import eventually, swallowd
from homes import HomeProcess, Staff
from mosquitto import Mosquitto
from staging import free_ports, hearing
from swallow_care.records import alerts
from swallow_care.records.database import opened
from swallow_care.records.models import Alert, Monitor
from swallow_care.simulated import simulated_resident

pytestmark = pytest.mark.live

SECRET, SEAT, REPEAT_S = b"a secret of some length", "<b>Room</b> 12", 9


class Receiver:
    mode = "accept"

    def __init__(self):
        self.tried, self.got = [], []

    def of(self, **fields):
        return [one for one in self.got if fields.items() <= one.items()]


class Webhook(Receiver):
    def serve(self, stack):
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                hook.got.append({"type": "heartbeat"})
                self.answer(204)

            def do_POST(self):
                body, headers = self.rfile.read(int(self.headers["Content-Length"])), self.headers
                hook.tried.append(mode := hook.mode)
                if mode == "hang":
                    time.sleep(40)
                    return
                signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
                signature = "v1," + base64.b64encode(hmac.digest(SECRET, signed, "sha256")).decode()
                if accepted := mode == "accept" and headers["webhook-signature"] == signature:
                    hook.got.append(json.loads(body) | {"at_s": time.time()})
                self.answer(204 if accepted else 503)

            def answer(self, status):
                self.send_response_only(status)
                self.end_headers()

        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        stack.callback(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}/"


class Mailbox(Receiver):
    async def handle_DATA(self, server, session, envelope):
        self.tried.append(mode := self.mode)
        await asyncio.sleep(40 if mode == "hang" else 0)
        if mode != "accept":
            return "451 Later"
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.got.append({"title": message["Subject"], "content": message.get_content_type(), "all": str(message)})
        return "250 OK"

    def serve(self, stack):
        (controller := Controller(self, "127.0.0.1", free_ports(1)[0], server_hostname="localhost")).start()
        stack.callback(controller.stop)
        return f"mailto://127.0.0.1:{controller.port}?from=home@example.org&to=nurse@example.org&mode=insecure"


def test_every_alert_arrives_escalates_on_time_and_stops_once_it_is_acknowledged(tmp_path):
    def raised(rule):
        alerts.raise_for(resident, rule, "About them.", seat, time.time())
        return Alert.objects.latest("id")

    def acknowledge(alert):
        answer = staff.ask(f"/api/v1/alerts/{alert.id}/acknowledge", {}, Authorization=f"Bearer {token}")
        assert json.loads(answer[1])["acknowledged_by"] == "app pager"
        eventually(lambda: first.of(type="acknowledgement", alert=alert.id))

    def restart():
        home.kill()
        home.start()

    (tmp_path / "secret").write_bytes(SECRET)
    with ExitStack() as stack:
        first, mail, second, beats = Webhook(), Mailbox(), Webhook(), Webhook()
        contacts = [
            {"name": "Nurse", "webhook": first.serve(stack), "secret_file": "secret", "apprise": [mail.serve(stack)]},
            {"name": "Manager", "webhook": second.serve(stack), "secret_file": "secret"},
        ]
        keys = {"contacts": contacts, "repeat_after_s": REPEAT_S, "heartbeat": beats.serve(stack), "heartbeat_s": 1}
        home = stack.enter_context(HomeProcess(tmp_path, notifications=keys))
        staff = Staff(home.url).log_in(home.state)
        token = swallowd("token", "pager", "--config", home.config).stdout.strip()
        stack.enter_context(opened(home.state))
        resident, seat = simulated_resident("Wren-7f3a", "model", 0), Monitor.objects.create(uid="a", name=SEAT)
        staff.post("/notifications")
        eventually(lambda: first.of(type="test") and second.of(type="test") and mail.got and len(beats.got) > 1)

        alert = raised("long_chewing")
        eventually(lambda: len(first.of(alert=alert.id)) == 2)
        time.sleep(0.5)
        restart()
        eventually(lambda: second.of(alert=alert.id))
        acknowledge(alert)
        arrivals = [one for hook in (first, second) for one in hook.of(type="alert")]
        assert [(one["at_s"] - alert.start_s) // REPEAT_S for one in arrivals] == [0, 1, 2]
        time.sleep(REPEAT_S + 1)
        assert [len(hook.of(type="alert")) for hook in (first, second)] == [2, 1]
        assert [one["title"] for one in mail.got[1:]] == [
            f"Long chewing at {SEAT}",
            f"Still waiting: Long chewing at {SEAT}",
        ]

        first.mode = mail.mode = "refuse"
        alert = raised("trend")
        eventually(lambda: "Nurse, mailto 1; Nurse, webhook" in (staff.live()["problem"] or ""))
        assert "swallowd_home_failing_channels 2.0" in staff.get("/metrics")
        first.mode = mail.mode = "hang"
        restart()
        eventually(lambda: "hang" in first.tried and "hang" in mail.tried)
        first.mode = mail.mode = "accept"
        eventually(lambda: second.of(alert=alert.id) and first.of(alert=alert.id) and mail.got[3:], 90)
        eventually(lambda: staff.live()["problem"] is None)
        acknowledge(alert)
    assert "Wren" not in repr([first.got, second.got, mail.got])
    assert not any("<b>" in one["all"].partition("\n\n")[2] and "html" in one["content"] for one in mail.got)


def test_a_nurse_call_system_acknowledges_over_mqtt_and_hears_of_it(program, stage, tmp_path):
    resting = {"kind": "simulator", "script": "rest"}
    with (
        Mosquitto(program("mosquitto"), tmp_path) as broker,
        broker.heard("swallowd/room-12/acknowledgement") as cleared,
        stage.run("", source=resting, mqtt=broker.keys | {"acknowledge": True}) as daemon,
        hearing(daemon.endpoint) as heard,
    ):
        staff = Staff(daemon.url).log_in(stage.state)
        with opened(stage.state):
            alerts.raise_for(simulated_resident("A", "model", 0), "trend", "Text", Monitor.objects.get(), time.time())
        number = heard.wait_for(type="alert")["alert"]
        eventually(lambda: daemon.metric("swallowd_mqtt_connected"))
        for payload in ("nonsense", json.dumps({"alert": number, "by": "Pager 3", "done": "Went in"})):
            single("swallowd/room-12/acknowledge", payload, 1, hostname="127.0.0.1", port=broker.port)
        assert (eventually(lambda: cleared)[0]["alert"], staff.live()["alerts"]) == (number, [])
        assert "Went in" in staff.get("/alerts")
