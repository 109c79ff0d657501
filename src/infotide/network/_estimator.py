"""The network estimator."""

from collections.abc import Callable, Hashable, Iterable
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from infotide._validation import (
    FloatArray,
    Seed,
    as_table,
    check_integer,
    check_option,
    check_random_state,
    describe_row,
    is_frame,
)
from infotide.network._course import lag_course, read_course
from infotide.network._null import P_VALUES, q_values, simulate_null, stratify
from infotide.network._scores import clr_scores, correlations, is_indirect
from infotide.network._sweep import (
    MAX_EDGES,
    MIN_SAMPLES,
    Genes,
    Pairs,
    Rule,
    Sweep,
    check_edge_count,
    sweep,
)

MAX_GENES = MAX_SAMPLES = 1_000_000
_DEFAULT_TOP_K = 50


class MINetwork(BaseEstimator):
    """A gene network from the mutual information of all pairs, without their full matrix.

    Parameters
    ----------
    algorithm : {"clr", "relevance", "aracne"}
        How edges are scored. ``"clr"``: by how far their information, averaged with its Gaussian
        bound, stands above the other pairs of their two genes. ``"relevance"``: by the information
        itself. ``"aracne"``: likewise, but an edge is dropped if two stronger kept edges join its
        genes through a third.
    top_k : int, None or "auto"
        Keep each gene's ``top_k`` partners of most information; None keeps all. ``"auto"`` is 50,
        or None if ``fdr`` is given.
    fdr : float or None
        Keep only edges whose q-value is at most this.
    regulators : list, optional
        Test only the pairs that have one of these genes as their source: labels if ``X`` is a
        DataFrame, and row numbers if not.
    lag : int
        Pair each source with its targets this many time points later, which gives edges a
        direction. Needs ``times``.
    tolerance : float
        For ``"aracne"``: spare an edge that is weaker by no more than this fraction.
    n_jobs : int, optional
        Threads. By default, all cores.
    random_state : int, Generator or None
        Seeds the null distribution.

    Attributes
    ----------
    edges_ : DataFrame
        One row an edge, highest score first: ``source``, ``target``, ``mi`` (nats), ``score``,
        ``p_value``, ``q_value`` and Pearson's ``correlation``. Without a lag, each pair stands
        once. A p-value is that of the pair taken alone; a q-value allows for every tested pair,
        kept or not.
    genes_ : Index
        The genes, in the order of ``X``. A repeated label gets ``(2)``, ``(3)`` and so on.
    skipped_ : Index
        The genes that have no edge because they are constant or have under 8 values.
    n_pairs_ : int
        The number of pairs tested.

    Examples
    --------
    >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 100))
    >>> table = pd.DataFrame([a, b, a**2 + noise / 4], index=["a", "b", "c"])
    >>> MINetwork(fdr=0.01).fit(table).edges_[["source", "target"]]
      source target
    0      a      c
    """

    def __init__(
        self,
        algorithm: str = "clr",
        *,
        top_k: int | Literal["auto"] | None = "auto",
        fdr: float | None = None,
        regulators: Iterable[Hashable] | None = None,
        lag: int = 0,
        tolerance: float = 0.0,
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.algorithm = algorithm
        self.top_k = top_k
        self.fdr = fdr
        self.regulators = regulators
        self.lag = lag
        self.tolerance = tolerance
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        times: ArrayLike | None = None,
        series: ArrayLike | None = None,
        *,
        client: Any = None,
        progress: Callable[[int, int], object] | None = None,
    ) -> Self:
        """Find the edges.

        Parameters
        ----------
        X : array-like of shape (n_genes, n_samples)
            Any real values. NaN is missing; a pair needs 8 samples that both genes have.
        times : array-like of shape (n_samples,), optional
            Makes the samples a time course, so that the null keeps each gene's autocorrelation.
            Without it they are taken as independent.
        series : array-like of shape (n_samples,), optional
            Which course each sample belongs to, if there are several.
        client : distributed.Client, optional
            Spreads the tiles over its workers. The result is the same.
        progress : callable, optional
            Called with the number of tiles done and their total.

        Raises
        ------
        ValueError
            With under 8 samples or 2 varying genes, an infinite value, or more than a million
            genes, a million samples or 50 million edges to keep.
        """
        self._check_parameters()
        values = _check_table(X)
        genes = _name_genes(X, len(values))
        course = read_course(X, values.shape[1], times, series)
        earlier = later = values
        if self.lag:
            if not course:
                raise ValueError(f"lag is {self.lag}, but there are no times. Give times too.")
            earlier, later, course = lag_course(values, course, self.lag)
        _check_enough_samples(later.shape[1], self.lag)

        usable = _is_usable(earlier) & _is_usable(later)
        order, n_sources = self._order_genes(X.index if is_frame(X) else genes, usable)
        later = later[order].astype(np.float64, copy=False)
        targets = Genes(later, stratify(later, course))
        sources = targets.block(slice(0, n_sources))
        if self.lag:
            sources = sources._replace(values=earlier[order[:n_sources]].astype(np.float64))

        pairs, columns, self.n_pairs_ = self._find_edges(sources, targets, course, client, progress)
        ends = {"source": genes[order[pairs.source]], "target": genes[order[pairs.target]]}
        ranking = np.lexsort((pairs.target, pairs.source, -columns["mi"], -columns["score"]))
        self.edges_ = pd.DataFrame({k: v[ranking] for k, v in (ends | columns).items()}, copy=False)
        self.genes_, self.skipped_ = genes, genes[~usable]
        self._directed = bool(self.lag)
        return self

    def to_sparse(self, column: str = "score") -> sparse.csr_array:
        """Return a column of ``edges_`` as a matrix of sources by targets, ordered as ``genes_``.

        Without a lag it is symmetric.
        """
        check_is_fitted(self)
        check_option("column", column, list(self.edges_.columns[2:]))
        i, j = (self.genes_.get_indexer(self.edges_[end]) for end in ("source", "target"))
        weights = self.edges_[column].to_numpy()
        if not self._directed:
            i, j, weights = np.append(i, j), np.append(j, i), np.tile(weights, 2)
        return sparse.csr_array((weights, (i, j)), shape=(len(self.genes_),) * 2)

    def _find_edges(
        self, sources: Genes, targets: Genes, course: Any, client: Any, progress: Any
    ) -> tuple[Pairs, dict[str, FloatArray], int]:
        n_sources, n_genes = len(sources.values), len(targets.values)
        directed = bool(self.lag)
        n_pairs = n_sources * (n_genes - 1) - (not directed) * n_sources * (n_sources - 1) // 2
        top_k = (None if self.fdr else _DEFAULT_TOP_K) if self.top_k == "auto" else self.top_k
        top_k = top_k if top_k and top_k < n_genes - 1 else None
        if top_k or self.fdr is None:
            check_edge_count(n_genes * top_k if top_k else n_pairs)

        rng = check_random_state(self.random_state)
        null = simulate_null(
            sources.values, targets.values, sources.strata, targets.strata, course, rng, self.n_jobs
        )

        def run(lowest_grade: int) -> Sweep:
            rule = Rule(directed, null, top_k, lowest_grade)
            return sweep(sources, targets, rule, self.n_jobs, client, progress)

        # With at most MAX_EDGES that pass, none has a p-value above this.
        fdr = self.fdr or 1
        lowest_grade = np.count_nonzero(fdr * min(MAX_EDGES / n_pairs, 1) < P_VALUES)
        found = run(int(lowest_grade))
        q = q_values(found.grade_counts)
        if not top_k and (passing_grade := np.count_nonzero(q > fdr)) < lowest_grade:
            # Unless there are more, or gaps left many pairs untested.
            check_edge_count(found.grade_counts[passing_grade:].sum())
            found = run(int(passing_grade))

        pairs = found.pairs.where(q[found.pairs.grade] <= fdr)
        if self.algorithm == "aracne":
            pairs = pairs.where(~is_indirect(pairs, n_genes, directed, self.tolerance))
        score = pairs.nats
        if self.algorithm == "clr":
            score = clr_scores(pairs, found.source_moments, found.target_moments)
        columns = {
            "mi": pairs.nats,
            "score": score,
            "p_value": P_VALUES[pairs.grade],
            "q_value": q[pairs.grade],
            "correlation": correlations(pairs, sources.values, targets.values, self.n_jobs),
        }
        return pairs, columns, int(found.grade_counts.sum())

    def _order_genes(self, labels: pd.Index, usable: NDArray[np.bool_]) -> tuple[Any, int]:
        """Return the usable genes with the sources first, and the number of sources."""
        if np.count_nonzero(usable) < 2:
            raise ValueError(
                f"{np.count_nonzero(usable)} of the {len(usable)} genes vary and have "
                f"{MIN_SAMPLES} values or more. A network needs two; X is genes x samples."
            )
        is_source = usable
        if self.regulators is not None:
            given = self.regulators
            wanted = pd.Index(list(given) if pd.api.types.is_list_like(given) else [given])
            if len(unknown := wanted[~wanted.isin(labels)]):
                raise ValueError(
                    f"{len(unknown)} of the regulators, such as {unknown[0]!r}, are not among the "
                    "genes. Give them as in the table's index, or leave them out."
                )
            is_source = usable & labels.isin(wanted)
            if not is_source.any():
                raise ValueError("None of the regulators varies. Give others, or None for all.")
        order = np.append(np.flatnonzero(is_source), np.flatnonzero(usable & ~is_source))
        return order, int(np.count_nonzero(is_source))

    def _check_parameters(self) -> None:
        check_option("algorithm", self.algorithm, ("clr", "relevance", "aracne"))
        check_integer("lag", self.lag, 0)
        if self.top_k not in (None, "auto"):
            check_integer("top_k", self.top_k, 1)
        if self.fdr is not None and not (isinstance(self.fdr, Real) and 0 < self.fdr <= 1):
            raise ValueError(f"fdr is {self.fdr!r}. Give a rate above 0 and up to 1, such as 0.05.")
        if not (isinstance(self.tolerance, Real) and 0 <= self.tolerance < 1):
            raise ValueError(f"tolerance is {self.tolerance!r}. Give a fraction from 0 to under 1.")


