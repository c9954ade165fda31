import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

from edge_vp.models.gmm import fit_gmm, supervector

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(scope="module")
def frames():
    rng = np.random.default_rng(0)
    return (rng.normal(size=(5, 7))[rng.integers(5, size=3000)] * 2 + rng.normal(size=(3000, 7))).astype(np.float32)


def reference(start, frames, iterations):
    initial = {"weights_init": start.weights, "means_init": start.means, "precisions_init": 1 / start.variances}
    model = GaussianMixture(5, covariance_type="diag", max_iter=iterations, tol=0, reg_covar=0, **initial)
    return model.fit(frames.astype(np.float64))


def test_em_and_likelihoods_agree_with_scikit_learn(frames):
    start = fit_gmm(frames, 5, iterations=0)
    ours, theirs = fit_gmm(frames, 5, iterations=6, start=start), reference(start, frames, 6)
    np.testing.assert_allclose(ours.weights, theirs.weights_, atol=1e-3)
    np.testing.assert_allclose(ours.means, theirs.means_, atol=2e-3)
    np.testing.assert_allclose(ours.variances, theirs.covariances_, atol=5e-3)
    np.testing.assert_allclose(ours.log_likelihood(frames), theirs.score_samples(frames), atol=2e-2)


def test_map_moves_means_by_their_share_of_the_evidence(frames):
    start = fit_gmm(frames, 5, iterations=0)
    ubm, person = fit_gmm(frames, 5, iterations=6, start=start), frames[:40] + 0.5
    shares = reference(start, frames, 6).predict_proba(person.astype(np.float64))
    counts = shares.sum(axis=0)[:, None] + 4
    adapted = (shares.T @ person + 4 * ubm.means) / counts
    expected = ((adapted - ubm.means) * np.sqrt(counts / ubm.variances)).ravel()
    statistics = ubm.empty_statistics(7)
    ubm.accumulate(person, statistics)
    np.testing.assert_allclose(supervector(ubm, statistics, 4.0), expected / np.linalg.norm(expected), atol=5e-3)


def test_identical_frames_leave_a_usable_model():
    frames = np.ones((20, 3), np.float32)
    assert np.isfinite(fit_gmm(frames, 32).log_likelihood(frames)).all()
