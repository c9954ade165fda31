"""Enrolling through the microphone."""

import json
import os
import pty
import re
import select
import signal
import subprocess
from itertools import cycle

import numpy as np
import pytest

from edge_vp import Recognizer
from edge_vp.audio.live import Block
from edge_vp.enrollment.sentences import SENTENCES
from edge_vp.enrollment.session import RecordingSession
from tests.owner.helpers import named, plug_in, reading, report, run, snapshot
from tests.support.alsa import ROOM_NOISE, FifoMicrophone
from tests.support.assist import SpeechToText, proxy_site, spoken, transcribe
from tests.support.node import EDGE_VP
from tests.support.speech import pause, sentence, visit
from tests.support.waiting import wait_until


def sit(household, name, *parts, noise=ROOM_NOISE):
    session = RecordingSession(Recognizer.load(household), name, 25)
    samples = np.concatenate([pause(1), *parts])
    samples += np.random.default_rng(0).normal(0, noise, len(samples))
    for start in range(0, len(samples), 512):
        session.hear(Block(samples[start : start + 512].clip(-1, 1), 0, 0, not samples.any()))
        if session.over:
            break
    return session


@pytest.mark.parametrize(
    ("name", "gain", "noise", "advice", "kept"),
    [
        ("john", 1, ROOM_NOISE, "^$", 1),
        ("new", 1, ROOM_NOISE, "sounds like john", 1),
        ("john", 60, ROOM_NOISE, "clipped", 0),
        ("john", 0.01, 1e-5, "very quiet", 1),
        ("john", 1, 0.015, "noisy here", 1),
        ("john", 1, 0.05, "too noisy", 0),
    ],
)
def test_a_take_is_kept_or_dropped_with_advice(household, name, gain, noise, advice, kept):
    session = sit(household, name, gain * visit("john"), noise=noise)
    assert re.search(advice, session.advice)
    assert (len(session.takes), session.sentence, session.speech_s > 0) == (kept, SENTENCES[kept], bool(kept))


def test_talk_without_a_pause_still_ends(household):
    session = sit(household, "john", *[sentence("john")] * 12)
    assert session.over
    assert session.speech_s >= 25


def test_endless_bad_takes_end_it(household):
    session = sit(household, "john", *[60 * visit("john")] * 20)
    assert (session.over, session.takes) == (True, [])


def test_reading_aloud_enrolls_and_ends_with_a_test():
    plug_in(*reading("john"))
    result = run("enroll", "john", "--device", "testmic", "--seconds", 20)
    assert all(line in result.stderr for line in SENTENCES[:3])
    assert "Recognised john" in result.stderr
    assert (named("john"), named("awb")) == ("john", None)


def test_stopping_past_half_way_is_enough():
    plug_in(*reading("john")[:3])
    enrolled = report("enroll", "john", "--device", "testmic")
    assert 12 < enrolled["speech_s"] < 25
    assert enrolled["test"]["speaker"] == "john"


@pytest.mark.parametrize(
    ("voice", "noise", "message"),
    [(None, 0, "unmute"), (None, ROOM_NOISE, "No speech is heard"), ("lj", ROOM_NOISE, "sounds like lj")],
)
def test_the_wrong_sound_changes_nothing(home, tmp_path, voice, noise, message):
    plug_in(*(reading(voice) if voice else []), noise=noise)
    before = snapshot(tmp_path)
    result = run("enroll", "john", "--device", "testmic", "--seconds", 15)
    assert result.exit_code == 1
    assert message in result.stderr.splitlines()[-1]
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("no_color", ["", "1"])
def test_on_a_terminal_there_are_meters_and_ctrl_c_loses_nothing(home, tmp_path, no_color):
    before, screen = (snapshot(home.voices.root), home.bundle.read_bytes()), b""
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": no_color, "PYTHONUTF8": "1"}
    (tmp_path / "config.yaml").write_text("node: door\nbundle: home.evp\naudio: {device: testmic}\n")
    with FifoMicrophone(tmp_path) as microphone:
        # A test run in the background would pass on its own deafness to Ctrl-C.
        command = ["env", "--default-signal=INT", *EDGE_VP, "enroll", "[b]new", "-c", "config.yaml"]
        process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment)
        for _ in range(30):
            microphone.say(visit("awb"))
        while not re.search(rb"[1-9] s of speech", screen) and process.poll() is None:
            screen += os.read(ours, 1 << 16) if select.select([ours], [], [], 1)[0] else b""
        process.send_signal(signal.SIGINT)
        while process.poll() is None or select.select([ours], [], [], 0)[0]:
            screen += os.read(ours, 1 << 16) if select.select([ours], [], [], 0.1)[0] else b""
    os.close(ours)
    os.close(theirs)
    for text in "Enrolling [b]new", SENTENCES[0], "dBFS", "Aborted":
        assert text in screen.decode(), screen[-3000:].decode(errors="replace")
    assert bool(re.search(rb"\x1b\[(\d+;)*3\dm", screen)) != bool(no_color)
    assert (snapshot(home.voices.root), home.bundle.read_bytes()) == before


def test_someone_enrolls_through_a_satellite_and_the_assistant_hears_none_of_it(tmp_path, household):
    with SpeechToText() as service, proxy_site(tmp_path, household, service) as (site, port):
        command = [*EDGE_VP, "enroll", "awb", "-c", site.node.config, "--source", "assist", "--seconds", "15", "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            wait_until(lambda: "is listening to the satellites" in site.node.log, "the loan")
            for number in cycle((1, 2, 3)):
                prompt = process.stderr.readline()
                if "Now a test" in prompt or not prompt:
                    break
                if "Say the wake word, then" in prompt:
                    assert transcribe(port, spoken("awb", number)) == ""
            wait_until(lambda: site.node.log.count("is listening to the satellites") == 2, "the second loan")
            assert transcribe(port, spoken("awb")) == ""
            enrolled = json.loads(process.stdout.read())
    assert (enrolled["speech_s"] >= 15, enrolled["test"]["speaker"]) == (True, "awb")
