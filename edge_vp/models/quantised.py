"""Matrices stored as one byte an entry. Scoring waits on memory, so a quarter of the bytes is a quarter of the time."""

from collections.abc import Sequence
from typing import Self

import msgspec
import numpy as np

from edge_vp.simd import LANES, fma, kernel, lane_sum, load, splat


class Quantised(msgspec.Struct, frozen=True):
    """Row r is codes[r] * scales[r]. Rows are whole vectors long."""

    codes: np.ndarray
    scales: np.ndarray

    def __post_init__(self) -> None:
        if self.codes.ndim != 2 or self.codes.shape[1] % LANES or self.scales.shape != self.codes.shape[:1]:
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
        return self.scales[rows] * _dot(self.codes, rows, vector)


@kernel()
def _dot(codes: np.ndarray, rows: np.ndarray, vector: np.ndarray) -> np.ndarray:
    out = np.empty(len(rows), np.float32)
    width, last = len(vector), len(rows) - 1
    for r0 in range(0, len(rows), 4):
        r1, r2, r3 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last)
        a0, a1, a2, a3 = rows[r0] * width, rows[r1] * width, rows[r2] * width, rows[r3] * width
        s0 = s1 = s2 = s3 = splat(np.float32(0))
        for i in range(0, width, LANES):
            v = load(vector, i)
            s0 = fma(load(codes, a0 + i), v, s0)
            s1 = fma(load(codes, a1 + i), v, s1)
            s2 = fma(load(codes, a2 + i), v, s2)
            s3 = fma(load(codes, a3 + i), v, s3)
        out[r0], out[r1], out[r2], out[r3] = lane_sum(s0), lane_sum(s1), lane_sum(s2), lane_sum(s3)
    return out
