"""VBx: a Bayesian hidden Markov model of speakers over embeddings (Landini, Profant, Diez and Burget, 2022)."""

import numpy as np

from edge_vp.compute.kernel import kernel

_SETTLED = 0.02
_GONE = 0.5
"""A speaker is dropped once they hold less than this many embeddings."""


def vbx(
    embeddings: np.ndarray,
    between: float,
    labels: np.ndarray,
    switch: np.ndarray,
    fa: float,
    fb: float,
    iterations: int,
) -> np.ndarray:
    """From too many clusters to (steps, speakers) posteriors.

    A speaker's embeddings have unit variance, and speakers' means have the variance `between`. `switch` is the
    chance at each step that the speaker is drawn afresh. `fa` scales the likelihoods, since windows overlap, and `fb`
    the cost of a speaker.
    """
    posteriors = np.eye(labels.max() + 1, dtype=np.float32)[labels]
    prior = np.full(posteriors.shape[1], 1 / posteriors.shape[1])
    for _ in range(iterations):
        variances = 1 / (1 / between + fa / fb * posteriors.sum(axis=0)[:, None])
        means = fa / fb * variances * (posteriors.T @ embeddings)
        scores = fa * (embeddings @ means.T - (variances + means**2).sum(axis=1) / 2).astype(np.float64)
        before = posteriors
        posteriors, entries = _forward_backward(
            np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -50)), prior, switch
        )
        if np.abs(posteriors - before).max() < _SETTLED:
            break
        left = posteriors.sum(axis=0) >= min(_GONE, posteriors.sum(axis=0).max())
        posteriors, prior = posteriors[:, left], entries[left] / entries[left].sum()
    return posteriors


@kernel()
def _forward_backward(likelihoods: np.ndarray, prior: np.ndarray, switch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The posteriors, and how often each speaker is expected to be drawn."""
    steps, speakers = likelihoods.shape
    forward, scale = np.empty((steps, speakers)), np.zeros(steps)
    for t in range(steps):
        for k in range(speakers):
            reached = (1 - switch[t]) * forward[t - 1, k] + switch[t] * prior[k] if t else prior[k]
            forward[t, k] = reached * likelihoods[t, k]
            scale[t] += forward[t, k]
        for k in range(speakers):
            forward[t, k] /= scale[t]
    posteriors, entries, backward = np.empty((steps, speakers), np.float32), np.zeros(speakers), np.ones(speakers)
    for t in range(steps - 1, -1, -1):
        drawn = 0.0
        for k in range(speakers):
            posteriors[t, k] = forward[t, k] * backward[k]
            backward[k] *= likelihoods[t, k] / scale[t]
            entry = (switch[t] if t else 1.0) * prior[k] * backward[k]
            entries[k] += entry
            drawn += entry
        for k in range(speakers):
            backward[k] = (1 - switch[t]) * backward[k] + drawn
    return posteriors, entries
