"""The published method's first clusters. Each function labels the frames of speech."""

from itertools import pairwise

import numpy as np

PARTS = 16
_SHORTEST_PART = 500
_SHORTEST_SIDE = 250
_CANDIDATE_STEP = 25
_OUT_OF_VIEW = 0.5
"""Nobody in view is speaking when the busiest camera moves less than this share of what it usually does."""


def by_motion(intensity: np.ndarray) -> np.ndarray:
    """(frames, cameras) to the camera that moves most, or to one more cluster for a speaker who is out of view."""
    most = intensity.max(axis=1)
    return np.where(most > _OUT_OF_VIEW * np.median(most), intensity.argmax(axis=1), intensity.shape[1])


def linear(frames: int, speakers: int | None) -> np.ndarray:
    """Equal parts."""
    parts = max(min(PARTS, frames // _SHORTEST_PART), speakers or 1)
    return np.arange(frames) * parts // frames


def improved_linear(cepstra: np.ndarray, speakers: int | None) -> np.ndarray:
    """Equal parts, each cut in two where BIC finds a change of speaker."""
    parts = linear(len(cepstra), speakers)
    labels = 2 * parts
    for start, end in pairwise(np.searchsorted(parts, np.arange(parts[-1] + 2))):
        labels[start + _change_point(cepstra[start:end]) : end] += 1
    return labels


def _change_point(cepstra: np.ndarray) -> int:
    """Where two full-covariance Gaussians beat one by most, after BIC's penalty; 0 if nowhere."""
    count, width = cepstra.shape
    if count < 2 * _SHORTEST_SIDE:
        return 0
    # With a constant column, one matrix holds the count, sums and products, and its determinant is the covariance's.
    rows = np.column_stack((cepstra, np.ones(count)))[: count - count % _CANDIDATE_STEP]
    steps = rows.reshape(-1, _CANDIDATE_STEP, width + 1)
    moments = np.cumsum(steps.mT @ steps, axis=0)

    def cost(moments: np.ndarray) -> np.ndarray:
        frames = moments[:, -1, -1]
        return frames / 2 * np.linalg.slogdet(moments / frames[:, None, None] + 1e-6 * np.eye(width + 1)).logabsdet

    margin = _SHORTEST_SIDE // _CANDIDATE_STEP
    before = moments[margin - 1 : -margin]
    penalty = (width + width * (width + 1) / 2) / 2 * np.log(count)
    gain = cost(moments[-1:]) - cost(before) - cost(moments[-1] - before) - penalty
    return int(before[gain.argmax(), -1, -1]) if gain.max() > 0 else 0
