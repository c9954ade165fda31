"""Samples to mel band powers. With the default settings these are Kaldi's filter banks, which speaker networks take."""

from functools import cache
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from edge_vp.audio import SAMPLE_RATE
from edge_vp.models.dense import Dense, product
from edge_vp.simd import kernel, log

FFT_SIZE = 512
LOWEST_HZ, HIGHEST_HZ = 20, 7600
SILENT_POWER = 1e-12
_KNEE_HZ = 700


class SpectrumSettings(msgspec.Struct, frozen=True):
    window_ms: int = 25
    hop_ms: int = 10
    window: Literal["povey", "hamming"] = "povey"
    pre_emphasis: float = 0.97
    bands: int = 80


class Spectra(NamedTuple):
    mel: np.ndarray
    """(frames, bands) power."""
    level_db: np.ndarray
    """(frames,) dB below full scale."""
    clipped: np.ndarray
    """(frames,) whether the waveform sits flat at its peak."""


def mel_edges(bands: int) -> np.ndarray:
    """The corners of the band triangles, in Hz. The scale is linear below the knee and logarithmic above it."""
    return _KNEE_HZ * np.expm1(np.linspace(np.log1p(LOWEST_HZ / _KNEE_HZ), np.log1p(HIGHEST_HZ / _KNEE_HZ), bands + 2))


def band_centres(bands: int) -> np.ndarray:
    return mel_edges(bands)[1:-1]


def triangles(hz: np.ndarray, bands: int) -> np.ndarray:
    """(frequencies, bands) weights."""
    at, edges = np.log1p(hz / _KNEE_HZ)[:, None], np.log1p(mel_edges(bands) / _KNEE_HZ)
    return np.maximum(0, 1 - np.abs(at - edges[1:-1]) / (edges[1] - edges[0]))


def de_emphasis(settings: SpectrumSettings) -> np.ndarray:
    """(bands,) weights under which band powers add up to the power before pre-emphasis."""
    angle = 2 * np.pi * band_centres(settings.bands) / SAMPLE_RATE
    return (1 / np.abs(1 - settings.pre_emphasis * np.exp(-1j * angle)) ** 2).astype(np.float32)


@cache
def _tables(settings: SpectrumSettings) -> tuple[np.ndarray, Dense]:
    size = settings.window_ms * SAMPLE_RATE // 1000
    window = np.hamming(size) if settings.window == "hamming" else np.hanning(size) ** 0.85
    bins = np.arange(FFT_SIZE // 2) * SAMPLE_RATE / FFT_SIZE
    return window.astype(np.float32), Dense.linear(FFT_SIZE * triangles(bins, settings.bands))


class SpectrumStream:
    """Gives frames two at a time, because the encoder takes them in pairs."""

    def __init__(self, settings: SpectrumSettings) -> None:
        self._settings = settings
        self._window, self._filters = _tables(settings)
        self._hop = settings.hop_ms * SAMPLE_RATE // 1000
        self._pending = np.empty(0, np.float32)

    def push(self, samples: np.ndarray) -> Spectra:
        samples = np.concatenate((self._pending, samples), dtype=np.float32)
        count = max(0, (len(samples) - len(self._window)) // self._hop + 1) // 2 * 2
        self._pending = samples[count * self._hop :]
        frames, level_db, clipped = _cut(samples, count, self._hop, self._window, self._settings.pre_emphasis)
        # Only a scaled transform stays in float32. The filters undo the scale.
        mel = _band_powers(np.fft.rfft(frames, norm="ortho").view(np.float32), self._filters)
        return Spectra(mel[:, : self._settings.bands], level_db, clipped)


def mel_power(samples: np.ndarray, settings: SpectrumSettings) -> np.ndarray:
    """(frames, bands) for a whole recording."""
    return SpectrumStream(settings).push(samples).mel


@kernel()
def _cut(
    samples: np.ndarray, count: int, hop: int, window: np.ndarray, pre_emphasis: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    size = len(window)
    frames = np.empty((count, FFT_SIZE), np.float32)
    level_db = np.empty(count, np.float32)
    clipped = np.empty(count, np.bool_)
    emphasis = np.float32(pre_emphasis)
    for t in range(count):
        x, frame = samples[t * hop : t * hop + size], frames[t]
        total = np.float32(0)
        # Magnitudes order like their bit patterns, and an integer maximum vectorises where a float one does not.
        bits, top = x.view(np.int32), np.int32(0)
        for i in range(size):
            total += x[i]
            top = max(top, np.int32(bits[i] & 0x7FFFFFFF))
        mean, near_peak = total / np.float32(size), np.int32(top).view(np.float32) * np.float32(0.995)
        power, flat = np.float32(0), np.int32(0)
        for i in range(size):
            power += (x[i] - mean) * (x[i] - mean)
            flat = np.int32(flat + (abs(x[i]) > near_peak))
        offset = mean * (np.float32(1) - emphasis)
        frame[0] = (x[0] - emphasis * x[0] - offset) * window[0]
        for i in range(size - 1):
            frame[i + 1] = (x[i + 1] - emphasis * x[i] - offset) * window[i + 1]
        frame[size:] = 0
        level_db[t] = 10 / np.log(10) * log(power / size + SILENT_POWER)
        clipped[t] = flat > size // 12 and power > 0.1 * size * near_peak * near_peak
    return frames, level_db, clipped


@kernel()
def _band_powers(parts: np.ndarray, filters: Dense) -> np.ndarray:
    power = np.empty((len(parts), FFT_SIZE // 2), np.float32)
    for t in range(len(parts)):
        for i in range(FFT_SIZE // 2):
            power[t, i] = parts[t, 2 * i] * parts[t, 2 * i] + parts[t, 2 * i + 1] * parts[t, 2 * i + 1]
    return product(filters, power)
