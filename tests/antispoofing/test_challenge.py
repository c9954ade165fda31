"""The voices are Flite's, which can say any digits."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

from edge_vp import EdgeVpError, Recognizer, build
from edge_vp.antispoofing.challenge import Challenger
from edge_vp.audio import SAMPLE_RATE
from edge_vp.audio.files import read_audio
from edge_vp.demo import CLIPS
from tests.support.speech import pause, sentence
from tools.benchmarks.playback import blocks

pytestmark = pytest.mark.skipif(not shutil.which("flite"), reason="needs Debian's flite")
PHRASE, MEMBER, STRANGER = "47192", "rms", "slt"


@pytest.fixture(scope="module")
def say(tmp_path_factory):
    file = tmp_path_factory.mktemp("said") / "said.wav"

    def speak(voice, digits, file=file):
        subprocess.run(["flite", "-voice", voice, "-t", " ".join(digits), "-o", file], check=True)
        return read_audio(file)

    return speak


@pytest.fixture(scope="module")
def recognizer(tmp_path_factory, say):
    voices = tmp_path_factory.mktemp("voices")
    shutil.copytree(CLIPS / "strangers" / MEMBER, voices / MEMBER)
    shutil.copytree(CLIPS / "voices" / "john", voices / "john")
    for digits in ("0123456789", "8642097531"):
        say(MEMBER, digits, voices / MEMBER / f"{digits}.wav")
    build(voices, voices / "home.evp", verify_false_accept_rate=0.01)  # these tests are not about accuracy
    return Recognizer.load(voices / "home.evp")


@pytest.fixture(scope="module")
def challenger():
    return Challenger()


@pytest.fixture
def answer(challenger, recognizer):
    def judge(*parts, phrase=PHRASE, claim=MEMBER):
        """The result, which must come without `finish`."""
        check, samples = challenger.verification(recognizer, phrase, claim), np.concatenate([*parts, pause(5)])
        samples += 1e-4 * np.random.default_rng(0).standard_normal(len(samples), np.float32)
        result = next(filter(None, map(check.push, blocks(samples))))
        assert check.push(samples[:320]) is check.finish() is result
        return result

    return judge


@pytest.mark.parametrize(("phrase", "claim"), [(PHRASE, MEMBER), ("80653", None), ("5550123", MEMBER)])
def test_a_member_who_says_the_digits_is_named(answer, say, phrase, claim):
    spoken = say(MEMBER, phrase)
    result = answer(pause(3), spoken, phrase=phrase, claim=claim)
    assert (result.speaker, result.reason) == (MEMBER, "match")
    assert (result.start_s, result.end_s) == pytest.approx((3, 3 + len(spoken) / SAMPLE_RATE), abs=0.4)


def test_a_member_may_hesitate_or_greet_first(answer, say):
    assert answer(say(MEMBER, "471"), pause(1), say(MEMBER, "92")).speaker == MEMBER
    assert answer(say(MEMBER, ["hello"]), pause(2.2), say(MEMBER, PHRASE)).speaker == MEMBER


@pytest.mark.parametrize("digits", ["80653", "47692", "29174", "4719", "0123456789", "33471925"])
def test_other_digits_are_denied(answer, say, digits):
    result = answer(say(MEMBER, digits))
    assert (result.speaker, result.reason) == (None, "wrong_phrase")


def test_a_recording_of_the_member_is_denied(answer, recognizer):
    assert recognizer.identify(sentence(MEMBER), SAMPLE_RATE).speaker == MEMBER
    assert answer(sentence(MEMBER)).reason == "wrong_phrase"


def test_the_right_digits_in_another_voice_are_denied(answer, say):
    assert answer(say(STRANGER, PHRASE)).reason == "no_match"
    assert answer(say(MEMBER, PHRASE), claim="john").speaker is None


@pytest.mark.parametrize("gap_s", [0, 1, 2.5])
def test_a_stranger_gains_nothing_from_a_recording_beside_the_digits(answer, say, gap_s):
    digits = say(STRANGER, PHRASE)
    assert answer(sentence(MEMBER), pause(gap_s), digits).speaker is None
    assert answer(digits, pause(gap_s), sentence(MEMBER)).speaker is None


@pytest.mark.parametrize("gain", [0.25, 0.5, 1, 2])
def test_a_stranger_gains_nothing_from_a_recording_under_the_digits(answer, say, gain):
    digits = say(STRANGER, PHRASE)
    recording = sentence(MEMBER)[: len(digits)]
    assert answer(digits + gain * digits.std() / recording.std() * recording).speaker is None


def test_a_window_that_closes_is_judged_and_one_that_is_dropped_harms_no_other(challenger, recognizer, say):
    spoken = say(MEMBER, PHRASE)
    dropped = challenger.verification(recognizer, "12345")
    for block in blocks(np.concatenate([spoken, pause(0.4)])):
        assert dropped.push(block) is None
    check = challenger.verification(recognizer, PHRASE)
    assert check.push(spoken) is None
    assert check.finish().speaker == MEMBER


@pytest.mark.parametrize("seconds", [0, 0.01, 3])
def test_silence_is_no_speech(challenger, recognizer, seconds):
    check = challenger.verification(recognizer, PHRASE)
    assert check.push(pause(seconds)) is None
    assert check.finish().reason == "no_speech"


@pytest.mark.parametrize("phrase", ["", "123", "12345678901", "12 34", "1234\n", "١٢٣٤٥"])
def test_a_phrase_is_four_to_ten_digits(challenger, recognizer, phrase):
    with pytest.raises(EdgeVpError, match="4 to 10 digits"):
        challenger.verification(recognizer, phrase)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pocketsphinx", None)
    with pytest.raises(EdgeVpError, match=r"edge-vp\[challenge\]"):
        Challenger()
