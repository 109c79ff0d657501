"""The epoch loops of the batch and online rules, and the search that follows the batch rule."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from infotide import _kernels
from infotide._rows import Rows
from infotide._validation import FloatArray
from infotide.cluster._lattice import Lattice
from infotide.cluster._tally import Epochs, Misfit, Tally, tally
from infotide.divergence import nearest_profiles

LAST_RADIUS = 0.4  # of the batch kernel, in nodes: a neighbour then counts for 4%
NEIGHBOR_SHARE = 0.5  # of the online winner's rate, at the start
NEIGHBOR_SPAN = 0.7  # of an online run, after which neighbours no longer move

_SEARCH_STRIDE = 1.7  # overshooting the mean lets a few epochs do the work of many
_SEARCH_SLACK = 0.02  # how much worse than the best a map may be and still be searched from
_NO_DIVERGENCE = 1e-14  # profiles nearer than this are the same but for rounding


class Map(NamedTuple):
    """Trained centres, with the pass that assigned every gene to them."""

    centers: FloatArray
    assignment: Tally
    n_epochs: int

    @property
    def inertia(self) -> float:
        return self.assignment.inertia


def as_centers(shares: FloatArray) -> FloatArray:
    """Return non-negative rows as centres: strictly positive, and summing to one."""
    shares = np.ascontiguousarray(shares, np.float64)
    return _kernels.centers.recenter(shares, np.ones(shares.shape))[0]


@dataclass
class Trainer:
    """Trains maps of one shape on one table."""

    rows: Rows
    lattice: Lattice
    rng: np.random.Generator
    n_jobs: int | None
    callback: Callable[[FloatArray], object] | None

    def anneal(self, centers: FloatArray, radii: Sequence[float]) -> FloatArray:
        """Run one batch epoch at each radius of the neighbourhood."""
        for radius in radii:
            sums = self.lattice.smooth(self._epochs.run(centers).sums, radius)
            centers = _kernels.centers.recenter(sums, centers)[0]
            self._report(centers)
        return centers

    def converge(self, centers: FloatArray, max_iter: int, tol: float) -> tuple[FloatArray, int]:
        """Run batch epochs with no smoothing; return the centres and the number of epochs."""
        n_empty = 0
        for epoch in range(max_iter):
            epoch_tally = self._epochs.run(centers, misfit=n_empty > 0)
            centers, n_empty, gain = _kernels.centers.recenter(epoch_tally.sums, centers)
            if n_empty and epoch_tally.misfit:
                _reseed(centers, epoch_tally, step=0.1)
            self._report(centers)
            if gain < tol and not n_empty:
                return centers, epoch + 1
        return centers, max_iter

    def present(
        self,
        centers: FloatArray,
        orders: Iterator[NDArray[np.intp]],
        rates: tuple[float, float],
        max_iter: int,
        tol: float,
    ) -> tuple[FloatArray, int]:
        """Run online epochs; return the centres and the number of epochs.

        The winner's rate falls geometrically between ``rates``, and the neighbours' share of it
        falls linearly to zero.
        """
        self.rows.hold(self.n_jobs)
        neighbors, winners = self.lattice.neighbors, np.zeros(self.rows.n_rows, np.int32)
        step, ns_per_step = 0, 50 + 0.05 * centers.size
        for epoch in range(max_iter):
            order, before, centers = next(orders), centers, centers.copy()
            n_steps = max_iter * len(order)
            decay = (rates[1] / rates[0]) ** (1 / n_steps)
            fade = NEIGHBOR_SHARE / (NEIGHBOR_SPAN * n_steps)
            for values, genes in self.rows.gather(order, ns_per_step, self.n_jobs):
                rate, share = rates[0] * decay**step, NEIGHBOR_SHARE - fade * step
                _kernels.kohonen.train_online(
                    values, genes, winners, centers, neighbors, rate, decay, share, fade
                )
                step += len(genes)
            centers, _, gain = _kernels.centers.recenter(centers, before)
            self._report(centers)
            if gain < tol and step >= NEIGHBOR_SPAN * n_steps:
                return centers, epoch + 1
        return centers, max_iter

    def search(self, centers: FloatArray) -> FloatArray:
        """Look for a better optimum by restarts that each begin from a good map.

        A restart splits every node in two, trains briefly, and merges back by Ward's rule, so
        nodes move from where they save little to where they save much.
        """
        n_nodes = len(centers)
        # Few nodes have few optima, and with many the luck of each region averages out.
        n_restarts = min(5 * n_nodes // 2, 28, max(512 // n_nodes, 3))
        least, best, misfit = self._judge(centers, 0)
        # A twin starts some way towards the farthest gene of its own node, or of any other.
        shape = (n_restarts, n_nodes)
        strays = self.rng.random(shape) < 0.5
        aims = np.where(strays, self.rng.integers(n_nodes, size=shape), np.arange(n_nodes))
        steps = 10 ** self.rng.uniform(-2, 0, shape) * np.where(strays, 0.3, 1)
        for restart, (aim, step) in enumerate(zip(aims, steps[..., np.newaxis], strict=True)):
            twins = as_centers(centers + step * (misfit.farthest[aim] - centers))
            doubled = self._hurry(np.concatenate([centers, twins]), 3)[1]
            merged = as_centers(_kernels.centers.merge(doubled.sums, n_nodes))
            inertia, trial, trial_misfit = self._judge(merged, 1)
            if inertia < least * (1 + _SEARCH_SLACK * (1 - restart / n_restarts)):
                centers, misfit = trial, trial_misfit
            if inertia < least * (1 - 1e-9):
                least, best = inertia, trial
            self._report(best)
        return best

    def finish(self, centers: FloatArray, n_epochs: int, *, arrange: bool) -> Map:
        """Assign every gene, first giving each empty node a gene of its own."""
        vars(self).pop("_epochs", None)  # their memory makes room for the labels
        # A node on a gene keeps that gene, so each attempt fills at least one for good.
        for _ in range(len(centers) + 1):
            centers = self.lattice.arrange(centers) if arrange else centers
            assignment = tally(self.rows, centers, self.n_jobs, misfit=True, labels=True)
            n_filled = np.count_nonzero(assignment.sums.any(axis=1))
            if n_filled == len(centers) or not _reseed(centers, assignment, step=1):
                break
        if n_filled < len(centers) or _has_twins(centers, assignment):
            raise ValueError(
                f"n_clusters is {len(centers)}, but X has fewer distinct profiles than that; rows "
                "in proportion have the same one. Ask for fewer clusters."
            )
        return Map(centers, assignment, n_epochs)

    @cached_property
    def _epochs(self) -> Epochs:
        return Epochs(self.rows, self.lattice.n_nodes, self.n_jobs)

    def _report(self, centers: FloatArray) -> None:
        if self.callback:
            self.callback(centers)

    def _hurry(
        self, centers: FloatArray, n_epochs: int, *, misfit: bool = False
    ) -> tuple[FloatArray, Tally]:
        """Run epochs that overshoot; return the centres and one more pass with them."""
        for _ in range(n_epochs):
            sums = self._epochs.run(centers).sums
            centers = _kernels.centers.recenter(sums, centers, _SEARCH_STRIDE)[0]
        return centers, self._epochs.run(centers, misfit=misfit)

    def _judge(self, centers: FloatArray, n_epochs: int) -> tuple[float, FloatArray, Misfit]:
        """Hurry, then take means; return their inertia, themselves and the misfit before them."""
        centers, judged = self._hurry(centers, n_epochs, misfit=True)
        means = _kernels.centers.recenter(judged.sums, centers)[0]
        assert judged.misfit
        return judged.inertia - (judged.sums * np.log(means / centers)).sum(), means, judged.misfit


def _reseed(centers: FloatArray, assignment: Tally, step: float) -> bool:
    """Put empty nodes ``step`` of the way from the costliest centres to their farthest genes."""
    misfit = assignment.misfit
    assert misfit
    empty = np.flatnonzero(~assignment.sums.any(axis=1))
    donors = np.argsort(-misfit.errors, kind="stable")
    # The floor under centres leaves a gene with zeros a little way even from its own profile.
    floor = _NO_DIVERGENCE + 2e-12 * (misfit.farthest == 0).sum(axis=1)
    donors = donors[(misfit.largest > floor)[donors]][: len(empty)]
    seeds = (1 - step) * centers[donors] + step * misfit.farthest[donors]
    centers[empty[: len(donors)]] = as_centers(seeds)
    return len(donors) > 0


def _has_twins(centers: FloatArray, assignment: Tally) -> bool:
    """Tell whether two nodes share out the genes of one profile, which differ only by rounding."""
    assert assignment.misfit
    exact = centers[assignment.misfit.largest < _NO_DIVERGENCE + 2e-12 * centers.shape[1]]
    if len(exact) < 2:
        return False
    return nearest_profiles(exact, exact, 2, "symmetric_kl")[1][:, 1].min() < 2 * _NO_DIVERGENCE


def shrinking_radii(first: float, last: float, n_epochs: int) -> list[float]:
    """Return radii that fall geometrically, ending at ``last``."""
    ratio = math.log(max(first, last) / last) / max(n_epochs - 1, 1)
    return [last * math.exp(ratio * left) for left in reversed(range(n_epochs))]
