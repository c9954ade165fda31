"""Vector quantisation."""

import numpy as np

from edge_vp.compute.dense import Dense


def train_codebook(points: np.ndarray, size: int, keep: float, iterations: int = 8) -> np.ndarray:
    """k-means with `size` codewords, of which the share `keep` with most points is returned."""
    size = min(size, len(points))
    codewords = points[np.random.default_rng(0).choice(len(points), size, replace=False)]
    for _ in range(iterations):
        nearest = Dense.of(codewords.T, -0.5 * np.square(codewords).sum(axis=1))(points)[:, :size].argmax(axis=1)
        occupancy = np.bincount(nearest, minlength=size)
        sums = np.stack([np.bincount(nearest, column, size) for column in points.T], axis=1)
        used = occupancy > 0
        codewords[used] = sums[used] / occupancy[used, None]
    busiest = np.argsort(-occupancy, kind="stable")[: min(round(keep * size), used.sum())]
    return codewords[busiest]
