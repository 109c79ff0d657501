"""The poster's three patterns, gene by gene."""

import warnings
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import stats

from infotide._validation import row_labels
from infotide._wording import counted
from infotide.temporal._course import (
    CourseEstimator,
    Floats,
    by_gene,
    check_course,
    log_values,
    serial_blas,
)
from infotide.temporal._period import MIN_CYCLES, find_period
from infotide.temporal._regression import fit_genes

PATTERNS = ("periodic", "descending", "stationary")


class TemporalPatterns(CourseEstimator):
    """Call each gene periodic, descending or stationary.

    A gene's logs are fitted with a level, an early response that fades, and a harmonic at the
    period. Each term is tested given the other, with variances moderated across genes.
    A gene that passes both tests takes the term that explains more.

    Parameters
    ----------
    period : "auto", float or None, default="auto"
        The length of a cycle in the unit of ``times``. "auto" finds it as `TemporalMI` does, which
        takes 8 times and more than one cycle. With no period, no gene is periodic.
    fdr : float, default=0.05
        The false discovery rate, held for each pattern and for both together.
    n_jobs : int, optional
        Threads. By default, all cores.

    Attributes
    ----------
    labels_ : ndarray or Series of shape (n_genes,)
        "periodic", "descending" or "stationary". A gene with too few values to test is stationary,
        with NaN for its q-values.
    table_ : DataFrame
        A row for each gene. ``pattern``; ``periodic_p`` and ``periodic_q``; ``amplitude``, the
        harmonic's half range in log2 units; ``phase``, the time of its peak, from 0 up to the
        period; ``descending_p`` and ``descending_q``; ``response``, the log2 fold change at its
        height over the settled level; ``sign``, +1 if that is above and -1 if below; and
        ``response_time``, roughly when the height is reached.
    period_ : float or None
        The period used.
    times_ : ndarray of shape (n_samples,)

    Examples
    --------
    >>> import numpy as np
    >>> from infotide import TemporalPatterns
    >>> times = np.arange(0, 48, 3)
    >>> logs = np.random.default_rng(0).normal(0, 0.1, (3, 16))
    >>> logs[0] += np.cos(2 * np.pi * (times - 6) / 24)
    >>> logs[1] += 2 * np.exp(-times / 8)
    >>> model = TemporalPatterns(period=24).fit(2**logs, times=times)
    >>> model.labels_.tolist()
    ['periodic', 'descending', 'stationary']
    >>> round(model.table_["phase"][0])
    6
    """

    labels_: Any
    table_: pd.DataFrame
    period_: float | None
    times_: Floats

    def __init__(
        self, period: float | str | None = "auto", *, fdr: float = 0.05, n_jobs: int | None = None
    ) -> None:
        self.period = period
        self.fdr = fdr
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: None = None, *, times: Any = None) -> Self:
        """Test every gene.

        Parameters
        ----------
        X : array-like of shape (n_genes, n_samples)
            Linear, non-negative values on a common scale, with NaN where one is missing.
        y : None
            Ignored.
        times : array-like of shape (n_samples,), optional
            In any order; samples of one time are replicates. The default is equal steps.

        Raises
        ------
        ValueError
            If a value is negative or infinite, or the course is too short for the model.

        Warns
        -----
        UserWarning
            If ``period="auto"`` and the course is too short to find one.
        """
        if not (isinstance(self.fdr, Real) and 0 < self.fdr < 1):
            raise ValueError(f"fdr is {self.fdr!r}. Give a rate between 0 and 1, such as 0.05.")
        values, self.times_ = check_course(X, times, y)
        self.n_features_in_ = values.shape[1]
        logs = log_values(values)
        _check_length(self.times_, n_terms=2)
        with serial_blas():
            self.period_ = self._choose_period(logs)
            repeats = bool(np.ptp(self.times_) >= MIN_CYCLES * (self.period_ or 0))
            cycle = _harmonic(self.times_, self.period_)
            fits = fit_genes(logs, self.times_, cycle, repeats, self.n_jobs)

        q_values = np.maximum([_adjust(p) for p in fits.p_values], _adjust(fits.p_values))
        descending, periodic = q_values <= self.fdr
        periodic &= ~descending | (fits.explained[-1] >= fits.explained[0])
        labels = np.array(PATTERNS, object)[np.select([periodic, descending], [0, 1], 2)]

        response, *waves, _ = fits.coefficients.T
        wave = waves[0] + 1j * waves[1] if waves else np.full(len(logs), np.nan)
        self.labels_ = by_gene(labels, X, "pattern")
        self.table_ = pd.DataFrame(
            {
                "pattern": labels,
                "periodic_p": fits.p_values[1],
                "periodic_q": q_values[1],
                "amplitude": abs(wave),
                "phase": np.angle(wave) / (2 * np.pi) % 1 * (self.period_ or np.nan),
                "descending_p": fits.p_values[0],
                "descending_q": q_values[0],
                "response": response,
                "sign": np.sign(response),
                "response_time": fits.response_time,
            },
            index=row_labels(X),
        )
        return self

    def fit_predict(self, X: Any, y: None = None, *, times: Any = None) -> Any:
        """Fit, and return `labels_`."""
        return self.fit(X, y, times=times).labels_

    def _choose_period(self, logs: Floats) -> float | None:
        period = self.period
        if period is None:
            return None
        if isinstance(period, str) and period == "auto":
            found = find_period(logs, self.times_)
            if not found.searched:
                warnings.warn(f"{found.note} No gene is called periodic.", stacklevel=3)
            return found.value
        if not (isinstance(period, Real) and 0 < period < np.inf):
            raise ValueError(f"period is {period!r}. Give a positive number, 'auto' or None.")
        _check_length(self.times_, n_terms=4)
        return float(period)


def _check_length(times: Floats, n_terms: int) -> None:
    n_times, needed = len(np.unique(times)), max(n_terms, 3)
    if n_times < needed or len(times) <= needed:
        raise ValueError(
            f"The course is too short to tell {'a cycle' if n_terms > 2 else 'patterns'}: "
            f"{counted(len(times), 'sample')} at {counted(n_times, 'time')}. "
            f"It takes at least {needed + 1} samples at {needed} times."
        )


def _harmonic(times: Floats, period: float | None) -> Floats:
    if period is None:
        return np.empty((len(times), 0))
    angle = 2 * np.pi * times / period
    columns = np.column_stack([np.cos(angle), np.sin(angle)])
    if np.linalg.matrix_rank(columns - columns.mean(axis=0), tol=1e-4) < 2:
        raise ValueError(
            f"These times cannot show a period of {period:g}: they meet fewer than three of its "
            "phases. Give the period in the unit of the times."
        )
    return columns


def _adjust(p_values: Floats) -> Floats:
    """Return Benjamini-Hochberg q-values, leaving out the tests that were not made."""
    q_values = p_values.copy()
    tested = ~np.isnan(p_values)
    if tested.any():
        q_values[tested] = stats.false_discovery_control(p_values[tested])
    return q_values
