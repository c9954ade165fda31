"""`edge-vp run` from real ALSA to real Mosquitto."""

import os
import shutil
import signal
import subprocess
import sys
import time
from datetime import datetime

import numpy as np
import pytest

from edge_vp import build
from edge_vp.audio.files import read_audio
from edge_vp.demo import CLIPS
from tests.support.alsa import FifoMicrophone
from tests.support.broker import Observer
from tests.support.node import EDGE_VP, Node, memory_mb
from tests.support.site import KEY, START_TIMEOUT_S, running_site
from tests.support.speech import MEMBERS, sentence, visit
from tests.support.waiting import wait_until
from tools.door_controller import authentic


def speakers(events) -> list[str | None]:
    return [event["speaker"] for event in events]


def test_speech_becomes_signed_events_and_sigterm_ends_cleanly(site):
    events = site.hear("cori", "rms", "john", "awb", "lj")
    assert speakers(events) == ["cori", None, "john", None, "lj"]
    assert [event["event_type"] for event in events[:2]] == ["identified", "unknown"]
    assert len({event["id"] for event in events}) == 5
    status = site.status()
    for event, message in zip(events, site.observer.on("/event"), strict=True):
        assert authentic(KEY, message.topic, message.payload)["id"] == event["id"]
        assert (datetime.fromisoformat(event["expires_at"]) - datetime.fromisoformat(event["time"])).seconds == 20
        assert event["bundle"] == status["bundle"]
        assert event["speech_ms"] > 0
        assert event["speech_start"] < event["speech_end"]
        assert event["source"] == "door"
        assert event["speaker"] in (None, event["candidate"])
        assert event["candidate"] in MEMBERS
        assert 0 <= event["probability"] <= 1
    assert status["latency_ms"]["max"] == max(event["latency_ms"] for event in events)
    assert status["noise_floor_db"] == pytest.approx(-60, abs=10)
    assert not list(site.folder.rglob("*.wav"))

    (capture,) = site.node.capture_pids
    transaction = site.listen()
    assert site.node.stop() == 0
    assert site.response(transaction)["reason"] == "stopping"
    with pytest.raises(ProcessLookupError):
        os.kill(capture, 0)
    with Observer(site.broker.port) as latecomer:
        assert latecomer.wait("/availability").payload == b"offline"
        assert latecomer.wait("door/status").json["problem"] == "stopped"
        assert not latecomer.on("/event") + latecomer.on("/verify")


def test_the_last_will_says_offline(site):
    since = time.monotonic()
    site.node.kill()
    assert site.wait_for("offline", since)


def test_48_khz_stereo_with_one_live_channel(tmp_path, household):
    microphone = FifoMicrophone(tmp_path, 48000, 2, 32)
    microphone.gains = np.array([0, 1])
    audio = {"device": "test", "rate": 48000, "channel": 2, "sample_bits": 32}
    with running_site(tmp_path, household, microphone, audio=audio) as site:
        assert speakers(site.hear(*MEMBERS)) == list(MEMBERS)


def test_without_a_broker_events_are_printed_and_unknown_speech_is_kept_on_request(tmp_path, household):
    settings = {"bundle": str(household), "unrecognised": {"folder": "kept"}}
    with FifoMicrophone(tmp_path) as microphone, Node(tmp_path, microphone.environment, **settings) as node:
        wait_until(lambda: "online" in node.log, "the daemon", 300)
        microphone.say(np.concatenate([visit("john"), visit("rms")]))
        microphone.fast = True
        wait_until(lambda: len(node.printed_events) >= 2, "two events")
        assert node.stop() == 0
    assert speakers(node.printed_events) == ["john", None]
    (clip,) = (tmp_path / "kept").iterdir()
    kept, spoken = read_audio(clip), sentence("rms")
    match = np.fft.irfft(np.fft.rfft(spoken, 1 << 18) * np.fft.rfft(kept, 1 << 18).conj()).max()
    assert match / (kept @ kept) == pytest.approx(1, abs=0.05)


