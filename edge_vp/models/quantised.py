"""Matrices stored as one byte an entry. Scoring waits on memory, so a quarter of the bytes is a quarter of the time."""

from collections.abc import Sequence
from typing import Self

import msgspec
import numpy as np

from edge_vp.simd import kernel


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

    def dot(self, vector: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """The vector's product with the given rows, or with all."""
        if vector.shape != self.codes.shape[1:]:
            raise ValueError(f"expected a vector of shape {self.codes.shape[1:]}, got {vector.shape}")
        rows = np.arange(len(self.codes)) if rows is None else rows
        return _dot(self.codes, self.scales, rows, vector)


@kernel()
def _dot(codes: np.ndarray, scales: np.ndarray, rows: np.ndarray, vector: np.ndarray) -> np.ndarray:
    # In 16-bit integers a register holds twice the products. The step keeps every entry and every sum in range.
    square = np.float32(1e-30)
    for i in range(len(vector)):
        square += vector[i] * vector[i]
    step = np.float32(np.sqrt(square) * max(1 / 32000, 128 * np.sqrt(len(vector)) / 2e9))
    steps = np.empty(len(vector), np.int16)
    for i in range(len(vector)):
        steps[i] = np.int32(np.rint(vector[i] / step))
    out = np.empty(len(rows), np.float32)
    for r in range(len(rows)):
        row, total = codes[rows[r]], np.int32(0)
        for i in range(len(steps)):
            total = np.int32(total + row[i] * steps[i])
        out[r] = total * step * scales[rows[r]]
    return out
