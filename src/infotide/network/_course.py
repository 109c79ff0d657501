"""Samples that form one or more time courses."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.linalg import eigh_tridiagonal

from infotide._validation import FloatArray, as_floats, is_frame

MAX_SERIES_LENGTH = 3_000


class Series(NamedTuple):
    """The courses that were sampled at one list of times."""

    columns: NDArray[np.intp]  # a row for each course, in order of time
    times: FloatArray

    def modes(self) -> FloatArray:
        """Return the orthonormal basis, in columns, on which a random walk is uncorrelated.

        So is white noise, and any sum of the two. For even times it is the cosine transform.
        """
        steps = np.diff(self.times)
        if not steps.any():
            return np.eye(len(self.times))
        # Replicates are tied together far more tightly than any two times.
        links = steps.max() / np.maximum(steps, 1e-3 * steps[steps > 0].min())
        return eigh_tridiagonal(np.append(links, 0) + np.append(0, links), -links)[1]


def read_course(X: Any, n_samples: int, times: Any, series: Any) -> list[Series]:
    """Return the series that the samples form: none if there are no times."""
    if times is None:
        if series is not None:
            raise ValueError("series is given without times. Give each sample's time too.")
        return []
    times = as_floats(_per_sample(X, n_samples, times, "times"), "times").astype(float) + 0.0
    if not np.isfinite(times).all():
        raise ValueError("times holds a missing or infinite value. Give each sample's time.")
    labels = np.zeros(n_samples, int)
    if series is not None:
        labels = pd.factorize(_per_sample(X, n_samples, series, "series"))[0]
        if labels.min() < 0:
            raise ValueError("series holds a missing value. Give each sample's series.")
    sizes = np.bincount(labels)
    if sizes.max() > MAX_SERIES_LENGTH:
        raise ValueError(
            f"A series has {sizes.max():,} samples, over the limit of {MAX_SERIES_LENGTH:,}. "
            "Average neighbouring samples into bins of time."
        )
    members = np.split(np.lexsort((times, labels)), np.cumsum(sizes)[:-1])
    alike = defaultdict(list)
    for columns in members:
        alike[times[columns].tobytes()].append(columns)
    return [Series(np.array(rows), times[rows[0]]) for rows in alike.values()]


def lag_course(
    values: FloatArray, course: list[Series], lag: int
) -> tuple[FloatArray, FloatArray, list[Series]]:
    """Pair each time with the one ``lag`` steps later in its series. Replicates are averaged.

    Returns the earlier values, the later values, and the series that the later ones form.
    """
    earlier, later, lagged, start = [values[:, :0]], [values[:, :0]], [], 0
    for series in course:
        times, starts = np.unique(series.times, return_index=True)
        if len(times) <= lag:
            continue
        samples = values[:, series.columns]
        n_present = np.add.reduceat(~np.isnan(samples), starts, axis=2, dtype=float)
        means = np.add.reduceat(np.nan_to_num(samples), starts, axis=2, dtype=float)
        means /= np.where(n_present, n_present, np.nan)
        earlier.append(means[..., :-lag].reshape(len(values), -1))
        later.append(means[..., lag:].reshape(len(values), -1))
        columns = start + np.arange(later[-1].shape[1])
        lagged.append(Series(columns.reshape(len(series.columns), -1), times[lag:]))
        start += len(columns)
    return np.hstack(earlier), np.hstack(later), lagged


def _per_sample(X: Any, n_samples: int, given: Any, name: str) -> NDArray[Any]:
    if np.shape(given) != (n_samples,):
        raise ValueError(
            f"{name} has shape {np.shape(given)}, but X has {n_samples} samples. "
            "Give one for each column; X is genes x samples."
        )
    by_name = isinstance(given, pd.Series) and is_frame(X) and given.index.is_unique
    if by_name and X.columns.isin(given.index).all():
        given = given.reindex(X.columns)
    return np.asarray(given)
