"""The boxes of a quadtree, for a figure."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from infotide import _kernels
from infotide._pairs import rank_tables
from infotide._validation import FloatArray
from infotide.information._inputs import complete_pair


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
    codes, depth = _kernels.quarterbox.tree_of(*rank_tables([np.column_stack([x, y])], None))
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
