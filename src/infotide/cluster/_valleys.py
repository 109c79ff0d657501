"""Counting the groups of profiles that valleys of low density keep apart.

Indices that score whole partitions overlook small clusters and split large noisy ones. Instead the
genes are cut into many small groups, and the nearest two are joined unless the density dips on the
line between them. Joining by a test along that line is the idea of ISO-SPLIT (Magland and Barnett
2015); the test here compares counts in windows.
"""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import xlogy

from infotide._validation import FloatArray
from infotide.cluster._partition import Labels, fill_gaps, partition
from infotide.cluster._refits import Callback, fit_up_to

_MOST_PIECES = 100
_GENES_PER_PIECE = 10
_SMALLEST_GROUP = 8
_FLOOR = 0.02  # of a flat profile's share, so that a zero has a logarithm
_EQUALIZING = 0.6  # gathers genes of one shape and many amplitudes, yet leaves flat genes a group
_PLACES = np.linspace(0, 1, 9)  # of the windows, from one mean to the other
_HALF_WIDTHS = np.array([[0.15], [0.3]])
_LEAST_DEVIANCE = 4.0  # two standard deviations


def separated_groups(profiles: FloatArray, rng: np.random.Generator, callback: Callback) -> Labels:
    """Label the profiles by group. A continuum is one group, or a few."""
    n_pieces = min(_MOST_PIECES, max(len(profiles) // _GENES_PER_PIECE, 1))
    settings = {"n_jobs": 1, "random_state": rng, "callback": callback}
    if np.isnan(profiles).any():
        pieces = fit_up_to(n_pieces, profiles, None, **settings)
        profiles = fill_gaps(profiles, pieces.cluster_centers_[np.asarray(pieces.labels_)])
    shapes = _shapes(profiles)
    # Between nearly flat profiles, KL divergence is the squared distance of their logarithms.
    pieces = fit_up_to(n_pieces, np.exp(0.1 * shapes), None, **settings)
    return partition(profiles, _join(shapes, np.array(pieces.labels_, np.intp))).labels


def _shapes(profiles: FloatArray) -> FloatArray:
    logs = np.log(profiles + _FLOOR / profiles.shape[1])
    logs -= logs.mean(axis=1, keepdims=True)
    return logs / logs.std(axis=1, keepdims=True).clip(1e-6) ** _EQUALIZING


def _join(points: FloatArray, labels: Labels) -> Labels:
    """Join the nearest two groups that no valley parts, until there are no such two."""
    groups = {label: points[labels == label] for label in range(labels.max() + 1)}
    means = np.array([group.mean(axis=0) for group in groups.values()])
    untested = cdist(means, means)
    np.fill_diagonal(untested, np.inf)
    while np.isfinite(untested.min()):
        a, b = divmod(int(untested.argmin()), len(means))
        if _has_valley(groups[a], groups[b]):
            untested[a, b] = untested[b, a] = np.inf
            continue
        groups[a], labels[labels == b] = np.concatenate([groups[a], groups.pop(b)]), a
        means[a], others = groups[a].mean(axis=0), [label for label in groups if label != a]
        untested[b] = untested[:, b] = np.inf
        untested[a, others] = untested[others, a] = np.linalg.norm(means[others] - means[a], axis=1)
    return labels


def _has_valley(first: FloatArray, second: FloatArray) -> bool:
    """Tell whether a window between the two means holds clearly fewer genes than one each side."""
    if min(len(first), len(second)) < _SMALLEST_GROUP:
        return False
    line = second.mean(axis=0) - first.mean(axis=0)
    places = np.sort(np.concatenate([_progress(first, line), 1 - _progress(second, -line)]))
    below, above = np.searchsorted(places, [_PLACES - _HALF_WIDTHS, _PLACES + _HALF_WIDTHS])
    floor = above - below
    left, right = (np.maximum.accumulate(floor[:, ::step], axis=1)[:, ::step] for step in (1, -1))
    rim = np.minimum(left, right)
    # The likelihood ratio of two Poisson counts, against their having one mean.
    deviance = 2 * (xlogy(rim, rim) + xlogy(floor, floor) - xlogy(rim + floor, (rim + floor) / 2))
    return bool(deviance.max() > _LEAST_DEVIANCE)


def _progress(group: FloatArray, line: FloatArray) -> FloatArray:
    """Return how far along ``line`` each point lies from its group's mean, as a share of it.

    A point drags the line's end its own way, which opens a false valley between small groups in
    many dimensions. That pull is taken off twice, the second time for the fit that chose the group.
    """
    offsets = group - group.mean(axis=0)
    pull = np.einsum("ij,ij->i", offsets, offsets) / (len(group) - 1)
    return (np.einsum("ij,j->i", offsets, line) + 2 * pull) / max(line @ line, 1e-30)
