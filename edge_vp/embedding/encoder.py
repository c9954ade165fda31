"""The speaker encoder: causal convolutions over log mel bands and cepstra, pooled by attention into one vector."""

from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np

from edge_vp.compute.dense import Dense, multiply, product
from edge_vp.compute.kernel import kernel
from edge_vp.compute.simd import LANES, copy, exp, indices
from edge_vp.features.detector import Layer, levelled_logs
from edge_vp.features.frontend import Frames
from edge_vp.models.vectors import unit

STEP_FRAMES = 4
HEADS = 4
_CACHED_FRAMES = 24 * STEP_FRAMES


class Convolution(msgspec.Struct, frozen=True):
    """Rectified, causal in time and padded in frequency. One over time alone has a single band."""

    weights: np.ndarray
    """(taps, bands under the kernel, input channels, output channels)"""
    bias: np.ndarray
    """(output bands, output channels)"""
    taps: tuple[int, ...]
    stride: tuple[int, int] = (1, 1)
    """In time and in frequency."""
    skip: int = 0
    """The activations from this many layers back are added to the output."""


class _Plan(NamedTuple):
    dense: Dense
    bias: np.ndarray
    channels: int
    margin: int
    """The zeros on each side of a row."""
    time_stride: int
    band_stride: int
    skip: int


class Encoder(msgspec.Struct, frozen=True, dict=True):
    planes: tuple[Convolution, ...]
    """Over time and frequency. They leave one row for each STEP_FRAMES frames, to which their static cepstra join."""
    trunk: tuple[Convolution, ...]
    values: Layer
    attention: Layer
    projection: Layer
    """From the weighted means and then the weighted spreads of the values."""

    def start(self) -> "EncoderPool":
        return EncoderPool(self)

    def embedding_of(self, sums: np.ndarray) -> np.ndarray:
        """From sums of what `EncoderPool.statistics` gives, (windows, statistics), to unit vectors."""
        return unit(product(self.projection.dense, _means_and_spreads(sums)))

    @cached_property
    def _plans(self) -> tuple[tuple[_Plan, ...], tuple[_Plan, ...]]:
        return tuple(map(_plan, self.planes)), tuple(map(_plan, self.trunk))


def _row_bands(layer: Convolution) -> int:
    return len(layer.bias) * layer.stride[1] + layer.weights.shape[1] // 2 * 2


