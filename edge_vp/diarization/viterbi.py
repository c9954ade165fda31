"""The likeliest sequence of speakers."""

import numpy as np

from edge_vp.compute.kernel import kernel


def best_path(scores: np.ndarray, shortest: int) -> np.ndarray:
    """(steps, speakers) log likelihoods to (steps,) labels, in turns of `shortest` steps or more."""
    return _search(np.ascontiguousarray(scores, np.float32), max(1, min(shortest, len(scores))))


@kernel()
def _search(scores: np.ndarray, shortest: int) -> np.ndarray:
    steps, speakers = scores.shape
    impossible = -1e300
    # finished[t] is the best total of whole turns that end just before step t, and last[t] the speaker of the last.
    finished, last = np.full(steps + 1, impossible), np.zeros(steps + 1, np.int64)
    turn_start = np.zeros(steps + 1, np.int64)
    finished[0] = 0
    best, started, recent = np.full(speakers, impossible), np.zeros(speakers, np.int64), np.zeros(speakers)
    for t in range(steps):
        start = t + 1 - shortest
        for k in range(speakers):
            recent[k] += np.float64(scores[t, k]) - (scores[start - 1, k] if start > 0 else 0.0)
            if start < 0:
                continue
            best[k] += scores[t, k]
            fresh = finished[start] + recent[k]
            if fresh > best[k]:
                best[k], started[k] = fresh, start
            if best[k] > finished[t + 1]:
                finished[t + 1], last[t + 1], turn_start[t + 1] = best[k], k, started[k]
    labels, end = np.empty(steps, np.int64), steps
    while end:
        labels[turn_start[end] : end] = last[end]
        end = turn_start[end]
    return labels
