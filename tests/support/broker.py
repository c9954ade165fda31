"""A private Mosquitto on a free loopback port, and a client that records what it carries."""

import getpass
import json
import os
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Self

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from tests.support.waiting import PATIENCE_S, wait_until

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Broker:
    def __init__(self, folder: Path, settings: str = "allow_anonymous true") -> None:
        self.port = free_port()
        self._config = folder / f"mosquitto-{self.port}.conf"
        self._process: subprocess.Popen[bytes] | None = None
        self.configure(settings)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def configure(self, settings: str) -> None:
        """Takes effect at the next start."""
        basics = f"user {getpass.getuser()}\nset_tcp_nodelay true\nlistener {self.port} 127.0.0.1\n"
        self._config.write_text(f"{basics}{settings}\n")

    def start(self) -> None:
        assert MOSQUITTO, "install Debian's mosquitto"
        self._process = subprocess.Popen([MOSQUITTO, "-c", self._config], stderr=subprocess.DEVNULL)
        wait_until(lambda: is_listening(self.port), "Mosquitto to listen")

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
        self._process = None

    def freeze(self) -> None:
        assert self._process
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        assert self._process
        self._process.send_signal(signal.SIGCONT)


def certificate(folder: Path, name: str, *options: str) -> None:
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
    command = ["openssl", "req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.pem", *options]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def write_passwords(path: Path, passwords: dict[str, str]) -> Path:
    path.touch(0o600)
    for user, password in passwords.items():
        subprocess.run(["mosquitto_passwd", "-b", path, user, password], check=True)
    return path


class Received(NamedTuple):
    topic: str
    payload: bytes
    retained: bool
    at: float

    @property
    def json(self) -> Any:
        return json.loads(self.payload)


class Observer:
    """Subscribes to everything, and reconnects by itself."""

    def __init__(self, port: int, login: tuple[str, str] | None = None) -> None:
        self.messages: list[Received] = []
        self.subscribed = False
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        if login:
            client.username_pw_set(*login)
        client.on_connect = lambda *_: client.subscribe("#")
        client.on_subscribe = lambda *_: setattr(self, "subscribed", True)
        client.on_disconnect = lambda *_: setattr(self, "subscribed", False)
        client.on_message = self._record
        client.reconnect_delay_set(0.1, 0.1)  # type: ignore[arg-type]
        client.connect_async("127.0.0.1", port)

    def __enter__(self) -> Self:
        self._client.loop_start()
        wait_until(lambda: self.subscribed, "the observer to subscribe")
        return self

    def __exit__(self, *_: object) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def publish(self, topic: str, payload: bytes | dict[str, Any], *, retain: bool = False) -> None:
        self._client.publish(topic, json.dumps(payload) if isinstance(payload, dict) else payload, retain=retain)

    def on(self, suffix: str, since: float = 0) -> list[Received]:
        """The messages so far whose topic ends so."""
        return [message for message in self.messages if message.at >= since and message.topic.endswith(suffix)]

    def wait(
        self,
        suffix: str,
        matches: Callable[[Received], object] = bool,
        since: float = 0,
        timeout_s: float = PATIENCE_S,
    ) -> Received:
        return wait_until(lambda: next(filter(matches, self.on(suffix, since)), None), suffix, timeout_s)

    def _record(self, _client: Client, _data: None, message: MQTTMessage) -> None:
        self.messages.append(Received(message.topic, message.payload, bool(message.retain), time.monotonic()))
