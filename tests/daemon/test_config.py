import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_vp.config.loader import load_config, setting_names
from edge_vp.config.settings import Config, VerifySettings, WyomingSettings
from edge_vp.errors import ConfigError

ROOT = Path(__file__).parents[2]
EXAMPLE = (ROOT / "config.yaml").read_text()
LEAST = "node: door\nbundle: home.evp\n"


def load(folder: Path, text: str | bytes) -> Config:
    path = folder / "config.yaml"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return load_config(path)


def test_the_example_loads_with_paths_relative_to_it(tmp_path):
    config = load(tmp_path, EXAMPLE)
    assert (config.node, config.bundle) == ("front-door", tmp_path / "home.evp")
    assert config.inputs[0].device == "USB"
    assert config.mqtt.address == ("127.0.0.1", 1883)
    assert config.unrecognised is None


def test_the_example_loads_with_every_line_uncommented(tmp_path):
    text = re.sub(r"(?m)^( *)# ( *[a-z_]+:)", r"\1\2", EXAMPLE)
    assert load(tmp_path, re.sub("(?m)^  (url|ca_file|password_file: credentials/).*", "", text)).inputs[0].channel == 1
    config = load(tmp_path, re.sub("(?m)^  (device|rate|channels):.*", "", text))
    assert config.inputs[0].label == "stream rtsp://doorbell.local:554"
    assert config.wyoming == WyomingSettings(upstream="tcp://127.0.0.1:10300")
    assert config.verify == VerifySettings(source="porch")
    assert config.mqtt.tls.ca_file == tmp_path / "ca.pem"
    assert config.unrecognised.folder == tmp_path / "unrecognised"


@pytest.mark.parametrize("name", setting_names())
def test_every_setting_is_in_the_example_and_the_manual(name):
    assert f"{name.rpartition('.')[2]}:" in EXAMPLE
    assert f"`{name}`" in (ROOT / "docs/configuration.md").read_text()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_means_the_same(tmp_path, encoding):
    assert load(tmp_path, EXAMPLE.replace("\n", "\r\n").encode(encoding)) == load(tmp_path, EXAMPLE)


@pytest.mark.parametrize("name", ["no", "007", "1e3", "null", "12:30", "2024-01-01", "Haustür", "玄関", "back door"])
def test_a_name_stays_text(tmp_path, name):
    config = load(tmp_path, f"node: {name}\nbundle: home.evp")
    assert config.topic("event") == f"edge-vp/{name}/event"
    assert re.fullmatch(r"[a-zA-Z0-9_-]+", config.node_id)


def test_names_that_differ_get_different_identifiers(tmp_path):
    assert len({load(tmp_path, f"node: {name}\nbundle: b").node_id for name in ("a b", "a_b", "a.b", "..")}) == 4


def test_quoted_numbers_and_yaml_booleans_are_understood(tmp_path):
    config = load(tmp_path, LEAST + 'mqtt: {port: "1884", username: no, home_assistant: No, tls: yes}')
    assert (config.mqtt.port, config.mqtt.username, config.mqtt.home_assistant) == (1884, "no", False)
    assert config.mqtt.tls is not None


@pytest.mark.parametrize(
    "mqtt", ["host: localhost", "host: '::1'", "host: hub, tls: true", "host: hub, allow_plain_text: on"]
)
def test_brokers_that_may_be_used(tmp_path, mqtt):
    assert load(tmp_path, f"{LEAST}mqtt: {{{mqtt}}}").mqtt.address[1] == (8883 if "tls" in mqtt else 1883)


def test_audio_is_one_source_or_a_list_of_named_ones(tmp_path):
    assert list(load(tmp_path, LEAST).sources) == ["door"]
    sources = load(tmp_path, LEAST + "audio:\n- {name: no, device: USB}\n- {name: hall, rate: 48000}").sources
    assert [(name, each.device, each.rate) for name, each in sources.items()] == [
        ("no", "USB", None),
        ("hall", "default", 48000),
    ]


