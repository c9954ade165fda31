"""One connection to the broker. It is never reused, so nothing queued in it can be delivered after an outage."""

import select
import socket
import ssl
import struct
import time
from collections.abc import Iterable
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from edge_vp.config.loader import read_password
from edge_vp.config.settings import Config, MqttSettings, TlsSettings
from edge_vp.errors import ConfigError, EdgeVpError

ANSWER_TIMEOUT_S = 3.0
_KEEPALIVE_S = 10
# The broker discards larger messages instead of sending them here.
_MAX_PACKET_BYTES = 16 << 10
_MAX_UNCONFIRMED = 1000
_PACKETS_PER_POLL = 20
# A retained message is not replayed on subscribing, and one that arrives live keeps its flag.
_SUBSCRIPTION = SubscribeOptions(retainAsPublished=True, retainHandling=SubscribeOptions.RETAIN_DO_NOT_SEND)


_NEEDS_RETAIN = "forbids retained messages, which availability needs; allow them (Mosquitto: retain_available)"
_NEEDS_QOS = "forbids QoS 1, by which lost events are noticed; allow it (Mosquitto: max_qos)"
_NEEDS_LOGIN = "refused the login ({}); check mqtt.username, the password and the broker's ACL"
_REFUSALS = {
    "Unsupported protocol version": "does not speak MQTT 5; switch that on, or use Mosquitto 1.6 or later",
    "Retain not supported": _NEEDS_RETAIN,
    "QoS not supported": _NEEDS_QOS,
    "Bad user name or password": _NEEDS_LOGIN,
    "Not authorized": _NEEDS_LOGIN,
}


class BrokerError(EdgeVpError):
    """A broker that cannot be reached or refuses us."""


class Login:
    """The broker's address and our secrets, read once so that a missing file is reported at the start."""

    def __init__(self, settings: MqttSettings) -> None:
        self.host, self.port = settings.address
        self.username = settings.username
        self.password = read_password(settings.password_file) if settings.password_file else None
        self.tls = _tls_context(settings.tls) if settings.tls else None


