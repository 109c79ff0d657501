"""Library sizes, and the test for genes that do not change."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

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
        If a sample has no counts.

    Examples
    --------
    >>> size_factors(pd.DataFrame({"a": [1, 10], "b": [4, 40]})).round(3).tolist()
    [0.5, 2.0]
    """
    counts = pd.DataFrame(counts)
    values = counts.to_numpy(float)
    counted = values > 0
    if not counted.any(axis=0).all():
        empty = counts.columns[~counted.any(axis=0)]
        raise ValueError(f"Sample {list_some(empty)} has no counts. Leave it out with --columns.")
    rows = counted.all(axis=1) if counted.all(axis=1).any() else counted.any(axis=1)
    logs = np.log(np.where(counted[rows], values[rows], np.nan))
    ratios = logs - np.nanmean(logs, axis=1, keepdims=True)
    return pd.Series(np.exp(np.nanmedian(ratios, axis=0)), counts.columns, name="size_factor")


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


def change_p_values(samples: NDArray[np.float64], points: NDArray[np.intp]) -> NDArray[np.float64]:
    """Test each row for differences between points, against the scatter of its replicates.

    This is a one-way analysis of variance on logarithms. As in limma-trend, each gene's variance
    is drawn towards that of genes at a similar level. A gene that cannot be tested gets NaN.
    """
    logs = pd.DataFrame(np.log(np.where(samples > 0, samples, np.nan)).T)
    by_point = logs.groupby(points)
    n_points = (by_point.count() > 0).sum().to_numpy()
    dof = logs.count().to_numpy() - n_points
    level = logs.mean()
    fitted = by_point.transform("mean")
    within = ((logs - fitted) ** 2).sum().to_numpy()
    between = ((fitted - level) ** 2).where(logs.notna()).sum().to_numpy()

    with np.errstate(divide="ignore", invalid="ignore"):
        variance = pd.Series(np.where(dof > 0, within / dof, np.nan))
        bins = level.rank(method="min") * max(len(level) // _GENES_PER_BIN, 1) // (len(level) + 1)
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
