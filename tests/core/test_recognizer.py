import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_vp import EdgeVpError, Recognizer
from edge_vp.errors import AudioError, ConfigError
from edge_vp.recognition import budget
from edge_vp.recognition.shortlist import Effort
from tests.support.speech import MEMBERS, STRANGERS, pause, sentence, visit
from tools.training import sounds


def talk(voice):
    """Three sentences with no pause long enough to end a stretch."""
    return np.concatenate([np.trim_zeros(sentence(voice, n) * (abs(sentence(voice, n)) > 1e-3)) for n in (1, 2, 3)])


def events(recognizer, samples, cuts=None):
    stream = recognizer.stream()
    blocks = np.split(samples, range(640, len(samples), 640) if cuts is None else cuts)
    return [result for block in blocks for result in stream.push(block)] + stream.flush()


@pytest.mark.parametrize("voice", MEMBERS + STRANGERS)
def test_members_are_named_and_strangers_are_not(recognizer, voice):
    result = recognizer.identify(sentence(voice), 16000)
    assert (result.speaker, result.reason) == ((voice, "match") if voice in MEMBERS else (None, "no_match"))


@pytest.mark.parametrize(
    ("alter", "rate"),
    [
        (lambda x: (x * 32767).astype(np.int16), 16000),
        (lambda x: x.astype(np.float64) / 8 + 0.05, 16000),
        (lambda x: np.stack([0 * x, x], axis=1), 16000),
        (lambda x: soxr.resample(x, 16000, 44100), 44100),
        (lambda x: x.tolist(), 16000),
    ],
)
def test_the_form_of_the_samples_does_not_matter(recognizer, alter, rate):
    plain, altered = recognizer.identify(sentence("lj"), 16000), recognizer.identify(alter(sentence("lj")), rate)
    assert altered.speaker == "lj"
    assert altered.score == pytest.approx(plain.score, rel=0.07)


@pytest.mark.parametrize(
    ("samples", "rate", "cause"),
    [
        (np.array([0, np.nan]), 16000, "NaN"),
        (np.zeros((2, 16000)), 16000, "shape"),
        (np.zeros(9), 100, "sample rate"),
        ("hello.wav", 16000, "numbers"),
    ],
)
def test_unusable_samples_are_refused(recognizer, samples, rate, cause):
    with pytest.raises(AudioError, match=cause):
        recognizer.identify(samples, rate)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda x: x[:0], "no_speech"),
        (lambda x: 0 * x, "no_speech"),
        (lambda x: x[8000:20000], "too_short"),
        (lambda x: np.clip(60 * x, -1, 1), "clipped"),
        (lambda x: x + np.random.default_rng(0).normal(size=len(x)) * x.std(), "too_noisy"),
    ],
)
def test_poor_speech_is_unknown_with_its_reason(recognizer, spoil, reason):
    result = recognizer.identify(spoil(sentence("lj")), 16000)
    assert (result.speaker, result.reason) == (None, reason)


@pytest.mark.parametrize("voice", MEMBERS + STRANGERS)
def test_telephone_band_is_recognised(recognizer, voice):
    result = recognizer.identify(soxr.resample(sentence(voice), 16000, 8000), 8000)
    assert (result.speaker, result.reason) == ((voice, "match") if voice in MEMBERS else (None, "no_match"))


def test_the_candidate_is_given_even_when_nobody_is_named(recognizer):
    member, short, stranger, silence = (
        recognizer.identify(x, 16000) for x in (sentence("lj"), sentence("lj")[8000:20000], sentence("rms"), pause(2))
    )
    assert (member.candidate, short.candidate, short.speaker) == ("lj", "lj", None)
    assert member.probability > 0.99 > 0.7 > stranger.probability
    assert stranger.candidate in MEMBERS
    assert (silence.candidate, silence.probability) == (None, None)


def test_members_who_take_short_turns_are_each_named(recognizer):
    order = ["lj", "john", "cori", "john", "lj", "cori"]
    turns = [np.concatenate((talk(voice)[16000 * n :][:32000], pause(0.4))) for n, voice in enumerate(order)]
    found = [result for result in events(recognizer, np.concatenate(turns)) if result.speaker]
    assert [result.speaker for result in found] == [order[int((result.end_s - 0.01) / 2.4)] for result in found]
    assert len(found) >= 4


@pytest.mark.parametrize(("voice", "named"), [("john", "john"), ("awb", None)])
def test_a_television_does_not_hold_a_decision_open(recognizer, voice, named):
    samples = np.resize(talk("rms"), 12 * 16000) / talk("rms").std() * sentence(voice).std() / 8
    samples[: len(sentence(voice))] += sentence(voice)
    result = recognizer.verification().push(samples[: len(sentence(voice)) + 32000])
    assert result.speaker == named


def test_verification_waits_past_a_greeting(recognizer):
    check = recognizer.verification("lj")
    assert check.push(np.concatenate((sentence("lj", 1)[8000:19000], pause(2)))) is None
    assert check.push(visit("lj")).speaker == "lj"


