"""Signing events and responses, so that a subscriber need not trust the broker."""

import hmac
from pathlib import Path

from edge_vp.config.loader import read_small_file
from edge_vp.errors import ConfigError

MIN_KEY_BYTES = 32


def read_key(path: Path) -> bytes:
    key = read_small_file(path).strip()
    if len(key) < MIN_KEY_BYTES:
        raise ConfigError(f"{path}: a signing key needs {MIN_KEY_BYTES} bytes; make one with `openssl rand -hex 32`")
    return key


def sign(key: bytes, topic: str, payload: bytes) -> bytes:
    """Add `hmac` as the last field of a JSON object. It covers the topic, a newline and the object without it."""
    digest = hmac.digest(key, topic.encode() + b"\n" + payload, "sha256")
    return b'%s,"hmac":"%s"}' % (payload[:-1], digest.hex().encode())
