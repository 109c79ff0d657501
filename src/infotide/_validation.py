"""Checks and coercion shared by every public function. Imports nothing heavier than NumPy."""

import math
import os
import sys
from collections.abc import Collection
from contextlib import suppress
from copy import copy
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

FloatArray = NDArray[np.floating[Any]]
Seed = int | np.integer | None | Any  # also a NumPy Generator or RandomState

FLOAT_DTYPES = np.dtype(np.float32), np.dtype(np.float64)


def is_frame(values: object) -> bool:
    """Tell whether ``values`` is a pandas DataFrame, without importing pandas."""
    return "pandas" in sys.modules and isinstance(values, sys.modules["pandas"].DataFrame)


def is_sparse(values: object) -> bool:
    """Tell whether ``values`` is a SciPy sparse matrix, without importing SciPy."""
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(values)


def check_sparse(values: Any, name: str) -> Any:
    """Return a sparse matrix, unless an index is out of range: SciPy would crash on that."""
    try:
        if hasattr(values, "check_format"):
            copy(values).check_format()
    except ValueError as error:
        raise ValueError(f"{name} is a damaged sparse matrix ({error}). Build it again.") from None
    return values


def float_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    """Return the precision that values of ``dtype`` are worked in: float32 or float64."""
    return FLOAT_DTYPES[np.dtype(dtype).type is not np.float32]


def as_floats(values: Any, name: str) -> FloatArray:
    """Return ``values`` as a native float32 or float64 array, with NaN where one is missing.

    The result may be the input itself, and may be strided: never write to it.
    """
    if type(values) is np.ndarray and values.dtype in FLOAT_DTYPES and values.flags.aligned:
        return values
    if is_sparse(values):
        values = check_sparse(values, name).toarray()
    elif isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(float_dtype(values.dtype)), np.nan)
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} is ragged. Give rows of the same length.") from None
    if array.dtype.kind in "cmM":
        kind = "Complex" if array.dtype.kind == "c" else "Time"
        raise ValueError(f"{kind} data not supported: {name} is {array.dtype}. Give real numbers.")
    if array.dtype == object and "pandas" in sys.modules:
        array = np.where(sys.modules["pandas"].isna(array), np.nan, array)
    try:
        return np.require(array, float_dtype(array.dtype), "A")
    except ValueError as error:
        raise ValueError(
            f"{name} holds text ({error}). Keep only numbers, with gene ids as the index."
        ) from None


def as_table(values: Any, name: str) -> FloatArray:
    """Return ``values`` as by `as_floats`, and refuse anything but a two-dimensional table."""
    table = as_floats(values, name)
    if table.ndim != 2:
        raise ValueError(
            f"{name} has shape {table.shape}. Give a two-dimensional table; "
            f"for a single row use {name}.reshape(1, -1)."
        )
    return table


def row_labels(table: Any) -> Any:
    """Return the index of a DataFrame, and None for any other table."""
    return table.index if is_frame(table) else None


def describe_row(table: object, row: int) -> str:
    """Name a row for a message: by position, and by label where the table has labels."""
    return name_row(row_labels(table), row)


def name_row(labels: Any, row: int) -> str:
    """As `describe_row`, from the table's labels or None."""
    return f"row {row}" if labels is None else f"row {row} ({labels[row]!r})"


def check_option(name: str, value: object, options: Collection[str]) -> None:
    """Refuse a ``value`` that is not one of ``options``."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} is {value!r}. Use one of {', '.join(map(repr, options))}.")


def check_integer(name: str, value: Any, low: int, high: int | None = None) -> int:
    """Return ``value`` if it is a whole number from ``low`` to ``high``, and refuse it if not."""
    whole = isinstance(value, int | np.integer) and not isinstance(value, bool)
    if not whole or value < low or (high is not None and value > high):
        span = f"of {low:,} or more" if high is None else f"from {low:,} to {high:,}"
        raise ValueError(f"{name} is {value!r}. Give a whole number {span}.")
    return int(value)


def check_random_state(random_state: Seed) -> "np.random.Generator":
    """Return a generator for ``random_state``. NumPy's global state is never used."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31, size=4)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise ValueError(
            f"random_state is {random_state!r}. Give a whole number of 0 or more, or a Generator."
        ) from None


def allocate_result(
    shape: tuple[int, ...], dtype: DTypeLike, out: FloatArray | None, cure: str
) -> FloatArray:
    """Return ``out`` if it suits the result, or else a new array if one fits in memory.

    ``cure`` ends the MemoryError's message, and names the call that streams.
    """
    dtype = np.dtype(dtype)
    if out is not None:
        suits = isinstance(out, np.ndarray) and out.shape == shape and out.dtype == dtype
        if not (suits and out.flags.carray):
            raise ValueError(f"out must be a writable C-ordered {dtype} array of shape {shape}.")
        return out
    n_bytes = math.prod(shape) * dtype.itemsize
    # The system grants more than it has, and kills the process only when the pages are written.
    if n_bytes <= 0.75 * _physical_memory():
        with suppress(MemoryError):
            return np.empty(shape, dtype)
    raise MemoryError(
        f"A result of {' x '.join(f'{n:,}' for n in shape)} values needs "
        f"{n_bytes / 1e9:,.1f} GB, which does not fit in memory. {cure}"
    )


@cache
def _physical_memory() -> float:
    if not hasattr(os, "sysconf"):
        return math.inf
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
