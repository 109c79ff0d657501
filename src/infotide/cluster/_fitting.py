"""The course of a fit: where the centres start, which loops run, and on which genes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from infotide._rows import Chunk, Rows
from infotide._validation import FloatArray
from infotide.cluster._tally import nearest_centers, tally
from infotide.cluster._training import LAST_RADIUS, Map, Trainer, as_centers, shrinking_radii

_MOST_NODES_TO_SEARCH = 512
_ORDERED_RADIUS = 1.0  # where the ordering of init="auto" ends and training takes over


@dataclass(frozen=True)
class Plan:
    """An estimator's checked parameters."""

    online: bool
    init: str | FloatArray
    n_init: int | None  # None: one start, then the search
    max_iter: int | None
    tol: float
    rates: tuple[float, float]


class Fit:
    """One fit of a map to a table."""

    def __init__(self, trainer: Trainer, plan: Plan) -> None:
        self.trainer, self.plan = trainer, plan
        self.rows, self.lattice, self.rng = trainer.rows, trainer.lattice, trainer.rng

        # A pass with a single node checks every value, and finds the genes that have a profile.
        self.flat = as_centers(np.ones((1, self.rows.n_times)))
        self.usable = nearest_centers(self.rows, self.flat, trainer.n_jobs) >= 0
        if self.rows.weights is not None:
            self.usable &= self.rows.weights > 0
        self.n_usable = int(np.count_nonzero(self.usable))
        if self.n_usable < self.lattice.n_nodes:
            raise ValueError(
                f"n_clusters is {self.lattice.n_nodes}, but X has only {self.n_usable} gene(s) "
                f"with a profile and a weight above zero (n_samples={self.rows.n_rows}). Ask for "
                "fewer clusters, and check that rows are genes."
            )

    def run(self) -> Map:
        """Return the best map of all starts."""
        return min((self._run_once() for _ in range(self.plan.n_init or 1)), key=_inertia)

    def _run_once(self) -> Map:
        plan, warm = self.plan, not isinstance(self.plan.init, str)
        centers, radius = self._start()
        if plan.online:
            max_iter = plan.max_iter or min(math.ceil(1e4 * len(centers) / self.n_usable), 100)
            centers, n_epochs = self.trainer.present(
                centers, self._orders(), plan.rates, max_iter, plan.tol
            )
        else:
            centers, n_epochs = self._run_batch(centers, radius)
        return self.trainer.finish(centers, n_epochs, arrange=not warm)

    def _run_batch(self, centers: FloatArray, radius: float) -> tuple[FloatArray, int]:
        plan, n_nodes = self.plan, len(centers)
        max_iter = plan.max_iter or 300
        n_smoothed = min(_n_shrinking(radius), max_iter // 2) if radius else 0
        radii = shrinking_radii(radius, LAST_RADIUS, n_smoothed)
        if radius and plan.n_init is None and plan.tol > 0 and 1 < n_nodes <= _MOST_NODES_TO_SEARCH:
            centers = self._search(centers, radii)
        else:
            centers = self.trainer.anneal(centers, radii)
        centers, n_plain = self.trainer.converge(centers, max_iter - n_smoothed, plan.tol)
        return centers, n_smoothed + n_plain

    def _search(self, centers: FloatArray, radii: list[float]) -> FloatArray:
        sampled = replace(self.trainer, rows=self._sample(max(20_000, 100 * len(centers))))
        ordered = sampled.anneal(centers, radii)
        return self.lattice.match(sampled.search(ordered), ordered)

    def _start(self) -> tuple[FloatArray, float]:
        """Return the first centres, and the radius of smoothing that they need."""
        init, shape = self.plan.init, (self.lattice.n_nodes, self.rows.n_times)
        if not isinstance(init, str):
            return as_centers(init), 0
        wide = max(self.lattice.n_rows / 6, self.lattice.n_columns / 6, _ORDERED_RADIUS)
        if init == "uniform":
            return as_centers(self.rng.uniform(*self._ranges, shape)), wide
        # Nodes huddled at the mean part the genes evenly, and wide smoothing unfolds them in order.
        sample = self._sample(max(500, 4 * shape[0]))
        mean = as_centers(tally(sample, self.flat, 1).sums)
        centers = as_centers(mean * (1 + 1e-4 * self.rng.standard_normal(shape)))
        radii = shrinking_radii(wide, _ORDERED_RADIUS, _n_shrinking(wide))
        # The wider the smoothing, the fewer genes can fill the map.
        for step, stage in groupby(radii, lambda r: max(min(int(r), sample.n_rows // 500), 1)):
            rows = sample.subset(np.arange(0, sample.n_rows, step), 1)
            centers = replace(self.trainer, rows=rows, callback=None).anneal(centers, list(stage))
        return centers, _ORDERED_RADIUS

    @cached_property
    def _ranges(self) -> tuple[FloatArray, FloatArray]:
        """Each time point's lowest and highest share."""
        spans = self.rows.spans(5 * self.rows.n_times)
        parts = np.array(list(self.rows.map(_share_range, spans, self.trainer.n_jobs)))
        low, high = np.fmin.reduce(parts[:, 0]), np.fmax.reduce(parts[:, 1])
        return np.nan_to_num(low), np.nan_to_num(high)

    def _sample(self, size: int) -> Rows:
        """Return at most ``size`` usable genes, in memory."""
        picks = np.arange(min(size, self.n_usable))
        if self.n_usable > size:
            picks = np.sort(self.rng.choice(self.n_usable, size, replace=False, shuffle=False))
        return self.rows.subset(self._positions(picks), self.trainer.n_jobs)

    def _orders(self) -> Iterator[NDArray[np.intp]]:
        """Yield each epoch's genes in random order, each as often as its weight asks."""
        if self.rows.weights is None:
            shuffle = self.rng.permutation(self.n_usable)
            order = self._positions(shuffle)
            while True:
                yield order
                order = order[shuffle]  # the same shuffle again is far cheaper than a new one
        cumulative = np.cumsum(self.rows.weights * self.usable)
        while True:
            marks = np.arange(self.n_usable) + self.rng.random(self.n_usable)
            marks *= cumulative[-1] / self.n_usable
            yield self.rng.permutation(np.searchsorted(cumulative[:-1], marks, side="right"))

    def _positions(self, picks: NDArray[np.intp]) -> NDArray[np.intp]:
        """Turn positions among the usable genes into positions in the table."""
        return picks if self.n_usable == self.rows.n_rows else np.flatnonzero(self.usable)[picks]


def _n_shrinking(radius: float) -> int:
    """Return how many epochs it takes to shrink the smoothing gently from ``radius``."""
    return round(3 + 2 * math.log(radius))


def _inertia(fitted: Map) -> float:
    return fitted.inertia


def _share_range(chunk: Chunk) -> tuple[FloatArray, FloatArray]:
    values = chunk.values.astype(np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        shares = values / np.nansum(values, axis=1, keepdims=True)
    if chunk.weights is not None:
        shares[chunk.weights == 0] = np.nan
    return np.fmin.reduce(shares), np.fmax.reduce(shares)
