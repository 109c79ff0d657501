"""The grid estimator: equal boxes, of the size at which entropy varies least."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from infotide import _kernels
from infotide._parallel import chunk_slices, map_chunks, run_chunks
from infotide._validation import FloatArray, check_integer
from infotide.information._inputs import complete_pair

_STEPS_PER_OCTAVE = 3
_MAX_BINS = 10**9


class SizeRule(NamedTuple):
    """How to size one variable's boxes: by their number, by their side, or else by a scan."""

    bins: int | None = None
    size: float | None = None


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


class _Axis(NamedTuple):
    order: NDArray[np.intp]
    places: NDArray[np.intp]
    sizes: FloatArray
    ends: NDArray[np.uint32]
    offsets: NDArray[np.int64]
    entropies: FloatArray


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
    x_axis, y_axis = (_cut(values, SizeRule()) for values in complete_pair(x, y))
    return _scan(x_axis, y_axis, n_jobs)


def size_rules(bins: Any, box_size: Any) -> tuple[SizeRule, SizeRule]:
    """Return how to size the boxes of each variable of a pair."""
    if bins is not None and box_size is not None:
        raise ValueError("Both bins and box_size are given. Give one of them.")
    if bins is None and box_size is None:
        return SizeRule(), SizeRule()
    name, given = ("box_size", box_size) if bins is None else ("bins", bins)
    if np.shape(given) not in [(), (2,)]:
        raise ValueError(f"{name} is {given!r}. Give one number, or one each for x and y.")
    x, y = given if np.ndim(given) else (given, given)
    if bins is not None:
        x, y = (check_integer(name, count, 1, _MAX_BINS) for count in (x, y))
        return SizeRule(bins=x), SizeRule(bins=y)
    if np.asarray(given).dtype.kind not in "iuf" or not (0 < x < math.inf and 0 < y < math.inf):
        raise ValueError(f"box_size is {given!r}. Give a positive size, in the data's units.")
    return SizeRule(size=float(x)), SizeRule(size=float(y))


def fill_grid(
    X: FloatArray,
    Y: FloatArray | None,
    out: FloatArray,
    rules: tuple[SizeRule, SizeRule],
    normalize: bool,
    n_jobs: int | None,
) -> None:
    """Write the information between the columns of X, or between those of X and of Y."""
    second = X if Y is None else Y
    x_axes = _cut_complete_columns(X, rules[0], n_jobs)
    y_axes = x_axes if Y is None else _cut_complete_columns(Y, rules[1], n_jobs)

    def estimate(i: int, j: int) -> float:
        x, y = x_axes[i], y_axes[j]
        if x is None or y is None:
            complete = ~(np.isnan(X[:, i]) | np.isnan(second[:, j]))
            if np.count_nonzero(complete) < 2:
                return math.nan
            x, y = _cut(X[complete, i], rules[0]), _cut(second[complete, j], rules[1])
        return _information(x, y, normalize, n_jobs if out.size == 1 else 1)

    def fill(pairs: slice) -> None:
        for pair in range(pairs.start, pairs.stop):
            i, j = divmod(pair, out.shape[1])
            if Y is not None:
                out[i, j] = estimate(i, j)
            elif i <= j:
                out[i, j] = out[j, i] = estimate(i, j)

    # Short columns spend their time in Python, where threads only get in each other's way.
    run_chunks(fill, chunk_slices(out.size, 2e4 + 200 * len(X)), n_jobs if len(X) > 500 else 1)


def _information(x: _Axis, y: _Axis, normalize: bool, n_jobs: int | None) -> float:
    if len(x.sizes) == 1:
        i = j = 0
        nats = _mutual_info(x, y, _joint_entropies(x, y, n_jobs))[0, 0]
    else:
        scan = _scan(x, y, n_jobs)
        i, j = scan.best
        nats = scan.mutual_info[i, j]
    if normalize and nats > 0:
        entropy = min(x.entropies[i], y.entropies[j])
        return math.sqrt(math.expm1(-2 * nats) / math.expm1(-2 * entropy))
    return nats


