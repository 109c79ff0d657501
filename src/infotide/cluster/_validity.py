"""Validity indices, the baseline of Kasturi et al. (2003), and comparing two partitions."""

from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from infotide._parallel import chunk_slices
from infotide._rows import refuse_row
from infotide._validation import FloatArray, as_table, check_integer, check_option, row_labels
from infotide._wording import counted
from infotide.cluster._partition import (
    Labels,
    clustered_profiles,
    fill_gaps,
    partition,
    sum_by,
)
from infotide.cluster.som import KLSOM
from infotide.divergence import kl_divergence, nearest_profiles, pairwise_divergence

MAX_LINKAGE_GENES = 15_000  # SciPy holds all pairs twice: 1.8 GB
MAX_COMPARED_CLUSTERS = 5_000
_NS_PER_VALUE = 10


class PartitionTest(NamedTuple):
    """Pearson's chi-square test of independence between two partitions, and their likeness."""

    statistic: float
    dof: int
    p_value: float
    adjusted_rand: float
    counts: pd.DataFrame


def davies_bouldin(X: Any, labels: ArrayLike, metric: Literal["kl", "euclidean"] = "kl") -> float:
    """Davies-Bouldin index of a partition of profiles. Lower is better.

    Each cluster scores the largest, over the other clusters, of their two scatters divided by the
    distance between their centres. The index is the mean score.

    Parameters
    ----------
    X : array-like of shape (n_genes, n_times)
        Each row is divided by its sum.
    labels : array-like of shape (n_genes,)
        Whole numbers. Genes labelled -1 are left out.
    metric : {"kl", "euclidean"}
        Scatter is the mean distance of the genes from their centre. For "kl", the distance between
        centres is the mean of the two directions.

    Raises
    ------
    ValueError
        If there are fewer than two clusters, or more than 5,000.

    Examples
    --------
    >>> round(davies_bouldin([[9, 1], [7, 3], [3, 7], [1, 9]], [0, 0, 1, 1], "euclidean"), 3)
    0.333
    """
    check_option("metric", metric, ("kl", "euclidean"))
    profiles, labels, centers = _clusters(X, labels)
    if metric == "kl":
        apart = pairwise_divergence(centers, metric="symmetric_kl", n_jobs=1) / 2
    else:
        apart = cdist(centers, centers)
    distances = np.empty(len(profiles))
    for span in chunk_slices(len(profiles), _NS_PER_VALUE * profiles.shape[1]):
        genes, own = profiles[span], centers[labels[span]]
        if metric == "kl":
            distances[span] = kl_divergence(genes, own, n_jobs=1)
        else:
            distances[span] = np.linalg.norm(fill_gaps(genes, own) - own, axis=1)
    scatter = np.bincount(labels, distances) / np.bincount(labels)
    ratios = np.divide(
        scatter[:, None] + scatter, apart, out=np.full_like(apart, np.inf), where=apart > 0
    )
    np.fill_diagonal(ratios, 0)
    return float(ratios.max(axis=1).mean())


def silhouette(X: Any, labels: ArrayLike) -> float:
    """Mean silhouette width of all genes, from -1 to 1. Higher is better.

    The dissimilarity is the squared distance between the square roots of two profiles, which is
    half their KL divergence when they are close. It is exact, and takes time linear in the genes.

    Parameters
    ----------
    X : array-like of shape (n_genes, n_times)
    labels : array-like of shape (n_genes,)
        Whole numbers. Genes labelled -1 are left out.

    Raises
    ------
    ValueError
        If there are fewer than two clusters, or more than 5,000.

    Examples
    --------
    >>> round(silhouette([[9, 1], [7, 3], [3, 7], [1, 9]], [0, 0, 1, 1]), 2)
    0.84
    """
    return mean_silhouette(*_clusters(X, labels))


def mean_silhouette(profiles: FloatArray, labels: Labels, centers: FloatArray) -> float:
    """Return the `silhouette` of checked profiles, with their gaps filled from ``centers``."""
    points = np.empty_like(profiles)
    spans = chunk_slices(len(points), _NS_PER_VALUE * points.shape[1] + centers.size)
    for span in spans:
        np.sqrt(fill_gaps(profiles[span], centers[labels[span]]), out=points[span])
    labels = pd.factorize(labels)[0]
    sizes = np.bincount(labels)
    means = sum_by(labels, points, len(sizes)) / sizes[:, None]
    # The mean squared distance to a cluster's points is that to their mean, plus their scatter.
    squares = [((points[span] - means[labels[span]]) ** 2).sum(axis=1) for span in spans]
    scatter = np.bincount(labels, np.concatenate(squares)) / sizes
    total = 0.0
    for span in spans:
        distances = cdist(points[span], means, "sqeuclidean") + scatter
        own, size = (np.arange(len(distances)), labels[span]), sizes[labels[span]]
        within = distances[own] * size / np.maximum(size - 1, 1)
        distances[own] = np.inf
        between = distances.min(axis=1)
        total += ((between - within) / np.maximum(between, within).clip(1e-30))[size > 1].sum()
    return float(total / len(points))


