"""A real Mosquitto on loopback whose access list can be changed, and a subscriber to it."""

import getpass
import json
import signal
import socket
import subprocess
from contextlib import contextmanager

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from helpers import eventually
from staging import free_ports


class Mosquitto:
    def __init__(self, program, folder):
        (self.port,) = free_ports(1)
        self.keys = {"host": "127.0.0.1", "port": self.port, "tls": False}
        self._command, self._access = [program, "-c", folder / "broker.conf"], folder / "access"
        self._access.write_text("topic readwrite #\n")
        (folder / "broker.conf").write_text(
            f"user {getpass.getuser()}\nlistener {self.port} 127.0.0.1\nallow_anonymous true\n"
            f"acl_file {self._access}\nmax_queued_messages 100000\nlog_type error\n"
        )

    def __enter__(self):
        def answers():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        self._process = subprocess.Popen(self._command)
        eventually(answers)
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait()

    def deny(self, *topics):
        self._access.write_text("".join(f"topic deny {topic}\n" for topic in topics) + "topic readwrite #\n")
        self._process.send_signal(signal.SIGHUP)

    @contextmanager
    def heard(self, topic):
        """The JSON that a subscriber with a clean session gets."""
        heard, subscribed, client = [], [], Client(CallbackAPIVersion.VERSION2)
        client.on_message = lambda client, data, message: heard.append(json.loads(message.payload))
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.connect("127.0.0.1", self.port)
        client.subscribe(topic, 1)
        client.loop_start()
        try:
            eventually(lambda: subscribed)
            yield heard
        finally:
            client.disconnect()
            client.loop_stop()
