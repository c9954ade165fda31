"""Verify requests from real Mosquitto, answered from real ALSA."""

import signal
import subprocess
import time

from tests.support.node import EDGE_VP
from tests.support.site import KEY, REQUESTS, running_site
from tests.support.speech import sentence, visit
from tests.support.waiting import wait_until
from tools.door_controller import authentic


def outcome(response) -> tuple[bool, str | None, str]:
    return response["granted"], response["speaker"], response["reason"]


def test_only_the_right_voice_is_granted(site):
    assert outcome(site.verify("john")) == (True, "john", "match")
    assert outcome(site.verify("lj", speaker="lj")) == (True, "lj", "match")
    assert outcome(site.verify("lj")) == (False, None, "replayed")
    assert outcome(site.verify("john", speaker="lj")) == (False, None, "no_match")
    assert outcome(site.verify("awb")) == (False, None, "no_match")
    site.status(lambda status: (status["verify"]["granted"], status["verify"]["denied"]) == (2, 3))
    responses = site.observer.on("response/verify")
    assert len(responses) == 5
    assert all(authentic(KEY, message.topic, message.payload) for message in responses)


def test_faults_and_bad_requests_deny_with_their_reason(site, household_without_john):
    assert outcome(site.response(site.request(timeout_s=0.5))) == (False, None, "no_speech")
    assert outcome(site.response(site.request(speaker="nobody"))) == (False, None, "unknown_speaker")
    assert outcome(site.response(site.request(speakr="lj"))) == (False, None, "bad_request")

    first = site.listen(speaker="john", timeout_s=60)
    assert outcome(site.response(site.request())) == (False, None, "busy")
    site.replace_bundle(household_without_john.read_bytes())
    site.microphone.say(visit("john"))
    assert outcome(site.response(first)) == (False, None, "reloading")
    site.status(lambda status: status["people"] == 2)
    assert outcome(site.response(site.request(speaker="john"))) == (False, None, "unknown_speaker")
    site.microphone.hush()

    interrupted = site.listen(timeout_s=60)
    site.microphone.unplug()
    assert outcome(site.response(interrupted)) == (False, None, "audio_lost")
    assert outcome(site.response(site.request())) == (False, None, "no_audio")


def test_retained_repeated_oversized_and_flooding_requests_open_no_window(site):
    site.observer.publish(REQUESTS, {"transaction": "retained"}, retain=True)
    site.status(lambda status: status["verify"]["ignored"] == 1)
    site.restart()
    answered = site.request(timeout_s=0.2)
    site.response(answered)
    site.observer.publish(REQUESTS, {"transaction": answered})
    for size in (8000, 5_000_000):
        site.observer.publish(REQUESTS, b'{"transaction": "large"}' + b" " * size)
    for _ in range(500):
        site.observer.publish(REQUESTS, b"\xff{")
    site.status(lambda status: status["verify"]["ignored"] == 502)
    assert [event["speaker"] for event in site.hear("lj")] == ["lj"]
    assert [message.json["transaction"] for message in site.observer.on("response/verify")] == [answered]


def test_a_lockout_is_for_one_claim_survives_a_kill_and_can_be_cleared(tmp_path, household):
    with running_site(tmp_path, household, verify={"attempts": 2, "lockout_s": 600}) as site:
        for _ in range(3):
            assert site.response(site.request(speaker="a lost card"))["reason"] == "unknown_speaker"
        assert site.response(site.request(speaker="john", timeout_s=0.2))["retry_after_s"] == 0
        site.listen(speaker="john", timeout_s=60)
        site.restart()
        assert site.verify("lj", speaker="lj")["granted"]
        response = site.response(site.request(speaker="john"))
        assert outcome(response) == (False, None, "locked_out")
        assert 0 < response["retry_after_s"] <= 600

        command = [*EDGE_VP, "lockout", "-c", site.node.config]
        assert subprocess.check_output(command, text=True).split()[-4:] == ["claim", "john", "2", "yes"]
        subprocess.run([*command, "--clear"], check=True)
        assert site.verify("john", speaker="john")["granted"]
        outcomes = ["denied: unknown_speaker", "denied: locked_out (claim 'john'", "granted to 'john'"]
        wait_until(lambda: [site.node.log.count(text) for text in outcomes] == [3, 1, 1], "the log")


def test_speech_from_before_the_request_does_not_count(site):
    """The daemon is held still while a member speaks, so the request finds all that speech waiting."""
    site.node.process.send_signal(signal.SIGSTOP)
    site.microphone.say(sentence("john"))
    site.microphone.wait_until_said()
    transaction = site.request(timeout_s=2)
    time.sleep(0.1)
    site.node.process.send_signal(signal.SIGCONT)
    assert outcome(site.response(transaction)) == (False, None, "no_speech")
    assert site.observer.wait("/event").json["speaker"] == "john"