def test_microphone_faults_go_offline_with_their_cause_and_recover(tmp_path, household):
    with running_site(tmp_path, household, audio={"device": "testmic", "zeros_timeout_s": 0.5}) as site:
        microphone = site.microphone
        for begin, end, cause in [
            (microphone.unplug, microphone.plug, "no free microphone matches 'testmic'"),
            (lambda: setattr(microphone, "zeros", True), lambda: setattr(microphone, "zeros", False), "only zeros"),
            (lambda: os.kill(*site.node.capture_pids, signal.SIGSTOP), lambda: None, "stalled"),
        ]:
            since = time.monotonic()
            begin()
            site.status(lambda status, cause=cause: cause in (status["problem"] or ""), since)
            end()
            site.wait_for("online", site.wait_for("offline", since))
            assert cause in site.node.log
        status = site.status()
        assert status["audio_gaps"] >= 2
        assert status["dropped_audio_ms"] >= 1000
        assert speakers(site.hear("lj")) == ["lj"]
        assert len(site.node.capture_pids) == 1


def test_a_replaced_bundle_serves_at_once_and_a_bad_one_does_not(site, household, household_without_john):
    first, since = site.status()["bundle"], time.monotonic()
    site.replace_bundle(household.read_bytes()[:1000])
    site.wait_for("offline", since)
    assert site.hear("john") == []
    assert site.response(site.request())["reason"] == "no_bundle"
    assert "truncated" in site.node.log

    site.replace_bundle(household_without_john.read_bytes())
    site.wait_for("online", since)
    assert speakers(site.hear("john", "lj")) == [None, "lj"]
    status = site.status()
    assert (status["people"], status["bundle_error"], status["dropped_audio_ms"]) == (2, None, 0)
    assert status["bundle"] != first

    site.node.process.send_signal(signal.SIGHUP)
    site.status(lambda later: later["reloads"] == status["reloads"] + 1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bundle": "missing.evp"}, "missing.evp"),
        ({"audio": {"device": "no such", "wait_at_start_s": 0.5}}, "no free microphone matches 'no such'"),
        ({"latency_budget_ms": 0.0001}, "latency_budget_ms"),
        ({"bundel": "x"}, "did you mean bundle?"),
    ],
)
def test_what_cannot_work_ends_with_one_clear_line(tmp_path, household, settings, message):
    shutil.copy(household, tmp_path / "home.evp")
    with Node(tmp_path, {"HOME": str(tmp_path)}, **settings) as node:
        assert node.process.wait(300) == 1
    assert message in node.log.splitlines()[-1]
    assert "Traceback" not in node.log


def test_compiling_is_left_to_another_process_and_another_bundle_needs_none(tmp_path, household, monkeypatch):
    voices, five, paper = tmp_path / "voices", tmp_path / "five.evp", tmp_path / "paper.evp"
    for group in ("voices", "strangers"):
        shutil.copytree(CLIPS / group, voices, dirs_exist_ok=True)
    build(voices, five)
    build(voices, paper, profile="paper")
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "kernels"))

    def compiled_for(bundle):
        before, reloads = set(tmp_path.rglob("*.nbc")), site.node.log.count("loaded bundle")
        site.replace_bundle(bundle.read_bytes())
        wait_until(lambda: site.node.log.count("loaded bundle") > reloads, "the reload", START_TIMEOUT_S)
        return set(tmp_path.rglob("*.nbc")) - before

    with running_site(tmp_path, household) as site:
        first_mb = memory_mb(site.node.process.pid, "Anonymous")
        assert not compiled_for(five)
        assert not compiled_for(paper)
        site.replace_bundle(household.read_bytes())
        site.restart()
        assert first_mb < memory_mb(site.node.process.pid, "Anonymous") + 20
    assert site.node.log.count("compiling") == 1


def test_the_daemon_imports_neither_training_nor_decoders(household):
    script = (
        "import sys, pathlib, edge_vp.daemon.loop, edge_vp.daemon.loading as engine;"
        "engine.load(pathlib.Path(sys.argv[1]), 5000); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script, household], text=True).split()
    assert not {"edge_vp.training", "av", "rich", "scipy.signal", "pyaudio"} & set(modules)


def test_the_demo_names_members_and_not_the_stranger():
    lines = subprocess.check_output([*EDGE_VP, "demo", "--speed=1000"], text=True).splitlines()
    story = [
        line.split(" s ", 1)[1].split("  score")[0].strip() for line in lines if "speaks" in line or "score" in line
    ]
    assert story == [
        *("cori speaks", "identified cori", "john speaks", "identified john"),
        *("a stranger speaks", "unknown", "lj speaks", "identified lj"),
    ]
