"""Simulated rooms, microphones and noise."""

from collections.abc import Sequence

import numpy as np
import soxr
from scipy import fft

from edge_vp.audio import SAMPLE_RATE

_RESPONSE_SAMPLES = 8192
_LEAD_SAMPLES = 64  # room for an equaliser's pre-echo
_FFT_SAMPLES = 32768


def at_speed(samples: np.ndarray, speed: float) -> np.ndarray:
    """Played faster or slower, which moves pitch and formants enough to pass for another person."""
    return samples if speed == 1 else soxr.resample(samples, SAMPLE_RATE * speed, SAMPLE_RATE)


def equaliser_db(rng: np.random.Generator, hz: np.ndarray, spread_db: float) -> np.ndarray:
    """A random smooth frequency response."""
    order = np.arange(1, 9)
    position = np.log1p(hz / 700) / np.log1p(8000 / 700)
    return np.cos(np.pi * position[:, None] * order) @ (rng.normal(size=8) * spread_db / np.sqrt(order))


def reverberation(rng: np.random.Generator, seconds: float, direct_db: float, *, walls: bool = False) -> np.ndarray:
    """A direct path, sparse early echoes and a dense tail that falls 60 dB in `seconds`.

    `walls` beside the microphone comb the spectrum, in the same way for everyone who speaks there.
    """
    t = np.arange(_RESPONSE_SAMPLES - _LEAD_SAMPLES) / SAMPLE_RATE
    density = np.minimum(1, (t / 0.04) ** 2 + 0.02)
    tail = rng.normal(size=len(t)) * (rng.random(len(t)) < density) / np.sqrt(density) * 10 ** (-3 * t / seconds)
    tail[:16] = 0
    tail *= 10 ** (-direct_db / 20) / np.linalg.norm(tail)
    tail[0] = 1
    for _ in range(rng.integers(3) if walls else 0):
        delay = int(4 * 30 ** rng.random())
        tail[delay:] += rng.uniform(0.15, 0.7) * tail[:-delay]
    return np.concatenate((np.zeros(_LEAD_SAMPLES), tail / np.linalg.norm(tail[:800]))).astype(np.float32)


def random_reverberation(rng: np.random.Generator, *, walls: bool = False) -> np.ndarray:
    return reverberation(rng, rng.uniform(0.15, 0.7), rng.uniform(-7, 9), walls=walls)


def convolve(samples: np.ndarray, response: np.ndarray, gain_db: np.ndarray | None = None) -> np.ndarray:
    """Samples through a room, then through an equaliser given at evenly spaced frequencies."""
    transfer = fft.rfft(response, _FFT_SAMPLES)
    if gain_db is not None:
        transfer *= _spread(10 ** (gain_db / 20), len(transfer))
    step = _FFT_SAMPLES - _RESPONSE_SAMPLES
    pieces = np.pad(samples, (0, step - len(samples) % step + step)).reshape(-1, step)
    pieces = fft.irfft(fft.rfft(pieces, _FFT_SAMPLES) * transfer)
    pieces[1:, :_RESPONSE_SAMPLES] += pieces[:-1, step:]
    return pieces[:, :step].ravel()[_LEAD_SAMPLES : _LEAD_SAMPLES + len(samples)]


def coloured_noise(rng: np.random.Generator, count: int) -> np.ndarray:
    hz = np.linspace(0, 8000, 257)
    shape = (hz + 50) ** -rng.uniform(0, 1) * 10 ** (equaliser_db(rng, hz, 4) / 20)
    white = fft.rfft(rng.standard_normal(4 * _FFT_SAMPLES, dtype=np.float32))
    return np.resize(fft.irfft(white * _spread(shape, len(white))), count)


def some_noise(
    rng: np.random.Generator, count: int, recordings: Sequence[np.ndarray], *, walls: bool = False
) -> np.ndarray:
    """Noise of unit power: mostly from the recordings, if there are any."""
    noise = coloured_noise(rng, count)
    noise /= noise.std()
    if recordings and rng.random() < 0.65:
        recording = at_speed(recordings[int(rng.integers(len(recordings)))], rng.uniform(0.8, 1.25))
        recording = convolve(recording, random_reverberation(rng, walls=walls))
        noise = 0.02 * noise + np.resize(np.roll(recording, rng.integers(len(recording))), count) / recording.std()
    return noise


def corrupt(rng: np.random.Generator, samples: np.ndarray, noises: Sequence[np.ndarray] = ()) -> np.ndarray:
    """Speech through a random room and microphone, with noise."""
    response = random_reverberation(rng, walls=True) if rng.random() < 0.8 else reverberation(rng, 0.1, 30)
    heard = convolve(samples, response, equaliser_db(rng, np.linspace(0, 8000, 257), rng.uniform(0.5, 3.5)))
    return heard + some_noise(rng, len(heard), noises, walls=True) * np.float32(
        heard.std() * 10 ** (-rng.uniform(8, 30) / 20)
    )


def _spread(values: np.ndarray, count: int) -> np.ndarray:
    return np.interp(np.linspace(0, 1, count), np.linspace(0, 1, len(values)), values).astype(np.float32)


def measured_reverberation(response: np.ndarray, direct_db: float = 0) -> np.ndarray:
    """A measured response, cut and aligned as `convolve` takes it. `direct_db` brings the talker closer."""
    first = int(np.argmax(np.abs(response) > 0.4 * np.abs(response).max()))
    cut = np.pad(response, (_LEAD_SAMPLES, _RESPONSE_SAMPLES))[first : first + _RESPONSE_SAMPLES]
    cut[_LEAD_SAMPLES + 40 :] *= 10 ** (-direct_db / 20)
    return (cut / np.linalg.norm(cut)).astype(np.float32)


def microphone_db(rng: np.random.Generator, hz: np.ndarray) -> np.ndarray:
    """A random microphone's response: smooth colour, and at times resonances or the limits of a telephone."""
    gain_db = equaliser_db(rng, hz, rng.uniform(0, 3.5))
    octaves = np.log2(hz + 1)
    for _ in range(rng.choice([0, 0, 1, 2])):
        gain_db += rng.uniform(-10, 10) * np.exp(-(((octaves - rng.uniform(8, 12.6)) / rng.uniform(0.15, 0.6)) ** 2))
    telephone = rng.random() < 0.1
    if rng.random() < (0.6 if telephone else 0.2):
        gain_db -= 10 * np.log10(1 + (rng.uniform(80, 400) / (hz + 1)) ** rng.choice([4, 8]))
    if telephone or rng.random() < 0.15:
        edge = rng.uniform(3300, 4000) if telephone else rng.uniform(4000, 7400)
        gain_db -= np.minimum(10 * np.log10(1 + (hz / edge) ** (80 if telephone else rng.choice([6, 80]))), 70)
    return gain_db


def over_the_telephone(rng: np.random.Generator, samples: np.ndarray) -> np.ndarray:
    """Speech as a doorbell or an intercom passes it on."""
    hz = np.linspace(1, 8000, 257)
    gain_db = -10 * np.log10((1 + (rng.uniform(60, 300) / hz) ** 4) * (1 + (hz / rng.uniform(3400, 3800)) ** 80))
    return convolve(samples, reverberation(rng, 0.3, rng.uniform(3, 25)), gain_db)
