import json
import subprocess
import sys
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.json import encode

from edge_vp.broker.signing import sign
from tests.support.site import KEY
from tests.support.speech import visit
from tools import door_controller
from tools.door_controller import Attempt, authentic


def grant(attempt: Attempt, key: bytes = KEY, topic: str | None = None, **changes) -> bytes:
    response = {"transaction": json.loads(attempt.request)["transaction"], "granted": True, "speaker": "lj"}
    return sign(key, topic or attempt.response_topic, encode(response | {"reason": "match"} | changes))


@pytest.fixture
def attempt():
    return Attempt("door", KEY, "lj", 60)


def test_a_signed_timely_answer_to_its_own_question_opens(attempt):
    attempt.consider(grant(attempt))
    assert attempt.admitted == "lj"


@pytest.mark.parametrize(
    "response",
    [
        pytest.param(lambda attempt: grant(Attempt("door", KEY, "lj", 60)), id="replayed"),
        pytest.param(lambda attempt: grant(attempt, key=b"x" * 64), id="another key"),
        pytest.param(lambda attempt: grant(attempt, topic="edge-vp/shed/response/verify"), id="another node"),
        pytest.param(lambda attempt: grant(attempt, granted=False).replace(b"false", b"true"), id="altered"),
        pytest.param(lambda attempt: grant(attempt).partition(b',"hmac"')[0] + b"}", id="unsigned"),
        pytest.param(lambda attempt: grant(attempt, speaker="john"), id="claim removed"),
        pytest.param(lambda attempt: grant(attempt, granted=False), id="denied"),
    ],
)
def test_nothing_else_opens(attempt, response):
    attempt.consider(response(attempt))
    assert attempt.admitted is None


def test_a_grant_from_another_microphone_opens_nothing():
    attempt = Attempt("door", KEY, None, 60, "porch")
    attempt.consider(grant(attempt, source="kitchen"))
    assert (attempt.admitted, attempt.reason) == (None, "wrong_source")


@pytest.mark.parametrize(("echoed", "admitted"), [("47192", "lj"), ("11111", None), (None, None)])
def test_a_grant_opens_only_with_the_phrase_that_was_asked(echoed, admitted):
    attempt = Attempt("door", KEY, None, 60, phrase="47192")
    attempt.consider(grant(attempt, phrase=echoed))
    assert attempt.admitted == admitted


@settings(derandomize=True, deadline=None)
@given(st.text(), st.integers(0, 10_000), st.integers(1, 255))
def test_a_signature_covers_every_byte(name, position, flip):
    signed = sign(KEY, "topic", encode({"speaker": name}))
    assert authentic(KEY, "topic", signed) == {"speaker": name}
    altered = bytearray(signed)
    altered[position % len(signed)] ^= flip
    assert authentic(KEY, "topic", bytes(altered)) is None


def test_a_timely_grant_opens_and_one_held_in_a_frozen_broker_does_not(site):
    def start_controller(voice: str, timeout_s: float) -> subprocess.Popen[str]:
        options = [f"--port={site.broker.port}", f"--key-file={site.folder}/key", f"--timeout={timeout_s}"]
        command = [sys.executable, door_controller.__file__, "door", f"--speaker={voice}", *options]
        since = time.monotonic()
        controller = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        site.wait_until_listening(since)
        site.microphone.say(visit(voice))
        return controller

    controller = start_controller("lj", 30)
    assert (controller.communicate()[0], controller.returncode) == ("open for lj\n", 0)
    site.microphone.hush()

    controller = start_controller("john", 8)
    site.broker.freeze()
    assert (controller.communicate()[0], controller.returncode) == ("stay shut: no signed response in time\n", 1)
    site.broker.thaw()
    site.status(lambda status: status["verify"]["granted"] == 2)


def test_a_genuine_grant_after_the_deadline_opens_nothing(attempt, monkeypatch):
    later = time.monotonic() + 60 + door_controller.TRANSIT_S
    monkeypatch.setattr(door_controller.time, "monotonic", lambda: later)
    attempt.consider(grant(attempt))
    assert attempt.admitted is None
