"""Matrices stored as one byte an entry. Scoring waits on memory, so a quarter of the bytes is a quarter of the time."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import msgspec
import numpy as np

from edge_vp.simd import kernel, squared_length


class Rounded(NamedTuple):
    """A vector as steps * step. In 16-bit integers a register holds twice the products."""

    steps: np.ndarray
    step: float
    squared_length: float

    @classmethod
    def of(cls, vector: np.ndarray) -> Self:
        return cls(*_round(vector))


class Quantised(msgspec.Struct, frozen=True):
    """Row r is codes[r] * scales[r]."""

    codes: np.ndarray
    scales: np.ndarray

    def __post_init__(self) -> None:
        if self.codes.ndim != 2 or self.scales.shape != self.codes.shape[:1]:
            raise ValueError("a quantised matrix has the wrong shape")

    @classmethod
    def of(cls, rows: np.ndarray) -> Self:
        scales = (np.abs(rows).max(axis=1) / 127 + 1e-30).astype(np.float32)
        return cls(np.ascontiguousarray(np.rint(rows / scales[:, None]), np.int8), scales)

    @classmethod
    def stack(cls, parts: Sequence[Self]) -> Self:
        return cls(np.concatenate([part.codes for part in parts]), np.concatenate([part.scales for part in parts]))

    def floats(self) -> np.ndarray:
        return self.codes * self.scales[:, None]

    def dot(self, vector: Rounded, rows: np.ndarray | None = None) -> np.ndarray:
        """The vector's product with the given rows, or with all."""
        if len(vector.steps) != self.codes.shape[1]:
            raise ValueError(f"expected a vector of length {self.codes.shape[1]}, got {len(vector.steps)}")
        rows = np.arange(len(self.codes)) if rows is None else rows
        return _dot(self.codes, self.scales, rows, vector.steps, vector.step)


@kernel()
def _round(vector: np.ndarray) -> tuple[np.ndarray, float, float]:
    square = squared_length(vector) + np.float32(1e-30)
    # This step keeps every entry within 16 bits and every sum of products within 32.
    step = np.float32(np.sqrt(square) * max(1 / 32000, 128 * np.sqrt(len(vector)) / 2e9))
    steps = np.empty(len(vector), np.int16)
    for i in range(len(vector)):
        steps[i] = np.int32(np.rint(vector[i] / step))
    return steps, float(step), float(square)


@kernel()
def _dot(codes: np.ndarray, scales: np.ndarray, rows: np.ndarray, steps: np.ndarray, step: float) -> np.ndarray:
    out, last = np.empty(len(rows), np.float32), len(rows) - 1
    # Four rows at a time keep more loads from memory in flight.
    for r0 in range(0, len(rows), 4):
        r1, r2, r3 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last)
        a, b, c, d = codes[rows[r0]], codes[rows[r1]], codes[rows[r2]], codes[rows[r3]]
        s0 = s1 = s2 = s3 = np.int32(0)
        for i in range(len(steps)):
            s0, s1 = np.int32(s0 + a[i] * steps[i]), np.int32(s1 + b[i] * steps[i])
            s2, s3 = np.int32(s2 + c[i] * steps[i]), np.int32(s3 + d[i] * steps[i])
        out[r0], out[r1], out[r2], out[r3] = s0, s1, s2, s3
    for r in range(len(rows)):
        out[r] *= step * scales[rows[r]]
    return out
