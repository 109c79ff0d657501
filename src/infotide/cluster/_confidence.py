"""How firmly each gene sits in its cluster, and how well each cluster repeats."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import adjusted_rand_score

from infotide._parallel import chunk_slices, map_chunks
from infotide._validation import (
    FloatArray,
    Seed,
    as_table,
    check_integer,
    check_random_state,
    is_frame,
    row_labels,
)
from infotide.cluster._partition import (
    Labels,
    as_profiles,
    clustered_profiles,
    has_profile,
    labelled_profiles,
)
from infotide.cluster._refits import Callback, fit_up_to, side_by_side
from infotide.cluster.som import KLSOM

CORE_MEMBERSHIP = 0.7
_NS_PER_SCORE = 30
_GENES_PER_RESAMPLE = 10_000


class ReplicateAgreement(NamedTuple):
    """How alike the clusters from two sets of replicates are.

    Attributes
    ----------
    by_cluster : Series
        The Jaccard index of the genes that each set puts at a cluster's centre.
    same_cluster : float
        The share of genes that both sets put at the same centre.
    adjusted_rand : float
        The adjusted Rand index of two maps, each fitted afresh to one set.
    """

    by_cluster: pd.Series
    same_cluster: float
    adjusted_rand: float


def assign_genes(
    X: Any, centers: Any, labels: ArrayLike | None = None, *, n_jobs: int | None = None
) -> pd.DataFrame:
    """Put genes at their nearest centres, and say how firmly each sits there.

    Parameters
    ----------
    X : array-like of shape (n_genes, n_times)
        The genes that were clustered, or new ones prepared in the same way.
    centers : array-like of shape (n_clusters, n_times)
        If both are DataFrames with the same columns, these are matched by name.
    labels : array-like of shape (n_genes,), optional
        Keep the genes in these clusters, as after `merge_clusters` or `split_cluster`.
    n_jobs : int, optional

    Returns
    -------
    DataFrame of shape (n_genes, 5)
        ``cluster``, a row of ``centers``; ``divergence`` from it; ``runner_up``, the nearest other
        centre; ``membership``, the score of `KLSOM.membership`; and ``core``, true from a score of
        0.7. A gene with no profile gets -1, NaN and false.

    Raises
    ------
    ValueError
        If the time points or the labels do not match the centres.

    Examples
    --------
    >>> assign_genes([[9, 1], [5, 5]], [[0.8, 0.2], [0.3, 0.7]]).round(2)
       cluster  divergence  runner_up  membership   core
    0        0        0.04          1        0.96   True
    1        1        0.09          0        0.72   True
    """
    profiles, given = (as_profiles(X), None) if labels is None else labelled_profiles(X, labels)
    model = _map_at(centers, X, profiles.shape[1], n_jobs)
    nearest = model.predict(profiles).astype(np.intp) if given is None else given
    if nearest.max() >= model.n_clusters:
        raise ValueError(f"labels go up to {nearest.max()}. Give a centre for each, from 0.")
    model.set_params(n_jobs=1)

    def judge(span: slice) -> tuple[FloatArray, Labels, FloatArray]:
        divergences, scores = model.transform(profiles[span]), model.membership(profiles[span])
        own = np.arange(len(scores)), nearest[span]
        divergence, divergences[own] = divergences[own], np.inf
        return divergence, divergences.argmin(axis=1), scores[own]

    # In blocks, so that genes x clusters is never held.
    spans = chunk_slices(len(profiles), _NS_PER_SCORE * model.n_clusters, fewest=5_000)
    divergence, runner_up, membership = map(
        np.concatenate, zip(*map_chunks(judge, spans, n_jobs), strict=True)
    )
    placed = nearest >= 0
    columns = {
        "cluster": nearest,
        "divergence": np.where(placed, divergence, np.nan),
        "runner_up": np.where(placed & (model.n_clusters > 1), runner_up, -1),
        "membership": np.where(placed, membership, np.nan),
        "core": placed & (membership >= CORE_MEMBERSHIP),
    }
    return pd.DataFrame(columns, row_labels(X))


def cluster_stability(
    X: Any,
    labels: ArrayLike,
    *,
    n_resamples: int = 10,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> pd.Series:
    """Measure how well each cluster comes back when the genes are resampled.

    A new map is fitted from scratch to each bootstrap sample, of at most 10,000 genes, and all
    genes are assigned to it. A cluster scores its Jaccard index with the most similar new cluster.

    Parameters
    ----------
    X : array-like of shape (n_genes, n_times)
    labels : array-like of shape (n_genes,)
        Whole numbers, with -1 for a gene that is in no cluster.
    n_resamples : int
    n_jobs : int, optional
    random_state : int, Generator or RandomState, optional

    Returns
    -------
    Series of shape (n_clusters,)
        The mean score. Above 0.75 a cluster is stable, and under 0.5 it dissolves.

    Examples
    --------
    >>> X = [[9, 1], [8, 1], [1, 8], [1, 9]] * 10
    >>> cluster_stability(X, [0, 0, 1, 1] * 10, random_state=0).tolist()
    [1.0, 1.0]
    """
    profiles, labels = clustered_profiles(X, labels)
    codes, clusters = pd.factorize(labels, sort=True)

    def resample(rng: np.random.Generator, callback: Callback) -> KLSOM:
        draws = rng.integers(len(codes), size=min(len(codes), _GENES_PER_RESAMPLE))
        genes, copies = np.unique(draws, return_counts=True)
        settings = {"n_jobs": 1, "random_state": rng, "callback": callback}
        return fit_up_to(len(clusters), profiles[genes], copies, **settings)

    tasks = [resample] * check_integer("n_resamples", n_resamples, 1)
    scores = [
        jaccard(codes, model.set_params(n_jobs=n_jobs).predict(profiles)).max(axis=1)
        for model in side_by_side(tasks, check_random_state(random_state), n_jobs)
    ]
    return pd.Series(np.mean(scores, axis=0), pd.Index(clusters, name="cluster"), name="stability")


def replicate_agreement(
    first: Any, second: Any, centers: Any, *, n_jobs: int | None = None, random_state: Seed = None
) -> ReplicateAgreement:
    """Compare the clusters that two independent sets of replicates give.

    Parameters
    ----------
    first, second : array-like of shape (n_genes, n_times)
        The same genes in the same order, each prepared from different replicates.
    centers : array-like of shape (n_clusters, n_times)
    n_jobs : int, optional
    random_state : int, Generator or RandomState, optional

    Returns
    -------
    ReplicateAgreement
        Over the genes that have a profile in both. A cluster that gets none of them has NaN.

    Raises
    ------
    ValueError
        If the shapes differ, or no gene has a profile in both.

    Examples
    --------
    >>> first, second = [[9, 1], [7, 3], [1, 9]], [[8, 1], [4, 6], [2, 9]]
    >>> replicate_agreement(first, second, [[0.8, 0.2], [0.2, 0.8]]).by_cluster.tolist()
    [0.5, 0.5]
    """
    tables = as_profiles(first, "first"), as_profiles(second, "second")
    if tables[0].shape != tables[1].shape:
        raise ValueError(
            f"first has shape {tables[0].shape} and second has {tables[1].shape}. "
            "Give the same genes and time points in both."
        )
    if not (both := has_profile(tables[0]) & has_profile(tables[1])).any():
        raise ValueError("No gene has a profile in both sets of replicates.")
    model = _map_at(centers, first, tables[0].shape[1], n_jobs)
    k, rng = model.n_clusters, check_random_state(random_state)
    one, other = (model.predict(table[both]) for table in tables)
    refitted = [
        fit_up_to(k, table[both], n_jobs=n_jobs, random_state=rng).labels_ for table in tables
    ]
    overlap = jaccard(one, other, k).diagonal()
    return ReplicateAgreement(
        pd.Series(overlap, pd.RangeIndex(k, name="cluster"), name="replicate_agreement"),
        float(np.mean(one == other)),
        float(adjusted_rand_score(*refitted)),
    )


def jaccard(first: NDArray[np.integer], second: NDArray[np.integer], k: int = 0) -> FloatArray:
    """Return shared genes over genes in either, for each pair of clusters of two partitions."""
    k = k or int(max(first.max(), second.max())) + 1
    shared = np.bincount(first.astype(np.intp) * k + second, minlength=k * k).reshape(k, k)
    either = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
    return shared / np.where(either > 0, either, np.nan)


def _map_at(centers: Any, X: Any, n_times: int, n_jobs: int | None) -> KLSOM:
    """Return a map with the given centres, ready to judge the rows of ``X``."""
    if is_frame(X) and is_frame(centers) and centers.columns.is_unique:
        centers = centers[X.columns] if set(centers.columns) == set(X.columns) else centers
    centers = as_table(centers, "centers")
    if centers.shape[1] != n_times:
        raise ValueError(
            f"The centres have {centers.shape[1]} time points and the genes have {n_times}. "
            "Give both at the same times."
        )
    model = KLSOM(len(centers), n_jobs=n_jobs)
    model.cluster_centers_ = centers
    return model
