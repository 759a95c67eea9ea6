"""The connection to the broker, which is kept up through outages and says what the broker made of each message."""

import logging
import ssl
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from swallow_core.errors import UserError
from swallow_daemon.config import MqttConfig

log = logging.getLogger(__name__)

_KEEP_ALIVE_S = 15
_MOST_IN_FLIGHT = 16
_UNSUPPORTED_VERSION = 132


@dataclass(frozen=True)
class Broker:
    config: MqttConfig
    host: str
    port: int
    password: str | None

    @classmethod
    def load(cls, config: MqttConfig) -> "Broker | None":
        if not config.host:
            return None
        file = config.password_file
        password = file.read_text("utf-8-sig", "replace").rstrip("\r\n") if file else None
        broker = cls(config, config.host, config.port or (8883 if config.tls else 1883), password)
        broker.tls()
        return broker

    def tls(self) -> ssl.SSLContext | None:
        try:
            return ssl.create_default_context(cafile=self.config.ca_file) if self.config.tls else None
        except OSError:
            raise UserError(f"mqtt.ca_file: {self.config.ca_file} is missing, or is no PEM certificate.") from None


class ClosingError(Exception):
    """The daemon is stopping, and the broker does not answer."""


class Connection:
    def __init__(
        self,
        broker: Broker,
        topic: str,
        closing: threading.Event,
        on_connect: Callable[[], object],
        on_request: Callable[[bytes], None],
    ) -> None:
        from paho.mqtt.client import Client
        from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion

        self.connected = False
        self.sessions = 0
        self._most_in_flight = _MOST_IN_FLIGHT
        self.availability_topic = f"{topic}/availability"
        self._closing, self._on_connect = closing, on_connect
        self._complaint: str | None = None
        self._answers: dict[int, Any] = {}
        self._answered = threading.Event()
        protocol = MQTTProtocolVersion.MQTTv5 if broker.config.version == "5" else MQTTProtocolVersion.MQTTv311
        self._client = client = Client(CallbackAPIVersion.VERSION2, topic, protocol=protocol)
        client.on_connect, client.on_publish = self._connected, self._acknowledged
        client.on_disconnect = client.on_connect_fail = self._lost
        self._request_topic = f"{topic}/acknowledge" if broker.config.acknowledge else None
        # A retained one would be carried out again at each connection.
        client.on_message = lambda client, data, message: None if message.retain else on_request(bytes(message.payload))
        client.will_set(self.availability_topic, "offline", 1, retain=True)
        client.reconnect_delay_set(1, 15)
        if tls := broker.tls():
            client.tls_set_context(tls)
        if broker.config.username:
            client.username_pw_set(broker.config.username, broker.password)
        client.connect_async(broker.host, broker.port, _KEEP_ALIVE_S)
        client.loop_start()

    def send(self, topic: str, payload: str) -> None:
        """Once, with no answer."""
        self._client.publish(topic, payload)

    def deliver(self, messages: Sequence[tuple[str, str]], *, retain: bool = False) -> list[str | None]:
        """For each topic and payload, why the broker refused it, or None.

        It waits out an outage, after which the library sends again what was not acknowledged.
        """
        self._answers.clear()
        numbers: list[int] = []
        for topic, payload in messages:
            # A broker may cut off a client that has more messages in flight than it said it would take.
            if len(numbers) >= self._most_in_flight:
                self._wait_for(numbers[-self._most_in_flight])
            numbers.append(self._client.publish(topic, payload, 1, retain).mid)
        for number in numbers:
            self._wait_for(number)
        return [str(reason) if (reason := self._answers[number]).is_failure else None for number in numbers]

    def close(self) -> None:
        if self.connected:
            with suppress(RuntimeError):
                self._client.publish(self.availability_topic, "offline", 1, retain=True).wait_for_publish(1)
        self._client.disconnect()
        self._client.loop_stop()

    def _wait_for(self, number: int) -> None:
        while number not in self._answers:
            if not self._answered.wait(0.5) and self._closing.is_set():
                raise ClosingError
            self._answered.clear()

    def _connected(self, client: Any, data: Any, flags: Any, reason: Any, properties: Any) -> None:
        if reason.value == _UNSUPPORTED_VERSION:
            self._complain("The MQTT broker does not speak MQTT 5. Upgrade it, or set mqtt.version to 3.1.1.")
        elif reason.is_failure:
            cure = "Check mqtt.username, mqtt.password_file and the broker's access list."
            self._complain(f"The MQTT broker refuses us: {reason}. {cure}")
        else:
            log.info("Connected to the MQTT broker.")
            if self._request_topic:
                client.subscribe(self._request_topic, 1)
            self.sessions += 1
            self._most_in_flight = min(getattr(properties, "ReceiveMaximum", _MOST_IN_FLIGHT), _MOST_IN_FLIGHT)
            self.connected, self._complaint = True, None
            self._on_connect()

    def _acknowledged(self, client: Any, data: Any, number: int, reason: Any, properties: Any) -> None:
        self._answers[number] = reason
        self._answered.set()

    def _lost(self, *_: object) -> None:
        self.connected = False
        if not (self._closing.is_set() or self._complaint):
            cause = f" ({error})" if (error := sys.exc_info()[1]) else ""
            self._complain(f"The MQTT broker cannot be reached{cause}. Messages wait in the journal.")

    def _complain(self, text: str) -> None:
        if text != self._complaint:
            log.error("%s", text)
        self._complaint = text
