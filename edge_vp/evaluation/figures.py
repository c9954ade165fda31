"""What a score matrix earns. `scores` is (attempts, members); `truth` is each one's member, or -1 for a stranger."""

import numpy as np
from scipy.special import betaincinv


def own_pairs(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return truth[:, None] == np.arange(scores.shape[1])


def error_curve(scores: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The false-accept and miss rates over attempt-member pairs, with the threshold at each member's own score."""
    own = own_pairs(scores, truth)
    targets, others = np.sort(scores[own]), np.sort(scores[~own])
    return 1 - np.searchsorted(others, targets) / len(others), np.arange(len(targets)) / len(targets)


def equal_error_rate(scores: np.ndarray, truth: np.ndarray) -> float:
    false_accepts, misses = error_curve(scores, truth)
    closest = np.abs(false_accepts - misses).argmin()
    return float(false_accepts[closest] + misses[closest]) / 2


def hits_at(scores: np.ndarray, truth: np.ndarray, false_accept_rate: float) -> float:
    """The share of members named rightly at the threshold that lets this share of attempts pass as someone else."""
    own = own_pairs(scores, truth)
    gate = np.quantile(np.where(own, -np.inf, scores).max(axis=1), 1 - false_accept_rate)
    return float(((scores.argmax(axis=1) == truth) & (scores.max(axis=1) > gate))[truth >= 0].mean())


def interval(count: int, total: int) -> tuple[float, float]:
    """Clopper and Pearson's 95% interval for a rate, were the attempts independent."""
    low = betaincinv(count, total - count + 1, 0.025) if count else 0.0
    high = betaincinv(count + 1, total - count, 0.975) if count < total else 1.0
    return float(low), float(high)
