"""A table of profiles in any storage, read a chunk of rows at a time.

Arrays in memory, sparse matrices, memory maps, Zarr, HDF5 and Dask arrays all reach the kernels as
the same `Chunk`, so one loop serves them all.
"""

import math
import mmap
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from infotide._parallel import chunk_slices, map_chunks, run_chunks
from infotide._validation import (
    FLOAT_DTYPES,
    FloatArray,
    as_floats,
    check_sparse,
    float_dtype,
    is_sparse,
    name_row,
    row_labels,
)

Result = TypeVar("Result")

_LONGEST_CALL_NS = 1e8
_NS_PER_CONVERSION = 2
_CACHED_VALUES = 2**16
_BYTES_FOR_LABELS = 5  # that a fit needs for each gene in any case
_MEMORY_SHARE = 1.25  # of the size of a table, that a fit may take beside it
_SMALL_BYTES = 2**20
_CONVERTED_VALUES = 2**20
_LARGEST_READ = 2**23  # values that one thread reads from a store at once


class Chunk(NamedTuple):
    """Consecutive rows as a C-ordered float array, and what is needed to name one."""

    values: FloatArray
    weights: FloatArray | None
    out: NDArray[Any] | None
    span: slice
    name: str
    index: Any

    def check(self, invalid_row: int) -> None:
        """Raise if a kernel found an invalid row, which it reports as -1 otherwise."""
        if invalid_row >= 0:
            row = self.span.start + invalid_row
            refuse_row(self.name, row, self.index, self.values[invalid_row])


def refuse_row(name: str, row: Any, index: Any, values: FloatArray) -> None:
    """Raise the error for a row that holds a negative or infinite value."""
    column = int(np.argmax((values < 0) | np.isinf(values)))
    place = f"{name} has {values[column]:g} in {name_row(index, row)}, column {column}"
    if np.isinf(values[column]):
        raise ValueError(f"{place}. Replace infinite values, with NaN where they are missing.")
    raise ValueError(
        f"Negative values in data: {place}. Profiles need linear, non-negative values: "
        "undo a log scale (2**X for log2), and do not use z-scores."
    )


def copy_rows(table: NDArray[Any], dtype: DTypeLike, n_jobs: int | None) -> NDArray[Any]:
    """Return a C-ordered copy, made in chunks so that Ctrl-C need not wait."""
    copy = np.empty(table.shape, dtype)
    spans = chunk_slices(len(table), _NS_PER_CONVERSION * table.shape[1])
    run_chunks(lambda span: np.copyto(copy[span], table[span]), spans, n_jobs)
    return copy


