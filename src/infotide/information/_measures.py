"""The public measures of mutual information."""

import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from infotide._pairs import LONG_ROWS, fill_quadtree, unclipped_statistics
from infotide._parallel import effective_n_jobs, map_chunks
from infotide._validation import (
    FloatArray,
    Seed,
    allocate_result,
    check_integer,
    check_option,
    check_random_state,
    is_frame,
    is_sparse,
)
from infotide.information._grid import fill_grid, size_rules
from infotide.information._inputs import (
    as_column,
    as_observations,
    as_pair,
    check_same_length,
    complete_pair,
)

_SCORED_VALUES, _SHUFFLED_VALUES = 2_000_000, 100_000  # at a time


def mutual_info(
    x: ArrayLike,
    y: ArrayLike,
    method: str = "quadtree",
    *,
    normalize: bool = False,
    bins: int | tuple[int, int] | None = None,
    box_size: float | tuple[float, float] | None = None,
    n_jobs: int | None = None,
) -> float:
    """Estimate the mutual information of two variables, in nats.

    Parameters
    ----------
    x, y : array-like of shape (n_observations,)
        Real values, counts or labels, up to 50 million. NaN is missing; only complete
        observations are used. Equal values are never parted.
    method : {"quadtree", "grid"}
        ``"quadtree"`` sums entropy variations over ever smaller boxes of ranks, so no increasing
        transform changes it. ``"grid"`` counts on the equal boxes that `entropy_variation`
        chooses, or on those given by ``bins`` or ``box_size``.
    normalize : bool
        Report on a scale from 0 to 1, which is the absolute correlation for Gaussian data and 1
        where one variable determines the other.
    bins : int or pair of int, optional
        For ``"grid"``: the number of boxes over each variable's range.
    box_size : float or pair of float, optional
        For ``"grid"``: the sides of the boxes.
    n_jobs : int, optional
        Threads. By default, all cores.

    Returns
    -------
    float
        From 0 to the smaller of the two entropies. NaN if under two observations are complete.

    Raises
    ------
    ValueError
        If the lengths differ, or an option is not valid.

    Examples
    --------
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 5000))
    >>> round(mutual_info(x, x**2 + noise), 1)
    0.4
    >>> round(mutual_info(["a", "a", "b", "b"], [1, 1, 2, 2]), 3)
    0.693
    """
    out = np.empty((1, 1))
    _fill(*as_pair(x, y), out, method, normalize, bins, box_size, n_jobs)
    return out.item()


def pairwise_mutual_info(
    X: Any,
    method: str = "quadtree",
    *,
    Y: Any = None,
    normalize: bool = False,
    bins: int | None = None,
    box_size: float | None = None,
    out: FloatArray | None = None,
    n_jobs: int | None = None,
) -> Any:
    """Estimate the mutual information between columns, as ``DataFrame.corr`` does correlation.

    Each entry is `mutual_info` of its two columns. The diagonal is therefore each column's
    entropy: that of its distinct values (``ln n`` without ties) under ``"quadtree"``, and that of
    its boxes under ``"grid"``.

    Parameters
    ----------
    X : array-like of shape (n_observations, n_columns)
        Real values. NaN is missing; each pair uses its complete observations.
    method, normalize, bins, box_size, n_jobs
        As in `mutual_info`.
    Y : array-like of shape (n_observations, n_other_columns), optional
        Pair the columns of ``X`` with these, and not with each other.
    out : ndarray, optional
        A C-ordered float64 array to write the result in.

    Returns
    -------
    ndarray or DataFrame of shape (n_columns, n_columns) or (n_columns, n_other_columns)
        Labelled if the input is.

    Raises
    ------
    ValueError
        If the input is no table of numbers, or an option is not valid.
    MemoryError
        If the result cannot fit. `MINetwork` keeps only the strongest pairs.

    Examples
    --------
    >>> pairwise_mutual_info([[0, 0, 5], [0, 0, 5], [1, 1, 5], [1, 1, 5]]).round(2)
    array([[0.69, 0.69, 0.  ],
           [0.69, 0.69, 0.  ],
           [0.  , 0.  , 0.  ]])
    """
    if not all(option is None or np.isscalar(option) for option in (bins, box_size)):
        raise ValueError("bins and box_size apply to every column alike. Give one number.")
    first = as_observations(X, "X")
    second = None if Y is None else as_observations(Y, "Y")
    if second is not None:
        check_same_length(first, second, "X", "Y")
    shape = (first.shape[1], (first if second is None else second).shape[1])
    out = allocate_result(shape, np.float64, out, "MINetwork streams them, and keeps the best.")
    if any(table is not None and np.may_share_memory(out, table) for table in (first, second)):
        raise ValueError("out shares memory with the input. Give a separate array.")
    _fill(first, second, out, method, normalize, bins, box_size, n_jobs)
    if not (is_frame(X) or is_frame(Y)):
        return out
    index, columns = (getattr(table, "columns", None) for table in (X, X if Y is None else Y))
    return sys.modules["pandas"].DataFrame(out, index, columns, copy=False)


