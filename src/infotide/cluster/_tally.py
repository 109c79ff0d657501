"""One pass over the genes: each finds its nearest centre, and is summed there.

The sums add across chunks, so threads, streaming and Dask all use this one pass.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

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
    found = np.empty(rows.n_rows, np.int32) if labels else None
    sums, fit = _pass(rows, _Request(centers, True, misfit, found, False), n_jobs)
    return Tally(sums[0] + sums[1], fit, found)


def nearest_centers(rows: Rows, centers: FloatArray, n_jobs: int | None) -> NDArray[np.int32]:
    """Return every row's nearest centre, and sum nothing."""
    found = np.empty(rows.n_rows, np.int32)
    _pass(rows, _Request(centers, False, False, found, False), n_jobs)
    return found


class Epochs:
    """Passes with one map, of which all but the first sum only the genes that change node."""

    def __init__(self, rows: Rows, n_jobs: int | None) -> None:
        self.rows, self.n_jobs = rows, n_jobs
        lightest, heaviest = rows.weight_range
        self.residue = lightest / 2
        # Dask's workers keep no labels, and taking away a far heavier gene would lose the others.
        remembers = not rows.is_dask and heaviest < 1e4 * lightest
        self.labels = np.empty(rows.n_rows, np.int32) if remembers else None
        self.observed: FloatArray | None = None

    def run(self, centers: FloatArray, *, misfit: bool = False) -> Tally:
        """Return what `tally` would, to rounding."""
        request = _Request(centers, True, misfit, self.labels, self.observed is not None)
        (observed, filled), fit = _pass(self.rows, request, self.n_jobs)
        if self.observed is not None:
            _kernels.centers.carry_over(self.observed, observed, self.residue)
        if self.labels is not None:
            self.observed = observed
        return Tally(observed + filled, fit, None)


class _Request(NamedTuple):
    centers: FloatArray
    sums: bool
    misfit: bool
    labels: NDArray[np.int32] | None
    resumes: bool


def _pass(rows: Rows, request: _Request, n_jobs: int | None) -> tuple[Any, Misfit | None]:
    if not rows.n_rows:
        raise ValueError(f"{rows.name} has 0 sample(s). Give at least one gene.")
    n_nodes, n_times = request.centers.shape
    ns_per_row = 5 + n_times * (0.2 + 2 * request.misfit + 0.02 * max(n_nodes, 16))
    # Enough rows in a chunk to repay its own copy of the centres, yet few enough for Ctrl-C.
    fewest_rows = min(512 + 32 * n_nodes, max(rows.n_rows // 4, 1), int(1e8 / ns_per_row) + 1)
    labels = request.labels
    if rows.is_dask and labels is not None:
        request = request._replace(labels=labels[:0])

    parts = rows.map(partial(_assign_chunk, request), ns_per_row, n_jobs, fewest_rows)
    sums = misfit = None
    for span, found, part_sums, part_misfit in parts:
        if rows.is_dask and labels is not None:
            labels[span] = found
        if span.start == 0:
            sums, misfit = part_sums, part_misfit
        elif sums is not None:
            sums += part_sums
            if misfit and part_misfit:
                misfit.add(part_misfit)
    return sums, misfit


def _assign_chunk(request: _Request, chunk: Chunk) -> tuple[slice, Any, Any, Misfit | None]:
    centers, labels = request.centers, request.labels
    if not centers.flags.aligned:  # as they may reach a Dask worker
        centers = centers.copy()
    if labels is not None:  # a Dask worker gets an empty array, and returns its own
        labels = labels[chunk.span] if len(labels) else np.empty(len(chunk.values), np.int32)
    sums = np.empty((2, *centers.shape)) if request.sums else None
    shapes = (len(centers), len(centers), centers.shape) if request.misfit else ()
    fit = [np.zeros(shape) for shape in shapes]
    chunk.check(
        _kernels.kohonen.assign(
            chunk.values, chunk.weights, centers, labels, request.resumes, sums, *fit
        )
    )
    return chunk.span, labels, sums, Misfit(*fit) if fit else None
