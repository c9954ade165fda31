"""Telling voices apart by what varies least within a speaker of this very meeting, its room and seats included."""

from collections.abc import Iterator, Sequence

import numpy as np

from edge_vp.diarization import NOBODY
from edge_vp.diarization.viterbi import best_path

SWITCH_COST, SWITCH_COST_IN_PAUSE = 8.0, 2.5
"""In log likelihood."""
PAUSE_CELLS = 2
SHORTEST_TURN_CELLS = 3
PASSES = 3
RIDGE, PIECE_RIDGE = 0.1, 0.3
_PRIOR_CELLS = 4
_MOST_CELLS = 10_000
"""Enough for a covariance; a longer meeting is thinned."""


def standardised(cells: np.ndarray) -> np.ndarray:
    sample = cells[_thinned(len(cells))].astype(np.float32)
    mean, spread = sample.mean(axis=0), sample.std(axis=0) + 1e-2
    return np.concatenate([((block - mean) / spread).astype(np.float16) for block in _blocks(cells)])


def piece_products(cells: np.ndarray, pieces: Sequence[np.ndarray]) -> np.ndarray:
    """(pieces, pieces) products of mean cells, in units of the spread within a piece, which needs no labels."""
    means = np.stack([cells[rows].mean(axis=0, dtype=np.float32) for rows in pieces])
    within = np.concatenate([_pairs(cells, rows[1:]) - mean for rows, mean in zip(pieces, means, strict=True)])
    return means @ _solve(within.T @ within, len(within), PIECE_RIDGE, means)


def resegment(cells: np.ndarray, times: np.ndarray, labels: np.ndarray, *, keep_everyone: bool) -> np.ndarray:
    """Label every cell by linear discriminants and Viterbi, starting from labels for some of them."""
    costs = np.where(np.diff(times, prepend=0) > PAUSE_CELLS, SWITCH_COST_IN_PAUSE, SWITCH_COST)
    for _ in range(PASSES):
        speakers = np.unique(labels[labels != NOBODY])
        known = np.flatnonzero(labels != NOBODY)
        known = known[_thinned(len(known))]
        pairs, members = _pairs(cells, known), (labels[known] == speakers[:, None]).astype(np.float32)
        means = members @ pairs / (members.sum(axis=1, keepdims=True) + _PRIOR_CELLS)
        within = pairs - members.T @ means
        weights = _solve(within.T @ within, len(within), RIDGE, means)
        # The covariance is that of pairs of cells, so each cell is half an observation.
        scores = np.concatenate([block @ weights for block in _blocks(cells)]) / 2 - (means.T * weights).sum(axis=0) / 4
        found = speakers[best_path(scores, SHORTEST_TURN_CELLS, costs)]
        if keep_everyone:
            lost = np.isin(labels, np.setdiff1d(speakers, found))
            found[lost] = labels[lost]
        labels = found
    return labels


def _blocks(cells: np.ndarray) -> Iterator[np.ndarray]:
    """Cells are kept at half precision, and widened a part at a time."""
    return (cells[start : start + _MOST_CELLS].astype(np.float32) for start in range(0, len(cells), _MOST_CELLS))


def _thinned(count: int) -> slice:
    return slice(None, None, 1 + count // _MOST_CELLS)


def _pairs(cells: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Neighbouring cells are far from independent, so spread is measured on the means of two."""
    return np.add(cells[rows], cells[np.maximum(rows - 1, 0)], dtype=np.float32) / 2


def _solve(scatter: np.ndarray, count: int, ridge: float, means: np.ndarray) -> np.ndarray:
    """The inverse covariance times each mean. The fewer the cells, the nearer the covariance is to a sphere."""
    width, covariance = len(scatter), scatter / count
    floor = (ridge + 2 * width / count) * np.trace(covariance) / width + 1e-6
    return np.linalg.solve(covariance + floor * np.eye(width, dtype=np.float32), means.T)