def _tls_context(settings: TlsSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
    except OSError as error:
        raise ConfigError(f"{settings.ca_file}: not readable as a PEM certificate; check mqtt.tls.ca_file") from error
    # Python 3.13 would refuse an authority made as Mosquitto's manual shows. The chain and host are still checked.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    try:
        if settings.certificate_file:
            context.load_cert_chain(settings.certificate_file, settings.key_file, password="")
    except OSError as error:
        raise ConfigError(
            f"{settings.certificate_file}: not a PEM certificate with a matching, unencrypted key; "
            "check mqtt.tls.certificate_file and key_file"
        ) from error
    return context


class Connection:
    """Making one blocks. Nothing else does, and `poll` raises BrokerError once the connection is of no more use."""

    def __init__(self, login: Login, client_id: str, will: tuple[str, bytes]) -> None:
        self.ready = False
        self.refused = 0
        self._name = f"broker {login.host}:{login.port}"
        self._failure: str | None = None
        self._inbox: list[MQTTMessage] = []
        self._unconfirmed: dict[int, tuple[float, bool]] = {}
        self._client = client = Client(CallbackAPIVersion.VERSION2, client_id, protocol=MQTTv5)
        client.connect_timeout = ANSWER_TIMEOUT_S
        client.max_queued_messages_set(_MAX_UNCONFIRMED)
        client.on_connect, client.on_publish = self._on_connect, self._on_publish
        client.on_subscribe, client.on_disconnect = self._on_subscribe, self._on_disconnect
        client.on_message = lambda _client, _data, message: self._inbox.append(message)
        if login.username:
            client.username_pw_set(login.username, login.password)  # type: ignore[arg-type]
        if login.tls:
            client.tls_set_context(login.tls)
        client.will_set(*will, qos=1, retain=True)
        properties = Properties(PacketTypes.CONNECT)
        properties.MaximumPacketSize = _MAX_PACKET_BYTES
        try:
            client.connect(login.host, login.port, _KEEPALIVE_S, clean_start=True, properties=properties)
        except ssl.SSLError as error:
            detail = getattr(error, "verify_message", None) or error.reason
            raise BrokerError(f"{self._name} failed TLS ({detail}); check mqtt.tls, the port and the clock") from error
        except (OSError, UnicodeError) as error:
            detail = getattr(error, "strerror", None) or error
            raise BrokerError(
                f"{self._name} is unreachable ({detail}); start it, or check mqtt.host and port"
            ) from error
        self._started_at = time.monotonic()
        if self.socket:
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    @property
    def socket(self) -> Any:
        return self._client.socket()

    @property
    def unconfirmed_events(self) -> int:
        return sum(not retained for _, retained in self._unconfirmed.values())

    @property
    def settled(self) -> bool:
        """Whether the broker has confirmed every message."""
        return not self._unconfirmed

    def subscribe(self, topics: Iterable[str]) -> None:
        self._client.subscribe([(topic, _SUBSCRIPTION) for topic in topics])

    def publish(self, topic: str, payload: bytes, *, retain: bool, properties: Properties | None = None) -> bool:
        """Write a message to the socket. False if it was not accepted."""
        sent = self._client.publish(topic, payload, qos=1, retain=retain, properties=properties)
        if not sent.rc:
            self._unconfirmed[sent.mid] = time.monotonic(), retain
        return not sent.rc

    def poll(self) -> list[MQTTMessage]:
        """Do the reading and writing that is possible without waiting. Returns the messages received."""
        for _ in range(_PACKETS_PER_POLL):
            if not self._readable():
                break
            self._client.loop_read()
        if self._client.want_write():
            self._client.loop_write()
        self._client.loop_misc()
        if self._failure or not self.socket:
            cause = self._failure or "closed the connection; see its log, and check mqtt.tls and that it speaks MQTT 5"
            raise BrokerError(f"{self._name} {cause}")
        oldest = next(iter(self._unconfirmed.values()), None)
        waiting_since = (oldest and oldest[0]) if self.ready else self._started_at
        if waiting_since and time.monotonic() - waiting_since > ANSWER_TIMEOUT_S and not self._readable():
            raise BrokerError(f"{self._name} does not answer; check it and the network")
        messages, self._inbox = self._inbox, []
        return messages

    def wait_until_confirmed(self) -> None:
        """Block until the broker has accepted the login and every message."""
        deadline = time.monotonic() + ANSWER_TIMEOUT_S + 1
        self.poll()
        while (not self.ready or self._unconfirmed) and time.monotonic() < deadline:
            select.select([self.socket], [], [], 0.1)
            self.poll()

    def disconnect(self) -> None:
        """Leave politely, which cancels the last will."""
        self._client.disconnect()
        self.abort()

    def abort(self) -> None:
        """Reset the connection. After a plain close the kernel would go on sending what is buffered."""
        if self.socket and self.socket.fileno() >= 0:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.socket.close()
        client = self._client
        client.on_connect = client.on_publish = client.on_subscribe = client.on_disconnect = client.on_message = None

    def _readable(self) -> bool:
        link = self.socket
        decrypted = isinstance(link, ssl.SSLSocket) and link.pending()
        return bool(link and (decrypted or select.select([link], [], [], 0)[0]))

    def _on_connect(self, _client: Client, _data: None, _flags: Any, reason: ReasonCode, limits: Any) -> None:
        if reason.is_failure:
            self._failure = _REFUSALS.get(str(reason), "refused the connection ({}); see its log").format(reason)
        elif not getattr(limits, "RetainAvailable", 1):
            self._failure = _NEEDS_RETAIN
        elif not getattr(limits, "MaximumQoS", 1):
            self._failure = _NEEDS_QOS
        self.ready = not self._failure

    def _on_subscribe(self, _client: Client, _data: None, _mid: int, reasons: list[ReasonCode], _: Any) -> None:
        self.refused += sum(reason.is_failure for reason in reasons)

    def _on_publish(self, _client: Client, _data: None, mid: int, reason: ReasonCode, _properties: Any) -> None:
        self._unconfirmed.pop(mid, None)
        self.refused += reason.is_failure

    def _on_disconnect(self, _client: Client, _data: None, _flags: Any, reason: ReasonCode, _properties: Any) -> None:
        if reason == "Session taken over":
            self._failure = "gave our session to another daemon; give each node its own name"


def check_login(config: Config, settings: MqttSettings) -> None:
    """Connect as the daemon does, and leave again. Raises BrokerError or ConfigError.

    The identifier differs and the last will is empty, so that a running daemon is not disturbed.
    """
    connection = Connection(Login(settings), f"{config.device_id}-doctor", (config.topic("doctor"), b""))
    try:
        connection.wait_until_confirmed()
    finally:
        connection.disconnect()
