"""One pass over the genes: each finds its nearest centre, and is summed there.

The sums add across chunks, so threads, streaming and Dask all use this one pass.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from infotide import _kernels
from infotide._rows import Chunk, Rows
from infotide._validation import FloatArray


@dataclass(slots=True)
class Misfit:
    """By node: the summed divergence, and the divergence and profile of the worst-fitting gene."""

    errors: FloatArray
    largest: FloatArray
    farthest: FloatArray

    def add(self, other: "Misfit") -> None:
        self.errors += other.errors
        worse = other.largest > self.largest
        self.largest[worse], self.farthest[worse] = other.largest[worse], other.farthest[worse]


@dataclass(slots=True)
class Tally:
    """The weighted profiles summed by node, and what else was asked for."""

    sums: FloatArray
    misfit: Misfit | None
    labels: NDArray[np.int32] | None

    @property
    def inertia(self) -> float:
        assert self.misfit
        return float(self.misfit.errors.sum())


def tally(
    rows: Rows,
    centers: FloatArray,
    n_jobs: int | None,
    *,
    misfit: bool = False,
    labels: bool = False,
) -> Tally:
    """Assign every row to its nearest centre."""
    n_nodes, n_times = centers.shape
    ns_per_row = 15 + n_times * (0.5 + 0.02 * n_nodes)
    # Enough rows in a chunk to repay its own copy of the centres, yet few enough for Ctrl-C.
    fewest_rows = max(min(8 * n_nodes, int(2e8 / ns_per_row)), 1)
    one_chunk = partial(_tally_chunk, centers=centers, misfit=misfit, labels=labels)
    all_labels = np.empty(rows.n_rows, np.int32) if labels else None
    if not rows.n_rows:
        raise ValueError(f"{rows.name} has 0 sample(s). Give at least one gene.")

    total = None
    for span, part in rows.map(one_chunk, ns_per_row, n_jobs, fewest_rows):
        if all_labels is not None:
            all_labels[span] = part.labels
        if total is None:
            total = part
            continue
        total.sums += part.sums
        if total.misfit and part.misfit:
            total.misfit.add(part.misfit)
    assert total is not None
    return Tally(total.sums, total.misfit, all_labels)


def _tally_chunk(
    chunk: Chunk, centers: FloatArray, misfit: bool, labels: bool
) -> tuple[slice, Tally]:
    n_nodes, sums = len(centers), np.empty(centers.shape)
    found = np.empty(len(chunk.values), np.int32) if labels else None
    fit = (np.zeros(n_nodes), np.zeros(n_nodes), np.zeros(centers.shape)) if misfit else ()
    chunk.check(_kernels.kohonen.assign(chunk.values, chunk.weights, centers, found, sums, *fit))
    return chunk.span, Tally(sums, Misfit(*fit) if fit else None, found)
