"""A time course as both estimators need it: checked, on the log scale, and labelled."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from threadpoolctl import ThreadpoolController

from infotide._abundances import as_abundances
from infotide._parallel import chunk_slices, map_chunks
from infotide._validation import as_floats, is_frame

Floats = NDArray[np.float64]
Result = TypeVar("Result")

_NS_PER_VALUE = 20


class CourseEstimator(BaseEstimator):
    """An estimator of linear, non-negative values with gaps."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.positive_only = tags.input_tags.sparse = True
        return tags


def check_course(X: Any, times: Any, y: Any) -> tuple[Floats, Floats]:
    """Return the values, genes x samples, and the time of each sample."""
    values = as_abundances(X)
    if times is None:
        if y is not None and np.shape(y) == values.shape[1:] != values.shape[:1]:
            raise ValueError("The second argument of fit is ignored. Use fit(X, times=times).")
        return values, np.arange(values.shape[1], dtype=np.float64)
    if is_frame(X) and isinstance(times, pd.Series) and set(times.index) == set(X.columns):
        times = times if times.index.equals(X.columns) else times[X.columns]
    try:
        times = as_floats(times, "times").astype(np.float64)
    except ValueError:
        raise ValueError("times must be plain numbers in one unit, such as [0, 7, 14].") from None
    if times.shape != values.shape[1:]:
        raise ValueError(
            f"times has shape {times.shape} but X has {values.shape[1]} columns. "
            "Give X as genes x samples, and one time for each sample."
        )
    if not np.isfinite(times).all():
        raise ValueError("times holds NaN or inf. Give a finite time for each sample.")
    return values, times


def log_values(values: Floats) -> Floats:
    """Return log2 of ``values``, with a zero read as half the detection limit.

    The limit is the typical smallest positive value of the genes that have zeros (1, for counts),
    or the gene's own smallest if that is less.
    """
    zeros = values == 0
    if not zeros.any():
        return np.log2(values)
    smallest = np.min(values, axis=1, where=values > 0, initial=np.inf)
    at_limit = smallest[zeros.any(axis=1) & np.isfinite(smallest)]
    limit = np.minimum(smallest, np.median(at_limit) if at_limit.size else 1.0)
    floored = np.where(zeros, limit[:, None] / 2, values)
    return np.log2(floored, out=floored)


def observed_mean(values: Floats, axis: int) -> Floats:
    """Return the mean over observed values, keeping the axis; 0 where there are none."""
    observed = ~np.isnan(values)
    counts = np.maximum(observed.sum(axis, keepdims=True), 1)
    return np.sum(values, axis, where=observed, keepdims=True) / counts


def varies(values: Floats) -> NDArray[np.bool_]:
    """Tell which genes have two different values."""
    return _ranges(values) > 0


def thin_out(values: Floats, most: int) -> Floats:
    """Return up to ``most`` of the genes that vary, spread evenly over how much they do."""
    ranges = _ranges(values)
    genes = np.flatnonzero(ranges > 0)
    if len(genes) > most:
        genes = genes[np.argsort(ranges[genes])[np.arange(most) * len(genes) // most]]
    return values[genes]


def _ranges(values: Floats) -> Floats:
    return np.fmax.reduce(values, axis=1) - np.fmin.reduce(values, axis=1)


def map_genes(
    function: Callable[[Floats], Result], values: Floats, n_jobs: int | None
) -> Iterator[Result]:
    """Yield ``function`` of each block of rows, so that its temporaries stay small."""
    n_genes, n_samples = values.shape
    # A block outweighs both the calls into NumPy and any samples x samples result.
    fewest = max(100_000 // n_samples, 8 * n_samples)
    spans = chunk_slices(n_genes, _NS_PER_VALUE * n_samples, fewest=fewest)
    return map_chunks(lambda span: function(values[span]), spans, n_jobs)


def serial_blas() -> AbstractContextManager[Any]:
    """Hold BLAS to one thread: the matrices are small, and ``n_jobs`` says how many may run."""
    return _thread_pools().limit(limits=1, user_api="blas")


_thread_pools = cache(ThreadpoolController)  # finding the libraries takes milliseconds


def by_gene(values: NDArray[Any], X: Any, name: str) -> Any:
    """Label one value a gene with the index of ``X``, if it has one."""
    return pd.Series(values, X.index, name=name) if is_frame(X) else values
