"""The daemon's side of the broker connection, against real Mosquitto."""

import json
import socket
import ssl
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest

from edge_vp.broker.connection import BrokerError, check_login
from edge_vp.config.settings import Config, MqttSettings, TlsSettings
from edge_vp.daemon.mqtt.entities import Entities, person_id
from edge_vp.daemon.mqtt.link import Link
from edge_vp.errors import ConfigError
from tests.support.broker import Broker, Observer, certificate, write_passwords
from tests.support.waiting import wait_until

ACL = Path(__file__).parents[2] / "tools/mosquitto.acl"
DISCOVERY = "homeassistant/device/edge-vp-front-door/config"


def configure(mqtt: MqttSettings, state_dir: Path = Path()) -> Config:
    return Config(node="front-door", bundle=Path(), state_dir=state_dir, mqtt=mqtt)


def check(mqtt: MqttSettings) -> None:
    check_login(configure(mqtt), mqtt)


def make_link(port: int, **settings) -> Link:
    mqtt = MqttSettings(port=port, **settings)
    link = Link(configure(mqtt), mqtt)
    Entities(configure(mqtt), link, mqtt.discovery_prefix)
    return link


def poll_until(link: Link, condition) -> list[bytes]:
    requests = []
    wait_until(lambda: requests.extend(message.payload for message in link.poll()) or condition(), "the link")
    return requests


def round_trip(link: Link, observer: Observer) -> None:
    """Afterwards the link is subscribed, and all that it sent before has arrived."""
    poll_until(link, lambda: not link.problem)
    since = time.monotonic()
    link.retain("status", b"{}")
    poll_until(link, lambda: observer.on("front-door/status", since))


def test_after_an_outage_state_is_restored_and_events_are_not(tmp_path):
    broker = Broker(tmp_path)
    with closing(make_link(broker.port)) as link:
        link.retain("availability", b"online")
        for outage in (1, 2):
            poll_until(link, lambda: link.problem and "unreachable" in link.problem)
            link.send("event", {"speaker": "stale"})
            with broker, Observer(broker.port) as observer:
                round_trip(link, observer)
                assert observer.on("/availability")[-1].payload == b"online"
                assert observer.on(DISCOVERY)
                assert not observer.on("/event")
                assert link.dropped == outage


def test_a_frozen_broker_is_noticed_and_left(tmp_path):
    with Broker(tmp_path) as broker, Observer(broker.port) as observer, closing(make_link(broker.port)) as link:
        link.retain("availability", b"online")
        round_trip(link, observer)
        broker.freeze()
        link.send("event", {"speaker": "unconfirmed"})
        poll_until(link, lambda: link.problem)
        assert "does not answer" in link.problem
        link.send("event", {"speaker": "stale"})
        broker.thaw()
        round_trip(link, observer)
        assert link.dropped == 2
        assert "stale" not in [message.json["speaker"] for message in observer.on("/event")]
        assert observer.on("/availability")[-1].payload == b"online"


def test_discovery_is_repeated_when_home_assistant_starts(tmp_path):
    with Broker(tmp_path) as broker, Observer(broker.port) as observer, closing(make_link(broker.port)) as link:
        round_trip(link, observer)
        observer.publish("homeassistant/status", b"online")
        assert not poll_until(link, lambda: len(observer.on(DISCOVERY)) == 2)
        components = observer.on(DISCOVERY)[0].json["components"]
    assert components["speaker"]["event_types"] == ["identified", "unknown"]
    assert len({component["unique_id"] for component in components.values()}) == len(components)
    assert "front-door" not in json.dumps([component.get("value_template") for component in components.values()])


def test_a_wrong_password_is_named_but_not_shown(tmp_path, caplog):
    passwords = write_passwords(tmp_path / "passwords", {"front-door": "right horse"})
    secret = tmp_path / "secret"
    with Broker(tmp_path, f"password_file {passwords}") as broker:
        settings = MqttSettings(port=broker.port, username="front-door", password_file=secret)
        with pytest.raises(ConfigError, match="secret: No such file"):
            check(settings)
        secret.write_text("wrong horse\n")
        with closing(make_link(broker.port, username="front-door", password_file=secret)) as link:
            poll_until(link, lambda: "refused the login" in link.problem)
        assert "refused the login" in caplog.text
        assert "horse" not in caplog.text
        secret.write_text("right horse\r\n")
        check(settings)


def test_the_example_acl_lets_each_party_do_only_its_job(tmp_path):
    passwords = write_passwords(
        tmp_path / "passwords", dict.fromkeys(["front-door", "front-door-lock", "homeassistant"], "pw")
    )
    (tmp_path / "secret").write_text("pw")
    with (
        Broker(tmp_path, f"password_file {passwords}\nacl_file {ACL}") as broker,
        Observer(broker.port, ("front-door-lock", "pw")) as lock,
        Observer(broker.port, ("homeassistant", "pw")) as home,
        closing(make_link(broker.port, username="front-door", password_file=tmp_path / "secret")) as link,
    ):
        round_trip(link, home)
        for topic in ("request/verify", "response/verify", "event"):
            home.publish(f"edge-vp/front-door/{topic}", b"forged")
        home.publish("homeassistant/done", b"")
        home.wait("homeassistant/done")
        lock.publish("edge-vp/front-door/request/verify", b"genuine")
        assert [message.payload for message in wait_until(link.poll, "the request")] == [b"genuine"]
        link.send("response/verify", {"granted": False})
        link.send("event", {"speaker": None})
        assert lock.wait("response/verify").payload == b'{"granted":false}'
        assert home.wait("/event").payload == b'{"speaker":null}'
        assert home.on(DISCOVERY)
        link.retain("person/0123", b"{}")
        home.wait("person/0123")


