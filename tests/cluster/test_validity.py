import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2, entropy
from sklearn import metrics
from sklearn.cluster import AgglomerativeClustering

from infotide.cluster import (
    KLSOM,
    compare_partitions,
    davies_bouldin,
    pearson_linkage,
    silhouette,
    topographic_error,
)


@pytest.fixture
def clustered(rng):
    """Profiles with zeros, and labels that skip numbers and include a singleton."""
    X = rng.poisson(rng.lognormal(2, 1, (300, 7))).astype(float)
    labels = 2 * KLSOM(5, random_state=0).fit(X).labels_
    labels[0] = 99
    return X / X.sum(axis=1, keepdims=True), labels


def test_indices_match_scikit_learn(clustered):
    P, labels = clustered
    assert davies_bouldin(P, labels, "euclidean") == pytest.approx(
        metrics.davies_bouldin_score(P, labels)
    )
    assert silhouette(P, labels) == pytest.approx(
        metrics.silhouette_score(np.sqrt(P), labels, metric="sqeuclidean")
    )


def test_kl_index_follows_its_definition(clustered):
    P, labels = (part[1:] for part in clustered)
    groups = [P[labels == label] for label in np.unique(labels)]
    parts = [(g.mean(axis=0), entropy(g, g.mean(axis=0), axis=1).mean()) for g in groups]
    worst = [
        max(2 * (s + t) / (entropy(c, d) + entropy(d, c)) for d, t in parts if d is not c)
        for c, s in parts
    ]
    assert davies_bouldin(P, labels) == pytest.approx(np.mean(worst))


@pytest.mark.parametrize("index", [davies_bouldin, silhouette])
def test_level_unclustered_genes_and_a_few_gaps_change_little(clustered, index, rng):
    P, labels = clustered
    X = np.vstack([P * rng.lognormal(size=(300, 1)), np.ones(7), np.zeros(7)])
    assert index(X, [*labels, -1, 0]) == pytest.approx(index(P, labels))
    X[5::30, 2] = np.nan
    assert index(X, [*labels, -1, 0]) == pytest.approx(index(P, labels), rel=0.05)


@pytest.mark.parametrize("topology", ["chain", "ring"])
def test_topographic_error_counts_distant_runners_up(clustered, topology):
    P = clustered[0]
    som = KLSOM(6, topology=topology, random_state=0).fit(P)
    first, second = entropy(P[:, None], som.cluster_centers_, axis=-1).argsort(axis=1)[:, :2].T
    adjacent = np.isin(abs(first - second), [1, 5] if topology == "ring" else [1])
    assert topographic_error(np.vstack([P, np.zeros(7)]), som) == pytest.approx(1 - adjacent.mean())
    assert topographic_error(P, KLSOM(1).fit(P)) == 0


@pytest.mark.parametrize(("centered", "metric"), [(True, "correlation"), (False, "cosine")])
def test_linkage_matches_scikit_learn(rng, centered, metric):
    X = rng.normal(0.5, 1, (120, 9))
    expected = AgglomerativeClustering(7, metric=metric, linkage="average").fit_predict(X)
    assert metrics.adjusted_rand_score(expected, pearson_linkage(X, 7, centered=centered)) == 1


def test_linkage_gives_k_clusters_despite_ties_gaps_and_constant_genes():
    X = [[1, 2, 3], [1, 2, 3], [1, 2, 3], [3, np.nan, 1], [0.1] * 3, [np.nan] * 3]
    labels = pearson_linkage(X, 3)
    assert labels[3:].tolist() == [2, -1, -1]
    assert set(labels[:3]) == {0, 1}


def test_chi_square_is_the_closed_form_for_two_by_two():
    first = np.repeat([0, 0, 1, 1, -1, 0], [30, 10, 5, 25, 4, 3])
    second = np.repeat(np.array(["a", "b", "a", "b", "a", None]), [30, 10, 5, 25, 4, 3])
    test = compare_partitions(first, second)
    expected = 70 * (30 * 25 - 10 * 5) ** 2 / (40 * 30 * 35 * 35)
    assert test[:3] == pytest.approx((expected, 1, chi2.sf(expected, 1)))
    assert test.counts.to_numpy().tolist() == [[30, 10], [5, 25]]


def test_partitions_are_matched_by_gene():
    labels = pd.Series([0, 0, 1, 1, 1], list("abcde"))
    assert compare_partitions(labels, labels[list("cadb")]).adjusted_rand == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: silhouette([[1, 2], [2, 1]], [0, 0]), "1 cluster"),
        (lambda: davies_bouldin(np.ones((6000, 2)), range(6000)), "6,000 cluster"),
        (lambda: davies_bouldin([[1, 2], [2, 1]], [0, 1], "js"), "metric"),
        (lambda: topographic_error([[0, 0]], KLSOM(1).fit([[1, 2]])), "No gene"),
        (lambda: pearson_linkage(np.ones((15_001, 2)), 2), "at most 15,000"),
        (lambda: pearson_linkage([[1, np.inf], [1, 2]], 2), "infinite"),
        (lambda: pearson_linkage([[1, 1], [1, 2]], 2), "1 gene"),
        (lambda: compare_partitions([0, 1], [0]), "shapes"),
        (lambda: compare_partitions([0, -1], [-1, 0]), "No gene"),
    ],
)
def test_bad_input_names_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
