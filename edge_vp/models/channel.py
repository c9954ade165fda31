"""Channel compensation: comparing voice vectors while discounting the directions in which rooms and words move them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import msgspec
import numpy as np

from edge_vp.models.quantised import Quantised


class Probe(NamedTuple):
    """A centred vector of unit length under the channel's metric."""

    vector: np.ndarray
    loadings: np.ndarray


class Channel(msgspec.Struct, frozen=True):
    """The metric in which a . b loses the share `discounts[i]` of its part along the orthonormal `directions[i]`."""

    mean: np.ndarray
    directions: Quantised
    discounts: np.ndarray

    def probe(self, vector: np.ndarray) -> Probe:
        return self.normalise(vector - self.mean)

    def cosines(self, vectors: Iterable[np.ndarray]) -> np.ndarray:
        """Between every two of the vectors."""
        whole, discounted = (np.stack(part) for part in zip(*map(self.probe, vectors), strict=True))
        return whole @ whole.T - discounted @ discounted.T

    def normalise(self, centred: np.ndarray) -> Probe:
        loadings = self.directions.dot(centred) * np.sqrt(self.discounts)
        whole = np.square(centred).sum()
        scale = 1 / np.sqrt(max(whole - loadings @ loadings, 1e-3 * whole) + np.float32(1e-20))
        return Probe(centred * scale, loadings * scale)


class Gallery(msgspec.Struct, frozen=True):
    """The probes of many people, one a row."""

    vectors: Quantised
    loadings: np.ndarray

    @classmethod
    def of(cls, channel: Channel, vector: np.ndarray) -> Self:
        # Measured after rounding, so that the discounted parts cancel exactly.
        rounded = Quantised.of((vector - channel.mean)[None])
        probe = channel.normalise(rounded.floats()[0])
        return cls(Quantised.of(probe.vector[None]), probe.loadings[None])

    @classmethod
    def stack(cls, parts: Sequence[Self]) -> Self:
        return cls(Quantised.stack([part.vectors for part in parts]), np.concatenate([part.loadings for part in parts]))

    def row(self, index: int) -> Self:
        at = slice(index, index + 1)
        return type(self)(Quantised(self.vectors.codes[at], self.vectors.scales[at]), self.loadings[at])

    def cosines(self, probe: Probe, rows: np.ndarray) -> np.ndarray:
        return self.vectors.dot(probe.vector, rows) - self.loadings[rows] @ probe.loadings


def unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.sqrt(np.square(vector).sum() + np.float32(1e-20))


def class_means(vectors: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """(classes, dimensions), where `classes` counts from 0 with no gaps."""
    return np.stack([vectors[classes == index].mean(axis=0) for index in range(classes.max() + 1)])


def principal_axes(centred: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """The leading (rank, dimensions) axes and their variances, by randomised subspace iteration."""
    rank = min(rank, *centred.shape)
    basis = np.random.default_rng(0).standard_normal((centred.shape[1], min(rank + 32, *centred.shape)), np.float32)
    for _ in range(3):
        basis = np.linalg.qr(centred.T @ (centred @ basis)).Q
    _, spreads, rotation = np.linalg.svd(centred @ basis, full_matrices=False)
    return rotation[:rank] @ basis.T, spreads[:rank] ** 2 / len(centred)


def fit_channel(vectors: np.ndarray, speakers: np.ndarray, rank: int, softness: float) -> Channel:
    """Whiten the spread within speakers, down to `softness` times its mean variance."""
    within = vectors - class_means(vectors, speakers)[speakers]
    axes, variances = principal_axes(within, rank)
    floor = softness * np.einsum("ij,ij->i", within, within).mean() / within.shape[1]
    return Channel(vectors.mean(axis=0), Quantised.of(axes), (variances / (variances + floor)).astype(np.float32))
