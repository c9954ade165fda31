"""Layer 1: the nearest codewords vote for their owners."""

from typing import NamedTuple

import numpy as np

from edge_vp.models.vptree import VpTree

VOTES_A_FRAME = 5


class Effort(NamedTuple):
    """The bounds on one decision's work."""

    people: int
    """How many are scored."""
    leaves: int = 8
    """How many leaves each frame visits, when not everyone is scored."""
    worst_ms: float = 0.0
    """The slowest step measured with these bounds, if they were fitted to a budget."""


def shortlist(tree: VpTree, points: np.ndarray, count: int, effort: Effort) -> np.ndarray:
    """The indices of the people to score, out of `count`."""
    # A lone point has the work and the votes that a hundred frames would share.
    share = max(1, 100 // len(points))
    owners, _ = tree.search(points, max(VOTES_A_FRAME, 2 * effort.people // len(points)), effort.leaves * share)
    return most_voted(owners, count, effort.people)


def most_voted(owners: np.ndarray, people: int, kept: int) -> np.ndarray:
    votes = np.bincount(owners.ravel() + 1, minlength=people + 1)[1:]
    return np.argpartition(-votes, kept)[:kept]
