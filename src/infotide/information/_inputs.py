"""Observations as the estimators take them."""

from typing import Any

import numpy as np

from infotide import _kernels
from infotide._validation import FloatArray, as_floats, as_table


def as_observations(values: Any, name: str) -> FloatArray:
    """Return a table with observations in rows, and refuse one past the limit."""
    _check_limit(getattr(values, "shape", ()), name)  # before a conversion fills the memory
    table = as_table(values, name)
    _check_limit(table.shape, name)
    return table


def _check_limit(shape: tuple[int, ...], name: str) -> None:
    if shape and shape[0] > _kernels.quarterbox.MAX_ROWS:
        raise ValueError(
            f"{name} has {shape[0]:,} observations, over the limit of "
            f"{_kernels.quarterbox.MAX_ROWS:,}. Use a random subset."
        )


def as_column(values: Any, name: str) -> FloatArray:
    """Return one variable, of numbers or of text labels, as a table of one column."""
    column = values if np.ma.isMaskedArray(values) else np.asarray(values)
    if column.ndim != 1:
        raise ValueError(
            f"{name} has shape {column.shape}. Give one value for each observation; "
            "for the columns of a table use pairwise_mutual_info."
        )
    if column.dtype.kind in "USO":
        column = np.asarray(values, object)  # in a list of text, NaN must not become "nan"
        is_text = np.array([isinstance(value, str | bytes) for value in column], bool)
        numbers = as_floats(column[~is_text], name)
        if is_text.any() and not np.isnan(numbers).all():
            raise ValueError(
                f"{name} mixes numbers with text such as {column[is_text][0]!r}. "
                "Give all numbers or all labels, with NaN where one is missing."
            )
        number_of = {label: i for i, label in enumerate(sorted(set(column[is_text])))}
        labels = [number_of[label] for label in column[is_text]]
        column = np.empty(len(column))
        column[is_text], column[~is_text] = labels, numbers
    return as_observations(column[:, None], name)


def as_pair(x: Any, y: Any) -> tuple[FloatArray, FloatArray]:
    """Return two variables as columns of equal length."""
    x, y = as_column(x, "x"), as_column(y, "y")
    check_same_length(x, y, "x", "y")
    return x, y


def complete_pair(x: Any, y: Any) -> tuple[FloatArray, FloatArray]:
    """Return the observations that both variables have, and refuse fewer than two."""
    x, y = as_pair(x, y)
    complete = ~(np.isnan(x) | np.isnan(y))[:, 0]
    if (n_complete := np.count_nonzero(complete)) < 2:
        raise ValueError(f"x and y have {n_complete} complete observations. Give at least 2.")
    return x[complete, 0].astype(np.float64), y[complete, 0].astype(np.float64)


def check_same_length(x: FloatArray, y: FloatArray, x_name: str, y_name: str) -> None:
    if x.shape[0] != y.shape[0]:
        raise ValueError(
            f"{x_name} has {x.shape[0]:,} observations and {y_name} has {y.shape[0]:,}. "
            "Give the same observations for both, with NaN where one is missing."
        )
