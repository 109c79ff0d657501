"""Divergences between expression profiles, in nats.

Every row is divided by its sum first. NaN means missing: a pair is compared at the time points that
both have, each side rescaled. The result is NaN if that leaves one point, or a row with nothing
above zero.
"""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from infotide import _kernels
from infotide._parallel import chunk_slices, run_chunks
from infotide._rows import Chunk, Rows, refuse_row
from infotide._validation import (
    FloatArray,
    allocate_result,
    as_floats,
    check_integer,
    check_option,
    is_frame,
    row_labels,
)

Metric = Literal["kl", "symmetric_kl", "js"]

_NS_PER_TERM = {"kl": 0.01, "symmetric_kl": 0.02, "js": 0.2}
_NS_PER_LOG = 2
_NS_PER_HEAP_LEVEL = 10
_LONG_ROW_NS = 5e6
_MOST_CENTER_VALUES = 2**16


def kl_divergence(
    p: ArrayLike, q: ArrayLike, *, out: FloatArray | None = None, n_jobs: int | None = None
) -> Any:
    """Kullback-Leibler divergence D(p||q) along the last axis, with broadcasting.

    Equals ``scipy.stats.entropy(p, q, axis=-1)`` where nothing is missing.

    Parameters
    ----------
    p, q : array-like of shape (..., n_times)
        Non-negative values. DataFrames with the same labels in another order are aligned.
    out : ndarray, optional
        Receives the result.
    n_jobs : int, optional
        Threads; by default all cores.

    Returns
    -------
    float, ndarray or Series
        Infinite where ``q`` is zero and ``p`` is not. It is float32 if both inputs are, and a
        Series if one is a DataFrame.

    Raises
    ------
    ValueError
        If a value is negative or infinite, or the shapes do not broadcast.

    Examples
    --------
    >>> float(kl_divergence([1, 1], [1, 3]).round(4))
    0.1438
    """
    index = row_labels(p if is_frame(p) else q)
    if is_frame(p) and is_frame(q):
        q = _in_order_of(p, q, axis=0)
    left, right = as_floats(p, "p"), as_floats(_in_order_of(p, q), "q")
    if left.shape != right.shape:
        left, right = _broadcast(left, right)
    if left.ndim == 0 or left.shape[-1] == 0:
        raise ValueError(f"p and q have shape {left.shape}. Give a value for each time point.")
    shape, n_times = left.shape[:-1], left.shape[-1]
    dtype = np.promote_types(left.dtype, right.dtype)
    result = allocate_result(shape, dtype, out, "Call it on fewer rows at a time.")
    _check_apart(out, left, right)
    flat = result.reshape(-1)

    def compute(span: slice) -> None:
        p_rows, q_rows = _flat_rows(left, span, dtype), _flat_rows(right, span, dtype)
        invalid = _kernels.divergence.kl_rows(p_rows, q_rows, flat[span])
        if invalid >= 0:
            row = p_rows[invalid]
            name, row = ("p", row) if (np.isinf(row) | (row < 0)).any() else ("q", q_rows[invalid])
            labels = index if index is not None and shape == index.shape else None
            refuse_row(name, span.start + invalid, labels, row)

    run_chunks(compute, chunk_slices(flat.size, 2 * _NS_PER_LOG * n_times), n_jobs)
    if out is None and index is not None and shape == index.shape:
        import pandas as pd

        return pd.Series(result, index, name="divergence")
    return result if shape or out is not None else result[()]


def pairwise_divergence(
    P: ArrayLike,
    Q: ArrayLike | None = None,
    metric: Metric = "kl",
    *,
    out: FloatArray | None = None,
    n_jobs: int | None = None,
) -> Any:
    """Divergence of every row of ``P`` from every row of ``Q``.

    Parameters
    ----------
    P : array-like or sparse matrix of shape (n_p, n_times)
        Non-negative values.
    Q : array-like or sparse matrix of shape (n_q, n_times), optional
        By default ``P``.
    metric : {"kl", "symmetric_kl", "js"}
        D(P[i]||Q[j]); the sum of both directions; or the Jensen-Shannon divergence, which is the
        square of SciPy's ``jensenshannon``.
    out : ndarray, optional
        Receives the result.
    n_jobs : int, optional
        Threads; by default all cores.

    Returns
    -------
    ndarray or DataFrame of shape (n_p, n_q)
        It is float32 if both inputs are, and a DataFrame if one is.

    Raises
    ------
    ValueError
        If a value is negative or infinite, or the tables differ in their number of columns.
    MemoryError
        At once, if the result cannot fit. `nearest_profiles` needs no such matrix.

    Examples
    --------
    >>> pairwise_divergence([[1, 1], [1, 3]]).round(4)
    array([[0.    , 0.1438],
           [0.1308, 0.    ]])
    """
    rows, columns = _tables(P, Q, metric)
    result = divergence_matrix(rows, columns, metric, out, n_jobs)
    if Q is None:  # rounding leaves up to 1e-7, and squareform wants zeros
        np.fill_diagonal(result, result.diagonal() * 0)
    return result if out is not None else _labelled(result, rows.index, columns.index)


