"""The grid estimator: equal boxes, of the size at which entropy varies least."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from infotide import _kernels
from infotide._pairs import run_column_chunks
from infotide._parallel import chunk_slices, run_chunks
from infotide._validation import FloatArray, check_integer
from infotide.information._inputs import complete_pair

if TYPE_CHECKING:
    from infotide._kernels.boxgrid import Scan, _Rule

_MAX_BINS = 10**9
_LONG_COLUMN = 50_000  # from here on, one pair is worth several threads
_SCAN: "_Rule" = {"bins": 0, "size": 0}


class EntropyVariation(NamedTuple):
    """A scan over box sizes. The three surfaces have shape (len(x_sizes), len(y_sizes)).

    Attributes
    ----------
    x_sizes, y_sizes : ndarray
        The sides of the boxes, largest first.
    variation : ndarray
        The fall in differential entropy when the boxes are quartered, from 0 to ln 4.
    joint_entropy : ndarray
        The entropy of the box counts. Add ``ln(dx * dy)`` for the differential entropy.
    mutual_info : ndarray
        The plug-in mutual information of the box counts.
    best : tuple of int
        The index of the least variation.
    """

    x_sizes: FloatArray
    y_sizes: FloatArray
    variation: FloatArray
    joint_entropy: FloatArray
    mutual_info: FloatArray
    best: tuple[int, int]


def entropy_variation(x: ArrayLike, y: ArrayLike, *, n_jobs: int | None = None) -> EntropyVariation:
    """Scan grids of equal boxes for the one whose entropy changes least when it is quartered.

    Sizes run from each variable's interquartile range downward, three to an octave.

    Parameters
    ----------
    x, y : array-like of shape (n_observations,)
        NaN is missing; only complete observations are used.
    n_jobs : int, optional
        Threads. By default, all cores.

    Returns
    -------
    EntropyVariation
        ``mutual_info[best]`` is ``mutual_info(x, y, method="grid")``.

    Raises
    ------
    ValueError
        If the lengths differ, a value is infinite, or under two observations are complete.

    Examples
    --------
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 5000))
    >>> scan = entropy_variation(x, x + noise)
    >>> print(scan.mutual_info[scan.best].round(1))
    0.3
    """
    values, orders = _sort(np.column_stack(complete_pair(x, y)), n_jobs)
    scan = _kernels.boxgrid.Scan(_kernels.boxgrid.n_log_n_table(values.shape[1]), _SCAN, _SCAN)
    _run(scan, (values[0], orders[0], values[1], orders[1]), False, n_jobs)
    return EntropyVariation(*scan.surfaces(), scan.best)


def size_rules(bins: Any, box_size: Any) -> "tuple[_Rule, _Rule]":
    """Return how to size the boxes of each variable of a pair."""
    if bins is not None and box_size is not None:
        raise ValueError("Both bins and box_size are given. Give one of them.")
    if bins is None and box_size is None:
        return _SCAN, _SCAN
    name, given = ("box_size", box_size) if bins is None else ("bins", bins)
    if np.shape(given) not in [(), (2,)]:
        raise ValueError(f"{name} is {given!r}. Give one number, or one each for x and y.")
    x, y = given if np.ndim(given) else (given, given)
    if bins is not None:
        x, y = (check_integer(name, count, 1, _MAX_BINS) for count in (x, y))
        return {"bins": x, "size": 0}, {"bins": y, "size": 0}
    if np.asarray(given).dtype.kind not in "iuf" or not (0 < x < math.inf and 0 < y < math.inf):
        raise ValueError(f"box_size is {given!r}. Give a positive size, in the data's units.")
    return {"bins": 0, "size": x}, {"bins": 0, "size": y}


def fill_grid(
    X: FloatArray,
    Y: FloatArray | None,
    out: FloatArray,
    rules: "tuple[_Rule, _Rule]",
    normalize: bool,
    n_jobs: int | None,
) -> None:
    """Write the information between the columns of X, or between those of X and of Y."""
    kernel, mirror = _kernels.boxgrid, Y is None
    first = _sort(X, n_jobs)
    second = first if Y is None else _sort(Y, n_jobs)
    n_log_n = kernel.n_log_n_table(len(X))
    if len(X) < _LONG_COLUMN:
        run_chunks(
            lambda pairs: kernel.Scan(n_log_n, *rules).fill_pairs(
                *first, *second, pairs, mirror, normalize, out
            ),
            chunk_slices(out.size, len(X) * (math.log2(len(X)) + 4) ** 2),
            n_jobs,
        )
        return
    scan = kernel.Scan(n_log_n, *rules)
    for i, j in np.ndindex(out.shape):
        pair = first[0][i], first[1][i], second[0][j], second[1][j]
        out[i, j] = out[j, i] if mirror and i > j else _run(scan, pair, normalize, n_jobs)


def _run(scan: "Scan", pair: tuple[Any, ...], normalize: bool, n_jobs: int | None) -> float:
    n_rows = len(pair[0])
    run_column_chunks(lambda arrays: scan.load(*arrays), [pair], 1, n_rows)
    run_column_chunks(scan.count, range(scan.n_families), n_jobs if n_rows > 5_000 else 1, n_rows)
    return scan.choose(normalize)


def _sort(table: FloatArray, n_jobs: int | None) -> tuple[FloatArray, NDArray[np.int64]]:
    """Return the columns as rows, and the order of each."""
    values = np.ascontiguousarray(table.T, np.float64)
    if (largest := np.fmax.reduce(np.abs(values), axis=None, initial=0)) > 1e307:
        raise ValueError(
            f"A value of size {largest} is more than a grid can cover. "
            "Set infinite values to NaN, or use method='quadtree'."
        )
    orders = np.empty(values.shape, np.int64)

    def sort(part: slice) -> None:  # NaN would make the sort several times slower
        orders[part] = np.argsort(np.fmin(values[part], np.inf))

    run_column_chunks(sort, chunk_slices(len(values), 30 * len(table)), n_jobs, len(table))
    return values, orders
