import sqlite3

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from edge_vp.antispoofing import matching, replay, store
from edge_vp.antispoofing.fingerprint import BINS, fingerprint
from edge_vp.antispoofing.replay import ReplayGuard
from edge_vp.audio import SAMPLE_RATE
from edge_vp.audio.files import audio_files, read_audio
from edge_vp.recognition.result import Result
from tests.support.corpus import VOICES, needs_corpus
from tests.support.speech import pause, sentence
from tools.benchmarks.playback import blocks, through_codec, through_loudspeaker

HOUSEHOLD = {"cori": (), "john": ()}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state" / "door.heard"


def started(path, household=HOUSEHOLD):
    guard = ReplayGuard(path)
    guard.enroll(household)
    return guard


def listen(guard, samples):
    attempt = guard.listen()
    for block in blocks(samples):
        attempt.push(block)
    return attempt


def replayed(guard, samples, start_s=0.0):
    return listen(guard, samples).replayed(
        Result("cori", 9, "match", start_s=start_s, end_s=len(samples) / SAMPLE_RATE)
    )


def grant(guard, name, samples=None):
    listen(guard, sentence(name) if samples is None else samples).remember(name)


def played(samples, seed=0):
    rng = np.random.default_rng(seed)
    room = 0.04 * rng.standard_normal(6000) * np.exp(-np.arange(6000) / 900)
    room[0] = 1
    sound = signal.fftconvolve(through_loudspeaker(through_codec(samples, rng), rng), room)
    return (sound + 0.1 * sound.std() * rng.standard_normal(len(sound))).astype(np.float32)


def test_a_fingerprint_is_small_and_ignores_the_gain():
    speech = sentence("john")
    pairs = fingerprint(speech)
    assert pairs.dtype == np.uint8
    assert 40 < len(pairs) / (len(speech) / SAMPLE_RATE) <= 140
    assert np.array_equal(pairs, fingerprint(speech / 16))


@pytest.mark.parametrize("size", [0, 1, 191, 192, 1000, 80_000])
def test_silence_and_steady_noise_have_no_fingerprint(size):
    assert not len(fingerprint(np.zeros(size, np.float32)))
    assert not len(fingerprint(np.random.default_rng(0).standard_normal(size).astype(np.float32)))


@pytest.mark.parametrize("seed", range(3))
def test_an_excerpt_of_an_enrollment_recording_is_refused_through_a_loudspeaker(path, seed):
    recording = np.concatenate([sentence("john", 1), pause(5), sentence("john", 2)])
    guard = started(path, {"john": (fingerprint(recording),)})
    assert replayed(guard, played(sentence("john", 2), seed)[5003:29_003])
    assert not replayed(guard, played(sentence("john", 3), seed))


def test_a_grant_is_remembered_across_a_restart_and_a_denial_is_not(path):
    guard = started(path)
    assert not replayed(guard, sentence("cori"))
    assert not replayed(guard, sentence("cori"))
    grant(guard, "cori")
    assert replayed(guard, played(sentence("cori")))
    assert replayed(started(path), played(sentence("cori")))
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_replay_is_found_in_the_middle_of_other_speech(path):
    guard = started(path)
    grant(guard, "cori")
    assert replayed(guard, np.concatenate([sentence("rms"), sentence("cori")[4000:28_000], sentence("awb")]))


def test_what_is_said_after_the_grant_is_remembered_until_a_pause(path):
    guard = started(path)
    attempt = listen(guard, sentence("john", 1))
    attempt.remember("john")
    for block in blocks(np.concatenate([sentence("john", 2), pause(3.5), sentence("john", 3)])):
        attempt.push(block)
    assert not attempt.open
    for node in (guard, started(path)):
        assert [replayed(node, sentence("john", number)) for number in (1, 2, 3)] == [True, True, False]


def test_a_sound_before_the_speech_may_be_the_same_every_time(path):
    guard, prompt = started(path), sentence("rms")
    grant(guard, "john", np.concatenate([prompt, pause(0.5), sentence("john", 1)]))
    again = np.concatenate([prompt, pause(0.5), sentence("john", 2)])
    assert replayed(guard, again)
    assert not replayed(guard, again, start_s=len(prompt) / SAMPLE_RATE + 0.5)


