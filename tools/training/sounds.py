"""Synthetic sounds that are not speech: hum, tones, sweeps, clicks, clipped noise and music."""

from collections.abc import Callable

import numpy as np

from edge_vp.audio import SAMPLE_RATE
from edge_vp.training.augmentation import coloured_noise


def _harmonics(rng: np.random.Generator, hz: np.ndarray, timbre: np.ndarray) -> np.ndarray:
    phase = 2 * np.pi * np.cumsum(hz) / SAMPLE_RATE
    audible = timbre[: max(1, int(7800 / hz.max()))]
    return np.sum([gain * np.sin((k * phase + rng.uniform(0, 7)).astype("f4")) for k, gain in enumerate(audible, 1)], 0)


def _timbre(rng: np.random.Generator) -> np.ndarray:
    order = np.arange(1, rng.integers(2, 30))
    return order ** -rng.uniform(0.5, 2) * rng.lognormal(0, 0.7, len(order))


def hum(rng: np.random.Generator, count: int) -> np.ndarray:
    return _harmonics(rng, np.full(count, rng.choice([50, 60, 100, 120, rng.uniform(80, 300)])), _timbre(rng))


def tone(rng: np.random.Generator, count: int) -> np.ndarray:
    t = np.arange(count) / SAMPLE_RATE
    beeping = np.sin(2 * np.pi * rng.uniform(0.5, 6) * t) > rng.choice([-2, 0])
    return beeping * sum(np.sin(2 * np.pi * 100 * 50 ** rng.random() * t) for _ in range(rng.integers(1, 3)))


def siren(rng: np.random.Generator, count: int) -> np.ndarray:
    swing = rng.uniform(0.1, 0.8) * np.sin(2 * np.pi * rng.uniform(0.1, 4) * np.arange(count) / SAMPLE_RATE)
    return _harmonics(rng, rng.uniform(150, 1500) * np.exp(swing), _timbre(rng))


def knocks(rng: np.random.Generator, count: int) -> np.ndarray:
    since = np.arange(count) % rng.integers(2000, 12000)
    return coloured_noise(rng, count) * np.exp(-since / rng.uniform(30, 1500))


def clipped_noise(rng: np.random.Generator, count: int) -> np.ndarray:
    noise = coloured_noise(rng, count)
    return np.clip(noise / noise.std() * rng.uniform(1, 20), -1, 1)


def music(rng: np.random.Generator, count: int) -> np.ndarray:
    beat = int(rng.uniform(0.12, 0.5) * SAMPLE_RATE)
    mix = np.zeros(count + 4 * beat)
    for _ in range(rng.integers(1, 4)):
        timbre, root, decay, vibrato = _timbre(rng), 70 * 7 ** rng.random(), rng.uniform(0, 9), rng.uniform(0, 0.02)
        start = 0
        while start < count:
            t = np.arange(beat * rng.integers(1, 4)) / SAMPLE_RATE
            hz = root * 2 ** (rng.choice([0, 2, 4, 5, 7, 9, 11, 12]) / 12) * (1 + vibrato * np.sin(35 * t))
            envelope = np.minimum(1, np.minimum(t, t[::-1]) / 0.02) * np.exp(-decay * t)
            mix[start : start + len(t)] += _harmonics(rng, hz, timbre) * envelope * (rng.random() < 0.9)
            start += len(t)
    drums = knocks(rng, count)
    return mix[:count] + drums * mix.std() / drums.std() * rng.choice([0, 0.5])


KINDS: tuple[Callable[[np.random.Generator, int], np.ndarray], ...] = (hum, tone, siren, knocks, clipped_noise, music)


def synthetic_sound(rng: np.random.Generator, count: int) -> np.ndarray:
    sound = (music if rng.random() < 0.5 else KINDS[rng.integers(len(KINDS))])(rng, count)
    return (sound / (np.abs(sound).max() + 1e-9) / 2).astype(np.float32)
