import kaldi_native_fbank as kaldi
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_vp.features.detector import LOOKAHEAD_FRAMES
from edge_vp.features.frontend import Frames, FrameStream
from edge_vp.features.spectrum import SpectrumSettings, mel_power
from edge_vp.training.background import shipped_background
from tests.support.speech import sentence

PROFILES = pytest.mark.parametrize("profile", ["default", "paper"])


def hiss(seconds, level_db):
    return np.random.default_rng(0).standard_normal(int(16000 * seconds), np.float32) * 10 ** (level_db / 20)


def by_kaldi(computer, options, settings, samples):
    frame = options.frame_opts
    frame.dither, frame.preemph_coeff, frame.window_type = 0, settings.pre_emphasis, settings.window
    frame.frame_length_ms, frame.frame_shift_ms = settings.window_ms, settings.hop_ms
    options.mel_opts.num_bins, options.mel_opts.high_freq = settings.bands, -400
    stream = computer(options)
    stream.accept_waveform(16000, samples)
    return np.array([stream.get_frame(i) for i in range(stream.num_frames_ready)])


def test_filter_banks_are_kaldis():
    samples = sentence("john")[:32000] + hiss(2, -40) + 0.1
    ours = np.log(mel_power(samples, SpectrumSettings()))
    theirs = by_kaldi(kaldi.OnlineFbank, kaldi.FbankOptions(), SpectrumSettings(), samples)
    np.testing.assert_allclose(ours, theirs[: len(ours)], atol=0.02)


def test_mfccs_are_kaldis():
    front_end, samples = shipped_background("paper").front_end, sentence("lj")[:32000] + hiss(2, -50)
    options = kaldi.MfccOptions()
    options.num_ceps, options.cepstral_lifter = 12, 0
    ours = front_end.frames(samples).cepstra[LOOKAHEAD_FRAMES:]
    theirs = by_kaldi(kaldi.OnlineMfcc, options, front_end.spectrum, samples)
    np.testing.assert_allclose(ours, theirs[: len(ours), 1:], atol=5e-3)


@PROFILES
@given(st.lists(st.integers(0, 24000), max_size=30))
def test_block_size_changes_nothing(profile, cuts):
    front_end, samples = shipped_background(profile).front_end, sentence("cori")[:24000]
    stream = FrameStream(front_end)
    pieced = Frames.join(stream.push(block) for block in np.split(samples, sorted(cuts)))
    for found, expected in zip(pieced, front_end.frames(samples), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)


@PROFILES
@pytest.mark.parametrize("noise_db", [-70, -45])
def test_speech_is_found_above_any_steady_floor(profile, noise_db):
    front_end, samples = shipped_background(profile).front_end, hiss(9, noise_db)
    samples[48000:96000] += sentence("lj")[:48000]
    speech = front_end.frames(samples).speech
    seconds = (np.arange(len(speech)) - LOOKAHEAD_FRAMES) * front_end.hop_s
    assert speech[(seconds > 3.2) & (seconds < 6)].mean() > 0.65
    assert not speech[(seconds < 2.9) | (seconds > 6.3)].any()


@PROFILES
def test_a_fan_that_starts_stops_counting_as_speech(profile):
    speech = shipped_background(profile).front_end.frames(np.concatenate((hiss(2, -70), hiss(10, -30)))).speech
    assert not speech[len(speech) * 2 // 3 :].any()


def test_gain_and_offset_do_not_move_the_cepstra():
    front_end, samples = shipped_background("default").front_end, sentence("john")[:32000] + hiss(2, -50)
    loud, quiet = front_end.frames(samples), front_end.frames(samples / 8 + 0.02)
    np.testing.assert_allclose(quiet.cepstra[loud.speech], loud.cepstra[loud.speech], atol=0.02)