def nearest_profiles(
    P: ArrayLike,
    Q: ArrayLike,
    k: int = 1,
    metric: Metric = "kl",
    *,
    out: tuple[NDArray[np.intp], FloatArray] | None = None,
    n_jobs: int | None = None,
) -> tuple[Any, Any]:
    """Find the ``k`` rows of ``Q`` nearest to each row of ``P``, without the full matrix.

    Parameters
    ----------
    P, Q, metric, n_jobs
        As in `pairwise_divergence`.
    k : int
        How many rows to find.
    out : pair of ndarray, optional
        Receive the indices and the divergences.

    Returns
    -------
    indices : ndarray of shape (n_p, k)
        Positions in ``Q``, nearest first and the earlier on a tie; -1 where no row compares.
    divergences : ndarray of shape (n_p, k)
        NaN where the index is -1. Both are DataFrames if ``P`` is one.

    Raises
    ------
    ValueError
        As `pairwise_divergence` does, or if ``Q`` has fewer than ``k`` rows.

    Examples
    --------
    >>> indices, divergences = nearest_profiles([[1, 4]], [[3, 1], [1, 1], [1, 3]], k=2)
    >>> indices
    array([[2, 1]])
    """
    rows, columns = _tables(P, Q, metric)
    dtype = np.promote_types(rows.dtype, columns.dtype)
    if not columns.n_rows:
        raise ValueError("Q has no rows. Give at least k.")
    if out is not None and not (isinstance(out, tuple | list) and len(out) == 2):
        raise ValueError("out is not a pair. Give arrays for the indices and the divergences.")
    shape = (rows.n_rows, check_integer("k", k, 1, columns.n_rows))
    cure = "Ask for a smaller k."
    indices: Any = allocate_result(shape, np.intp, out and out[0], cure)  # type: ignore[arg-type]
    divergences = allocate_result(shape, dtype, out and out[1], cure)  # type: ignore[arg-type]
    _check_apart(divergences, rows.table, columns.table, indices)
    _check_apart(indices, rows.table, columns.table)
    centers = _as_centers(columns) if k == 1 and metric == "kl" else None
    if centers is None:
        _compare(rows, columns, metric, divergences, indices, n_jobs)
    else:
        _assign(rows, centers, divergences, indices, n_jobs)
    divergences[indices < 0] = np.nan
    index = rows.index if out is None else None
    return _labelled(indices, index, None), _labelled(divergences, index, None)


def divergence_matrix(
    rows: Rows, columns: Rows, metric: str, out: FloatArray | None, n_jobs: int | None
) -> FloatArray:
    """Do the work of `pairwise_divergence`, on tables that are checked."""
    dtype = np.promote_types(rows.dtype, columns.dtype)
    cure = "nearest_profiles finds each row's nearest rows without the full matrix."
    result = allocate_result((rows.n_rows, columns.n_rows), dtype, out, cure)
    _check_apart(out, rows.table, columns.table)
    _compare(rows, columns, metric, result, None, n_jobs)
    return result


