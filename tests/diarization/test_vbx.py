from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_vp.diarization.meeting import renumbered
from edge_vp.diarization.vbx import _forward_backward, vbx
from tests.support.meeting import seeded


@seeded
@given(st.integers(0, 10**6), st.integers(1, 5), st.integers(1, 3))
def test_posteriors_equal_a_sum_over_every_path(seed, steps, speakers):
    rng = np.random.default_rng(seed)
    likelihoods, prior, switch = rng.random((steps, speakers)), rng.dirichlet([1] * speakers), rng.random(steps)
    expected = np.zeros((steps, speakers))
    for path in map(np.array, product(range(speakers), repeat=steps)):
        moves = switch[1:] * prior[path[1:]] + (1 - switch[1:]) * (path[1:] == path[:-1])
        expected[range(steps), path] += prior[path[0]] * moves.prod() * likelihoods[range(steps), path].prod()
    assert _forward_backward(likelihoods, prior, switch)[0] == pytest.approx(expected / expected[0].sum(), abs=1e-5)


def test_small_spare_clusters_vanish_and_boundaries_move():
    rng, truth = np.random.default_rng(0), np.repeat([0, 1, 2, 0, 2, 1], 40)
    embeddings = (rng.normal(size=(3, 30))[truth] + rng.normal(size=(240, 30))).astype(np.float32)
    posteriors = vbx(
        embeddings, 1.0, 2 * np.roll(truth, 5) + (np.arange(240) % 40 < 8), np.full(240, 0.03), 0.5, 4.0, 40
    )
    assert np.array_equal(renumbered(posteriors.argmax(axis=1)), truth)
