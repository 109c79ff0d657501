"""The two update rules and the search, on every instruction set, against plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import fcluster, ward
from scipy.ndimage import gaussian_filter

from infotide import KLSOM, _kernels
from infotide._rows import Rows
from infotide.cluster._lattice import Lattice
from infotide.cluster._tally import Epochs, tally
from tests import oracle

SHAPES = [(2, 2), (5, 3), (17, 18), (35, 7), (67, 33)]  # nodes and time points


def model_with(centers):
    model = KLSOM(len(centers))
    model.cluster_centers_ = centers
    return model


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("missing", [0, 0.15])
def test_online_kernel_follows_the_paper_step_for_step(simd, rng, dtype, missing):
    for n_nodes, n_times in SHAPES:
        X = rng.gamma(30, size=(120, n_times)).astype(dtype)
        X[:, 2:][rng.random((120, n_times - 2)) < missing] = np.nan
        start = oracle.shares(rng.gamma(30, size=(n_nodes, n_times)))
        order, steps = rng.permutation(120), np.arange(120)
        rates = 0.3 * 0.99**steps
        neighbor_rates = rates * np.maximum(0.5 - 0.006 * steps, 0)
        guesses = rng.integers(n_nodes, size=120, dtype=np.int32)
        for stop in 1, 2, 120, 120:  # the last time, every guess is right
            centers, neighbors = start.copy(), Lattice(1, n_nodes).neighbors
            _kernels.kohonen.train_online(
                X, order[:stop], guesses, centers, neighbors, 0.3, 0.99, 0.5, 0.006
            )
            expected = oracle.online_rule(
                X[order[:stop]], start, rates[:stop], neighbor_rates[:stop]
            )
            assert_allclose(centers, expected, rtol=1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_batch_epochs_are_weighted_means(simd, rng, dtype):
    for n_nodes, n_times in SHAPES:
        X, weights = rng.gamma(3, size=(401, n_times)).astype(dtype), rng.random(401)
        start = oracle.shares(X[:n_nodes])
        model = KLSOM(n_nodes, init=start, max_iter=2, tol=0).fit(X, sample_weight=weights)
        expected = oracle.batch_epoch(X, oracle.batch_epoch(X, start, weights), weights)
        assert_allclose(model.cluster_centers_, expected, rtol=1e-12)
        assert model.inertia_ == pytest.approx(weights @ oracle.pairwise(X, expected).min(axis=1))


@pytest.mark.parametrize("heaviest", [2, 1e30])
def test_summing_only_the_genes_that_move_equals_summing_all(simd, rng, heaviest):
    X = rng.poisson(1, (500, 6)).astype(np.float32)
    X[rng.random(X.shape) < 0.1] = np.nan
    rows = Rows(X, weights=rng.choice([0, 1, heaviest], 500))
    epochs = Epochs(rows, 37, 1)
    for _ in range(30):
        centers = oracle.shares(rng.gamma(0.5, size=(37, 6)) + 1e-3)
        found, expected = epochs.run(centers).sums, tally(rows, centers, 1).sums
        assert_allclose(found, expected, rtol=1e-12, atol=1e-12)
        assert_array_equal(found.any(axis=1), expected.any(axis=1))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("spread", [3, 1e-2, 1e-5])
@pytest.mark.parametrize("missing", [0, 0.4])
def test_labels_are_the_float64_arg_min(simd, rng, dtype, spread, missing):
    for n_nodes, n_times in SHAPES:
        shape = rng.gamma(2, size=n_times)
        X = (shape * rng.lognormal(0, spread, (301, n_times))).astype(dtype)
        X[:, 2:][rng.random((301, n_times - 2)) < missing] = np.nan
        centers = oracle.shares(shape * rng.lognormal(0, spread, (n_nodes, n_times)))
        divergences = oracle.pairwise(X, centers)
        chosen = divergences[np.arange(301), model_with(centers).predict(X)]
        assert_allclose(chosen, divergences.min(axis=1), rtol=1e-13, atol=2e-15)


@pytest.mark.parametrize("missing", [0, 0.1])
def test_kept_codes_serve_centres_of_any_spread(simd, rng, missing):
    X = rng.lognormal(0, 0.3, (333, 11)).astype(np.float32)
    X[:, 2:][rng.random((333, 9)) < missing] = np.nan
    epochs = Epochs(Rows(X), 21, 1)
    assert epochs.memos
    for spread in 0.3, 0.35, 0.2, 1e-4, 1.2e-4, 4, 5, 0.3:
        centers = oracle.shares(rng.lognormal(0, spread, (21, 11)))
        epochs.run(centers)
        assert_array_equal(epochs.labels, oracle.pairwise(X, centers).argmin(axis=1))


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize("background", [1e-12, 1e-7, 1e-3])
def test_centres_of_a_single_time_point_among_flat_ones(simd, rng, missing, background):
    def draw(n_flat, n_peaked):
        X = rng.lognormal(0, 0.02, (n_flat + n_peaked, 10))
        X[np.arange(n_peaked), rng.integers(4, size=n_peaked)] /= background
        return oracle.shares(rng.permutation(X)).clip(1e-12)

    X, centers = draw(500, 100), oracle.shares(draw(13, 6))
    X[:, :8][rng.random((600, 8)) < missing] = np.nan
    model, expected = model_with(centers), oracle.from_centers(X, centers)
    assert_allclose(expected[np.arange(600), model.predict(X)], expected.min(axis=1), atol=1e-13)
    assert_allclose(model.transform(X), expected, atol=1e-11)


def test_one_huge_observed_point_is_still_no_profile(simd):
    X = np.array([[1e30, np.nan]], np.float32)
    assert model_with(np.array([[0.5, 0.5]])).predict(X).tolist() == [-1]


def test_near_ties_that_float32_cannot_see_are_settled(simd, rng):
    X = rng.gamma(2, size=(500, 19))
    centers = oracle.shares(np.repeat(X[:9], 3, axis=0) * rng.lognormal(0, 1e-8, (27, 19)))
    assert_array_equal(
        model_with(centers).predict(X[9:]), oracle.pairwise(X[9:], centers).argmin(axis=1)
    )


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("n_nodes", [64, 65, 128, 301])
def test_near_ties_are_settled_across_a_large_map(simd, rng, n_nodes, missing):
    spreads = rng.choice([0.05, 2], (900, 1), p=[0.9, 0.1])  # a few lie far out
    X = rng.lognormal(0, spreads, (900, 9))
    centers = oracle.shares(
        X[rng.integers(70, size=n_nodes)] * rng.lognormal(0, 1e-7, (n_nodes, 9))
    )
    X = X[70:]
    X[:, 3:][rng.random((830, 6)) < missing] = np.nan
    assert_array_equal(model_with(centers).predict(X), oracle.pairwise(X, centers).argmin(axis=1))


@pytest.mark.parametrize("scale", [1e-310, 1e-43, 1e-21, 1e37, 1e306])
def test_the_scale_of_a_gene_does_not_matter(simd, rng, scale):
    X = rng.uniform(1, 99, (50, 6))
    model = model_with(oracle.shares(X[:11]))
    assert_array_equal(model.predict(X * scale), model.predict(X))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@given(data=st.data())
def test_any_values_get_their_nearest_centre(dtype, data):
    values = st.floats(0, 2.0**120, width=np.finfo(dtype).bits) | st.just(np.nan)
    n_times, n_nodes = data.draw(st.integers(2, 20)), data.draw(st.integers(1, 20))
    X = data.draw(arrays(dtype, (7, n_times), elements=values))
    centers = oracle.shares(
        data.draw(arrays(float, (n_nodes, n_times), elements=st.floats(1e-9, 1)))
    )
    labels, divergences = model_with(centers).predict(X), oracle.from_centers(X, centers)
    usable = (X > 0).any(axis=1) & ((~np.isnan(X)).sum(axis=1) > 1)
    assert_array_equal(labels >= 0, usable)
    chosen = divergences[np.arange(7), labels]
    assert_allclose(chosen[usable], divergences.min(axis=1)[usable], atol=1e-12)


@pytest.mark.parametrize(
    ("lattice", "mode"),
    [(Lattice(1, 23), "constant"), (Lattice(1, 23, True), "wrap"), (Lattice(5, 7), "constant")],
)
def test_smoothing_is_a_gaussian_filter(simd, rng, lattice, mode):
    sums = rng.random((lattice.n_rows, lattice.n_columns, 3))
    sigma = (1.5 * (lattice.n_rows > 1), 1.5, 0)
    expected = gaussian_filter(sums, sigma, mode=mode, radius=5).reshape(-1, 3)
    found = lattice.smooth(sums.reshape(-1, 3), 1.5)
    assert_allclose(found / found.sum(), expected / expected.sum())


def test_merging_is_wards_rule_on_square_roots(simd, rng):
    profiles = oracle.shares(rng.gamma(1e6, size=(40, 5)))  # flat, so the two geometries agree
    groups = fcluster(ward(np.sqrt(profiles)), 9, "maxclust") - 1
    expected = [profiles[groups == group].sum(axis=0) for group in range(9)]
    assert_allclose(np.sort(_kernels.centers.merge(profiles, 9), 0), np.sort(expected, 0))


@pytest.mark.parametrize("n_times", [2, 3, 8])
def test_every_instruction_set_gives_the_baselines_labels(simd, rng, n_times):
    # A crowded map has empty, single and twin nodes, between which rounding must not choose.
    tables = rng.lognormal(size=(12, 450, n_times))
    found = [KLSOM(70, random_state=0).fit_predict(X) for X in tables]
    _kernels.select("baseline")
    for X, labels in zip(tables, found, strict=True):
        assert_array_equal(KLSOM(70, random_state=0).fit_predict(X), labels)
