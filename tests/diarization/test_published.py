from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_vp import diarize
from edge_vp.diarization import agglomeration, initialisation
from edge_vp.diarization.meeting import runs
from edge_vp.diarization.scoring import score
from edge_vp.diarization.viterbi import best_path
from tests.support.meeting import seeded


def voices(labels, apart=3.0, modes=1):
    """Frames of 19 numbers from a mixture for each label."""
    rng = np.random.default_rng(0)
    centres = rng.normal(0, apart, (labels.max() + 1, modes, 19))
    return (centres[labels, rng.integers(modes, size=len(labels))] + rng.normal(size=(len(labels), 19))).astype("f4")


@seeded
@given(st.integers(0, 10**6), st.integers(1, 7), st.integers(1, 3), st.integers(1, 4))
def test_viterbi_equals_exhaustive_search(seed, steps, speakers, shortest):
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(steps, speakers)).astype(np.float32)

    def total(path):
        turns = runs(np.array(path))
        allowed = np.diff(turns).min() >= min(shortest, steps)
        return scores[range(steps), path].sum() if allowed else -np.inf

    best = max(map(total, product(range(speakers), repeat=steps)))
    assert total(best_path(scores, shortest)) == pytest.approx(best, abs=1e-5)


def test_speech_starts_with_the_busiest_camera_or_out_of_view():
    intensity = np.array([[5, 1], [1, 4], [0.2, 0.1], [6, 5]])
    assert initialisation.by_motion(intensity).tolist() == [0, 1, 2, 0]


def test_linear_parts_are_equal():
    assert np.bincount(initialisation.linear(32000, None)).tolist() == [2000] * 16


def test_improved_linear_splits_only_where_the_voice_changes():
    labels = initialisation.improved_linear(voices(np.repeat([0, 1], [2700, 29300])), None)
    assert sorted(set(runs(labels)[:, 0]) - set(range(0, 32000, 2000))) == [2700]


@pytest.mark.parametrize("modes", [1, 2])
def test_bic_finds_the_number_of_gaussians(modes):
    assert len(agglomeration.sized_by_bic(voices(np.zeros(9000, int), modes=modes)).model.weights) == modes


@pytest.mark.parametrize("speakers", [None, 3])
def test_merging_recovers_the_speakers(speakers):
    truth = np.repeat([0, 1, 2, 0, 2, 1, 0], [3000, 2500, 1700, 2100, 3300, 2000, 1400])
    found = agglomeration.agglomerate(voices(truth, 0.8, 12), initialisation.linear(len(truth), None), speakers)
    assert np.mean(found == truth) > 0.99


@pytest.mark.parametrize("method", ["linear", "improved-linear", "motion"])
def test_each_start_separates_synthetic_voices(trio, trio_videos, method):
    cameras = trio_videos if method == "motion" else ()
    errors = score(diarize(trio.samples, 16000, method=method, cameras=cameras, speakers=3), trio.truth)
    assert errors.der < 0.1
    assert errors.purity > errors.initial_purity > 0.5
