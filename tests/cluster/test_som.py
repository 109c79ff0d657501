import multiprocessing
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.clustering import inertia_of_labels, neighbor_ratio, real_profiles
from infotide import KLSOM
from tests import oracle
from tests.layouts import LAYOUTS

both_rules = pytest.mark.parametrize("algorithm", ["batch", "online"])


def pulses(rng, n_genes=600, n_shapes=6, noise=0.1):
    """Genes with one peak each, and which peak."""
    truth = rng.integers(n_shapes, size=n_genes)
    peaks = np.linspace(1, 12, n_shapes)[truth, None]
    logs = 2 * np.exp(-((np.arange(14) - peaks) ** 2) / 8) + rng.normal(3, 1, (n_genes, 1))
    return np.exp(logs + rng.normal(0, noise, logs.shape)), truth


def expected_failures(model):
    failures = {"check_clustering": "it gives negative values, whatever the tags say"}
    if model.algorithm == "online":
        reason = "genes are drawn by weight, so a repeated row changes the random order"
        for kind in "dense", "sparse":
            failures[f"check_sample_weight_equivalence_on_{kind}_data"] = reason
    return failures


@parametrize_with_checks(
    [KLSOM(2), KLSOM(2, algorithm="online", max_iter=20)], expected_failed_checks=expected_failures
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@both_rules
@pytest.mark.parametrize("init", ["auto", "uniform"])
def test_planted_pulses_are_found_in_order_of_peak(rng, algorithm, init):
    X, truth = pulses(rng)
    model = KLSOM(6, algorithm=algorithm, init=init, random_state=0)
    assert_array_equal(model.fit_predict(X), truth)
    assert_array_equal(model.predict(X), model.labels_)
    assert_allclose(model.cluster_centers_.sum(axis=1), 1)
    divergences = oracle.pairwise(X, model.cluster_centers_)
    assert_allclose(model.transform(X), divergences, atol=1e-12)
    assert model.inertia_ == pytest.approx(divergences.min(axis=1).sum(), rel=1e-12)
    assert model.score(X) == -model.inertia_


@both_rules
def test_a_ring_follows_a_cycle_from_its_earliest_peak(rng, algorithm):
    phases = rng.uniform(0, 2 * np.pi, (900, 1))
    X = np.exp(np.cos(np.linspace(0, 2 * np.pi, 36, endpoint=False) - phases))
    model = KLSOM(9, algorithm=algorithm, topology="ring", random_state=0).fit(X)
    assert (np.diff(model.cluster_centers_.argmax(axis=1)) > 0).all()
    assert model.neighbors_[0].tolist() == [8, 1]


@both_rules
def test_a_grid_keeps_a_plane_in_order(rng, algorithm):
    X = np.exp(rng.uniform(-1, 1, (3000, 2)) @ np.array([[1, -1, 0, 0], [0, 0, 0.6, -0.6]]))
    model = KLSOM(15, algorithm=algorithm, topology="grid", grid_shape=(3, 5), random_state=0).fit(
        X
    )
    first, second = model.transform(X).argsort(axis=1)[:, :2].T
    apart = np.maximum(abs(first // 5 - second // 5), abs(first % 5 - second % 5))
    assert (apart > 1).mean() < 0.1
    assert KLSOM(12, topology="grid").fit(X).neighbors_[5].tolist() == [4, 6, 1, 9]


@pytest.mark.parametrize("k", [5, 10, 16, 30])
def test_real_clusters_are_as_tight_as_ten_starts_of_k_means(data_dir, k):
    for profiles in real_profiles(data_dir).values():
        labels = KMeans(k, n_init=10, random_state=0).fit_predict(np.sqrt(profiles))
        peer = inertia_of_labels(profiles, labels)
        for seed in range(3):
            model = KLSOM(k, random_state=seed).fit(profiles)
            assert model.inertia_ < 1.002 * peer
            assert neighbor_ratio(model.cluster_centers_) < 0.7


def test_more_starts_are_no_worse(rng):
    X = rng.gamma(2, size=(400, 8))
    inertias = [KLSOM(12, n_init=n, random_state=0).fit(X).inertia_ for n in (1, 8, "auto")]
    assert inertias[0] > inertias[1] > inertias[2]


@both_rules
def test_tol_zero_runs_every_epoch_and_reports_each(rng, algorithm):
    X, seen = pulses(rng)[0], []
    model = KLSOM(6, algorithm=algorithm, max_iter=40, tol=0, random_state=0)
    model.set_params(callback=lambda n, centers: seen.append((n, centers.shape))).fit(X)
    assert model.n_iter_ == 40
    assert seen == [(n, (6, 14)) for n in range(1, 41)]
    assert model.set_params(tol=1e-3).fit(X).n_iter_ < 40


@both_rules
def test_weights_decide_the_mean(algorithm):
    X = np.tile([[3.0, 1], [1, 3], [1, 99]], (500, 1))
    model = KLSOM(1, algorithm=algorithm, random_state=0).fit(X, sample_weight=[3, 1, 0] * 500)
    assert_allclose(model.cluster_centers_, [[0.625, 0.375]], atol=0.015)


@both_rules
def test_rows_with_no_profile_move_no_centre(rng, algorithm):
    X = pulses(rng)[0]
    blanks = np.array([[0] * 14, [np.nan] * 14, [0, np.nan] * 7, [5] + [np.nan] * 13])
    clean = KLSOM(9, algorithm=algorithm, random_state=0).fit(X)
    model = clone(clean).fit(np.vstack([blanks, X]))
    assert_array_equal(model.labels_, [-1] * 4 + clean.labels_.tolist())
    assert_allclose(model.cluster_centers_, clean.cluster_centers_, rtol=1e-12)
    assert np.isnan(model.transform(blanks)).all()
    assert np.isnan(model.membership(blanks)).all()


@both_rules
def test_gaps_do_not_bias_a_centre(rng, algorithm):
    shape = np.array([8.0, 4, 2, 1, 1])
    X = shape * rng.lognormal(0, 1, (400, 1))
    X[:320, 0] = np.nan
    model = KLSOM(1, algorithm=algorithm, random_state=0).fit(X)
    assert_allclose(model.cluster_centers_[0], shape / 16, rtol=2e-3)


def test_clusters_survive_gaps_and_zeros(rng):
    X, truth = pulses(rng)
    X = rng.poisson(X / X.mean(axis=1, keepdims=True) * 8).astype(float)
    X[rng.random(X.shape) < 0.1] = np.nan
    X[truth == 0, -1] = 0
    model = KLSOM(6, random_state=0).fit(X)
    assert adjusted_rand_score(truth, model.labels_) > 0.9
    assert model.cluster_centers_.min() > 0


@both_rules
@pytest.mark.parametrize(
    "settings", [{}, {"init": "uniform", "max_iter": 1}, {"init": np.ones((20, 5))}]
)
def test_no_cluster_is_empty(rng, algorithm, settings):
    distinct = rng.gamma(0.5, size=(20, 5)) * (rng.random((20, 5)) < 0.8) + [0, 0, 0, 0.1, 0.1]
    X = np.repeat(distinct, [200] + [1] * 19, axis=0)
    model = KLSOM(20, algorithm=algorithm, random_state=0, **settings).fit(X)
    assert set(model.labels_) == set(range(20))
    assert_array_equal(model.predict(X), model.labels_)


@both_rules
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_more_clusters_than_distinct_profiles_are_refused(rng, algorithm, dtype):
    X = np.repeat([[1, 2, 3], [3, 0, 1]], 50, axis=0) * rng.uniform(1, 9, (100, 1))
    with pytest.raises(ValueError, match=r"fewer distinct profiles.*fewer clusters"):
        KLSOM(3, algorithm=algorithm, random_state=0).fit(X.astype(dtype))


@both_rules
def test_threads_and_refits_change_nothing(rng, algorithm):
    X = pulses(rng, 30_000, noise=0.6)[0]
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    model = KLSOM(5, algorithm=algorithm, random_state=3)
    fits = [pickle.dumps(model.set_params(n_jobs=n).fit(X).cluster_centers_) for n in (1, 2, 7)]
    assert len(set(fits)) == 1
    KLSOM(3, algorithm=algorithm).fit(X[:50])
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002


@both_rules
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_changes_nothing(rng, tmp_path, algorithm, layout):
    X = rng.integers(0, 9, (700, 7)).astype(float)
    given = LAYOUTS[layout](X, tmp_path)
    np.asarray(given)  # pandas fills a cache on the first conversion
    before = pickle.dumps(given)
    expected = KLSOM(4, algorithm=algorithm, max_iter=9, random_state=0).fit(X)
    model = clone(expected).fit(given)
    assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
    assert_array_equal(model.predict(given), expected.labels_)
    assert pickle.dumps(given) == before


def _inertia_of_fit(X):
    return KLSOM(20, n_init=1, max_iter=3, n_jobs=2, random_state=0).fit(X).inertia_


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_fit(rng):
    X = rng.random((60_000, 12))
    expected = _inertia_of_fit(X)
    context = multiprocessing.get_context("fork")
    found = context.Value("d")
    child = context.Process(target=lambda: setattr(found, "value", _inertia_of_fit(X)), daemon=True)
    child.start()
    child.join(60)
    assert found.value == expected


def test_a_stored_model_predicts_the_same(rng, tmp_path):
    X = pulses(rng)[0]
    model = KLSOM(9, random_state=0).fit(X)
    joblib.dump(model, tmp_path / "model")
    copies = pickle.loads(pickle.dumps(model)), joblib.load(tmp_path / "model", mmap_mode="r")
    for copy in (*copies, clone(model).fit(X)):
        assert_array_equal(copy.predict(X), model.labels_)


def test_in_a_pipeline_and_a_grid_search(rng):
    X, truth = pulses(rng)
    pipeline = make_pipeline(FunctionTransformer(np.exp2), KLSOM(random_state=0))
    search = GridSearchCV(pipeline, {"klsom__n_clusters": [2, 6]}, cv=2).fit(np.log2(X))
    assert_array_equal(search.predict(np.log2(X)), truth)


def test_partial_fit_keeps_the_running_mean(rng):
    X, truth = pulses(rng)
    model = KLSOM(6, random_state=0)
    for part in np.array_split(X, 5):
        model.partial_fit(part)
    means = pd.DataFrame(oracle.shares(X)).groupby(truth).mean()
    assert_allclose(model.cluster_centers_, means, rtol=1e-12)
    assert_array_equal(model.labels_, truth[-120:])


def test_membership_is_a_labelled_score_that_peaks_at_the_label(rng):
    X = pd.DataFrame(pulses(rng, noise=0.5)[0]).rename(index="gene{}".format)
    model = KLSOM(6, random_state=0).fit(X)
    scores = model.membership(X)
    assert scores.index.equals(X.index)
    assert_allclose(scores, oracle.shares(oracle.pairwise(X, model.cluster_centers_) ** -(13**0.5)))
    assert_allclose(model.membership(model.cluster_centers_), np.eye(6), atol=1e-12)


@pytest.mark.parametrize(("value", "cure"), [(-1, "log scale"), (np.inf, "Replace infinite")])
def test_a_bad_value_is_named_with_its_gene(rng, value, cure):
    X = pd.DataFrame(rng.random((50_000, 9))).rename(index="gene{}".format)
    X.iloc[[31_234, 45_000], 8] = value
    with pytest.raises(ValueError, match=rf"row 31234 \('gene31234'\), column 8.*{cure}"):
        KLSOM().fit(X)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_clusters": 11}, "only 10 gene.*fewer clusters"),
        ({"n_clusters": 0}, "from 1 to 65,536"),
        ({"algorithm": "lloyd"}, "'batch', 'online'"),
        ({"topology": "torus"}, "'chain', 'ring', 'grid'"),
        ({"topology": "grid", "grid_shape": (2, 2)}, "product is n_clusters"),
        ({"init": "pca"}, "'auto', 'uniform'"),
        ({"init": np.ones((2, 4))}, "one for each"),
        ({"init": np.ones((3, 5))}, "4 time points"),
        ({"init": -np.ones((3, 4))}, "Row 0 of init"),
        ({"n_init": 0}, "n_init is 0"),
        ({"max_iter": 1.5}, "max_iter is 1.5"),
        ({"tol": np.nan}, "tol is nan"),
        ({"learning_rate": (0.1, 0.2)}, "first >= last"),
    ],
)
def test_bad_settings_are_explained(rng, settings, message):
    with pytest.raises(ValueError, match=message):
        KLSOM(3).set_params(**settings).fit(rng.random((10, 4)))


@pytest.mark.parametrize("centers", [np.ones((2, 3)), np.ones((0, 4)), np.full((2, 4), np.nan), 7])
def test_altered_centres_are_refused(rng, centers):
    X = rng.random((10, 4))
    model = KLSOM(2).fit(X)
    model.cluster_centers_ = centers
    with pytest.raises(ValueError, match="cluster_centers_"):
        model.predict(X)


def test_negative_weights_are_refused():
    with pytest.raises(ValueError, match="-1 for row 1"):
        KLSOM(1).fit([[1, 2], [2, 1]], sample_weight=[1, -1])


@pytest.mark.parametrize("seed", range(4))
def test_genes_of_one_sample_get_their_clusters_despite_gaps(rng, seed):
    X = rng.poisson(100, (2000, 8)).astype(float)
    X[:320] *= np.tile(np.eye(8), (40, 1))
    X[rng.random(X.shape) < 0.05] = np.nan
    labels = KLSOM(9, random_state=seed).fit(X).labels_
    assert len(set(labels[:320]) - {-1}) == 8


def test_the_floor_under_a_centre_does_not_pass_for_a_flat_profile():
    model = KLSOM(2, init=[[1, 0, 0, 0], [5, 4, 5, 4]]).fit([[9, 0, 0, 0], [5, 4, 5, 4]])
    assert model.predict([[np.nan, 7, 7, 7]]).tolist() == [1]


def test_a_callback_that_reshapes_the_table_changes_nothing(rng):
    X = rng.random((2000, 12))
    expected = KLSOM(5, random_state=0).fit(X).labels_
    model = KLSOM(5, random_state=0, callback=lambda *_: setattr(X, "shape", (1000, 24)))
    assert_array_equal(model.fit(X).labels_, expected)


@pytest.mark.parametrize(
    "settings",
    [
        {"callback": 3},
        {"random_state": -1},
        {"grid_shape": (2, 2)},
        {"grid_shape": ("a", "b"), "topology": "grid"},
    ],
)
def test_a_setting_of_the_wrong_kind_is_named(rng, settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        KLSOM(4, **settings).fit(rng.random((20, 3)))
