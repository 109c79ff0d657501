"""Mutual information between the samples of a time course, and what it shows."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from infotide._validation import Seed, check_random_state, is_frame
from infotide.information import pairwise_mutual_info
from infotide.temporal._correlation import correlation_and_influence
from infotide.temporal._course import (
    CourseEstimator,
    Floats,
    by_gene,
    check_course,
    log_values,
    map_genes,
    observed_mean,
    serial_blas,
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

    mi_: Any
    correlation_: Any
    agreement_: Any
    influence_: Any
    outlier_samples_: Any
    times_: Floats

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
            raise ValueError("The course has one time point. Give samples from two times or more.")
        # A gene that never changes would put a tie in every pair, and pass for information.
        changes = varies(values)
        if changes.sum() < 2:
            raise ValueError("The course has under two genes that vary. Give more genes.")
        with serial_blas():
            self._fit(values if changes.all() else values[changes])

        influence = np.zeros(len(changes))
        influence[changes] = self.influence_
        outliers = np.flatnonzero(influence > 1 / np.sqrt(changes.sum()))
        self.outliers_ = outliers[np.argsort(-influence[outliers], kind="stable")]
        self.influence_ = by_gene(influence, X, "influence")
        if is_frame(X):
            self.mi_ = pd.DataFrame(self.mi_, X.columns, X.columns)
            self.correlation_ = pd.DataFrame(self.correlation_, X.columns, X.columns)
            self.agreement_ = pd.Series(self.agreement_, X.columns, name="agreement")
            self.outliers_ = X.index[self.outliers_]
            self.outlier_samples_ = X.columns[self.outlier_samples_]
        return self

    def _fit(self, values: Floats) -> None:
        """Set the attributes, unlabelled, from genes that all vary."""
        times, n_jobs = self.times_, self.n_jobs
        self.mi_ = pairwise_mutual_info(values, self.method, n_jobs=n_jobs)
        # Before centring, which would spread one bad sample over all the others.
        self.agreement_, self.outlier_samples_ = _agreement(
            times, self.mi_, varies(values.T), len(values)
        )
        logs = log_values(values)
        found = find_period(logs, times, check_random_state(self.random_state))
        self.period_, self.period_interval_, self.period_note_, _ = found

        levels = observed_mean(logs, axis=1)
        logs -= levels
        within = sum(map_genes(lambda block: np.nanmean(block**2, axis=1).sum(), logs, n_jobs))
        self.centered_ = bool(within / len(logs) < levels.var())
        if self.centered_:
            values = np.exp2(logs, out=logs)
            self.mi_ = pairwise_mutual_info(values, self.method, n_jobs=n_jobs)
        self.correlation_, self.influence_ = correlation_and_influence(values, n_jobs)
        self.lags_, self.lag_mi_, self.lag_correlation_ = _by_lag(
            times, self.mi_, self.correlation_
        )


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
