"""A reference door controller: asks a node once, and exits with 0 only if the door should open.

    python tools/door_controller.py front-door --key-file signing-key --speaker cori --challenge && pulse-the-relay

It trusts neither the broker nor any wall clock, and needs only paho-mqtt, so it can be copied to the lock's machine.
"""

import argparse
import hmac
import json
import re
import secrets
import sys
import time
import unicodedata
from pathlib import Path

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

# Allowed on top of the listening window, for the node to judge it and for the messages to travel.
TRANSIT_S = 2.5
MIN_KEY_BYTES = 32
CHALLENGE_DIGITS = 5
_SIGNED = re.compile(rb'(.+),"hmac":"([0-9a-f]{64})"}', re.DOTALL)


def authentic(key: bytes, topic: str, payload: bytes) -> dict | None:
    """The message, if the holder of the key signed it for this topic."""
    if not (parts := _SIGNED.fullmatch(payload)):
        return None
    body = parts[1] + b"}"
    expected = hmac.digest(key, topic.encode() + b"\n" + body, "sha256").hex().encode()
    return json.loads(body) if hmac.compare_digest(expected, parts[2]) else None


class Attempt:
    """One question. Its random transaction defeats replays, and its deadline defeats late delivery."""

    def __init__(
        self,
        node: str,
        key: bytes,
        speaker: str | None,
        timeout_s: float,
        source: str | None = None,
        phrase: str | None = None,
    ) -> None:
        self.request_topic = f"edge-vp/{node}/request/verify"
        self.response_topic = f"edge-vp/{node}/response/verify"
        self.admitted: str | None = None
        self.reason: str | None = None
        self._key = key
        self._terms = {"speaker": speaker and unicodedata.normalize("NFC", speaker), "source": source, "phrase": phrase}
        self._terms = {field: value for field, value in self._terms.items() if value is not None}
        self._transaction = secrets.token_hex(16)
        self._deadline = time.monotonic() + timeout_s + TRANSIT_S
        self.request = json.dumps({"transaction": self._transaction, "timeout_s": timeout_s, **self._terms})

    @property
    def waiting(self) -> bool:
        return self.reason is None and time.monotonic() < self._deadline

    def consider(self, payload: bytes) -> None:
        response = authentic(self._key, self.response_topic, payload)
        if not (self.waiting and response and response["transaction"] == self._transaction):
            return
        self.reason = "; ".join(filter(None, [response["reason"], response.get("remedy")]))
        # Requests are not signed, so what we asked could have been changed on the way.
        altered = [field for field, value in self._terms.items() if response.get(field) != value]
        if response["granted"] is True and not altered:
            self.admitted = response["speaker"]
        elif response["granted"]:
            self.reason = f"wrong_{altered[0]}"


def ask(client: Client, host: str, port: int, attempt: Attempt, prompt: str | None = None) -> None:
    """Carry out an attempt on a new connection, which leaves nothing queued behind."""

    def send(*_: object) -> None:
        client.publish(attempt.request_topic, attempt.request)
        if prompt:
            print(prompt, flush=True)

    client.on_connect = lambda _client, _data, _flags, reason, _properties: (
        setattr(attempt, "reason", f"login: {reason}")
        if reason.is_failure
        else client.subscribe(attempt.response_topic)
    )
    client.on_subscribe = send
    client.on_message = lambda _client, _data, message: attempt.consider(message.payload)
    client.connect(host, port)
    while attempt.waiting and not client.loop(0.05):
        pass
    client.disconnect()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("node")
    parser.add_argument("--key-file", type=Path, required=True, help="the node's mqtt.signing_key_file")
    parser.add_argument("--speaker", help="who a card or PIN says this is")
    parser.add_argument("--source", help="the microphone at this door, if the node has several")
    digits = parser.add_mutually_exclusive_group()
    digits.add_argument("--challenge", action="store_true", help="choose and print digits that the visitor must say")
    digits.add_argument("--phrase", help="the same with random digits that the caller has chosen and announced")
    parser.add_argument("--timeout", type=float, default=10, help="seconds to listen")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=1883)
    parser.add_argument("--username")
    parser.add_argument("--password-file", type=Path)
    parser.add_argument("--ca-file", help="use TLS, trusting this authority")
    options = parser.parse_args()

    client = Client(CallbackAPIVersion.VERSION2)
    try:
        key = options.key_file.read_bytes().strip()
        if len(key) < MIN_KEY_BYTES:
            raise ValueError(f"{options.key_file} is shorter than {MIN_KEY_BYTES} bytes; copy the node's key")
        if options.username:
            password = options.password_file and options.password_file.read_bytes().rstrip(b"\r\n")
            client.username_pw_set(options.username, password)
        if options.ca_file:
            client.tls_set(options.ca_file)
        chosen = [secrets.choice("0123456789") for _ in range(CHALLENGE_DIGITS)] if options.challenge else []
        phrase = "".join(chosen) or options.phrase
        attempt = Attempt(options.node, key, options.speaker, options.timeout, options.source, phrase)
        ask(client, options.host, options.port, attempt, " ".join(["say", *chosen]) if chosen else None)
    except (OSError, ValueError) as error:
        sys.exit(f"stay shut: {error}")
    if attempt.admitted is None:
        sys.exit(f"stay shut: {attempt.reason or 'no signed response in time'}")
    print(f"open for {attempt.admitted}")


if __name__ == "__main__":
    main()
