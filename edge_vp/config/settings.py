"""Every setting of config.yaml, with its limits and default."""

import hashlib
import ipaddress
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from edge_vp.audio.microphone import MicrophoneSettings
from edge_vp.audio.stream import PASSWORD, stream_label
from edge_vp.errors import ConfigError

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
    url: str | None = None
    password_file: Path | None = None
    ca_file: Path | None = None
    wait_at_start_s: Seconds = 20
    zeros_timeout_s: Seconds = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.url:
            if self.password_file or self.ca_file:
                raise ValueError("password_file and ca_file are for a stream; set url too")
            return
        stream_label(self.url)
        if (self.device, self.rate, self.channels, self.sample_bits) != ("default", None, None, 16):
            raise ValueError("a stream sets its own format; with url, remove device, rate, channels and sample_bits")
        if self.password_file and not (urlsplit(self.url).username or PASSWORD in self.url):
            raise ValueError(f"password_file needs a place in url; write user@ before the host, or {PASSWORD}")

    @property
    def label(self) -> str:
        return stream_label(self.url) if self.url else super().label

    def with_device(self, device: str) -> "AudioSettings":
        try:
            return AudioSettings(device=device) if self.url else replace(self, device=device)
        except ValueError as error:
            raise ConfigError(str(error)) from error


class WyomingSettings(Struct, frozen=True, kw_only=True):
    upstream: str
    listen: str = "tcp://127.0.0.1:10350"
    name: SourceName = "assist"
    prefix_speaker: bool = False
    drop_unknown: bool = False

    def __post_init__(self) -> None:
        if tcp_address(self.listen) == tcp_address(self.upstream):
            raise ValueError("listen and upstream are the same; give listen another port")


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
        if not _is_host(self.host):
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
    wyoming: WyomingSettings | None = None
    mqtt: MqttSettings | None = None
    verify: VerifySettings = VerifySettings()
    unrecognised: UnrecognisedSettings | None = None

    def __post_init__(self) -> None:
        _check_topic_level("node", self.node)
        if len(self.inputs) > MAX_SOURCES:
            raise ValueError(f"audio has more than {MAX_SOURCES} sources; spread them over several nodes")
        if len(self.inputs) > 1 and len({source.name for source in self.inputs} - {None}) < len(self.inputs):
            raise ValueError("audio has several sources; give each a `name` of its own")
        if self.wyoming and self.wyoming.name in self.sources:
            raise ValueError(f"two sources are called {self.wyoming.name!r}; change wyoming.name")
        if self.verify.source not in (None, *self.sources):
            raise ValueError(f"verify.source {self.verify.source!r} is not in audio; use the name of a source there")

    @property
    def sources(self) -> dict[str, AudioSettings]:
        """The microphones and streams by name. One without a name takes the node's."""
        default = [] if self.wyoming else [AudioSettings()]
        return {source.name or self.node: source for source in self.inputs or default}

    @property
    def node_id(self) -> str:
        """The node's name in ASCII, for file names and identifiers. Different names give different results."""
        plain = re.sub(r"[^a-zA-Z0-9_-]", "_", self.node)
        return plain if plain == self.node else f"{plain}-{hashlib.sha256(self.node.encode()).hexdigest()[:8]}"

    @property
    def device_id(self) -> str:
        """The node's name on the network."""
        return f"edge-vp-{self.node_id}"

    def state_file(self, kind: str) -> Path:
        return self.state_dir / f"{self.node_id}.{kind}"

    def topic(self, name: str) -> str:
        return f"edge-vp/{self.node}/{name}"


def tcp_address(uri: str) -> tuple[str, int]:
    with suppress(ValueError):
        parts = urlsplit(uri)
        if parts.scheme == "tcp" and parts.hostname and parts.port and not parts.username and _is_host(parts.hostname):
            return parts.hostname, parts.port
    raise ValueError("listen and upstream each need a host and a port; write them like tcp://127.0.0.1:10300")


def _is_host(host: str) -> bool:
    return bool(_address(host) or re.fullmatch(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?", host))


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