def _plan(layer: Convolution) -> _Plan:
    _, bands, inputs, outputs = layer.weights.shape
    if outputs % LANES:
        raise ValueError("a convolution's outputs must fill whole vectors")
    taps = tuple(tap * _row_bands(layer) for tap in layer.taps)
    dense = Dense.of(layer.weights.reshape(-1, outputs), np.zeros(outputs), taps)
    return _Plan(dense, layer.bias.astype(np.float32).ravel(), inputs, bands // 2 * inputs, *layer.stride, layer.skip)


def _past(layer: Convolution) -> np.ndarray:
    return np.zeros((max(layer.taps) + 1 - layer.stride[0], _row_bands(layer) * layer.weights.shape[2]), np.float32)


class EncoderPool:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._pasts = tuple(map(_past, encoder.planes)), tuple(map(_past, encoder.trunk))
        self._peak = np.zeros(1, np.float32)
        self._pending: tuple[np.ndarray, ...] = ()
        self._sums = np.zeros((1, 2 * len(encoder.values.bias) + HEADS), np.float32)

    def add(self, spoken: Frames) -> None:
        self._encode(spoken, self._sums)

    def statistics(self, spoken: Frames) -> np.ndarray:
        """In place of `add`: a row for each STEP_FRAMES frames. The sum of any rows gives their embedding."""
        waiting = len(self._pending[0]) if self._pending else 0
        rows = np.zeros(((waiting + spoken.size) // STEP_FRAMES, self._sums.shape[1]), np.float32)
        self._encode(spoken, rows)
        return rows

    def embedding(self) -> np.ndarray:
        return self._encoder.embedding_of(self._sums)[0]

    def _encode(self, spoken: Frames, sums: np.ndarray) -> None:
        mel, cepstra, encoder = spoken.mel, spoken.cepstra, self._encoder
        if self._pending:
            mel, cepstra = np.concatenate((self._pending[0], mel)), np.concatenate((self._pending[1], cepstra))
        whole = len(mel) // STEP_FRAMES * STEP_FRAMES
        self._pending = (mel[whole:], cepstra[whole:]) if whole < len(mel) else ()
        heads = encoder.values.dense, encoder.attention.dense
        _encode(mel[:whole], cepstra[:whole], self._peak, *encoder._plans, *self._pasts, *heads, sums)


@kernel()
def _encode(
    mel: np.ndarray,
    cepstra: np.ndarray,
    peak: np.ndarray,
    planes: tuple[_Plan, ...],
    trunk: tuple[_Plan, ...],
    plane_pasts: tuple[np.ndarray, ...],
    trunk_pasts: tuple[np.ndarray, ...],
    values: Dense,
    attention: Dense,
    sums: np.ndarray,
) -> None:
    """Adds each step's statistics to its row of `sums`, or to the last row if there are fewer."""
    for first in range(0, len(mel), _CACHED_FRAMES):
        x = _convolve(levelled_logs(mel[first : first + _CACHED_FRAMES], peak), planes, plane_pasts)
        joined = np.empty((len(x), trunk[0].channels), np.float32)
        static = (joined.shape[1] - x.shape[1]) // STEP_FRAMES
        for t in range(len(x)):
            copy(x[t], joined[t])
            for k in range(STEP_FRAMES):
                copy(cepstra[first + t * STEP_FRAMES + k, :static], joined[t, x.shape[1] + k * static :])
        x = _convolve(joined, trunk, trunk_pasts)
        value, logit = product(values, x), product(attention, x)
        width = value.shape[1]
        for t in range(len(x)):
            row = sums[min(first // STEP_FRAMES + t, len(sums) - 1)]
            for head in range(HEADS):
                small = exp(-abs(logit[t, head]))
                weight = (np.float32(1) if logit[t, head] > 0 else small) / (np.float32(1) + small) + np.float32(1e-3)
                row[2 * width + head] += weight
                start = head * width // HEADS
                own, firsts, seconds = value[t, start:], row[start:], row[width + start :]
                for i in range(width // HEADS):
                    rectified = max(own[i], np.float32(0))
                    firsts[i] += weight * rectified
                    seconds[i] += weight * rectified * rectified


@kernel()
def _convolve(x: np.ndarray, layers: tuple[_Plan, ...], pasts: tuple[np.ndarray, ...]) -> np.ndarray:
    """Rows are (bands, channels), flattened."""
    before = x
    for depth in range(len(layers)):
        (dense, bias, channels, margin, time_stride, band_stride, skip), past = layers[depth], pasts[depth]
        if x.shape[1] + 2 * margin != past.shape[1]:
            raise ValueError("a convolution was given the wrong number of columns")
        padded = np.zeros((len(past) + len(x), past.shape[1]), np.float32)
        copy(past.ravel(), padded.ravel())
        for t in range(len(x)):
            copy(x[t], padded[len(past) + t, margin:])
        copy(padded[len(x) :].ravel(), past.ravel())
        steps, bands = len(x) // time_stride, len(bias) // len(dense.bias)
        starts = np.empty(steps * bands, np.intp)
        for t in range(steps):
            for band in range(bands):
                starts[t * bands + band] = t * time_stride * (past.shape[1] // channels) + band * band_stride
        y = multiply(dense, padded.reshape(-1, channels), indices(len(dense.panels)), starts).reshape(steps, len(bias))
        skipped = x if skip == 1 else before
        for t in range(steps):
            for i in range(len(bias)):
                y[t, i] = max(y[t, i] + bias[i], np.float32(0))
            for i in range(len(bias) if skip else 0):
                y[t, i] += skipped[t, i]
        before, x = x, y
    return x


@kernel()
def _means_and_spreads(sums: np.ndarray) -> np.ndarray:
    width = (sums.shape[1] - HEADS) // 2
    out = np.empty((len(sums), 2 * width), np.float32)
    for row in range(len(sums)):
        for head in range(HEADS):
            scale, start = np.float32(1) / (sums[row, 2 * width + head] + np.float32(1e-9)), head * width // HEADS
            firsts, seconds, means, spreads = (
                sums[row, start:],
                sums[row, width + start :],
                out[row, start:],
                out[row, width + start :],
            )
            for i in range(width // HEADS):
                means[i] = mean = firsts[i] * scale
                spreads[i] = np.sqrt(max(seconds[i] * scale - mean * mean, np.float32(1e-4)))
    return out
