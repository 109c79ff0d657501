"""The shape of a map: which nodes are neighbours, and what order the centres take on it."""

from dataclasses import dataclass
from functools import cached_property
from math import isqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from infotide import _kernels
from infotide._parallel import chunk_slices
from infotide._validation import FloatArray, check_integer, check_option

_MOST_NODES_TO_TIDY = 1024  # tidying needs the distances between all pairs of centres


@dataclass(frozen=True)
class Lattice:
    """Nodes numbered row by row on a grid. A chain is one row, and a ring is one that wraps."""

    n_rows: int
    n_columns: int
    wraps: bool = False

    @classmethod
    def build(cls, topology: str, n_nodes: int, grid_shape: Any = None) -> "Lattice":
        """Return the lattice for a topology; by default a grid is as square as it can be."""
        check_option("topology", topology, ("chain", "ring", "grid"))
        if topology != "grid":
            if grid_shape is not None:
                raise ValueError(
                    f"A {topology} has no grid_shape. Give topology='grid', or no shape."
                )
            return cls(1, n_nodes, wraps=topology == "ring" and n_nodes > 2)
        if grid_shape is None:
            n_rows = next(n for n in range(isqrt(n_nodes), 0, -1) if n_nodes % n == 0)
            return cls(n_rows, n_nodes // n_rows)
        is_pair = isinstance(grid_shape, tuple | list | np.ndarray) and len(grid_shape) == 2
        sides = [check_integer("grid_shape", side, 1) for side in grid_shape] if is_pair else []
        if not sides or sides[0] * sides[1] != n_nodes:
            raise ValueError(
                f"grid_shape is {grid_shape!r}. Give (rows, columns) whose product is "
                f"n_clusters, {n_nodes}."
            )
        return cls(sides[0], sides[1])

    @property
    def n_nodes(self) -> int:
        return self.n_rows * self.n_columns

    @cached_property
    def neighbors(self) -> NDArray[np.int32]:
        """Each node's immediate neighbours, with -1 for those beyond an edge."""
        nodes = np.arange(self.n_nodes, dtype=np.int32).reshape(self.n_rows, self.n_columns)
        framed = np.full((self.n_rows + 2, self.n_columns + 2), -1, np.int32)
        framed[1:-1, 1:-1] = nodes
        if self.wraps:
            framed[1, 0], framed[1, -1] = self.n_nodes - 1, 0
        sides = [framed[1:-1, :-2], framed[1:-1, 2:]]
        if self.n_rows > 1:
            sides += [framed[:-2, 1:-1], framed[2:, 1:-1]]
        return np.stack([side.ravel() for side in sides], axis=1)

    def smooth(self, sums: FloatArray, radius: float) -> FloatArray:
        """Mix each node's sums with the others', by a Gaussian of ``radius`` nodes."""
        smoothed = _smooth_lines(sums.reshape(self.n_rows, self.n_columns, -1), radius, self.wraps)
        if self.n_rows > 1:
            smoothed = _smooth_lines(smoothed.reshape(1, self.n_rows, -1), radius, False)
        return smoothed.reshape(sums.shape)

    def arrange(self, centers: FloatArray) -> FloatArray:
        """Renumber the centres so that neighbours are alike and peaks run from early to late."""
        if 2 < self.n_nodes <= _MOST_NODES_TO_TIDY:
            centers = centers[self._tidy_order(centers)]
        # The peak's position, with the centre of mass to part equal ones.
        n_times = centers.shape[1]
        peaks = centers.argmax(axis=1) + (centers * np.arange(n_times)).sum(axis=1) / n_times
        order = np.arange(self.n_nodes).reshape(self.n_rows, self.n_columns)
        candidates = [order, order[:, ::-1]]
        if self.wraps:
            forward = np.roll(order, -peaks.argmin())
            candidates = [forward, np.roll(forward[:, ::-1], 1)]
        elif self.n_rows > 1:
            candidates += [order[::-1], order[::-1, ::-1]]
        ranks = peaks.argsort().argsort()
        return centers[max(candidates, key=lambda nodes: np.vdot(ranks[nodes], order)).ravel()]

    def match(self, centers: FloatArray, ordered: FloatArray) -> FloatArray:
        """Put each centre in the place of a similar one in an ``ordered`` map."""
        return centers[linear_sum_assignment(_distances(ordered, centers) ** 2)[1]]

    def _tidy_order(self, centers: FloatArray) -> NDArray[np.intp]:
        distance = _distances(centers, centers)
        distance /= distance.max() or 1
        order = np.arange(self.n_nodes)
        if min(self.n_rows, self.n_columns) > 1:
            _kernels.lattice.relax_grid(distance, self.neighbors, order)
        elif self.wraps:
            _kernels.lattice.shorten_tour(distance, order)
        else:  # a chain is a tour through one more stop, which is at no distance from any
            padded = np.zeros((self.n_nodes + 1,) * 2)
            padded[1:, 1:] = distance
            tour = np.arange(self.n_nodes + 1)
            _kernels.lattice.shorten_tour(padded, tour)
            order = tour[1:] - 1
        return order


def _smooth_lines(lines: FloatArray, radius: float, wraps: bool) -> FloatArray:
    smoothed, (n_lines, length, width) = np.zeros(lines.shape), lines.shape
    for span in chunk_slices(width, n_lines * length * radius, multiple=8):  # for Ctrl-C
        _kernels.lattice.smooth(lines, radius, wraps, smoothed, span)
    return smoothed


def _distances(centers: FloatArray, others: FloatArray) -> FloatArray:
    """Return Hellinger's distances, which are locally the square root of KL divergence."""
    return np.asarray(cdist(np.sqrt(centers), np.sqrt(others)))
