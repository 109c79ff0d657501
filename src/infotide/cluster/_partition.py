"""Genes with labels: their checks, their centres, and merging and splitting their clusters."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from infotide._abundances import as_abundances
from infotide._parallel import chunk_slices
from infotide._validation import FloatArray, Seed, as_floats, check_integer, is_frame
from infotide._wording import counted
from infotide.cluster._training import as_centers
from infotide.cluster.som import KLSOM

Labels = NDArray[np.intp]

_NS_PER_VALUE = 10
_ROUNDS_TO_FILL_GAPS = 50


class Partition(NamedTuple):
    """Each gene's cluster, numbered from 0 with -1 for none, and each cluster's mean profile."""

    labels: Labels
    centers: FloatArray


def merge_clusters(X: Any, labels: ArrayLike, groups: Iterable[Iterable[int]]) -> Partition:
    """Join clusters. No other gene moves, and the numbers close up in their old order.

    Parameters
    ----------
    X : array-like of shape (n_genes, n_times)
    labels : array-like of shape (n_genes,)
        Whole numbers, with -1 for a gene that is in no cluster.
    groups : list of lists of int
        Each list becomes one cluster. Lists that overlap become one together.

    Returns
    -------
    Partition

    Raises
    ------
    ValueError
        If a group names a cluster that has no genes.

    Examples
    --------
    >>> merge_clusters([[9, 1], [8, 2], [1, 9]], [0, 1, 2], [[0, 1]]).labels.tolist()
    [0, 0, 1]
    """
    profiles, labels = labelled_profiles(X, labels)
    merged = labels.copy()
    for group in groups:
        if not isinstance(group, Iterable):
            raise ValueError("groups is a flat list. Give a list of lists, such as [[2, 3]].")
        joined = [merged[_members(labels, cluster)[0]] for cluster in group]
        merged[np.isin(merged, joined)] = min(joined, default=-1)
    return partition(profiles, merged)


def split_cluster(
    X: Any,
    labels: ArrayLike,
    cluster: int,
    n_parts: int = 2,
    *,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> Partition:
    """Divide one cluster by a `KLSOM` of its own. No other gene moves, and later numbers shift up.

    Parameters
    ----------
    X : array-like of shape (n_genes, n_times)
    labels : array-like of shape (n_genes,)
        Whole numbers, with -1 for a gene that is in no cluster.
    cluster : int
    n_parts : int
    n_jobs : int, optional
    random_state : int, Generator or RandomState, optional

    Returns
    -------
    Partition

    Raises
    ------
    ValueError
        If the cluster has fewer than ``n_parts`` distinct profiles.

    Examples
    --------
    >>> split_cluster([[9, 1], [6, 4], [1, 9]], [0, 0, 1], 0).centers.round(1).tolist()
    [[0.9, 0.1], [0.6, 0.4], [0.1, 0.9]]
    """
    profiles, labels = labelled_profiles(X, labels)
    members = _members(labels, cluster)
    if len(members) < check_integer("n_parts", n_parts, 2):
        raise ValueError(
            f"The cluster has {counted(len(members), 'gene')}, too few for {n_parts} parts."
        )
    divided = np.where(labels > cluster, labels + n_parts - 1, labels)
    som = KLSOM(n_parts, n_jobs=n_jobs, random_state=random_state)
    divided[members] += som.fit(profiles[members]).labels_
    return partition(profiles, divided)


def as_profiles(X: Any, name: str = "X") -> FloatArray:
    """Return the rows of ``X`` scaled to sum to one, and all NaN where there is no profile."""
    values = as_abundances(X, name)
    profiles = np.empty_like(values)
    for span in chunk_slices(len(values), _NS_PER_VALUE * values.shape[1]):
        peaks = np.fmax.reduce(values[span], axis=1)
        peaks[(peaks == 0) | ((~np.isnan(values[span])).sum(axis=1) < 2)] = np.nan
        scaled = values[span] / peaks[:, None]  # so that the sum cannot overflow
        profiles[span] = scaled / np.fmax(np.nansum(scaled, axis=1, keepdims=True), 1)
    return profiles


def has_profile(profiles: FloatArray) -> NDArray[np.bool_]:
    """Tell which rows of `as_profiles` can be clustered."""
    return np.logical_not(np.isnan(profiles).all(axis=1))


def in_order_of(X: Any, labels: Any) -> Any:
    """Return a Series of labels in the order of the DataFrame ``X``, if it names the same genes."""
    if is_frame(X) and isinstance(labels, pd.Series) and labels.index.is_unique:
        return labels.reindex(X.index) if X.index.isin(labels.index).all() else labels
    return labels


def labelled_profiles(X: Any, labels: Any) -> tuple[FloatArray, Labels]:
    """Return the profiles of ``X``, and checked labels that are -1 where there is no profile."""
    profiles = as_profiles(X)
    numbers = as_floats(in_order_of(X, labels), "labels")
    if numbers.shape != (len(profiles),):
        raise ValueError(
            f"labels has shape {numbers.shape}. Give one for each of {len(profiles)} genes."
        )
    numbers = np.where(np.isnan(numbers) | ~has_profile(profiles), -1, numbers)
    if ((numbers != numbers.round()) | (numbers < -1) | (numbers >= 2**31)).any():
        raise ValueError("labels must be whole numbers from 0, or -1 for a gene in no cluster.")
    if not (numbers >= 0).any():
        raise ValueError("No gene has both a profile and a cluster.")
    return profiles, numbers.astype(np.intp)


def clustered_profiles(X: Any, labels: Any) -> tuple[FloatArray, Labels]:
    """Return the same for only the genes that are in a cluster."""
    profiles, labels = labelled_profiles(X, labels)
    placed = labels >= 0
    return (profiles, labels) if placed.all() else (profiles[placed], labels[placed])


def partition(profiles: FloatArray, labels: Labels) -> Partition:
    """Close up the numbers of the clusters, and find their mean profiles."""
    placed = labels >= 0
    numbers = np.full(len(labels), -1)
    numbers[placed] = pd.factorize(labels[placed], sort=True)[0]
    gappy, k = placed & np.isnan(profiles).any(axis=1), numbers.max() + 1
    sums = sum_by(np.where(gappy, -1, numbers), profiles, k)
    known, codes, centers = profiles[gappy], numbers[gappy], np.ones_like(sums)
    # Each round fills the gaps from the centres, so that gaps pull them nowhere.
    for _ in range(_ROUNDS_TO_FILL_GAPS if len(known) else 1):
        filled = fill_gaps(known, centers[codes])
        centers, before = as_centers(sums + sum_by(codes, filled, k)), centers
        if abs(centers - before).max() < 1e-9:
            break
    return Partition(numbers, centers)


def fill_gaps(profiles: FloatArray, centers: FloatArray) -> FloatArray:
    """Give each gap its centre's share, and the observed points the rest."""
    if not (gaps := np.isnan(profiles)).any():
        return profiles
    return np.where(gaps, centers, profiles * (1 - (centers * gaps).sum(axis=1, keepdims=True)))


def sum_by(labels: NDArray[np.integer], values: FloatArray, n_groups: int) -> FloatArray:
    """Add up the rows of ``values`` that share a label, leaving out those labelled -1."""
    kept, shape = labels >= 0, (n_groups, len(labels))
    starts = np.append(0, kept.cumsum())
    return sparse.csc_array((np.ones(starts[-1]), labels[kept], starts), shape) @ values


def _members(labels: Labels, cluster: int) -> Labels:
    members = np.flatnonzero(labels == check_integer("cluster", cluster, 0))
    if not len(members):
        raise ValueError(
            f"There is no cluster {cluster}. They run from {labels[labels >= 0].min()} to "
            f"{labels.max()}."
        )
    return members
