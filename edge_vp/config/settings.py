"""Every setting of config.yaml, with its limits and default."""

import hashlib
import ipaddress
import re
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct, field

from edge_vp.audio.microphone import MicrophoneSettings

MAX_WINDOW_S = 60
MAX_SOURCES = 16

Seconds = Annotated[float, Meta(ge=0, le=86_400)]
PositiveSeconds = Annotated[float, Meta(ge=0.1, le=86_400)]
SourceName = Annotated[str, Meta(max_length=64)]
WindowSeconds = Annotated[float, Meta(gt=0, le=MAX_WINDOW_S)]


def default_budget_ms(has_network: bool) -> float:
    return 1500.0 if has_network else 50.0


class AudioSettings(MicrophoneSettings, frozen=True, kw_only=True):
    name: SourceName | None = None
    wait_at_start_s: Seconds = 20
    zeros_timeout_s: Seconds = 10

    @property
    def label(self) -> str:
        """What messages call it."""
        return f"microphone {self.device!r}"


class TlsSettings(Struct, frozen=True, kw_only=True):
    ca_file: Path | None = None
    certificate_file: Path | None = None
    key_file: Path | None = None

    def __post_init__(self) -> None:
        if self.key_file and not self.certificate_file:
            raise ValueError("key_file needs a certificate; set certificate_file too")


class MqttSettings(Struct, frozen=True, kw_only=True):
    host: Annotated[str, Meta(max_length=253)] = "127.0.0.1"
    port: Annotated[int, Meta(ge=1, le=65_535)] | None = None
    username: Annotated[str, Meta(max_length=1024)] | None = None
    password_file: Path | None = None
    signing_key_file: Path | None = None
    tls: TlsSettings | None = None
    allow_plain_text: bool = False
    home_assistant: bool = True
    discovery_prefix: str = "homeassistant"

    def __post_init__(self) -> None:
        if not (_address(self.host) or re.fullmatch(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?", self.host)):
            raise ValueError(f"host {self.host!r} is no host name or address; leave out any scheme and port")
        if not (self.tls or self.allow_plain_text or _is_this_machine(self.host)):
            raise ValueError(
                f"anyone on the network could read and forge plain text to {self.host}; "
                "set mqtt.tls, or accept that with mqtt.allow_plain_text: true"
            )
        if self.password_file and not self.username:
            raise ValueError("password_file needs a user; set username too")
        for level in self.discovery_prefix.split("/"):
            _check_topic_level("discovery_prefix", level)

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (8883 if self.tls else 1883)


class VerifySettings(Struct, frozen=True, kw_only=True):
    source: SourceName | None = None
    timeout_s: WindowSeconds = 10
    attempts: Annotated[int, Meta(ge=1, le=1000)] = 5
    lockout_s: PositiveSeconds = 30
    max_lockout_s: PositiveSeconds = 3600

    def __post_init__(self) -> None:
        if self.max_lockout_s < self.lockout_s:
            raise ValueError("max_lockout_s is below lockout_s; raise it")


class UnrecognisedSettings(Struct, frozen=True, kw_only=True):
    folder: Path
    max_megabytes: Annotated[float, Meta(ge=1, le=10_000)] = 50


class Config(Struct, frozen=True, kw_only=True):
    node: str
    bundle: Path
    state_dir: Path
    latency_budget_ms: Annotated[float, Meta(gt=0, le=10_000)] | None = None
    event_expiry_s: Annotated[float, Meta(ge=1, le=3600)] = 5
    status_interval_s: PositiveSeconds = 10
    inputs: tuple[AudioSettings, ...] = field(default=(), name="audio")
    mqtt: MqttSettings | None = None
    verify: VerifySettings = VerifySettings()
    unrecognised: UnrecognisedSettings | None = None

    def __post_init__(self) -> None:
        _check_topic_level("node", self.node)
        if len(self.inputs) > MAX_SOURCES:
            raise ValueError(f"audio has more than {MAX_SOURCES} sources; spread them over several nodes")
        if len(self.inputs) > 1 and len({source.name for source in self.inputs} - {None}) < len(self.inputs):
            raise ValueError("audio has several sources; give each a `name` of its own")
        if self.verify.source not in (None, *self.sources):
            raise ValueError(f"verify.source {self.verify.source!r} is not in audio; use the name of a source there")

    @property
    def sources(self) -> dict[str, AudioSettings]:
        """The microphones and streams by name. One without a name takes the node's."""
        return {source.name or self.node: source for source in self.inputs or [AudioSettings()]}

    @property
    def audio(self) -> AudioSettings:
        """The first source."""
        return next(iter(self.inputs), AudioSettings())

    @property
    def node_id(self) -> str:
        """The node's name in ASCII, for file names and identifiers. Different names give different results."""
        plain = re.sub(r"[^a-zA-Z0-9_-]", "_", self.node)
        return plain if plain == self.node else f"{plain}-{hashlib.sha256(self.node.encode()).hexdigest()[:8]}"

    def state_file(self, kind: str) -> Path:
        return self.state_dir / f"{self.node_id}.{kind}"

    def topic(self, name: str) -> str:
        return f"edge-vp/{self.node}/{name}"


def _check_topic_level(setting: str, text: str) -> None:
    if not (1 <= len(text) <= 64 and text.isprintable()) or set(text) & set("/+#"):
        raise ValueError(f"{setting} {text[:70]!r} cannot be part of a topic; use 1 to 64 characters without / + #")


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _is_this_machine(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"