def topographic_error(X: Any, som: KLSOM) -> float:
    """Share of genes whose two nearest centres are not neighbours on the map.

    Parameters
    ----------
    X : array-like of shape (n_genes, n_times)
    som : KLSOM
        A fitted map. One of a single node has no error.

    Raises
    ------
    ValueError
        If no gene has a profile.

    Examples
    --------
    >>> X = [[9, 1], [7, 3], [3, 7], [1, 9]]
    >>> topographic_error(X, KLSOM(4, random_state=0).fit(X))
    0.0
    """
    if not (placed := som.predict(X) >= 0).any():
        raise ValueError("No gene has a profile.")
    if len(som.cluster_centers_) < 2:
        return 0.0
    nearest = np.asarray(nearest_profiles(X, som.cluster_centers_, 2, n_jobs=som.n_jobs)[0])[placed]
    return float((som.neighbors_[nearest[:, 0]] != nearest[:, 1:]).all(axis=1).mean())


def pearson_linkage(X: Any, n_clusters: int, *, centered: bool = True) -> Labels:
    """Cluster genes by average linkage on one minus Pearson's correlation: the paper's baseline.

    Parameters
    ----------
    X : array-like of shape (n_genes, n_times)
        Any real values, usually log ratios, for at most 15,000 genes. A gap counts as the gene's
        mean, or as zero if ``centered`` is false.
    n_clusters : int
    centered : bool
        False correlates about zero instead of each gene's mean, as Eisen et al. (1998) did.

    Returns
    -------
    ndarray of shape (n_genes,)
        Labels from 0, and -1 for a gene that has no correlation because it does not vary.

    Raises
    ------
    ValueError
        If there are too many genes or too few, or a value is infinite.

    Examples
    --------
    >>> pearson_linkage([[1, 2, 3], [2, 4, 7], [3, 2, 0], [5, 5, 5]], 2).tolist()
    [0, 0, 1, -1]
    """
    values = as_table(X, "X").astype(np.float64)
    if len(values) > MAX_LINKAGE_GENES:
        raise ValueError(
            f"X has {len(values):,} genes, and linkage, which holds every pair, takes at most "
            f"{MAX_LINKAGE_GENES:,}. Keep the genes that vary most, or use KLSOM."
        )
    if np.isinf(values).any():
        row = np.isinf(values).any(axis=1).argmax()
        refuse_row("X", row, row_labels(X), abs(values[row]))
    table = pd.DataFrame(values)
    varies = (table.max(axis=1) > table.min(axis=1) if centered else table.any(axis=1)).to_numpy()
    if varies.sum() < check_integer("n_clusters", n_clusters, 1):
        raise ValueError(
            f"n_clusters is {n_clusters}, but X has {counted(varies.sum(), 'gene')} with any "
            "change. Ask for fewer clusters."
        )
    table = (table.sub(table.mean(axis=1), axis=0) if centered else table)[varies].fillna(0)
    labels = np.where(varies, 0, -1)
    if n_clusters > 1:
        tree = hierarchy.linkage(table.div(table.abs().max(axis=1), axis=0), "average", "cosine")
        tree[:, 2] = np.arange(len(tree))  # tied heights would leave too few clusters
        labels[varies] = pd.factorize(hierarchy.fcluster(tree, n_clusters, "maxclust"))[0]
    return labels


def compare_partitions(first: ArrayLike, second: ArrayLike) -> PartitionTest:
    """Test whether two partitions of the same genes are independent.

    Nearly any two clusterings of one table reject independence, so read ``adjusted_rand`` for how
    alike they are.

    Parameters
    ----------
    first, second : array-like of shape (n_genes,)
        Numbers or names. A gene that is -1 or missing in either is left out. Two Series are
        matched by their index.

    Returns
    -------
    PartitionTest
        ``statistic``, ``dof``, ``p_value``, ``adjusted_rand``, and the table of ``counts``.

    Raises
    ------
    ValueError
        If the lengths differ, no gene is in both, or there are more than 5,000 clusters.

    Examples
    --------
    >>> compare_partitions([0, 0, 1, 1], ["G1", "G1", "S", "S"])[:2]
    (4.0, 1)
    """
    from scipy.stats import chi2_contingency  # slow to import

    if all(isinstance(side, pd.Series) and side.index.is_unique for side in (first, second)):
        first, second = pd.Series(first).align(second, join="inner")
    if np.ndim(first) != 1 or np.shape(first) != np.shape(second):
        raise ValueError(
            f"The partitions have shapes {np.shape(first)} and {np.shape(second)}. "
            "Give one label for each gene in both."
        )
    pairs = pd.DataFrame({"first": pd.Series(first).array, "second": pd.Series(second).array})
    pairs = pairs[~(pairs.isna() | pairs.isin([-1])).any(axis=1)]
    if pairs.empty:
        raise ValueError("No gene has a cluster in both partitions.")
    _check_cluster_count(pairs.nunique().max(), fewest=1)
    counts = pairs.groupby(["first", "second"], observed=True).size().unstack(fill_value=0)
    test = chi2_contingency(counts, correction=False)
    likeness = adjusted_rand_score(*(pd.factorize(pairs[side])[0] for side in pairs))
    return PartitionTest(float(test.statistic), int(test.dof), float(test.pvalue), likeness, counts)


def _clusters(X: Any, labels: ArrayLike) -> tuple[FloatArray, Labels, FloatArray]:
    """Return the profiles that are in a cluster, their labels from 0, and the centres."""
    profiles, labels = clustered_profiles(X, labels)
    _check_cluster_count(len(pd.unique(labels)), fewest=2)
    return profiles, *partition(profiles, labels)


def _check_cluster_count(n_clusters: int, fewest: int) -> None:
    if not fewest <= n_clusters <= MAX_COMPARED_CLUSTERS:
        raise ValueError(
            f"The labels name {counted(n_clusters, 'cluster')}. Give from {fewest} to "
            f"{MAX_COMPARED_CLUSTERS:,}."
        )
