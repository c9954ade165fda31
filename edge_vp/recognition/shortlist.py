"""Layer 1: the nearest codewords vote for their owners."""

from typing import NamedTuple

import numpy as np

from edge_vp.bundle.schema import Bundle, MixtureMethod, VectorMethod
from edge_vp.recognition.scoring import split_views

VOTES_A_FRAME = 5


class Effort(NamedTuple):
    """The bounds on one decision's work."""

    people: int
    """How many are scored."""
    leaves: int = 8
    """How many leaves each frame visits, when not everyone is scored."""
    worst_ms: float = 0.0
    """The slowest step measured with these bounds, if they were fitted to a budget."""


def index_points(method: VectorMethod | MixtureMethod, summary: np.ndarray) -> np.ndarray:
    """(points, dimensions): the frames themselves, or one point for the whole of the pooled voice."""
    if isinstance(method, MixtureMethod):
        return summary
    voice = len(method.ubms)
    point = method.index_axes @ (split_views(method, summary)[voice] - method.views[voice].channel.mean)
    return point[None] / np.linalg.norm(point)


def shortlist(bundle: Bundle, summary: np.ndarray, effort: Effort) -> np.ndarray:
    """The indices of the people to score."""
    count = len(bundle.people)
    if effort.people >= count:
        return np.arange(count)
    points = index_points(bundle.background.method, summary)
    # A lone point has the work and the votes that a hundred frames would share.
    share = max(1, 100 // len(points))
    owners, _ = bundle.tree.search(points, max(VOTES_A_FRAME, 2 * effort.people // len(points)), effort.leaves * share)
    return most_voted(owners, count, effort.people)


def most_voted(owners: np.ndarray, people: int, kept: int) -> np.ndarray:
    votes = np.bincount(owners.ravel() + 1, minlength=people + 1)[1:]
    return np.argpartition(-votes, kept)[:kept]