def test_removal_erases_that_person_alone(path):
    guard = started(path)
    grant(guard, "cori")
    grant(guard, "john")
    trace = fingerprint(sentence("cori")).tobytes()
    assert trace in path.read_bytes()
    guard.enroll({"john": ()})
    assert trace not in path.read_bytes()
    assert b"cori" not in path.read_bytes()
    guard.enroll(HOUSEHOLD)
    assert [replayed(guard, sentence(name)) for name in HOUSEHOLD] == [False, True]


def test_a_name_that_changed_hands_while_the_node_was_off_starts_afresh(path):
    first, second, third = (fingerprint(sentence("lj", number)) for number in (1, 2, 3))
    guard = started(path, {"cori": (third,)})
    grant(guard, "cori")
    guard.enroll({"cori": (first,)})
    assert replayed(started(path, {"cori": (first, second)}), sentence("cori"))
    assert not replayed(started(path, {"cori": (third,)}), sentence("cori"))


def test_the_oldest_attempts_go_first(path, monkeypatch):
    monkeypatch.setattr(store, "MOST_ATTEMPTS", 2)
    monkeypatch.setattr(replay, "MOST_ATTEMPTS", 2)
    guard = started(path)
    for number in (1, 2, 3):
        grant(guard, "john", sentence("john", number))
    for node in (guard, started(path)):
        assert [replayed(node, sentence("john", number)) for number in (1, 2, 3)] == [False, True, True]


def test_a_damaged_file_stops_grants_until_it_is_deleted(path, caplog):
    grant(started(path), "cori")
    path.write_bytes(b"\xff" * 100 + path.read_bytes()[100:])
    guard = started(path)
    assert not guard.ready()
    assert "delete it" in caplog.text
    path.unlink()
    assert guard.ready()


def test_a_grant_that_cannot_be_written_is_kept_and_written_later(path):
    guard = started(path)
    other = sqlite3.connect(path)
    other.execute("BEGIN EXCLUSIVE")
    grant(guard, "cori")
    assert not guard.ready()
    assert replayed(guard, sentence("cori"))
    other.close()
    assert guard.ready()
    assert replayed(started(path), sentence("cori"))


def test_nothing_is_ready_before_the_household_is_known(path):
    assert not ReplayGuard(path).ready()


@settings(deadline=None, derandomize=True, max_examples=40)
@given(st.lists(st.binary(max_size=200), max_size=4))
def test_the_coarse_pass_is_a_correlation_for_any_bytes(blobs):
    window = np.random.default_rng(0).integers(-1, 2, (BINS, 64)).astype(np.int8)
    stored = [np.frombuffer(blob, np.uint8) for blob in blobs]
    expected = []
    for pairs in stored:
        sums = np.zeros(64 + 128 * len(pairs))
        for time, f in zip(pairs[::2].cumsum(dtype=int) // 2, pairs[1::2], strict=False):
            sums[time : time + 64] += window[f]
        expected.append(sums.max())
    index = matching.Index(stored)
    assert matching._coarse_scores(index._pairs, index._edges, np.pad(window, ((0, 0), (64, 64)))).tolist() == expected
    surface = window.repeat(2, axis=1).astype(np.float32)
    assert matching.excess(surface, 0, 128, index.candidates(surface)) < 0


def test_the_same_words_a_little_faster_are_new(path):
    guard = started(path)
    grant(guard, "john")
    assert not replayed(guard, soxr.resample(sentence("john"), 1.05 * SAMPLE_RATE, SAMPLE_RATE))


@needs_corpus
def test_real_people_may_say_their_enrollment_words_again(path):
    people = sorted((VOICES / "commands" / "enroll").iterdir())[1::2]
    guard = started(path, {p.name: tuple(fingerprint(read_audio(f)) for f in audio_files(p)) for p in people})
    visits = [read_audio(f) for p in people for f in audio_files(VOICES / "commands" / "visits" / p.name)]
    assert len(visits) > 50
    assert sum(replayed(guard, visit) for visit in visits) <= 1