def test_systemd_supplies_credentials_and_the_state_folder(tmp_path, monkeypatch):
    text = LEAST + "mqtt: {signing_key_file: 'credential:key'}"
    assert load(tmp_path, text).mqtt.signing_key_file == tmp_path / "credentials/key"
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", "/run/credentials/unit")
    monkeypatch.setenv("STATE_DIRECTORY", "/var/lib/unit")
    config = load(tmp_path, text)
    assert (config.mqtt.signing_key_file, config.state_dir) == (
        Path("/run/credentials/unit/key"),
        Path("/var/lib/unit"),
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("node: door", "bundle is missing"),
        (LEAST + "audoi: {}", "line 3: unknown setting 'audoi'; did you mean audio?"),
        (LEAST + "mqtt:\n  prot: 1", "line 4: unknown setting 'mqtt.prot'; did you mean mqtt.port?"),
        (LEAST + "device: USB", "did you mean audio.device?"),
        (LEAST + "mqtt: {password: hunter2}", "did you mean mqtt.password_file?"),
        (LEAST + 'mqtt:\n  password: "hunter2', "check the indentation and quotes"),
        (LEAST + "node: again", "node is set twice"),
        (LEAST + "mqtt: {port: 70000}", "mqtt.port cannot be '70000'; give a whole number from 1 to 65535"),
        (LEAST + "mqtt: {host: 'mqtt://hub:1883'}", "leave out any scheme and port"),
        (LEAST + "mqtt: {host: hub}", "allow_plain_text"),
        (LEAST + "mqtt: {host: hub, tls: false}", "allow_plain_text"),
        (LEAST + "mqtt: {host: 127.0.0.1.example}", "allow_plain_text"),
        (LEAST + "mqtt: {password_file: 'credential:../x'}", "names no credential"),
        (LEAST + "mqtt: {discovery_prefix: 'a/#'}", "cannot be part of a topic"),
        (LEAST + "mqtt: hub", "mqtt holds settings"),
        (LEAST + "latency_budget_ms: nan", "latency_budget_ms cannot be 'nan'"),
        (LEAST + "verify: {attempts: 0}", "from 1 to 1000"),
        (LEAST + "audio: {sample_bits: 24}", "give 16 or 32"),
        (LEAST + "audio: {channel: 3, channels: 2}", "lower channel"),
        (LEAST + "audio: [{device: a}, {name: b}]", "give each a `name`"),
        (LEAST + "audio: [{name: b}, {name: b}]", "give each a `name`"),
        (LEAST + "audio: {url: 'rtsp://me:hunter2/x@door/'}", "percent-encode"),
        (LEAST + "audio: {url: 'rtsp://hunter2:12/x@door/'}", "percent-encode"),
        (LEAST + "audio: {url: 'file:///hunter2'}", "use RTSP or HTTP"),
        (LEAST + "audio: {device: 'rtsp://me:hunter2@door/'}", "as url"),
        (LEAST + "audio: {rate: 'rtsp://me:hunter2@door/'}", "audio.rate cannot be"),
        (LEAST + "audio: {'url rtsp://me:hunter2@door/'}", "unknown setting"),
        (LEAST + "audio: {url: 'rtsp://door/', device: USB}", "remove device"),
        (LEAST + "audio: {url: 'rtsp://door/', password_file: p}", "needs a place in url"),
        (LEAST + "wyoming: {listen: 'tcp://127.0.0.1:1'}", "wyoming.upstream is missing"),
        (LEAST + "wyoming: {upstream: 'whisper:10300'}", "need a host and a port"),
        (LEAST + "wyoming: {upstream: 'tcp://127.0.0.1:10350'}", "are the same"),
        (LEAST + "audio: [USB]", "audio holds settings"),
        (LEAST + "verify: {source: porch}", "verify.source 'porch' is not in audio"),
        (LEAST + "audio: {device: [USB]}", "takes a single value"),
        ("node: a/b\nbundle: b", "cannot be part of a topic"),
        ("node: '#'\nbundle: b", "cannot be part of a topic"),
        ('node: a\nbundle: "b\\0"', "control character"),
        (b"node: T\xfcr\nbundle: b", "save it as UTF-8"),
        pytest.param("node: " + "[" * 5000, "nested too deeply", id="deep"),
        pytest.param("- " * 5000, "nested too deeply", id="deep without brackets"),
        pytest.param(LEAST + "#" * 70_000, "larger than the limit", id="large"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(tmp_path, text, message):
    with pytest.raises(ConfigError) as refusal:
        load(tmp_path, text)
    assert message in str(refusal.value)
    assert "\n" not in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


_PIECES = [
    *(name.rpartition(".")[2] + ": " for name in setting_names()),
    *"\n\n[]{},'\"\\#~-?|>%\t",
    "  ",
    "&a ",
    "*a",
    "!!int ",
]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(_PIECES) | st.text(max_size=4), max_size=14), st.booleans())
def test_any_text_loads_or_is_refused_cleanly(tmp_path_factory, pieces, complete):
    with suppress(ConfigError):
        config = load(tmp_path_factory.getbasetemp(), LEAST * complete + "".join(pieces))
        assert config.topic("event").count("/") == 2
