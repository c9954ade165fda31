import hashlib
import os
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_vp import Recognizer
from edge_vp.bundle import format as container
from edge_vp.bundle.schema import Bundle
from edge_vp.errors import BundleError
from edge_vp.features.detector import Layer
from edge_vp.training.background import DATA
from tests.support.speech import build_bundle

MODEL = Layer(np.arange(4, dtype=np.float32), np.ones((2, 3), np.float16), (0, 1))


def sealed(body, version=container.FORMAT_VERSION):
    return struct.pack("<8sIQ32s", b"EDGE-VP\n", version, len(body), hashlib.sha256(body).digest()) + body


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    path = tmp_path_factory.mktemp("format") / "small"
    container.write(path, MODEL)
    return path, path.read_bytes()


def test_the_same_voices_give_the_same_private_bytes(home, tmp_path):
    again = build_bundle(tmp_path / "again.evp")
    assert again.read_bytes() == home.read_bytes()
    assert again.stat().st_mode & 0o777 == 0o600


def test_reading_and_writing_loses_nothing(home, tmp_path):
    container.write(tmp_path / "copy", container.read(home, Bundle)[0])
    assert (tmp_path / "copy").read_bytes() == home.read_bytes()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "truncated"),
        (lambda data: data[:30], "truncated"),
        (lambda data: data[:-1], "truncated"),
        (lambda data: data + b"x", "altered"),
        (lambda data: data[:9000] + bytes([data[9000] ^ 1]) + data[9001:], "altered"),
        (lambda data: sealed(data[52:], version=container.FORMAT_VERSION + 1), "newer"),
        (lambda data: b"RIFF" + data, "not an edge-vp bundle"),
        (lambda data: sealed(b"\x91" * 100_000), "not a valid bundle"),
    ],
)
def test_a_damaged_bundle_is_refused_with_the_cause(home, tmp_path, damage, cause):
    (tmp_path / "bad.evp").write_bytes(damage(home.read_bytes()))
    with pytest.raises(BundleError, match=f"bad.evp: .*{cause}"):
        Recognizer.load(tmp_path / "bad.evp")


def test_every_changed_byte_is_noticed(small):
    path, data = small
    for at in range(len(data)):
        path.write_bytes(data[:at] + bytes([data[at] ^ 0x21]) + data[at + 1 :])
        with pytest.raises(BundleError):
            container.read(path, Layer)


@given(st.lists(st.tuples(st.integers(0, 200), st.binary(max_size=4)), min_size=1, max_size=4))
def test_any_content_under_a_good_checksum_is_read_or_refused(small, edits):
    path, data = small
    body = bytearray(data[52:])
    for at, replacement in edits:
        body[at % len(body) : at % len(body) + 1] = replacement
    path.write_bytes(sealed(bytes(body)))
    try:
        model = container.read(path, Layer)[0]
    except BundleError as error:
        assert "not a valid bundle" in str(error)
    else:
        assert np.isfinite(model.weights).all()


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "home.evp").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(BundleError, match="No space left"):
        container.write(tmp_path / "home.evp", MODEL)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_the_shipped_models_fit_in_15_megabytes():
    assert sum(file.stat().st_size for file in DATA.iterdir()) <= 15_000_000