class _Coded(NamedTuple):
    """Shares and logs in panels of rows, and which panels have gaps."""

    panels: FloatArray
    gapped: NDArray[np.int8]

    @classmethod
    def allocate(cls, n_rows: int, n_times: int, width: int, dtype: np.dtype[Any]) -> "_Coded":
        shape = (-(-n_rows // width), n_times, 2, width)
        # Aligned to cache lines, which a vector would otherwise straddle.
        memory = allocate_result((math.prod(shape) + 16,), dtype, None, "Give Q in parts.")
        start = -memory.ctypes.data % 64 // dtype.itemsize
        panels = memory[start : start + math.prod(shape)].reshape(shape)
        panels[-1] = 0
        return cls(panels, np.zeros(shape[0], np.int8))

    def fill(self, chunk: Chunk, metric: str, first_panel: int) -> None:
        values = chunk.values.astype(self.panels.dtype, copy=False)
        panels, gapped = self.panels[first_panel:], self.gapped[first_panel:]
        chunk.check(_kernels.divergence.encode(values, metric, panels, gapped))


def _compare(
    rows: Rows,
    columns: Rows,
    metric: str,
    out: FloatArray,
    indices: NDArray[np.intp] | None,
    n_jobs: int | None,
) -> None:
    if not out.size:
        return
    kernel, n_times = _kernels.divergence, rows.n_times
    width = kernel.COLUMN_PANEL_BYTES // out.itemsize
    right = _Coded.allocate(columns.n_rows, n_times, width, out.dtype)

    def encode_columns(span: slice) -> None:
        right.fill(columns.read(span), metric, span.start // width)

    def compare_rows(span: slice) -> None:
        left = _Coded.allocate(span.stop - span.start, n_times, kernel.ROW_PANEL, out.dtype)
        left.fill(rows.read(span), metric, 0)
        nearest = None if indices is None else indices[span]
        kernel.compare(*left, *right, columns.n_rows, metric, out[span], nearest)

    run_chunks(encode_columns, chunk_slices(columns.n_rows, _NS_PER_LOG * n_times, width), n_jobs)
    ns_per_row = n_times * (_NS_PER_LOG + columns.n_rows * _NS_PER_TERM[metric])
    if indices is not None:
        ns_per_row += _NS_PER_HEAP_LEVEL * indices.shape[1] * math.log2(indices.shape[1])
    spans = chunk_slices(rows.n_rows, ns_per_row, kernel.ROW_PANEL)
    run_chunks(compare_rows, spans, n_jobs, long=ns_per_row > _LONG_ROW_NS)


def _as_centers(columns: Rows) -> FloatArray | None:
    """Return the rows' shares if they could be a map's centres: few, complete and positive."""
    if columns.n_rows * columns.n_times > _MOST_CENTER_VALUES:
        return None
    values = columns.read(slice(0, columns.n_rows)).values.astype(np.float64)
    if not (values.min() > 1e-100 and values.max() < 1e100):
        return None
    values /= values.sum(axis=1, keepdims=True)
    return values if values.min() > _kernels.kohonen.MASS_FLOOR else None


def _assign(
    rows: Rows, centers: FloatArray, out: FloatArray, indices: NDArray[np.intp], n_jobs: int | None
) -> None:
    """Find each row's nearest centre by the map's search, which is twice as fast."""

    def assign_rows(span: slice) -> None:
        chunk, size = rows.read(span), span.stop - span.start
        labels, found = np.empty(size, np.int32), np.empty(size)
        chunk.check(_kernels.kohonen.assign(chunk.values, None, centers, labels, divergences=found))
        indices[span, 0], out[span, 0] = labels, found

    ns_per_row = _NS_PER_LOG * rows.n_times + _NS_PER_TERM["kl"] * centers.size
    run_chunks(assign_rows, chunk_slices(rows.n_rows, ns_per_row, fewest=2000), n_jobs)


def _tables(P: Any, Q: Any, metric: str) -> tuple[Rows, Rows]:
    check_option("metric", metric, _NS_PER_TERM)
    rows = Rows(P, "P")
    columns = rows if Q is None else Rows(_in_order_of(P, Q), "Q")
    if rows.n_times != columns.n_times:
        raise ValueError(
            f"P has {rows.n_times} columns and Q has {columns.n_times}. "
            "Give both as genes x samples, with the same samples."
        )
    return rows, columns


def _in_order_of(reference: Any, table: Any, axis: int = -1) -> Any:
    """Return ``table`` with an axis in the order of ``reference``, if it has the same labels."""
    names, others = (getattr(side, "axes", [None])[axis] for side in (reference, table))
    if names is None or others is None or not others.is_unique or len(names) != len(others):
        return table
    if names.equals(others) or set(names) != set(others):
        return table
    return table.reindex(names, axis=axis % table.ndim)


def _check_apart(out: NDArray[Any] | None, *others: object) -> None:
    for other in others if out is not None else ():
        if isinstance(other, np.ndarray) and np.may_share_memory(out, other):
            raise ValueError(
                "out shares memory with another argument. Give it an array of its own."
            )


def _broadcast(p: FloatArray, q: FloatArray) -> tuple[FloatArray, ...]:
    try:
        shape = np.broadcast_shapes(p.shape, q.shape)
    except ValueError:
        raise ValueError(
            f"p has shape {p.shape} and q has shape {q.shape}. Put the same time points on the "
            "last axis of both, or use pairwise_divergence for all pairs of rows."
        ) from None
    return np.broadcast_to(p, shape), np.broadcast_to(q, shape)


def _flat_rows(array: FloatArray, span: slice, dtype: np.dtype[Any]) -> FloatArray:
    """Return some rows of ``array`` with its leading axes flattened, each row contiguous."""
    if array.ndim == 1:
        rows = array[np.newaxis]
    elif array.ndim == 2:
        rows = array[span]
    else:
        rows = array[np.unravel_index(np.arange(span.start, span.stop), array.shape[:-1])]
    ready = rows.dtype == dtype and rows.strides[1] == dtype.itemsize
    return rows if ready else np.ascontiguousarray(rows, dtype)


def _labelled(values: NDArray[Any], index: Any, columns: Any) -> Any:
    if index is None and columns is None:
        return values
    import pandas as pd

    return pd.DataFrame(values, index, columns, copy=False)