def _scan(x: _Axis, y: _Axis, n_jobs: int | None) -> EntropyVariation:
    joint = _joint_entropies(x, y, n_jobs)
    coarse, fine = slice(-_STEPS_PER_OCTAVE), slice(_STEPS_PER_OCTAVE, None)
    variation = math.log(4) - (joint[fine, fine] - joint[coarse, coarse])
    information = _mutual_info(x, y, joint)[coarse, coarse]
    # Of grids that vary alike, the least informative: the order of x and y must not decide.
    least = variation <= variation.min() + 1e-12
    best = divmod(int(np.where(least, information, np.inf).argmin()), variation.shape[1])
    return EntropyVariation(
        x.sizes[coarse], y.sizes[coarse], variation, joint[coarse, coarse], information, best
    )


def _mutual_info(x: _Axis, y: _Axis, joint: FloatArray) -> FloatArray:
    nats = np.maximum(np.add.outer(x.entropies, y.entropies) - joint, 0)
    return np.minimum(nats, np.minimum.outer(x.entropies, y.entropies))


def _joint_entropies(x: _Axis, y: _Axis, n_jobs: int | None) -> FloatArray:
    joint = np.empty((len(x.sizes), len(y.sizes)))
    x_places = x.places[y.order]

    def fill(part: slice) -> None:
        _kernels.boxgrid.fill_joint_entropies(
            x.ends, x.offsets, y.ends, y.offsets[part.start :], x_places, joint[:, part]
        )

    run_chunks(fill, chunk_slices(len(y.sizes), len(x.sizes) * len(x_places)), n_jobs)
    return joint


def _cut_complete_columns(X: FloatArray, rule: SizeRule, n_jobs: int | None) -> list[_Axis | None]:
    def cut(part: slice) -> list[_Axis | None]:
        columns = X.T[part]
        return [None if len(X) < 2 or np.isnan(v).any() else _cut(v, rule) for v in columns]

    parts = map_chunks(cut, chunk_slices(X.shape[1], 30 * len(X)), n_jobs)
    return [axis for part in parts for axis in part]


def _cut(values: FloatArray, rule: SizeRule) -> _Axis:
    order = np.argsort(values)
    ordered = values[order].astype(np.float64, copy=False)
    if not math.isfinite(float(ordered[-1]) - float(ordered[0])):
        raise ValueError(
            f"Values run from {ordered[0]} to {ordered[-1]}, which no grid can cover. "
            "Set infinite values to NaN, or use method='quadtree'."
        )
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    if rule.bins:
        sizes = np.array([(ordered[-1] - ordered[0]) / rule.bins])
        ordered = np.minimum(ordered, ordered[-1] - sizes / 2)  # the last box is closed
    else:
        sizes = np.array([rule.size]) if rule.size else _scan_sizes(ordered)
    sizes = np.maximum(sizes, np.finfo(float).tiny)
    return _Axis(order, places, sizes, *_kernels.boxgrid.cut_axis(ordered, sizes))


def _scan_sizes(ordered: FloatArray) -> FloatArray:
    """Sizes down to n^(-1/3) of the first, past the best near n^(-1/4), and an octave more."""
    spread = _interquartile_range(ordered) or _interquartile_range(np.unique(ordered)) or 1.0
    n_sizes = int(math.log2(len(ordered)) / 3 * _STEPS_PER_OCTAVE) + 1 + _STEPS_PER_OCTAVE
    octave, step = np.divmod(np.arange(n_sizes), _STEPS_PER_OCTAVE)
    return np.ldexp(spread * 2 ** (-step / _STEPS_PER_OCTAVE), -octave)  # halves are exact


def _interquartile_range(ordered: FloatArray) -> float:
    quarter = len(ordered) // 4
    return float(ordered[-1 - quarter] - ordered[quarter])
