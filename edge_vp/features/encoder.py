"""A small causal network that tells speech from other sounds and describes the voice, one step for every two frames."""

from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np

from edge_vp.features.history import History
from edge_vp.features.spectrum import SILENT_POWER
from edge_vp.models.dense import Dense
from edge_vp.simd import kernel

LOOKAHEAD_FRAMES = 6
"""An output describes the frames this far behind the newest input."""
_PEAK_DECAY = 0.985
_DEPTH = 3e-7


class Layer(msgspec.Struct, frozen=True, dict=True):
    weights: np.ndarray
    bias: np.ndarray
    taps: tuple[int, ...]

    @cached_property
    def dense(self) -> Dense:
        return Dense(self.weights, self.bias, self.taps)


class Encoder(msgspec.Struct, frozen=True):
    """Rectified convolutions in time: an entry, residual blocks, then a branch for the voice and one for the sound."""

    entry: Layer
    blocks: tuple[Layer, ...]
    voice: Layer
    sound: Layer
    verdict: Layer


class Encoded(NamedTuple):
    voice: np.ndarray
    """(steps, width) activations, the input of the voice branch."""
    speech_logit: np.ndarray
    """(steps,) log odds that someone speaks."""
    share_logit: np.ndarray
    """(steps,) log odds that a band holds more speech than noise."""


class Leveller:
    """Scales band powers by a slowly falling peak, so that nothing after it depends on gain."""

    def __init__(self) -> None:
        self._peak = np.array([SILENT_POWER], np.float32)

    def push(self, mel: np.ndarray) -> np.ndarray:
        return _level(np.ascontiguousarray(mel), self._peak)


def encoder_input(levelled: np.ndarray) -> np.ndarray:
    """(frames, bands) to (steps, 2 * bands)."""
    x = np.log(levelled + np.float32(_DEPTH))
    x += 8
    x *= 1 / 3
    return x.reshape(len(x) // 2, 2 * x.shape[1])


class EncoderStream:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        layers = (encoder.entry, *encoder.blocks, encoder.sound)
        self._history = {id(layer): History(max(layer.taps)) for layer in layers}

    def push(self, levelled: np.ndarray) -> Encoded:
        encoder = self._encoder
        hidden = self._apply(encoder.entry, encoder_input(levelled))
        for block in encoder.blocks:
            hidden = self._apply(block, hidden, residual=True)
        verdict = encoder.verdict.dense(self._apply(encoder.sound, hidden))
        return Encoded(hidden, verdict[:, 0], verdict[:, 1])

    def _apply(self, layer: Layer, x: np.ndarray, *, residual: bool = False) -> np.ndarray:
        y = layer.dense(self._history[id(layer)].extend(x))
        _rectify(y, x, residual)
        return y


@kernel()
def _rectify(y: np.ndarray, x: np.ndarray, add_x: bool) -> None:
    for t in range(len(y)):
        for i in range(y.shape[1]):
            y[t, i] = max(y[t, i], np.float32(0)) + (x[t, i] if add_x else np.float32(0))


@kernel()
def _level(mel: np.ndarray, peak: np.ndarray) -> np.ndarray:
    out = np.empty_like(mel)
    for t in range(len(mel)):
        total = np.float32(SILENT_POWER)
        for band in range(mel.shape[1]):
            total += mel[t, band]
        peak[0] = max(peak[0] * _PEAK_DECAY, total)
        scale = np.float32(1) / peak[0]
        for band in range(mel.shape[1]):
            out[t, band] = mel[t, band] * scale
    return out
