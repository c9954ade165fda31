"""A daemon with its microphone and broker, and the steps that tests, the soak and benchmarks take with them."""

import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from edge_vp.storage import write_atomically
from tests.support.alsa import FifoMicrophone
from tests.support.broker import Broker, Observer
from tests.support.node import NODE, Node
from tests.support.speech import visit
from tests.support.waiting import wait_until

REQUESTS = f"edge-vp/{NODE}/request/verify"
KEY = b"0123456789abcdef" * 4
# The first start may have to compile.
START_TIMEOUT_S = 600


@dataclass
class Site:
    folder: Path
    microphone: FifoMicrophone
    broker: Broker
    observer: Observer
    node: Node

    def wait_for(self, availability: str, since: float = 0) -> float:
        """When the node said so."""

        def said() -> float | None:
            assert availability == "offline" or self.node.process.poll() is None, self.node.log
            messages = self.observer.on("/availability", since)
            return next((message.at for message in messages if message.payload == availability.encode()), None)

        return wait_until(said, availability, START_TIMEOUT_S)

    def status(self, matches: Callable[[Any], object] = bool, since: float | None = None) -> Any:
        """The next status that matches."""
        since = time.monotonic() if since is None else since
        return self.observer.wait(f"{NODE}/status", lambda message: matches(message.json), since).json

    def restart(self) -> None:
        self.node.kill()
        since = time.monotonic()
        self.node.start()
        self.wait_for("online", since)

    def replace_bundle(self, content: bytes) -> None:
        write_atomically(self.folder / "home.evp", content)

    def request(self, **fields: Any) -> str:
        transaction = uuid.uuid4().hex
        self.observer.publish(REQUESTS, {"transaction": transaction, **fields})
        return transaction

    def listen(self, **fields: Any) -> str:
        """Send a request and wait until its window is open."""
        since = time.monotonic()
        transaction = self.request(**fields)
        self.wait_until_listening(since)
        return transaction

    def wait_until_listening(self, since: float) -> None:
        self.status(lambda status: status["verify"]["listening"], since)
        time.sleep(0.4)  # as a person would, after the prompt

    def response(self, transaction: str) -> Any:
        return self.observer.wait("response/verify", lambda message: message.json["transaction"] == transaction).json

    def verify(self, voice: str, samples: np.ndarray | None = None, **fields: Any) -> Any:
        transaction = self.listen(**fields)
        self.microphone.say(visit(voice) if samples is None else samples)
        response = self.response(transaction)
        self.microphone.hush()
        return response

    def hear(self, *voices: str) -> list[Any]:
        """The events for some visits, played faster than real time."""
        since = time.monotonic()
        for voice in voices:
            self.microphone.say(visit(voice))
        self.microphone.hurry()
        self.settle()
        return [message.json for message in self.observer.on("/event", since)]

    def settle(self) -> None:
        """Wait until the daemon has worked off its backlog and hears at the pace of the clock."""
        before = self.status(lambda status: not status["reloading"])["heard_s"]
        for _ in range(3):
            while (heard := self.status()["heard_s"]) - before > 1:
                before = heard


@contextmanager
def running_site(
    folder: Path, bundle: Path, microphone: FifoMicrophone | None = None, **settings: Any
) -> Iterator[Site]:
    """Unless told otherwise, the latency budget and the expiry are so wide that a loaded machine meets them."""
    shutil.copy(bundle, folder / "home.evp")
    (folder / "key").write_bytes(KEY + b"\n")
    with Broker(folder) as broker, Observer(broker.port) as observer, microphone or FifoMicrophone(folder) as source:
        defaults = {"latency_budget_ms": 5000, "event_expiry_s": 20, "status_interval_s": 0.1}
        mqtt = {"port": broker.port, "signing_key_file": "key"} | settings.pop("mqtt", {})
        with Node(folder, source.environment, mqtt=mqtt, **defaults | settings) as node:
            site = Site(folder, source, broker, observer, node)
            site.wait_for("online")
            yield site
