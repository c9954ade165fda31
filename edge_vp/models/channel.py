"""Format 1's channel compensation: a cosine that discounts the directions in which rooms and words move a vector."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import msgspec
import numpy as np

from edge_vp.compute.kernel import kernel
from edge_vp.compute.quantised import Quantised, dot, rounded
from edge_vp.compute.simd import indices, squared_length


class Probe(NamedTuple):
    """A centred and scaled vector, rounded to steps * step, with its parts along the channel's directions."""

    steps: np.ndarray
    step: float
    loadings: np.ndarray


class Channel(msgspec.Struct, frozen=True):
    """A cosine in which a . b loses the share `discounts[i]` of its part along the orthonormal `directions[i]`.

    Each side is also divided by how widely it scores against voices in general, which does what Z- and T-norm do
    without a cohort to score: that variance is |crowd . x|^2 + `crowd_rest`.
    """

    mean: np.ndarray
    directions: Quantised
    discounts: np.ndarray
    crowd: Quantised
    crowd_rest: float
    crowd_power: float

    def probe(self, vector: np.ndarray) -> Probe:
        centred = vector - self.mean
        directions, crowd = (self.directions.codes, self.directions.scales), (self.crowd.codes, self.crowd.scales)
        return Probe(*_normalise(centred, directions, self.discounts, crowd, self.crowd_rest, self.crowd_power))


@kernel()
def _normalise(
    centred: np.ndarray,
    directions: tuple[np.ndarray, np.ndarray],
    discounts: np.ndarray,
    crowd: tuple[np.ndarray, np.ndarray],
    crowd_rest: float,
    crowd_power: float,
) -> tuple[np.ndarray, float, np.ndarray]:
    steps, step, square = rounded(centred)
    loadings = dot(*directions, indices(len(directions[0])), steps, step)
    common = dot(*crowd, indices(len(crowd[0])), steps, step)
    for i in range(len(loadings)):
        loadings[i] *= np.sqrt(discounts[i])
    length = max(square - squared_length(loadings), 1e-3 * square)
    scale = length**-0.5 * (squared_length(common) / length + crowd_rest) ** (-crowd_power / 2)
    for i in range(len(loadings)):
        loadings[i] *= scale
    return steps, step * scale, loadings


class Gallery(msgspec.Struct, frozen=True):
    """The probes of many people, one a row."""

    vectors: Quantised
    loadings: np.ndarray

    @classmethod
    def stack(cls, parts: Sequence[Self]) -> Self:
        return cls(Quantised.stack([part.vectors for part in parts]), np.concatenate([part.loadings for part in parts]))

    def row(self, index: int) -> Self:
        at = slice(index, index + 1)
        return type(self)(Quantised(self.vectors.codes[at], self.vectors.scales[at]), self.loadings[at])

    def cosines(self, probe: Probe, rows: np.ndarray) -> np.ndarray:
        return _cosines(self.vectors.codes, self.vectors.scales, self.loadings, rows, *probe)


@kernel()
def _cosines(
    codes: np.ndarray,
    scales: np.ndarray,
    loadings: np.ndarray,
    rows: np.ndarray,
    steps: np.ndarray,
    step: float,
    probe_loadings: np.ndarray,
) -> np.ndarray:
    cosines = dot(codes, scales, rows, steps, step)
    for place, row in enumerate(rows):
        discounted = np.float32(0)
        for i in range(len(probe_loadings)):
            discounted += loadings[row, i] * probe_loadings[i]
        cosines[place] -= discounted
    return cosines
