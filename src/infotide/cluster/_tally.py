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

_MANY_CENTER_VALUES = 2**21  # a chunk then takes long just to prepare the centres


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
    spans = _spans(rows, len(centers), misfit)
    sums, fit = _pass(rows, spans, _Request(centers, misfit=misfit), n_jobs, found)
    return Tally(_kernels.centers.fill_in(sums), fit, found)


def nearest_centers(rows: Rows, centers: FloatArray, n_jobs: int | None) -> NDArray[np.int32]:
    """Return every row's nearest centre, and sum nothing."""
    found = np.empty(rows.n_rows, np.int32)
    _pass(rows, _spans(rows, len(centers)), _Request(centers, sums=False), n_jobs, found)
    return found


class Epochs:
    """Many passes over one table, each of which saves work by what the last one left.

    Only the genes that change node are summed again. If memory allows, the genes' codes are kept.
    """

    def __init__(self, rows: Rows, n_nodes: int, n_jobs: int | None) -> None:
        rows.hold(n_jobs)
        self.rows, self.n_jobs, self.spans = rows, n_jobs, _spans(rows, n_nodes)
        lightest, heaviest = rows.weight_range
        self.residue = lightest / 2
        # Dask's workers keep no labels, and taking away a far heavier gene would lose the others.
        remembers = not rows.is_dask and heaviest < 1e4 * lightest
        self.labels = np.empty(rows.n_rows, np.int32) if remembers else None
        self.observed: FloatArray | None = None

        kernel = _kernels.kohonen
        fits = rows.ready and kernel.memo_size(rows.n_rows, rows.n_times) < rows.spare_bytes
        self.memos = {
            span.start: kernel.new_memo(span.stop - span.start, rows.n_times)
            for span in (self.spans if fits else [])
        }

    def run(self, centers: FloatArray, *, misfit: bool = False) -> Tally:
        """Return what `tally` would, to rounding."""
        before = self.observed
        resumes = before is not None and len(before) == len(centers)
        request = _Request(centers, True, misfit, resumes, self.memos)
        sums, fit = _pass(self.rows, self.spans, request, self.n_jobs, self.labels)
        observed = sums[0]
        if before is not None and resumes:
            _kernels.centers.carry_over(before, observed, self.residue)
        if self.labels is not None:
            self.observed = observed
        return Tally(_kernels.centers.fill_in(sums), fit, None)


class _Request(NamedTuple):
    centers: FloatArray
    sums: bool = True
    misfit: bool = False
    resumes: bool = False
    memos: dict[int, NDArray[np.uint8]] | None = None  # by a chunk's first row


def _spans(rows: Rows, n_nodes: int, misfit: bool = False) -> list[slice]:
    if not rows.n_rows:
        raise ValueError(f"{rows.name} has 0 sample(s). Give at least one gene.")
    ns_per_row = 7 + rows.n_times * (0.2 + 2 * misfit + 0.013 * max(n_nodes, 8))
    # Enough rows in a chunk to repay its own copy of the centres, yet few enough for Ctrl-C.
    fewest = min(8192, max(rows.n_rows // 2, 1), int(3e7 / ns_per_row) + 1)
    return rows.spans(ns_per_row, fewest)


def _pass(
    rows: Rows,
    spans: list[slice],
    request: _Request,
    n_jobs: int | None,
    labels: NDArray[np.int32] | None,
) -> tuple[Any, Misfit | None]:
    long = request.centers.size > _MANY_CENTER_VALUES
    parts = rows.map(partial(_assign_chunk, request), spans, n_jobs, labels, long)
    sums, misfit = next(parts)
    for part_sums, part_misfit in parts:
        if sums is not None:
            sums += part_sums
        if misfit and part_misfit:
            misfit.add(part_misfit)
    return sums, misfit


def _assign_chunk(request: _Request, chunk: Chunk) -> tuple[Any, Misfit | None]:
    centers = request.centers
    if not centers.flags.aligned:  # as they may reach a Dask worker
        centers = centers.copy()
    memo = request.memos[chunk.span.start] if request.memos else None
    sums = np.empty((2, *centers.shape)) if request.sums else None
    fit = []
    if request.misfit:  # a gene that fits exactly is still its node's worst
        fit = [np.zeros(len(centers)), np.full(len(centers), -1.0), np.zeros(centers.shape)]
    chunk.check(
        _kernels.kohonen.assign(
            chunk.values, chunk.weights, centers, chunk.out, memo, request.resumes, sums, *fit
        )
    )
    return sums, Misfit(*fit) if fit else None