class Rows:
    """A genes x samples table, with optional weights for its rows."""

    def __init__(self, table: Any, name: str = "X", weights: Any = None) -> None:
        self.name, self.index = name, row_labels(table)
        self.is_dask = hasattr(table, "to_delayed") and hasattr(table, "rechunk")
        self.is_store = self.is_dask or type(table).__module__.startswith(("zarr.", "h5py."))
        if self.is_dask and math.isnan(sum(table.shape)):
            table = table.compute_chunk_sizes()
        elif is_sparse(table) and table.ndim == 2:
            table = check_sparse(table, name).tocsr()
        elif not self.is_store:  # a view keeps its shape, whatever a callback does to the array
            table = (table if _is_numeric_array(table) else as_floats(table, name)).view()
        _check_shape(table.shape, name)
        self.table, self.ready = table, _is_ready(table)
        self.n_rows, self.n_times = table.shape
        self.dtype = float_dtype(table.dtype)
        self.weights = None if weights is None else _check_weights(weights, self.n_rows)
        self._is_copy = False

    @property
    def spare_bytes(self) -> float:
        """The memory that a fit may spend on speed. There is none for a table not in memory."""
        if not isinstance(self.table, np.ndarray) or _mapped(self.table):
            return 0
        allowed = (_MEMORY_SHARE - self._is_copy) * self.table.nbytes
        return max(allowed - _BYTES_FOR_LABELS * self.n_rows, _SMALL_BYTES)

    @cached_property
    def weight_range(self) -> tuple[float, float]:
        """The smallest weight above zero, and the largest."""
        if self.weights is None:
            return 1, 1
        return self.weights.min(where=self.weights > 0, initial=np.inf), self.weights.max()

    def hold(self, n_jobs: int | None) -> None:
        """Get ready for many passes: a strided array in memory is put in C order, if it fits."""
        source = self.table
        if self.spare_bytes and not source.flags.c_contiguous and source.nbytes < self.spare_bytes:
            self.table = copy_rows(source, source.dtype.newbyteorder("="), n_jobs)
            self.ready, self._is_copy = _is_ready(self.table), True

    def read(self, span: slice, out: NDArray[Any] | None = None) -> Chunk:
        """Return the rows in ``span``."""
        values = self.table[span] if self.ready else _contiguous(self.table[span], self.name)
        return Chunk(
            values, _part(self.weights, span), _part(out, span), span, self.name, self.index
        )

    def subset(self, positions: NDArray[np.intp], n_jobs: int | None) -> "Rows":
        """Return the rows at increasing ``positions`` as a table in memory."""
        if self.ready and len(positions) == self.n_rows:
            return self
        return Rows(self._take(positions, n_jobs), self.name, _part(self.weights, positions))

    def gather(
        self, positions: NDArray[np.intp], ns_per_row: float, n_jobs: int | None
    ) -> Iterator[tuple[FloatArray, NDArray[np.intp]]]:
        """Yield the rows at ``positions``, in that order, as pieces ``values[order]``."""
        # A store is read through for each batch, so its batches are large.
        batch = max((_LARGEST_READ if self.is_store else _CACHED_VALUES) // self.n_times, 1)
        for start in range(0, len(positions), len(positions) if self.ready else batch):
            values, order = self.table, positions
            if not self.ready:
                values = self._take(positions[start : start + batch], n_jobs)
                order = np.arange(len(values))
            size = max(int(_LONGEST_CALL_NS / ns_per_row), 1)
            yield from ((values, order[at : at + size]) for at in range(0, len(order), size))

    def spans(self, ns_per_row: float, fewest_rows: int = 1) -> list[slice]:
        """Cut the rows into chunks, for a job that takes about so long a row."""
        if self.is_dask:
            stops = np.cumsum(self.table.chunks[0]).tolist()
            return list(map(slice, [0, *stops], stops))
        multiple = 1
        if not self.ready:  # converting costs time, and memory that a shorter chunk spares
            ns_per_row += _NS_PER_CONVERSION * self.n_times
            fewest_rows = min(fewest_rows, max(_CONVERTED_VALUES // self.n_times, 1))
        if self.is_store and self.table.chunks:
            # Whole stored chunks, so that none is decompressed twice.
            multiple = min(self.table.chunks[0], max(_LARGEST_READ // self.n_times, 1))
        return chunk_slices(self.n_rows, ns_per_row, multiple, fewest_rows)

    def map(
        self,
        function: Callable[[Chunk], Result],
        spans: list[slice],
        n_jobs: int | None,
        out: NDArray[Any] | None = None,
        long: bool = False,
    ) -> Iterator[Result]:
        """Yield ``function(chunk)`` for each of `spans` in order: on threads, or Dask's workers.

        The function writes its rows' part of ``out`` to ``chunk.out``.
        """
        if self.is_dask:
            return self._map_blocks(function, spans, out)
        return map_chunks(lambda span: function(self.read(span, out)), spans, n_jobs, long)

    def _map_blocks(
        self, function: Callable[[Chunk], Result], spans: list[slice], out: NDArray[Any] | None
    ) -> Iterator[Result]:
        import dask

        blocks = self.table.rechunk({1: -1}).to_delayed()[:, 0]
        apply = dask.delayed(partial(_apply_to_block, name=self.name))
        out_dtype = None if out is None else out.dtype
        tasks = [
            apply(function, block, _part(self.weights, span), span.start, out_dtype)
            for block, span in zip(blocks, spans, strict=True)
            if span.start < span.stop
        ]
        for result, span, written in dask.compute(*tasks):
            if out is not None:
                out[span] = written
            yield result

    def _take(self, positions: NDArray[np.intp], n_jobs: int | None) -> FloatArray:
        if not self.is_store:
            return _contiguous(self.table[positions], self.name)
        # A store is slow at scattered rows, so each chunk is read whole and picked from.
        order = np.argsort(positions)
        taken = np.empty((len(positions), self.n_times), self.dtype)
        filled = 0
        pick = partial(_pick, positions=positions[order])
        for picked in self.map(pick, self.spans(self.n_times), n_jobs):
            taken[order[filled : filled + len(picked)]] = picked
            filled += len(picked)
        return taken


def _pick(chunk: Chunk, positions: NDArray[np.intp]) -> FloatArray:
    first, last = np.searchsorted(positions, (chunk.span.start, chunk.span.stop))
    return chunk.values[positions[first:last] - chunk.span.start]


def _contiguous(values: Any, name: str) -> FloatArray:
    """Return ``values`` as a native, C-ordered float array."""
    return np.ascontiguousarray(as_floats(values, name))


def _is_ready(values: Any) -> bool:
    """Tell whether the kernels can read ``values`` where they lie."""
    floats = type(values) in (np.ndarray, np.memmap) and values.dtype in FLOAT_DTYPES
    return floats and values.flags.c_contiguous and values.flags.aligned


def _part(values: NDArray[Any] | None, rows: Any) -> NDArray[Any] | None:
    return None if values is None else values[rows]


def _apply_to_block(
    function: Callable[[Chunk], Result],
    block: Any,
    weights: FloatArray | None,
    start: int,
    out_dtype: np.dtype[Any] | None,
    name: str,
) -> tuple[Result, slice, NDArray[Any] | None]:
    span = slice(start, start + block.shape[0])
    weights = None if weights is None else as_floats(weights, "sample_weight")  # aligns them
    out = None if out_dtype is None else np.empty(block.shape[0], out_dtype)
    return function(Chunk(_contiguous(block, name), weights, out, span, name, None)), span, out


def _is_numeric_array(table: Any) -> bool:
    """Tell whether ``table`` can be converted a chunk at a time, with no copy of the whole."""
    return type(table) in (np.ndarray, np.memmap) and table.dtype.kind in "biuf"


def _mapped(array: Any) -> bool:
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(array, mmap.mmap)


def _check_shape(shape: tuple[int, ...], name: str) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"{name} has shape {shape}, not genes x samples. "
            f"Reshape your data: {name}.reshape(1, -1) for a single gene."
        )
    if shape[1] == 0:
        raise ValueError(
            f"{name} has 0 feature(s) (shape={shape}) while a minimum of 1 is required. "
            "Give one column for each time point."
        )


def _check_weights(values: Any, n_rows: int) -> FloatArray:
    weights = as_floats(values, "sample_weight")
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(
            f"sample_weight has shape {weights.shape}. Give one weight for each of {n_rows} rows."
        )
    weights = np.ascontiguousarray(np.broadcast_to(weights, n_rows), np.float64)
    valid = (weights >= 0) & (weights <= 1e100)
    if not valid.all():
        row = valid.argmin()
        raise ValueError(
            f"sample_weight is {weights[row]:g} for row {row}. Give weights from 0 to 1e100."
        )
    return weights
