"""The default method: too many clusters of pieces, merged until those left are different voices."""

from typing import NamedTuple, Self

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial.distance import squareform

from edge_vp.diarization import NOBODY
from edge_vp.diarization.description import CELL_FRAMES, Description
from edge_vp.diarization.discriminant import piece_products, resegment, standardised
from edge_vp.diarization.meeting import renumbered
from edge_vp.diarization.viterbi import best_path

PIECES_A_CLUSTER, MOST_CLUSTERS = 4, 40
SWITCH_COST = 0.3
"""In standard deviations of the likeness of two pieces."""
ECHO_SHARE, MOST_ECHOES = 0.03, 10
LARGE_CLUSTER = 40


class Rule(NamedTuple):
    """Two clusters differ by one minus the cosine between their voices, plus two weighted logarithms."""

    distance_weight: float
    """For their distance in this meeting's own discriminant space."""
    size_weight: float
    """For the smaller one's size: pieces were grouped because they match, so a few look distinct by chance."""
    apart: float
    """Clusters that differ by more are two speakers."""


RULE = Rule(distance_weight=0.1, size_weight=0.09, apart=0.9)
RULE_WITH_NETWORK = Rule(distance_weight=0.0, size_weight=0.04, apart=0.47)


class Averages(NamedTuple):
    """Mean likenesses. No piece is compared with itself, so they do not depend on how large a cluster is."""

    of_pieces: np.ndarray
    """(pieces, clusters)"""
    of_clusters: np.ndarray
    """(clusters, clusters)"""
    spread: float
    """Of single likenesses about these."""

    @classmethod
    def of(cls, likeness: np.ndarray, labels: np.ndarray) -> Self:
        """`likeness` has a zero diagonal."""
        members = np.eye(labels.max() + 1, dtype=np.float32)[labels]
        sums, others = likeness @ members, members.sum(axis=0) - members
        pairs = members.T @ others
        of_clusters = members.T @ sums / np.maximum(pairs, 1)
        variance = (np.vdot(likeness, likeness) - (pairs * of_clusters**2).sum()) / pairs.sum()
        return cls(sums / np.maximum(others, 1), of_clusters, float(np.sqrt(max(variance, 0))))


def label_speech(description: Description, speakers: int | None) -> np.ndarray:
    """A label for each spoken frame."""
    rows, times = np.flatnonzero(description.spoken), description.cell_times
    if len(description.pieces) < 2:
        return np.zeros(len(rows), int)
    cells = standardised(description.cells)
    labels = np.full(len(cells), NOBODY)
    for piece, label in zip(description.pieces, _cluster(description, cells, speakers), strict=True):
        labels[piece] = label
    labels = resegment(cells, times, labels, keep_everyone=speakers is not None)
    nearest_cell = np.searchsorted((times[:-1] + times[1:] + 1) * CELL_FRAMES / 2, rows, side="right")
    return renumbered(labels[nearest_cell])


def _cluster(description: Description, cells: np.ndarray, speakers: int | None) -> np.ndarray:
    likeness, rule = description.likeness, RULE
    if description.network_likeness is not None:
        likeness, rule = likeness + description.network_likeness, RULE_WITH_NETWORK
    fewest = min(speakers or 1, len(likeness))
    labels = _first_clusters(likeness, max(fewest, min(len(likeness) // PIECES_A_CLUSTER + 1, MOST_CLUSTERS)))
    likeness, products = _without_echoes(likeness), piece_products(cells, description.pieces)
    np.fill_diagonal(products, 0)
    while True:
        labels = _reassigned(likeness, labels, fewest)
        if labels.max() + 1 <= fewest:
            return labels
        differences = _differences(likeness, products, labels, rule)
        one, other = np.unravel_index(differences.argmin(), differences.shape)
        if differences[one, other] > rule.apart and not speakers:
            return labels
        labels = renumbered(np.where(labels == other, one, labels))


def _first_clusters(likeness: np.ndarray, count: int) -> np.ndarray:
    lengths = np.diag(likeness)
    distances = np.sqrt(np.maximum(lengths + lengths[:, None] - 2 * likeness, 0))
    return renumbered(fcluster(ward(squareform(distances, checks=False)), count, "maxclust"))


def _without_echoes(likeness: np.ndarray) -> np.ndarray:
    """Caps each piece's few best matches: the same words said again would otherwise pass for a voice of their own."""
    echoes = np.clip(int(ECHO_SHARE * len(likeness)), 1, MOST_ECHOES)
    ceilings = np.sort(likeness, axis=1)[:, max(0, len(likeness) - 2 - echoes)]
    capped = np.minimum(likeness, np.maximum(ceilings, ceilings[:, None]))
    np.fill_diagonal(capped, 0)
    return capped


def _reassigned(likeness: np.ndarray, labels: np.ndarray, fewest: int) -> np.ndarray:
    """Each piece goes to the nearest cluster, with some reluctance to differ from its neighbours in time."""
    for _ in range(2):
        averages = Averages.of(likeness, labels)
        nearness = averages.of_pieces - np.diag(averages.of_clusters) / 2
        nearness[:, np.bincount(labels) < 2] = -1e3
        found = renumbered(best_path(nearness, switch_costs=SWITCH_COST * averages.spread))
        if found.max() + 1 < fewest:
            break
        labels = found
    return labels


def _differences(likeness: np.ndarray, products: np.ndarray, labels: np.ndarray, rule: Rule) -> np.ndarray:
    """(clusters, clusters) how sure it is that two clusters are two voices."""
    sizes, voices, local = np.bincount(labels), Averages.of(likeness, labels), Averages.of(products, labels).of_clusters
    within = np.sqrt(np.maximum(np.diag(voices.of_clusters), 0.01))
    distances = np.diag(local) + np.diag(local)[:, None] - 2 * local
    smaller = np.minimum(sizes, sizes[:, None])
    differences = (
        1 - voices.of_clusters / np.outer(within, within) + rule.distance_weight * np.log(np.maximum(distances, 0.5))
    )
    differences += rule.size_weight * np.log(np.minimum(smaller, LARGE_CLUSTER))
    np.fill_diagonal(differences, np.inf)
    return differences
