"""The log odds that two clusters are two people: a logistic regression, fitted on simulated meetings."""

from collections.abc import Sequence
from functools import cache

import msgspec
import numpy as np
from scipy.spatial.distance import cdist

from edge_vp.diarization.description import Description
from edge_vp.diarization.meeting import runs
from edge_vp.models.vectors import unit
from edge_vp.training.background import DATA

WEIGHTS_FILE = DATA / "merging.json"
_SURE_CELLS = 40
"""However large a cluster is, its mean is taken to be no surer than that of this many cells."""
_LONGEST_TURN_CELLS = 90


class Weights(msgspec.Struct, frozen=True):
    """One for each of `pair_terms`."""

    encoder: tuple[float, ...]
    network: tuple[float, ...]


@cache
def shipped_weights() -> Weights:
    return msgspec.json.decode(WEIGHTS_FILE.read_bytes(), type=Weights)


def pair_terms(description: Description, spectra: np.ndarray, labels: np.ndarray, share: float) -> np.ndarray:
    """(clusters, clusters, terms). `spectra` are in units of a speaker's variation, and a cell counts as `share`."""
    sizes = np.bincount(labels)
    members = (labels == np.arange(len(sizes))[:, None]) / sizes[:, None].astype(np.float32)
    means = members @ spectra
    turn_cells = np.minimum(sizes / np.bincount(labels[runs(labels)[:, 0]]), _LONGEST_TURN_CELLS)
    uncertainty = 1 / (share * sizes)
    terms: Sequence[np.ndarray | float] = [
        1.0,
        # Covariances that rest on little speech make all distances less sure.
        1 / np.sqrt(share * len(labels)),
        # Cells were grouped because they match, so a few look distinct by chance.
        np.log(uncertainty + uncertainty[:, None] + 1 / _SURE_CELLS),
        # People take turns, whereas one voice changes slowly, or from one day to the next.
        np.log(np.minimum(turn_cells, turn_cells[:, None])),
        np.log(np.maximum(turn_cells, turn_cells[:, None])),
        np.log(cdist(means, means, "sqeuclidean") / spectra.shape[1] + 1e-3),
        *(_log_distances(members @ rows) for rows in (description.voices, description.network) if rows.shape[1]),
    ]
    return np.stack(np.broadcast_arrays(*terms), axis=-1)


def _log_distances(means: np.ndarray) -> np.ndarray:
    return np.log(1.001 - unit(means) @ unit(means).T)