@pytest.mark.parametrize(("limit", "cause"), [("retain_available false", "retained"), ("max_qos 0", "QoS 1")])
def test_a_broker_that_lacks_a_feature_is_not_taken_for_a_wrong_password(tmp_path, limit, cause):
    with Broker(tmp_path, f"allow_anonymous true\n{limit}") as broker, closing(make_link(broker.port)) as link:
        poll_until(link, lambda: f"forbids {cause}" in link.problem)
        with pytest.raises(BrokerError) as refusal:
            check(MqttSettings(port=broker.port))
        assert str(refusal.value) == link.problem


def test_a_broker_of_mqtt_3_is_named_as_such():
    """Mosquitto cannot be held to 3.1.1, so this sends the answer that its section 3.1.2.2 prescribes."""

    def answer() -> None:
        with server.accept()[0] as client:
            client.recv(4096)
            client.sendall(b"\x20\x02\x00\x01")

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=answer).start()
        with pytest.raises(BrokerError, match="does not speak MQTT 5"):
            check(MqttSettings(port=server.getsockname()[1]))


def test_doctor_leaves_a_running_daemon_alone(tmp_path):
    with Broker(tmp_path) as broker, Observer(broker.port) as observer, closing(make_link(broker.port)) as link:
        round_trip(link, observer)
        check(MqttSettings(port=broker.port))
        round_trip(link, observer)
        assert (link.connections, observer.on("/availability")) == (1, [])


def test_entities_follow_the_household_even_across_a_restart(tmp_path):
    def announce(*names: str) -> dict:
        with closing(make_link(broker.port)) as link:
            entities = Entities(configure(MqttSettings(), tmp_path), link, "homeassistant")
            entities.enroll(names)
            entities.follow([{"speaker": name, "source": "hall", "time": "now"} for name in names])
            round_trip(link, observer)
            poll_until(link, lambda: link.settled)
            entities.follow([])
        return observer.on(DISCOVERY)[-1].json["components"]

    odd = "{{ 1 }}/#"
    with Broker(tmp_path) as broker, Observer(broker.port) as observer:
        components = announce("lj", odd)
        assert components[f"{person_id(odd)}_time"]["name"] == f"{odd} last heard"
        assert odd not in json.dumps([component.get("value_template") for component in components.values()])
        assert observer.on(components[f"{person_id(odd)}_source"]["state_topic"])[-1].json["speaker"] == odd
        assert announce("lj")[f"{person_id(odd)}_time"] == {"platform": "sensor"}
        assert person_id(odd) not in json.dumps(announce("lj"))
        with Observer(broker.port) as latecomer:
            latecomer.publish("done", b"")
            latecomer.wait("done")
            assert [each.json["speaker"] for each in latecomer.messages if "/person/" in each.topic] == ["lj"]


def test_tls_checks_the_broker_and_presents_a_client_certificate(tmp_path, monkeypatch):
    def as_in_python_3_13(**options):
        context = create_default_context(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    create_default_context = ssl.create_default_context
    monkeypatch.setattr(ssl, "create_default_context", as_in_python_3_13)
    for authority in ("ca", "other"):
        certificate(tmp_path, authority)  # without key usage, as in Mosquitto's manual
    issued = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    certificate(tmp_path, "broker", *issued, "-addext", "subjectAltName=IP:127.0.0.1")
    certificate(tmp_path, "node", *issued)
    server = f"cafile {tmp_path}/ca.pem\ncertfile {tmp_path}/broker.pem\nkeyfile {tmp_path}/broker.key\n"
    trust = {"ca_file": tmp_path / "ca.pem"}
    identity = {"certificate_file": tmp_path / "node.pem", "key_file": tmp_path / "node.key"}
    with Broker(tmp_path, server + "require_certificate true\nuse_identity_as_username true") as broker:
        with closing(make_link(broker.port, tls=TlsSettings(**trust, **identity))) as link:
            poll_until(link, lambda: not link.problem)
        for host, tls, message in [
            ("127.0.0.1", TlsSettings(ca_file=tmp_path / "other.pem", **identity), "failed TLS"),
            ("localhost", TlsSettings(**trust, **identity), "Hostname mismatch"),
            ("127.0.0.1", TlsSettings(**trust), "mqtt.tls"),
            ("127.0.0.1", None, "mqtt.tls"),
        ]:
            with pytest.raises(BrokerError, match=message):
                check(MqttSettings(host=host, port=broker.port, tls=tls))


def test_a_short_signing_key_is_refused(tmp_path):
    (tmp_path / "key").write_text("secret\n")
    with pytest.raises(ConfigError, match="needs 32 bytes"):
        make_link(1, signing_key_file=tmp_path / "key")
