"""Profiles as the figures show them: log2 fold changes, drawn as lines over time."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from infotide._abundances import as_abundances
from infotide._validation import FloatArray

FOLD_LABEL = "log₂ (value / mean)"
_LEAST_FOLD = 2.0**-6  # where a zero is drawn


def fold_changes(X: Any) -> FloatArray:
    """Return each row over its mean, which is its profile times its length; NaN if it has none."""
    values = as_abundances(X)
    with np.errstate(invalid="ignore"):
        return values / mean_over(values, axis=1)[:, None]


def mean_over(values: FloatArray, axis: int) -> FloatArray:
    """Return `numpy.nanmean` without its warning where all values are missing."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis) / (~np.isnan(values)).sum(axis)


def mean_of_runs(values: FloatArray, starts: np.ndarray) -> FloatArray:
    """Return the same for each run of rows, from one of ``starts`` to the next."""
    sums = np.add.reduceat(np.nan_to_num(values), starts)
    with np.errstate(invalid="ignore"):
        return sums / np.add.reduceat(~np.isnan(values), starts, dtype=float)


def log_folds(folds: FloatArray) -> FloatArray:
    """Return log2 of fold changes, with zeros at a floor."""
    return np.log2(np.where(folds == 0, _LEAST_FOLD, folds))


def one_each(values: Any, name: str, count: int, of: str) -> np.ndarray:
    """Return ``values`` as an array, and refuse it unless there is one for each row or column."""
    values = np.asarray(values)
    if values.shape != (count,):
        raise ValueError(f"{name} has shape {values.shape}. Give one for each of {count} {of}.")
    return values


def series(times: Any, conditions: Any, n_columns: int) -> tuple[np.ndarray, dict[Any, np.ndarray]]:
    """Return each column's time, and each condition's columns in order of time."""
    names = one_each(
        [""] * n_columns if conditions is None else conditions, "conditions", n_columns, "columns"
    )
    columns = {name: np.flatnonzero(names == name) for name in dict.fromkeys(names.tolist())}
    if times is None:
        times = np.empty(n_columns)
        for part in columns.values():
            times[part] = np.arange(len(part))
    times = one_each(times, "times", n_columns, "columns").astype(np.float64)
    return times, {name: c[np.argsort(times[c], kind="stable")] for name, c in columns.items()}


def average_replicates(folds: FloatArray, times: np.ndarray) -> tuple[np.ndarray, FloatArray]:
    """Return the distinct times, and each row's mean at each."""
    order = np.argsort(times, kind="stable")
    distinct, starts = np.unique(times[order], return_index=True)
    if len(distinct) == len(times):
        return distinct, folds[:, order]
    return distinct, mean_of_runs(folds.T[order], starts).T


def frame_profiles(ax: Axes, times: np.ndarray, logs: FloatArray) -> None:
    """Set limits that hold ``logs``, and mark no change."""
    low, high = float(np.nanmin(logs, initial=-0.25)), float(np.nanmax(logs, initial=0.25))
    ax.set_ylim(low - 0.06 * (high - low), high + 0.06 * (high - low))
    margin = 0.03 * np.ptp(times) or 0.5
    ax.set_xlim(times.min() - margin, times.max() + margin)
    ax.axhline(0, color="#888888", linewidth=0.5, linestyle=(0, (3, 3)), zorder=0)
    ax.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], min_n_ticks=3))
    distinct = np.unique(times)
    if 1 < len(distinct) <= 6 and np.diff(distinct).min() > np.ptp(times) / 8:
        ax.set_xticks(distinct, [f"{time:.4g}" for time in distinct])
    else:
        ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 3, 4, 5, 6, 10]))
