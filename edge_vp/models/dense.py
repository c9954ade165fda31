"""The matrix product that every layer of recognition runs on.

Unlike BLAS it starts no threads, and a row's result does not depend on how many rows come with it.
"""

from typing import NamedTuple, Self

import numpy as np

from edge_vp.kernel import kernel
from edge_vp.simd import LANES, aligned_empty, fma, indices, load, splat, store


def padded(array: np.ndarray, value: float = 0) -> np.ndarray:
    """The array with its last axis filled up to whole vectors."""
    widths = [(0, 0)] * (array.ndim - 1) + [(0, -array.shape[-1] % LANES)]
    return np.ascontiguousarray(np.pad(array, widths, constant_values=value))


def spans_of(used: np.ndarray) -> np.ndarray:
    """(rows, 2) where each row's true entries start and end."""
    return np.stack([used.argmax(1), used.shape[1] - used[:, ::-1].argmax(1)], axis=1)


class Dense(NamedTuple):
    """y[t] = bias + sum over k of x[t + taps[k]] @ weights[k], with y padded to whole vectors."""

    panels: np.ndarray
    """(panels, taps * inputs, LANES) the weights of LANES outputs each."""
    bias: np.ndarray
    taps: np.ndarray
    spans: np.ndarray
    """(panels, 2) the inputs that each panel uses, since filter banks are mostly zeros."""
    context: int

    @classmethod
    def of(cls, weights: np.ndarray, bias: np.ndarray, taps: tuple[int, ...] = (0,), *, pad: float = 0) -> Self:
        """weights: (taps * inputs, outputs); bias: (outputs,)."""
        columns, inputs = padded(weights.astype(np.float32)), len(weights) // len(taps)
        panels = aligned_empty(*columns.shape).reshape(-1, len(columns), LANES)
        panels[:] = columns.reshape(len(columns), -1, LANES).transpose(1, 0, 2)
        used = np.abs(panels).reshape(len(panels), len(taps), inputs, LANES).sum(axis=(1, 3)) > 0
        return cls(panels, padded(bias.astype(np.float32), pad), np.array(taps), spans_of(used), max(taps))

    @classmethod
    def linear(cls, weights: np.ndarray) -> Self:
        return cls.of(weights, np.zeros(weights.shape[1]))

    def __call__(self, x: np.ndarray, panels: np.ndarray | None = None) -> np.ndarray:
        """x: (rows + context, inputs or more). Returns (rows, padded outputs), or only these `panels`."""
        x = np.ascontiguousarray(x, np.float32)
        return product(self, x) if panels is None else _multiply(self, x, panels)


@kernel()
def product(dense: Dense, x: np.ndarray) -> np.ndarray:
    """Calling the layer, for other kernels."""
    return _multiply(dense, x, indices(len(dense.panels)))


@kernel()
def _multiply(dense: Dense, x: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    panels, bias, taps, spans, context = dense
    rows, width = max(len(x) - context, 0), len(chosen) * LANES
    out = np.empty((rows, width), np.float32)
    inputs = panels.shape[1] // len(taps)
    if x.shape[1] < inputs:
        raise ValueError("a layer was given too few columns")
    for place, panel in enumerate(chosen):
        column = place * LANES
        for r0 in range(0, rows, 6):
            # Past the end the last row is repeated, so one loop serves any number of rows.
            r1, r2, r3 = min(r0 + 1, rows - 1), min(r0 + 2, rows - 1), min(r0 + 3, rows - 1)
            r4, r5 = min(r0 + 4, rows - 1), min(r0 + 5, rows - 1)
            s0 = s1 = s2 = s3 = s4 = s5 = load(bias, panel * LANES)
            for k in range(len(taps)):
                tap = taps[k]
                first = (panel * len(taps) + k) * inputs
                for i in range(np.uintp(spans[panel, 0]), np.uintp(spans[panel, 1])):
                    w = load(panels, (first + np.intp(i)) * LANES)
                    s0 = fma(splat(x[np.uintp(r0 + tap), i]), w, s0)
                    s1 = fma(splat(x[np.uintp(r1 + tap), i]), w, s1)
                    s2 = fma(splat(x[np.uintp(r2 + tap), i]), w, s2)
                    s3 = fma(splat(x[np.uintp(r3 + tap), i]), w, s3)
                    s4 = fma(splat(x[np.uintp(r4 + tap), i]), w, s4)
                    s5 = fma(splat(x[np.uintp(r5 + tap), i]), w, s5)
            store(out, r0 * width + column, s0)
            store(out, r1 * width + column, s1)
            store(out, r2 * width + column, s2)
            store(out, r3 * width + column, s3)
            store(out, r4 * width + column, s4)
            store(out, r5 * width + column, s5)
    return out
