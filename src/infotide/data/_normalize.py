"""Library sizes, means over replicates, and the tests for genes that do not change."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from infotide._validation import as_table, is_frame
from infotide._wording import list_some

_PRIOR_DOF = 4  # weight of the variance trend against a gene's own variance
_GENES_PER_BIN = 200
_FEWEST_LEVELS = 50  # distinct counts, which then share no factor by chance


def size_factors(counts: pd.DataFrame) -> pd.Series:
    """Estimate library sizes as the median of ratios to each gene's geometric mean.

    This is the definition of DESeq2 (Anders and Huber 2010), over the genes that are counted in
    every sample. Where there is no such gene, each gene's positive counts are used.

    Parameters
    ----------
    counts : DataFrame of shape (n_genes, n_samples)

    Returns
    -------
    Series of shape (n_samples,)

    Raises
    ------
    ValueError
        If a sample has no counts, or a count is negative or infinite.

    Examples
    --------
    >>> size_factors(pd.DataFrame({"a": [1, 10], "b": [4, 40]})).round(3).tolist()
    [0.5, 2.0]
    """
    values = as_table(counts, "counts").astype(float, copy=False)
    counts = counts if is_frame(counts) else pd.DataFrame(values)
    check_counts(counts)
    counted = values > 0
    if not counted.any(axis=0).all():
        empty = counts.columns[~counted.any(axis=0)]
        raise ValueError(f"Sample {list_some(empty)} has no counts. Leave it out with --columns.")
    rows = complete if (complete := counted.all(axis=1)).any() else counted.any(axis=1)
    logs = np.log(np.where(counted[rows], values[rows], np.nan))
    logs -= np.nanmean(logs, axis=1, keepdims=True)
    return pd.Series(np.exp(np.nanmedian(logs, axis=0)), counts.columns, name="size_factor")


def check_counts(counts: pd.DataFrame) -> None:
    """Refuse a count that is negative or infinite, naming its gene."""
    if (bad := ((counts < 0) | (counts == np.inf)).any(axis=1)).any():
        genes = list_some(counts.index[bad], 3)
        raise ValueError(
            f"Counts cannot be infinite or negative, as in {genes}. Write NA for a gap."
        )


def counts_per_read(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the step in which each library counts: 1, unless it was multiplied by a number.

    A library whose counts are all multiples of five knows no more than it did before.
    """
    if (counts > np.floor(counts)).any() or (counts > 2**53).any():  # estimated, or inexact
        return np.ones(counts.shape[1])
    steps = np.maximum(np.gcd.reduce(np.nan_to_num(counts).astype(np.int64)), 1)
    for library in np.flatnonzero(steps > 1):
        if len(np.unique(counts[:, library])) < _FEWEST_LEVELS:
            steps[library] = 1
    return steps / np.gcd.reduce(steps)


def point_means(
    samples: NDArray[np.float64], points: NDArray[np.intp]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return each point's mean over its observed samples, and their number.

    `points` numbers the samples' points from 0, in order.
    """
    starts, seen = np.flatnonzero(np.diff(points, prepend=-1)), ~np.isnan(samples)
    n_seen = np.add.reduceat(seen, starts, axis=1, dtype=float)
    with np.errstate(invalid="ignore"):
        return np.add.reduceat(np.where(seen, samples, 0), starts, axis=1) / n_seen, n_seen


def change_p_values(samples: NDArray[np.float64], points: NDArray[np.intp]) -> NDArray[np.float64]:
    """Test each row for differences between points, against the scatter of its replicates.

    This is a one-way analysis of variance on logarithms. As in limma-trend, each gene's variance
    is drawn towards that of genes at a similar level. A gene that cannot be tested gets NaN.
    """
    logs = np.log(np.where(samples > 0, samples, np.nan))
    means, n_seen = point_means(logs, points)
    n_points = np.count_nonzero(n_seen, axis=1)
    dof = n_seen.sum(axis=1) - n_points
    within = np.nansum((logs - means[:, points]) ** 2, axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        level = np.nansum(logs, axis=1) / n_seen.sum(axis=1)
        between = np.nansum(n_seen * (means - level[:, None]) ** 2, axis=1)
        variance = pd.Series(np.where(dof > 0, within / dof, np.nan))
        rank = pd.Series(level).rank(method="min")
        bins = rank * max(len(level) // _GENES_PER_BIN, 1) // (len(level) + 1)
        trend = variance.groupby(bins).transform("mean").to_numpy()
        moderated = (within + _PRIOR_DOF * trend) / (dof + _PRIOR_DOF)
        return special.fdtrc(n_points - 1, dof + _PRIOR_DOF, between / (n_points - 1) / moderated)


def poisson_p_values(
    counts: NDArray[np.float64], factors: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Test each row of counts for more change than sampling reads alone would give."""
    exposure = np.where(np.isnan(counts), np.nan, factors)
    expected = exposure * (np.nansum(counts, axis=1) / np.nansum(exposure, axis=1))[:, None]
    statistic = np.nansum((counts - expected) ** 2 / np.maximum(expected, 1e-300), axis=1)
    return special.chdtrc((~np.isnan(counts)).sum(axis=1) - 1, statistic)
