import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.json import encode

from edge_vp.daemon.verify import requests
from edge_vp.daemon.verify.requests import MAX_REQUESTS_PER_S, Malformed, Request, RequestGate, parse_request


def test_a_claim_is_normalised_like_enrolled_names():
    assert parse_request(b'{"transaction": 7, "speaker": "e\\u0301", "timeout_s": 3}') == Request(7, "é", 3)


@pytest.mark.parametrize(
    "fields",
    [
        '"speakr": "lj"',
        '"speaker": ""',
        '"speaker": 7',
        '"speaker": false',
        '"timeout_s": 0',
        '"timeout_s": 61',
        '"timeout_s": NaN',
        '"enroll": "x"',
        '"phrase": ""',
        '"phrase": 47192',
        '"phrase": "123"',
        '"phrase": "47192\\n"',
        '"source": "\\ud800"',
    ],
)
def test_a_bad_field_is_never_read_as_no_claim(fields):
    assert parse_request(f'{{"transaction": "t", {fields}}}'.encode()) == Malformed("t")


@pytest.mark.parametrize(
    "payload",
    [
        b"",
        b"\xff",
        b"[]",
        b'"transaction"',
        b"{}",
        b'{"transaction": null}',
        b'{"transaction": true}',
        b'{"transaction": "\\ud800"}',
        b'{"transaction": "t", "speaker": "lj", "speaker": null}',
        pytest.param(b"[" * 4000, id="deep"),
        pytest.param(b'{"transaction": "t"}' + b" " * 5000, id="large"),
    ],
)
def test_without_a_usable_transaction_there_is_nothing_to_answer(payload):
    assert parse_request(payload) is None


_VALUES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()) | st.lists(st.integers())
_OBJECTS = st.dictionaries(st.sampled_from(["transaction", "speaker", "timeout_s"]) | st.text(st.characters()), _VALUES)


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.binary() | _OBJECTS.map(lambda fields: json.dumps({"transaction": "t"} | fields).encode()))
def test_whatever_is_parsed_can_be_echoed(payload):
    if request := parse_request(payload):
        assert json.loads(encode(request.transaction)) == json.loads(payload)["transaction"]


def test_retained_and_repeated_requests_are_ignored():
    gate = RequestGate()
    assert gate.admit(b'{"transaction": "t"}', retained=True) is None
    assert gate.admit(b'{"transaction": "t"}', retained=False) == Request("t")
    assert gate.admit(b'{"transaction": "t", "speaker": "lj"}', retained=False) is None
    assert gate.ignored == 2


def test_a_flood_is_cut_off_and_then_forgotten(monkeypatch):
    gate = RequestGate()
    for second in (100.0, 101.0):
        monkeypatch.setattr(requests.time, "monotonic", lambda now=second: now)
        admitted = [gate.admit(encode({"transaction": f"{second}-{n}"}), retained=False) for n in range(500)]
        assert sum(map(bool, admitted)) == MAX_REQUESTS_PER_S
