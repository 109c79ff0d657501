"""The quadtree estimator: ranking, tiles and threads around the quarter-box kernel."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from infotide import _kernels
from infotide._parallel import chunk_slices
from infotide._validation import FloatArray
from infotide.information._inputs import complete_pair
from infotide.information._waiting import run_column_chunks

if TYPE_CHECKING:
    from threading import Event

    from infotide._kernels.quarterbox import Columns

_RANKING_NS = 20  # for each value
_PAIR_NS, _POINT_NS = 100, 1.5
_LONGEST_TILE_NS = 4e6  # strong dependence can take forty times as long
_SHORTEST_TILE_NS = 1.5e5


def fill_quadtree(
    X: FloatArray,
    Y: FloatArray | None,
    out: FloatArray,
    n_jobs: int | None,
    *,
    normalize: bool = False,
    bounds: FloatArray | None = None,
    stop: "Event | None" = None,
) -> None:
    """Write the information between the columns of X, or between those of X and of Y.

    For tests of significance, give ``bounds`` to receive the Gaussian bounds; values then stay
    negative where they fall so. Setting ``stop`` leaves the rest unwritten.
    """
    if len(X) < 2:
        out.fill(np.nan)
        return
    kernel = _kernels.quarterbox
    ranked = _rank([X] if Y is None else [X, Y], n_jobs)
    pair_ns = _PAIR_NS + _POINT_NS * len(X)
    tile_ns = min(max(out.size * pair_ns / 256, _SHORTEST_TILE_NS), _LONGEST_TILE_NS)
    tiles = _cut_tiles(out.shape, max(int(tile_ns / pair_ns), 1), upper=Y is None)

    def fill(tile: tuple[slice, slice]) -> None:
        if not (stop and stop.is_set()):
            kernel.fill_tile(ranked[0], ranked[-1], *tile, out, bounds, normalize)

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


def _rank(tables: list[FloatArray], n_jobs: int | None) -> "list[Columns]":
    ranked = [_kernels.quarterbox.Columns(*table.shape) for table in tables]
    column_ns = _RANKING_NS * len(tables[0])
    chunks = [
        (columns, table[:, part], part.start)
        for columns, table in zip(ranked, tables, strict=True)
        for part in chunk_slices(table.shape[1], column_ns)
    ]
    run_column_chunks(  # arrays that reach a Dask worker may be unaligned
        lambda chunk: chunk[0].rank(np.require(chunk[1], np.float64, "A"), chunk[2]),
        chunks,
        n_jobs if sum(table.size for table in tables) > 20_000 else 1,
        len(tables[0]),
    )
    return ranked


class QuadtreeBoxes(NamedTuple):
    """The boxes that a quadtree cuts, from the root down.

    Attributes
    ----------
    x, y : ndarray of shape (n_boxes, 3)
        The low edge, the cut and the high edge of each box, in the data's units. Where ties
        leave a side whole, its cut lies on an edge.
    level : ndarray of shape (n_boxes,)
        0 for the root.
    count : ndarray of shape (n_boxes,)
        The points in each box.
    """

    x: FloatArray
    y: FloatArray
    level: NDArray[np.intp]
    count: NDArray[np.intp]  # type: ignore[assignment]


def quadtree_boxes(x: ArrayLike, y: ArrayLike) -> QuadtreeBoxes:
    """Return the boxes of the unshifted quadtree over two variables, for a figure.

    These are the boxes of two points or more, down to the level at which variation dies out.

    Parameters
    ----------
    x, y : array-like of shape (n_observations,)
        NaN is missing.

    Raises
    ------
    ValueError
        If the lengths differ, or under two observations are complete.

    Examples
    --------
    >>> boxes = quadtree_boxes([0, 1, 2, 3], [0, 10, 20, 30])
    >>> boxes.x[0], boxes.y[0]
    (array([0. , 1.5, 3. ]), array([ 0., 15., 30.]))
    """
    x, y = complete_pair(x, y)
    codes, depth = _kernels.quarterbox.tree_of(*_rank([np.column_stack([x, y])], None))
    x_edges, y_edges = _edges(x, codes[0], depth), _edges(y, codes[1], depth)
    levels: list[Any] = []
    for level in range(depth):
        i, j = codes.astype(np.int64) >> (16 - level)
        boxes, counts = np.unique(i << level | j, return_counts=True)
        boxes, counts = boxes[counts > 1, None], counts[counts > 1]
        i, j = ((2 * k + np.arange(3)) << (depth - level - 1) for k in divmod(boxes, 1 << level))
        levels.append((x_edges[i], y_edges[j], np.full(len(counts), level), counts))
    return QuadtreeBoxes(*map(np.concatenate, zip(*levels, strict=True)))


def _edges(values: FloatArray, codes: NDArray[np.uint32], depth: int) -> FloatArray:
    """Place the finest cuts midway between the values that they part."""
    ordered = np.pad(np.sort(values), 1, mode="edge")
    n_below = np.searchsorted(np.sort(codes), np.arange(2**depth + 1) << (16 - depth))
    return ordered[n_below] / 2 + ordered[n_below + 1] / 2
