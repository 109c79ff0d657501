"""Mutual information between the samples of a time course, and what it shows."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from infotide._validation import Seed, check_random_state, is_frame
from infotide.information import pairwise_mutual_info
from infotide.temporal._course import (
    CourseEstimator,
    Floats,
    by_gene,
    check_course,
    log_values,
    observed_mean,
    varies,
)
from infotide.temporal._period import find_period

MAX_SAMPLES = 5_000


class TemporalMI(CourseEstimator):
    """Mutual information and correlation between time points, with genes as the observations.

    Parameters
    ----------
    method : {"quadtree", "grid"}, default="quadtree"
        The estimator of mutual information; see `mutual_info`.
    n_jobs : int, optional
        Threads. By default, all cores.
    random_state : int, Generator or None, default=0
        Seeds the bootstrap behind `period_interval_`. Nothing else is random.

    Attributes
    ----------
    mi_, correlation_ : ndarray or DataFrame of shape (n_samples, n_samples)
        Mutual information in nats, and Pearson's correlation, in the order of the columns.
    lags_, lag_mi_, lag_correlation_ : ndarray of shape (n_lags,)
        The time differences above zero, and the mean over the pairs of samples at each. Irregular
        times give too many differences, which are then pooled with their neighbours.
    period_ : float or None
        The length of the cycle in the unit of the times, or None if there is none to be seen.
    period_interval_ : tuple of float, or None
        Its 95% interval, from resampling genes.
    period_note_ : str
        How many cycles the course spans, or why there is no period.
    centered_ : bool
        Whether each gene was divided by its geometric mean. That is done when level carries most
        of the variance, as in abundances, where it would swamp everything else.
    outliers_ : ndarray of int, or Index
        The genes that alone move a correlation by more than its standard error, largest first:
        row numbers from 0, or labels. Mutual information barely feels them.
    influence_ : ndarray or Series of shape (n_genes,)
        How far the gene alone moves a correlation away from that of the bulk of genes.
    outlier_samples_ : ndarray of int, or Index
        The samples that share far less information with their neighbours than the others do.
    agreement_ : ndarray or Series of shape (n_samples,)
        The most information that a sample shares with a replicate or an adjacent time.
    times_ : ndarray of shape (n_samples,)

    Examples
    --------
    >>> import numpy as np
    >>> from infotide import TemporalMI
    >>> rng = np.random.default_rng(0)
    >>> times = np.arange(0, 48, 3)
    >>> logs = np.cos(2 * np.pi * (times / 24 + rng.random((500, 1))))
    >>> model = TemporalMI().fit(2 ** rng.normal(logs, 0.3), times=times)
    >>> round(model.period_)
    24
    >>> model.lags_[:3].tolist()
    [3.0, 6.0, 9.0]
    """

    def __init__(
        self, method: str = "quadtree", *, n_jobs: int | None = None, random_state: Seed = 0
    ) -> None:
        self.method = method
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: None = None, *, times: Any = None) -> Self:
        """Compare all samples, and look for a period.

        Parameters
        ----------
        X : array-like of shape (n_genes, n_samples)
            Linear, non-negative values, with NaN where one is missing.
        y : None
            Ignored.
        times : array-like of shape (n_samples,), optional
            In any order; samples of one time are replicates. The default is equal steps.

        Raises
        ------
        ValueError
            If a value is negative or infinite, there are not two times and two genes that vary,
            or there are over 5,000 samples.
        """
        values, self.times_ = check_course(X, times, y)
        self.n_features_in_ = values.shape[1]
        if values.shape[1] > MAX_SAMPLES:
            raise ValueError(
                f"X has {values.shape[1]:,} samples, over the limit of {MAX_SAMPLES:,}. "
                "Check that genes are in rows, or average neighbouring times."
            )
        if np.ptp(self.times_) == 0:
            raise ValueError("X has one time point. Give samples from at least two times.")
        # A gene that never changes would put a tie in every pair, and pass for information.
        changes = varies(values)
        if changes.sum() < 2:
            raise ValueError("X has under two genes that vary. Give more genes.")
        values = values[changes]
        logs = log_values(values)
        deviations = logs - observed_mean(logs, axis=1)
        self.centered_ = bool(np.nanvar(deviations) < np.nanvar(logs) / 2)

        mi = pairwise_mutual_info(values, self.method, n_jobs=self.n_jobs)
        # Before centring, which would spread one bad sample over all the others.
        agreement, odd = _agreement(self.times_, mi, varies(values.T), len(values))
        if self.centered_:
            values = np.exp2(deviations)
            mi = pairwise_mutual_info(values, self.method, n_jobs=self.n_jobs)
        scores = _standardize(values)
        correlation = _correlation(scores)
        self.lags_, self.lag_mi_, self.lag_correlation_ = _by_lag(self.times_, mi, correlation)
        found = find_period(logs, self.times_, check_random_state(self.random_state))
        self.period_, self.period_interval_, self.period_note_, _ = found

        influence = np.zeros(len(changes))
        influence[changes] = _influence(scores)
        outliers = np.flatnonzero(influence > 1 / np.sqrt(len(values)))
        outliers = outliers[np.argsort(-influence[outliers], kind="stable")]

        self.influence_ = by_gene(influence, X, "influence")
        if is_frame(X):
            mi, correlation = (pd.DataFrame(m, X.columns, X.columns) for m in (mi, correlation))
            agreement = pd.Series(agreement, X.columns, name="agreement")
            outliers, odd = X.index[outliers], X.columns[odd]
        self.mi_, self.correlation_, self.agreement_ = mi, correlation, agreement
        self.outliers_, self.outlier_samples_ = outliers, odd
        return self


def _standardize(values: Floats) -> Floats:
    centered = values / np.nanmax(values)  # so that squares neither overflow nor vanish
    centered -= observed_mean(centered, axis=0)
    spread = np.sqrt(observed_mean(centered**2, axis=0))
    return centered / np.where(varies(values.T) & (spread > 0), spread, np.nan)


def _correlation(scores: Floats) -> Floats:
    """Return ``DataFrame.corr`` (each pair over its complete rows), by matrix products."""
    observed, filled = (~np.isnan(scores)).astype(np.float64), np.nan_to_num(scores)
    counts, sums = observed.T @ observed, filled.T @ observed
    spreads = counts * ((filled**2).T @ observed) - sums**2
    spreads[spreads <= 1e-12 * sums**2] = np.nan  # constant over the pair's rows, but for rounding
    correlation = (counts * (filled.T @ filled) - sums * sums.T) / np.sqrt(spreads * spreads.T)
    return np.clip(correlation, -1, 1)


def _influence(scores: Floats) -> Floats:
    """Return the most that each gene, added to the bulk, moves a correlation of its extreme sample.

    The bulk has its tails pulled in, or one huge outlier would hide all the others.
    """
    n = len(scores)
    scores = np.nan_to_num(scores)
    bulk = np.clip(scores, *np.quantile(scores, [0.01, 0.99], axis=0))
    center = bulk.mean(axis=0)
    norm = np.linalg.norm(bulk - center, axis=0)
    norm[norm < 1e-9] = np.sqrt(n)
    bulk, y = (bulk - center) / norm, (scores - center) / norm
    extreme = abs(y).argmax(axis=1)
    x, r = y[np.arange(n), extreme, None], (bulk.T @ bulk)[extreme]
    change = abs((r + x * y) / np.sqrt((1 + x**2) * (1 + y**2)) - r)
    return np.max(change, axis=1, where=np.arange(y.shape[1]) != extreme[:, None], initial=0)


def _by_lag(times: Floats, *matrices: Floats) -> list[Floats]:
    """Return the lags, and each matrix's mean over the pairs of samples at each."""
    later, earlier = np.nonzero(times[:, None] > times)
    lags = times[later] - times[earlier]
    ticks = np.round(lags / lags.max(), 8)
    distinct, n_times = np.unique(ticks), len(np.unique(times))
    if len(distinct) > 2 * n_times:
        distinct = np.quantile(ticks, np.arange(n_times) / n_times)
    pairs = pd.DataFrame(np.column_stack([lags, *(m[later, earlier] for m in matrices)]))
    return list(pairs.groupby(np.searchsorted(distinct, ticks, "right")).mean().to_numpy().T.copy())


def _agreement(
    times: Floats, mi: Floats, judged: NDArray[np.bool_], n_genes: int
) -> tuple[Floats, NDArray]:
    """Return each sample's best information with a neighbour, and which are far too low.

    A constant sample is not ``judged``, since it is the reference of the ratios.
    """
    slot = np.unique(times, return_inverse=True)[1]
    neighbours = (abs(slot[:, None] - slot) <= 1) & ~np.eye(len(slot), dtype=bool)
    agreement = np.max(np.nan_to_num(mi), axis=1, where=neighbours, initial=0)
    typical = np.median(agreement)
    low = agreement < max(typical / 3, typical - 0.5)
    telling = typical > max(0.05, 3 / np.sqrt(n_genes))  # well above the estimate's own noise
    return agreement, np.flatnonzero(low & judged & telling)
