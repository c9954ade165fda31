"""The daemon's presence on the broker: reconnecting, retained state, and messages that are sent now or never."""

import logging
import math
import threading
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import msgspec
from paho.mqtt.client import MQTTMessage
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from edge_vp.broker import signing
from edge_vp.broker.connection import BrokerError, Connection, Login
from edge_vp.config.settings import Config, MqttSettings
from edge_vp.daemon.backoff import Backoff

log = logging.getLogger(__name__)


class Link:
    """Used from the daemon's loop alone. Only connecting, which blocks, happens in a thread."""

    def __init__(self, config: Config, settings: MqttSettings) -> None:
        self.problem: str | None = "connecting to the broker"
        self.dropped = 0
        self.connections = 0
        self._config = config
        self._login = Login(settings)
        self._key = signing.read_key(settings.signing_key_file) if settings.signing_key_file else None
        self._expiry = Properties(PacketTypes.PUBLISH)
        self._expiry.MessageExpiryInterval = math.ceil(config.event_expiry_s)
        self._requests_topic = config.topic("request/verify")
        self._subscriptions = [self._requests_topic]
        self._retained: dict[str, bytes] = {}
        if settings.home_assistant:
            self._subscriptions.append(f"{settings.discovery_prefix}/status")
        self._backoff = Backoff()
        self._connecting: Future[Connection] | None = None
        self._connection: Connection | None = None

    @property
    def socket(self) -> Any:
        return self._connection and self._connection.socket

    @property
    def settled(self) -> bool:
        """Whether the broker has all the state."""
        return bool((connection := self._ready()) and connection.settled)

    @property
    def events_in_flight(self) -> int:
        return self._connection.unconfirmed_events if self._connection else 0

    def send(self, name: str, message: dict[str, Any]) -> None:
        """Publish an event or a response, or drop and count it."""
        topic, payload = self._config.topic(name), msgspec.json.encode(message)
        if self._key:
            payload = signing.sign(self._key, topic, payload)
        connection = self._ready()
        if not (connection and connection.publish(topic, payload, retain=False, properties=self._expiry)):
            self.dropped += 1

    def retain(self, name: str, payload: bytes) -> None:
        """Publish state, now and after every reconnection."""
        self.retain_at(self._config.topic(name), payload)

    def retain_at(self, topic: str, payload: bytes) -> None:
        self._retained[topic] = payload
        if connection := self._ready():
            connection.publish(topic, payload, retain=True)

    def poll(self) -> list[MQTTMessage]:
        """Keep the connection going. Returns the verify requests that have arrived."""
        try:
            connection = self._connection or self._connect()
            if connection is None:
                return []
            messages = connection.poll()
        except BrokerError as error:
            self._lose(str(error))
            return []
        if connection.ready and self.problem:
            self.problem = None
            self.connections += 1
            log.info("connected to broker %s:%d", self._login.host, self._login.port)
            connection.subscribe(self._subscriptions)
            self._restore(connection)
        if connection.refused:
            connection.refused = 0
            log.warning("the broker refused a message or subscription; check its ACL for node %r", self._config.node)
        if any(message.topic != self._requests_topic and message.payload == b"online" for message in messages):
            self._restore(connection)  # Home Assistant has restarted
        return [message for message in messages if message.topic == self._requests_topic]

    def close(self) -> None:
        if connection := self._ready():
            self.retain("availability", b"offline")
            with suppress(BrokerError):
                connection.wait_until_confirmed()
                connection.disconnect()
        if self._connection:
            self._connection.abort()

    def _ready(self) -> Connection | None:
        return None if self.problem else self._connection

    def _connect(self) -> Connection | None:
        if self._connecting is None and self._backoff.due():
            self._connecting = Future()
            # A daemon thread, so that a hanging name look-up cannot delay stopping.
            threading.Thread(target=self._dial, args=[self._connecting], daemon=True).start()
        if self._connecting and self._connecting.done():
            dialled, self._connecting = self._connecting, None
            self._connection = dialled.result()
        return self._connection

    def _dial(self, outcome: Future[Connection]) -> None:
        will = self._config.topic("availability"), b"offline"
        try:
            outcome.set_result(Connection(self._login, self._config.device_id, will))
        except BrokerError as error:
            outcome.set_exception(error)
        except OSError as error:
            outcome.set_exception(BrokerError(f"the broker dropped the connection ({error.strerror}); see its log"))

    def _restore(self, connection: Connection) -> None:
        for topic, payload in self._retained.items():
            connection.publish(topic, payload, retain=True)

    def _lose(self, cause: str) -> None:
        if self._connection:
            self.dropped += self._connection.unconfirmed_events
            self._connection.abort()
        self._connection, self.problem = None, cause
        self._backoff.failed()
        log.warning("%s", cause)