def mutual_info_scores(X: Any, y: ArrayLike, *, n_jobs: int | None = None) -> FloatArray:
    """Score each column by its mutual information with a target, for ``SelectKBest``.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_observations, n_features)
    y : array-like of shape (n_observations,)
        Numbers or class labels.
    n_jobs : int, optional
        Threads. By default, all cores.

    Returns
    -------
    ndarray of shape (n_features,)

    Raises
    ------
    ValueError
        If the lengths differ.

    Examples
    --------
    >>> from sklearn.feature_selection import SelectKBest
    >>> X = np.random.default_rng(0).normal(size=(300, 4))
    >>> SelectKBest(mutual_info_scores, k=1).fit(X, X[:, 2] ** 2).get_support()
    array([False, False,  True, False])
    """
    target = as_column(y, "y")
    table = X.tocsc() if is_sparse(X) else as_observations(X, "X")
    check_same_length(table, target, "X", "y")
    width = max(_SCORED_VALUES // max(len(target), 1), 64)
    scores = np.empty(table.shape[1])
    for start in range(0, len(scores), width):
        part = slice(start, start + width)
        scores[part] = pairwise_mutual_info(table[:, part], Y=target, n_jobs=n_jobs)[:, 0]
    return scores


class MutualInfoTest(NamedTuple):
    """The mutual information in nats, and the chance of as much under independence."""

    mutual_info: float
    p_value: float


def mutual_info_test(
    x: ArrayLike,
    y: ArrayLike,
    *,
    n_permutations: int = 999,
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> MutualInfoTest:
    """Test two variables for independence, by shuffling one of them.

    The test is exact for independent observations, tied or not. For the points of a time course,
    which are not independent, use `MINetwork` with ``times``.

    Parameters
    ----------
    x, y, n_jobs
        As in `mutual_info`.
    n_permutations : int
        The smallest p-value is ``1 / (n_permutations + 1)``.
    random_state : int, Generator or None
        Seeds the shuffles.

    Returns
    -------
    MutualInfoTest

    Raises
    ------
    ValueError
        If the lengths differ, or under two observations are complete.

    Examples
    --------
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 200))
    >>> mutual_info_test(x, x**2 + noise).p_value
    0.001
    """
    n_permutations = check_integer("n_permutations", n_permutations, 1, 10**8)
    rng = check_random_state(random_state)
    x, y = complete_pair(x, y)
    observed = unclipped_statistics(x[:, None], y[:, None], n_jobs)[0].item()
    # Shuffling sorted values, in a fixed order of the two, makes the order of rows and of the
    # arguments count for nothing.
    fixed, moved = sorted((_tie_pattern(x), _tie_pattern(y)), key=np.ndarray.tobytes)
    batch, seed = max(_SHUFFLED_VALUES // len(x), 1), int(rng.integers(2**63))
    # Long columns go one at a time, for the sake of memory and of Ctrl-C.
    batch_jobs, column_jobs = (n_jobs, 1) if len(x) <= LONG_ROWS else (1, n_jobs)

    def count_as_large(start: int) -> int:
        shuffles = np.tile(moved, (min(batch, n_permutations - start), 1))
        np.random.default_rng([seed, start]).permuted(shuffles, axis=1, out=shuffles)
        estimates = unclipped_statistics(fixed[:, None], shuffles.T, column_jobs)[0]
        return int(np.count_nonzero(estimates >= observed))

    n_as_large = sum(map_chunks(count_as_large, range(0, n_permutations, batch), batch_jobs))
    return MutualInfoTest(max(observed, 0.0), (1 + n_as_large) / (1 + n_permutations))


def _tie_pattern(values: FloatArray) -> FloatArray:
    sizes = np.unique(values, return_counts=True)[1]
    return np.repeat(np.arange(len(sizes), dtype=float), sizes)


def _fill(
    X: FloatArray,
    Y: FloatArray | None,
    out: FloatArray,
    method: str,
    normalize: bool,
    bins: Any,
    box_size: Any,
    n_jobs: int | None,
) -> None:
    check_option("method", method, ("quadtree", "grid"))
    n_jobs = effective_n_jobs(n_jobs)
    if method == "quadtree" and (bins is not None or box_size is not None):
        raise ValueError("The quadtree chooses its own boxes. Add method='grid' to give yours.")
    rules = size_rules(bins, box_size)
    if len(X) < 2:
        out.fill(np.nan)
    elif method == "grid":
        fill_grid(X, Y, out, rules, bool(normalize), n_jobs)
    else:
        fill_quadtree(X, Y, out, bool(normalize), n_jobs)
