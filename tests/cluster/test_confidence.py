import signal
import threading

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

from infotide.cluster import KLSOM, assign_genes, cluster_stability, replicate_agreement
from infotide.cluster._refits import side_by_side

CENTERS = np.array([[6, 3, 1, 1], [1, 4, 4, 1], [1, 1, 3, 6]])


def test_columns_match_scipy_and_the_map(rng):
    X = pd.DataFrame(rng.lognormal(size=(200, 6)), [f"g{i}" for i in range(200)])
    som = KLSOM(5, random_state=0).fit(X)
    genes = assign_genes(X, som.cluster_centers_)
    expected = entropy(X.to_numpy()[:, None], som.cluster_centers_, axis=-1)
    assert genes.index.equals(X.index)
    np.testing.assert_array_equal(genes[["cluster", "runner_up"]], expected.argsort(axis=1)[:, :2])
    np.testing.assert_allclose(genes["divergence"], expected.min(axis=1), atol=1e-12)
    np.testing.assert_allclose(genes["membership"], som.membership(X).max(axis=1))
    assert genes["membership"][genes["core"]].min() >= 0.7
    assert genes["membership"][~genes["core"]].max() < 0.7


def test_genes_with_no_profile_get_no_cluster():
    genes = assign_genes([[0, 0, 0, 0], [1, *[np.nan] * 3], [1, 1, np.nan, 6]], CENTERS)
    assert genes["cluster"].tolist() == [-1, -1, 2]
    assert genes["runner_up"].tolist()[:2] == [-1, -1]
    assert genes["core"].tolist() == [False, False, True]
    assert assign_genes([[1, 2]], [[1, 1]])["runner_up"].tolist() == [-1]


def test_given_labels_are_kept():
    gene = assign_genes(CENTERS[:1], CENTERS, [2]).iloc[0]
    assert (gene["cluster"], gene["runner_up"], gene["core"]) == (2, 0, False)
    assert gene["divergence"] == pytest.approx(entropy(CENTERS[0], CENTERS[2]))


def test_saved_centres_are_matched_by_column_name():
    centers = pd.DataFrame(CENTERS, columns=list("abcd"))
    assert assign_genes(centers[list("dcba")], centers)["cluster"].tolist() == [0, 1, 2]


def test_a_real_cluster_is_stable_and_slices_of_noise_are_not(rng):
    X = rng.poisson(100 * np.repeat([np.ones(12), np.arange(1, 13)], [600, 60], axis=0))
    labels = KLSOM(6, random_state=0).fit(X).labels_
    stability = cluster_stability(X, labels, random_state=0)
    assert stability[labels[-1]] == 1
    assert stability.drop(labels[-1]).max() < 0.6


def test_stability_takes_as_many_clusters_as_genes():
    stability = cluster_stability(CENTERS, [4, 7, 9], random_state=0)
    assert stability.index.tolist() == [4, 7, 9]
    assert stability.between(1 / 3, 1).all()


def test_replicates_agree_as_far_as_their_signal(rng):
    means = np.repeat(CENTERS, 100, axis=0)
    deep, shallow = (
        replicate_agreement(*rng.poisson(depth * means, (2, 300, 4)), CENTERS, random_state=0)
        for depth in (100, 0.5)
    )
    assert (deep.by_cluster.tolist(), deep.same_cluster, deep.adjusted_rand) == ([1, 1, 1], 1, 1)
    assert 1 / 3 < shallow.same_cluster < 0.8
    assert shallow.adjusted_rand < 0.5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: assign_genes([[1, 2]], CENTERS), "4 time points"),
        (lambda: assign_genes(CENTERS, CENTERS, [0, 1, 3]), "up to 3"),
        (lambda: assign_genes(CENTERS, CENTERS, [0, 1]), "each of 3 genes"),
        (lambda: assign_genes(CENTERS, CENTERS, [0, 1, 0.5]), "whole numbers"),
        (lambda: assign_genes(CENTERS, -CENTERS), "not a profile"),
        (lambda: cluster_stability(CENTERS, [-1] * 3), "No gene"),
        (lambda: replicate_agreement(CENTERS, CENTERS[:2], CENTERS), "same genes"),
        (lambda: replicate_agreement(CENTERS, 0 * CENTERS, CENTERS), "in both"),
    ],
)
def test_bad_input_names_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_an_interrupt_reaches_the_fits_on_other_threads(rng):
    started, stopped = threading.Event(), threading.Event()

    def task(rng, callback):
        if threading.current_thread() is threading.main_thread():
            started.wait(5)
            signal.raise_signal(signal.SIGINT)
        started.set()
        try:
            for _ in range(500):
                callback()
                stopped.wait(0.01)
        except Exception:
            stopped.set()

    with pytest.raises(KeyboardInterrupt):
        side_by_side([task, task], rng, n_jobs=2)
    assert stopped.is_set()
