"""Features in units of how much one speaker varies in this very meeting, with its room, seats and microphones.

That needs no labels, since speech that is close in time mostly has one speaker.
"""

import numpy as np

from edge_vp.diarization.description import WINDOW_CELLS, Description, window_sums

EMBEDDING_PRIOR, SPECTRUM_PRIOR = 1000, 30
"""A covariance is shrunk towards a sphere, which counts as this many cells."""
_ONE_SPEAKER = 0.8
"""The share of the smallest differences that are taken to be within a speaker."""
_REPEAT = 0.3
"""Windows hold the same sound if they differ by less than this share of what a speaker's usually do."""
_PROBES = 200


def distinct_share(voices: np.ndarray) -> float:
    """How much of the speech is new. A recording that is played again, as on hold, is no further evidence."""
    near = _REPEAT * np.mean(np.square(_differences(voices)).sum(axis=1)) / 2
    probes = voices[:: 1 + len(voices) // _PROBES]
    alike = 1 - probes @ voices.T <= near
    hearings = (alike[:, 1:] & ~alike[:, :-1]).sum(axis=1) + alike[:, 0]
    return float(np.mean(1 / np.maximum(hearings, 1)))


def adapted(description: Description, distinct: float) -> list[np.ndarray]:
    """(cells, dimensions) of the spectrum, the encoder and any network, centred and of unit variance in a speaker."""
    spectra, after_pause = description.spectra, description.after_pause
    spectra = _whitened(spectra, np.diff(spectra, axis=0)[~after_pause[1:]], SPECTRUM_PRIOR / distinct)
    views = [window_sums(spectra, after_pause) / window_sums(np.ones_like(spectra[:, :1]), after_pause)]
    for embeddings in (description.voices, description.network):
        if embeddings.shape[1]:
            views.append(_whitened(embeddings, _differences(embeddings), EMBEDDING_PRIOR / distinct))
    return [view / np.sqrt(np.mean(_differences(view) ** 2) / 2 + np.float32(1e-12)) for view in views]


def _differences(rows: np.ndarray) -> np.ndarray:
    """Between the nearest windows that share no sound."""
    lag = min(WINDOW_CELLS, len(rows) - 1)
    differences = rows[lag:] - rows[: len(rows) - lag]
    sizes = np.einsum("ij,ij->i", differences, differences)
    return differences[sizes <= np.quantile(sizes, _ONE_SPEAKER)]


def _whitened(rows: np.ndarray, differences: np.ndarray, prior: float) -> np.ndarray:
    variances, axes = np.linalg.eigh((differences.T @ differences).astype(np.float64))
    variances = variances / (variances.mean() + 1e-20) * len(differences) + prior + 0.02 * len(differences)
    return (rows - rows.mean(axis=0)) @ (axes * np.sqrt(variances.mean() / variances)).astype(np.float32)
