"""The check on a table of linear, non-negative values that is held whole in memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from infotide._rows import copy_rows, refuse_row
from infotide._validation import as_table, row_labels


def as_abundances(X: Any, name: str = "X") -> NDArray[np.float64]:
    """Return ``X`` as C-ordered float64, genes x samples. It may be ``X``: never write to it."""
    values: NDArray[Any] = as_table(X, name)
    if values.dtype != np.float64 or not values.flags.c_contiguous:
        values = copy_rows(values, np.float64, 1)
    if not values.size:
        raise ValueError(f"{name} has shape {values.shape}. Give at least one gene and one sample.")
    if np.fmin.reduce(values, axis=None) < 0 or np.fmax.reduce(values, axis=None) == np.inf:
        row = ((values < 0) | np.isinf(values)).any(axis=1).argmax()
        refuse_row(name, row, row_labels(X), values[row])
    return values