@pytest.mark.parametrize("kind", sounds.KINDS)
def test_sounds_that_are_not_speech_give_no_events(recognizer, kind):
    rng = np.random.default_rng(1234)
    clips = [kind(rng, 64000) for _ in range(5)]
    assert events(recognizer, np.concatenate([0.3 * clip / abs(clip).max() for clip in clips])) == []


def test_one_event_a_stretch_and_early_when_sure(recognizer):
    order = ["cori", "awb", "john", "john"]
    found = events(recognizer, np.concatenate([visit(voice) for voice in order]))
    assert [result.speaker for result in found] == ["cori", None, "john", "john"]
    assert found[0].end_s < len(sentence("cori")) / 16000 - 1


def test_long_talk_gives_one_event_and_a_change_of_speaker_another(recognizer):
    found = events(recognizer, np.concatenate([talk(voice) for voice in ("lj", "lj", "john", "awb", "awb", "cori")]))
    assert [result.speaker for result in found] == ["lj", "john", None, "cori"]


def test_a_stranger_who_never_stops_is_still_reported(recognizer):
    found = recognizer.stream().push(np.tile(talk("rms"), 4))
    assert [(result.speaker, result.end_s < 14) for result in found] == [(None, True)]


@settings(max_examples=10)
@given(st.lists(st.integers(0, 200_000), max_size=40))
def test_events_do_not_depend_on_block_size(recognizer, cuts):
    samples = np.concatenate((visit("awb"), sentence("lj"), sentence("john"), pause(0.9), sentence("cori")))
    found, expected = events(recognizer, samples, sorted(cuts)), events(recognizer, samples, [])
    assert [(r.speaker, r.speech_ms, r.end_s) for r in found] == [(r.speaker, r.speech_ms, r.end_s) for r in expected]
    assert [r.score for r in found] == pytest.approx([r.score for r in expected], abs=1e-2)


@pytest.mark.parametrize(
    ("voice", "claim", "named"), [("lj", "lj", "lj"), ("lj", None, "lj"), ("lj", "cori", None), ("awb", "john", None)]
)
def test_verification_tests_the_claim(recognizer, voice, claim, named):
    check = recognizer.verification(claim)
    assert check.push(pause(3)) is None
    result = check.push(visit(voice))
    assert result.speaker == named
    assert check.finish() is check.push(visit("cori")) is result


def test_verification_is_stricter_than_events(recognizer):
    assert recognizer.verification().finish().threshold > recognizer.identify(pause(1), 16000).threshold + 0.5
    with pytest.raises(EdgeVpError, match="not enrolled"):
        recognizer.verification("nobody")


@pytest.mark.parametrize("voice", MEMBERS + STRANGERS)
def test_less_effort_changes_no_score_and_no_threshold(home, recognizer, voice):
    hurried = Recognizer.load(home)
    hurried.scorer.effort = Effort(people=1, leaves=1)
    little, full = hurried.identify(sentence(voice), 16000), recognizer.identify(sentence(voice), 16000)
    assert len(little.scores) == 1
    assert little.scores == pytest.approx({name: full.scores[name] for name in little.scores}, abs=1e-4)
    assert (little.speaker, little.threshold) == (full.speaker, full.threshold)


def test_a_budget_is_met_or_refused_with_the_remedy(home):
    recognizer = Recognizer.load(home)
    assert recognizer.fit_budget(1e6).people == 3
    with pytest.raises(ConfigError, match="raise latency_budget_ms"):
        recognizer.fit_budget(1e-6)


def test_a_shared_core_fits_the_budget_if_steps_are_quick_after_a_rest(home, monkeypatch):
    class Clock:
        now = step_s = 0.0

        def sleep(self, seconds):
            self.step_s = 0.002 if seconds else 0.04

        def perf_counter(self):
            self.now += self.step_s
            return self.now

    monkeypatch.setattr(budget, "time", Clock())
    effort = Recognizer.load(home).fit_budget(50)
    assert (effort.people, effort.worst_ms) == (3, pytest.approx(2))


@pytest.mark.parametrize("block", [37, 512, 1600, 9000])
def test_holding_audio_delays_no_result_and_slack_is_never_overstated(recognizer, block):
    samples = np.concatenate((pause(2), visit("awb"), sentence("lj")[8000:19000], pause(1), talk("john"), pause(1)))
    holding, eager, buffer = recognizer.stream(), recognizer.stream(), np.empty(block, np.float32)
    found = []
    for part in np.resize(samples, (len(samples) // block, block)):
        slack_s, buffer[:] = holding.slack_s, part
        held, prompt = holding.push(buffer), eager.push(part)
        assert eager.level_db < 0  # asking works through all that is held
        assert [(r.speaker, r.end_s) for r in held] == [(r.speaker, r.end_s) for r in prompt]
        assert not held or slack_s <= block / 16000
        found += held
    assert [result.speaker for result in found][::2] == [None, "john"]
    assert (holding.level_db, holding.speaking) == (eager.level_db, eager.speaking)


def test_finishing_a_verification_counts_all_that_was_pushed(recognizer):
    samples, check = sentence("lj")[8000:22400], recognizer.verification()
    for block in np.split(samples, 90):
        assert check.push(block) is None
    assert check.finish().speech_ms == recognizer.identify(samples, 16000).speech_ms > 0
