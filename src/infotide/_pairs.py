"""The quarter-box kernel over many pairs of columns: ranking, tiles and threads."""

import math
from collections.abc import Callable, Sequence
from threading import Event
from typing import TYPE_CHECKING

import numpy as np

from infotide import _kernels
from infotide._parallel import Chunk, run_chunks
from infotide._validation import FloatArray

if TYPE_CHECKING:
    from infotide._kernels.quarterbox import Columns

_RANKED_AT_A_TIME = 20_000  # values
_PAIR_NS, _POINT_NS = 100, 1.5
_LONGEST_TILE_NS = 4e6  # strong dependence can take sixty times as long
_SHORTEST_TILE_NS = 1.5e5
LONG_ROWS = 1_000_000


def fill_quadtree(
    X: FloatArray, Y: FloatArray | None, out: FloatArray, normalize: bool, n_jobs: int | None
) -> None:
    """Write the information between the columns of X, or between those of X and of Y."""
    _fill_tiles(X, Y, out, None, normalize, n_jobs)


def unclipped_statistics(
    X: FloatArray, Y: FloatArray | None, n_jobs: int | None, stop: Event | None = None
) -> FloatArray:
    """Return the estimates and their Gaussian bounds as two matrices, for tests of significance.

    Values stay negative where they fall so. Without Y, the bounds fill the upper triangle alone.
    Setting ``stop`` leaves the rest at 0.
    """
    statistics = np.zeros((2, X.shape[1], (X if Y is None else Y).shape[1]))
    _fill_tiles(X, Y, statistics[0], statistics[1], False, n_jobs, stop)
    return statistics


def rank_tables(tables: list[FloatArray], n_jobs: int | None) -> "list[Columns]":
    """Rank the columns of tables that have the same rows, at least two."""
    n_rows = len(tables[0])
    ranked = [_kernels.quarterbox.Columns(*table.shape) for table in tables]
    width = math.ceil(_RANKED_AT_A_TIME / n_rows)
    chunks = [
        (columns, table.T[start : start + width], start)
        for columns, table in zip(ranked, tables, strict=True)
        for start in range(0, table.shape[1], width)
    ]

    def rank(chunk: "tuple[Columns, FloatArray, int]") -> None:
        columns, values, start = chunk
        columns.rank(np.require(values, np.float64, ["C", "A"]), start)

    worth_threads = sum(table.size for table in tables) > _RANKED_AT_A_TIME
    run_column_chunks(rank, chunks, n_jobs if worth_threads else 1, n_rows)
    return ranked


def run_column_chunks(
    function: Callable[[Chunk], object], chunks: Sequence[Chunk], n_jobs: int | None, n_rows: int
) -> None:
    """`run_chunks`, for work that cannot be cut finer than a column of ``n_rows``."""
    run_chunks(function, chunks, n_jobs, long=n_rows > LONG_ROWS)


def _fill_tiles(
    X: FloatArray,
    Y: FloatArray | None,
    out: FloatArray,
    bounds: FloatArray | None,
    normalize: bool,
    n_jobs: int | None,
    stop: Event | None = None,
) -> None:
    ranked = rank_tables([X] if Y is None else [X, Y], n_jobs)
    pair_ns = _PAIR_NS + _POINT_NS * len(X)
    tile_ns = min(max(out.size * pair_ns / 256, _SHORTEST_TILE_NS), _LONGEST_TILE_NS)
    tiles = _cut_tiles(out.shape, max(int(tile_ns / pair_ns), 1), upper=Y is None)

    def fill(tile: tuple[slice, slice]) -> None:
        if not (stop and stop.is_set()):
            _kernels.quarterbox.fill_tile(ranked[0], ranked[-1], *tile, out, bounds, normalize)

    worth_threads = len(tiles) > 3 or pair_ns > _SHORTEST_TILE_NS
    run_column_chunks(fill, tiles, n_jobs if worth_threads else 1, len(X))


def _cut_tiles(shape: tuple[int, ...], n_pairs: int, upper: bool) -> list[tuple[slice, slice]]:
    """Cut a matrix, or its upper triangle, into tiles of about ``n_pairs``, square if possible."""
    side = math.isqrt(n_pairs)
    height = side if upper else max(side, n_pairs // max(shape[1], 1))
    width = side if upper else max(side, n_pairs // max(shape[0], 1))
    return [
        (slice(i, min(i + height, shape[0])), slice(j, min(j + width, shape[1])))
        for i in range(0, shape[0], height)
        for j in range(i if upper else 0, shape[1], width)
    ]
