"""The self-organizing map under KL divergence, as a scikit-learn estimator."""

from collections.abc import Callable
from functools import partial
from itertools import count
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils.validation import check_is_fitted, validate_data

from infotide import _kernels
from infotide._parallel import chunk_slices, run_chunks
from infotide._rows import Chunk, Rows
from infotide._validation import (
    FloatArray,
    Seed,
    as_floats,
    check_integer,
    check_option,
    check_random_state,
    is_frame,
)
from infotide.cluster._fitting import Fit, Plan
from infotide.cluster._lattice import Lattice
from infotide.cluster._tally import Tally, nearest_centers, tally
from infotide.cluster._training import Trainer, as_centers
from infotide.divergence import divergence_matrix

MAX_CLUSTERS = 65_536
MAX_TIMES = 1_000_000


class KLSOM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """Cluster genes by the shape of their profiles, with a self-organizing map under KL divergence.

    A gene's profile is its row divided by the row's sum, and it belongs to the centre ``c`` with
    the least D(profile||c). Values are linear and non-negative, and NaN means missing. A row with
    nothing above zero, or with only one value present, has no profile: its label is -1 and it moves
    no centre.

    ``X`` may be an array, a DataFrame, a sparse matrix, or a memory-mapped, Zarr, HDF5 or Dask
    array. All but the first two are read a chunk at a time.

    Parameters
    ----------
    n_clusters : int
        Nodes in the map, at most 65,536. None is left empty.
    algorithm : {"batch", "online"}
        The batch rule, or the gene-by-gene rule of Kasturi, Acharya and Ramanathan (2003).
    topology : {"chain", "ring", "grid"}
        Which nodes are neighbours. Cluster numbers run from early to late peaks; a ring suits
        cyclic data, and a grid is numbered row by row.
    grid_shape : (int, int), optional
        Rows and columns of the grid; by default as square as ``n_clusters`` allows.
    init : {"auto", "uniform"} or array-like of shape (n_clusters, n_times)
        A map ordered on a small sample; the paper's draw within each time point's range; or your
        own centres, which keep their numbers and get no batch smoothing.
    n_init : int or "auto"
        Independent starts, of which the best is kept. With "auto", the batch rule restarts from its
        own best map, splitting and merging nodes, which finds better clusters in less time. That
        search is skipped for your own centres, for ``tol=0`` and above 512 nodes.
    max_iter : int or "auto"
        Epochs in a start. "auto" is 300 for the batch rule, and online enough for 10,000 steps a
        node, up to 100.
    tol : float
        Stop when an epoch lowers the divergence by less than this share of the information that
        the centres hold. Zero runs all ``max_iter`` epochs.
    learning_rate : (float, float)
        The online winner's rate at the first and the last step.
    callback : callable, optional
        Called as ``callback(n_rounds, centers)`` after each epoch and each restart of the search.
    n_jobs : int, optional
        Threads; by default all cores. It never changes the result.
    random_state : int, Generator or RandomState, optional
        Seed of the start, the search and the online order.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_times)
        Strictly positive profiles, in float64.
    labels_ : ndarray of shape (n_genes,)
        Each gene's nearest centre, or -1.
    inertia_ : float
        The weighted sum of the genes' divergences from their centres, in nats.
    n_iter_ : int
        Epochs that the kept start ran, apart from the search.
    neighbors_ : ndarray of shape (n_clusters, 2) or (n_clusters, 4)
        Each node's neighbours on the map, with -1 beyond an edge.

    Examples
    --------
    >>> X = [[9, 3, 1], [80, 30, 10], [1, 3, 9], [2, 5, 20], [0, 0, 0]]
    >>> KLSOM(n_clusters=2, random_state=0).fit(X).labels_.tolist()
    [0, 0, 1, 1, -1]
    """

    def __init__(
        self,
        n_clusters: int = 16,
        *,
        algorithm: Literal["batch", "online"] = "batch",
        topology: Literal["chain", "ring", "grid"] = "chain",
        grid_shape: tuple[int, int] | None = None,
        init: Literal["auto", "uniform"] | ArrayLike = "auto",
        n_init: int | Literal["auto"] = "auto",
        max_iter: int | Literal["auto"] = "auto",
        tol: float = 1e-5,
        learning_rate: tuple[float, float] = (0.3, 0.002),
        callback: Callable[[int, FloatArray], object] | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.algorithm = algorithm
        self.topology = topology
        self.grid_shape = grid_shape
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.learning_rate = learning_rate
        self.callback = callback
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Train the map on ``X``, genes x samples. ``y`` is ignored.

        Raises
        ------
        ValueError
            If a value is negative or infinite, or there are fewer distinct profiles than clusters.
        """
        rows = _check_rows(X, sample_weight)
        if rows.n_times < 2:
            raise ValueError("X has 1 feature(s), and a profile needs two time points or more.")
        n_clusters = check_integer("n_clusters", self.n_clusters, 1, MAX_CLUSTERS)
        lattice = Lattice.build(self.topology, n_clusters, self.grid_shape)
        rng = check_random_state(self.random_state)
        trainer = Trainer(rows, lattice, rng, self.n_jobs, self._reporter())
        fitted = Fit(trainer, self._plan(rows.n_times)).run()

        validate_data(self, X, skip_check_array=True)
        self.n_features_in_ = rows.n_times
        self.neighbors_ = lattice.neighbors
        self.n_iter_ = fitted.n_epochs
        self._sums = fitted.assignment.sums
        self._keep(fitted.centers, fitted.assignment)
        return self

    def partial_fit(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Add more genes, so that each centre is the mean of all the genes that it has won.

        The first call is `fit`, so give it a fair sample. ``labels_`` and ``inertia_`` then
        describe the latest ``X``.
        """
        if not hasattr(self, "cluster_centers_"):
            return self.fit(X, sample_weight=sample_weight)
        rows, centers = self._check(X, sample_weight)
        if np.shape(getattr(self, "_sums", ())) != centers.shape:
            raise ValueError("cluster_centers_ is not from this model's fit. Call fit again.")
        self._sums = np.add(self._sums, tally(rows, centers, self.n_jobs).sums)
        centers = _kernels.centers.recenter(self._sums, centers)[0]
        self._keep(centers, tally(rows, centers, self.n_jobs, misfit=True, labels=True))
        return self

    def predict(self, X: Any) -> NDArray[np.int32]:
        """Return each gene's nearest centre, or -1 where it has no profile."""
        return nearest_centers(*self._check(X), self.n_jobs)

    def transform(self, X: Any) -> FloatArray:
        """Return each gene's divergence from each centre, or NaN where it has no profile."""
        return self._divergences(X)

    def score(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """Return minus the weighted sum of divergences, so that higher is better."""
        return -tally(*self._check(X, sample_weight), self.n_jobs, misfit=True).inertia

    def membership(self, X: Any) -> Any:
        """Score how well each gene belongs to each cluster, from 0 to 1 and summing to one.

        This is the membership of fuzzy c-means with divergence for squared distance, proportional
        to ``divergence ** -sqrt(n_times - 1)``. It is a score, not a probability.

        Returns
        -------
        ndarray or DataFrame of shape (n_genes, n_clusters)
            NaN where a gene has no profile. It is a DataFrame if ``X`` is one.
        """
        scores = self._divergences(X)
        power = (self.cluster_centers_.shape[1] - 1) ** 0.5
        spans = chunk_slices(len(scores), 50 + 3 * scores.shape[1])
        run_chunks(lambda span: _soften(scores[span], power), spans, self.n_jobs)
        return type(X)(scores, X.index) if is_frame(X) else scores

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.positive_only = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _divergences(self, X: Any) -> Any:
        """Do `transform`'s work, out of the reach of ``set_output``."""
        rows, centers = self._check(X)
        result = divergence_matrix(rows, Rows(centers.astype(rows.dtype)), "kl", None, self.n_jobs)
        if np.sort(centers)[:, :2].sum(axis=1).min() < _kernels.kohonen.MASS_FLOOR:
            spans = rows.spans(centers.size)
            charges = rows.map(partial(_charge_for_floor, centers), spans, self.n_jobs)
            for span, charge in charges:
                result[span] += charge
        return result

    def _keep(self, centers: FloatArray, assignment: Tally) -> None:
        self.cluster_centers_ = centers
        self.labels_ = assignment.labels
        self.inertia_ = assignment.inertia

    def _check(self, X: Any, weights: ArrayLike | None = None) -> tuple[Rows, FloatArray]:
        """Return new data and the centres, both fit to be trusted by the kernels."""
        check_is_fitted(self, "cluster_centers_")
        rows = _check_rows(X, weights)
        validate_data(self, X, skip_check_array=True, reset=False)
        centers = _check_centers(self.cluster_centers_, "cluster_centers_", rows.n_times)
        return rows, centers

    def _plan(self, n_times: int) -> Plan:
        check_option("algorithm", self.algorithm, ("batch", "online"))
        init: Any = self.init
        if isinstance(init, str):
            check_option("init", init, ("auto", "uniform"))
        elif len(init := _check_centers(init, "init", n_times)) != self.n_clusters:
            raise ValueError(f"init has {len(init)} rows. Give one for each of n_clusters.")
        if not (isinstance(self.tol, Real) and self.tol >= 0):
            raise ValueError(f"tol is {self.tol!r}. Give a number of 0 or more.")
        rates = as_floats(self.learning_rate, "learning_rate")
        if rates.shape != (2,) or not 1 >= rates[0] >= rates[1] > 0:
            raise ValueError(
                f"learning_rate is {self.learning_rate!r}. Give (first, last), with "
                "1 >= first >= last > 0."
            )
        n_init, max_iter = (
            None if isinstance(value, str) and value == "auto" else check_integer(name, value, 1)
            for name, value in (("n_init", self.n_init), ("max_iter", self.max_iter))
        )
        online = self.algorithm == "online"
        return Plan(online, init, n_init, max_iter, self.tol, tuple(rates.tolist()))

    def _reporter(self) -> Callable[[FloatArray], object] | None:
        callback, rounds = self.callback, count(1)
        if not (callback is None or callable(callback)):
            raise ValueError(f"callback is {callback!r}. Give a function, or None.")
        return callback and (lambda centers: callback(next(rounds), centers.copy()))


def _soften(divergences: FloatArray, power: float) -> None:
    """Turn divergences into memberships, in place."""
    np.maximum(divergences, 1e-30, out=divergences)
    np.divide(divergences.min(axis=1, keepdims=True), divergences, out=divergences)
    divergences **= power
    divergences /= divergences.sum(axis=1, keepdims=True)


def _charge_for_floor(centers: FloatArray, chunk: Chunk) -> tuple[slice, FloatArray]:
    """Return what the floor under a centre's observed mass adds to each divergence."""
    masses = np.einsum("gt,ct->gc", ~np.isnan(chunk.values), centers)
    floor = _kernels.kohonen.MASS_FLOOR
    return chunk.span, np.log(floor / np.clip(masses, 1e-300, floor))


def _check_rows(X: Any, weights: ArrayLike | None) -> Rows:
    rows = Rows(X, weights=weights)
    if rows.n_times > MAX_TIMES:
        raise ValueError(
            f"X has {rows.n_times:,} columns, and the limit is {MAX_TIMES:,}. Check that rows are "
            "genes and columns are samples."
        )
    return rows


def _check_centers(values: Any, name: str, n_times: int) -> FloatArray:
    centers = np.ascontiguousarray(as_floats(values, name), np.float64)
    if centers.ndim != 2 or centers.shape[1] != n_times or not len(centers):
        raise ValueError(
            f"{name} has shape {centers.shape}. Give clusters x {n_times} time points."
        )
    totals = centers.sum(axis=1)
    valid = (centers >= 0).all(axis=1) & (totals > 0) & (totals < np.inf)
    if not valid.all():
        raise ValueError(
            f"Row {valid.argmin()} of {name} is not a profile. Give finite, non-negative values "
            "with at least one above zero."
        )
    # Fitted centres pass untouched, so that predict repeats the fit's labels to the last bit.
    return (
        centers if centers.min() > 5e-13 and abs(totals - 1).max() < 1e-12 else as_centers(centers)
    )