def _check_table(X: Any) -> FloatArray:
    shape: tuple[int, ...] = getattr(X, "shape", ())  # known before a sparse table is expanded
    if len(shape) == 2 and (shape[0] > MAX_GENES or shape[1] > MAX_SAMPLES):
        raise ValueError(
            f"X has {shape[0]:,} genes and {shape[1]:,} samples; the limits are {MAX_GENES:,} and "
            f"{MAX_SAMPLES:,}. Use a subset; X is genes x samples."
        )
    values = as_table(X, "X")
    if values.shape != shape:
        return _check_table(values)
    if len(infinite := np.flatnonzero(np.isinf(values).any(axis=1))):
        raise ValueError(
            f"X is infinite in {describe_row(X, infinite[0])}. Set such values to NaN, or add a "
            "pseudocount before taking logs."
        )
    _check_enough_samples(values.shape[1], 0)
    return values


def _check_enough_samples(n_samples: int, lag: int) -> None:
    if n_samples < MIN_SAMPLES:
        left = f"A lag of {lag} leaves" if lag else "There are"
        raise ValueError(
            f"{left} {n_samples} samples, too few to tell dependence from chance: unrelated genes "
            f"often rank so few alike. Give at least {MIN_SAMPLES}, and better 30 or more."
        )


def _is_usable(values: FloatArray) -> NDArray[np.bool_]:
    varies = np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)
    return varies & (np.count_nonzero(~np.isnan(values), axis=1) >= MIN_SAMPLES)


def _name_genes(X: Any, n_genes: int) -> pd.Index:
    """A graph would merge the nodes of one name, so repeated labels are told apart."""
    labels = X.index.to_flat_index() if is_frame(X) else pd.RangeIndex(n_genes)
    while not labels.is_unique:
        seen = pd.Series(pd.factorize(labels)[0]).pipe(lambda s: s.groupby(s).cumcount())
        labels = pd.Index([f"{x} ({k + 1})" if k else x for x, k in zip(labels, seen, strict=True)])
    return labels
