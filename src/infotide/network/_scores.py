"""What is worked out for the kept edges alone."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from infotide._parallel import chunk_slices, run_chunks
from infotide._validation import FloatArray
from infotide.network._sweep import Pairs


def clr_scores(pairs: Pairs, source_moments: FloatArray, target_moments: FloatArray) -> FloatArray:
    """How far each edge stands above all the pairs of its two genes (Faith et al. 2007)."""

    def z_scores(moments: FloatArray, genes: NDArray[np.int32]) -> FloatArray:
        mean, mean_square = moments[:, 1:].T / np.maximum(moments[:, 0], 1)
        variance = mean_square - mean**2
        spread = np.sqrt(np.where(variance > 1e-12 * mean_square, variance, np.inf))
        return np.maximum(pairs.tempered - mean[genes], 0) / spread[genes]

    return np.hypot(z_scores(source_moments, pairs.source), z_scores(target_moments, pairs.target))


def is_indirect(pairs: Pairs, n_genes: int, directed: bool, tolerance: float) -> NDArray[np.bool_]:
    """Mark each edge that a path of two stronger ones explains (Margolin et al. 2006)."""
    leaving = sparse.csr_array((pairs.nats, (pairs.source, pairs.target)), (n_genes, n_genes))
    if not directed:
        leaving = leaving + leaving.T
    entering = leaving.T.tocsr()
    order = np.argsort(pairs.source, kind="stable")
    order = order[pairs.nats[order] > 0]
    genes, starts = np.unique(pairs.source[order], return_index=True)

    # The sum above drops edges of no information. Any path explains those.
    detours, first_legs = np.full(len(pairs.nats), np.inf), np.zeros(n_genes)
    for gene, edges in zip(genes, np.split(order, starts[1:]), strict=False):
        row = slice(*leaving.indptr[gene : gene + 2])
        first_legs[leaving.indices[row]] = leaving.data[row]
        second_legs = entering[pairs.target[edges]]
        weakest = np.minimum(first_legs[second_legs.indices], second_legs.data)
        detours[edges] = np.maximum.reduceat(weakest, second_legs.indptr[:-1])
        first_legs[leaving.indices[row]] = 0
    return pairs.nats < (1 - tolerance) * detours


def correlations(
    pairs: Pairs, sources: FloatArray, targets: FloatArray, n_jobs: int | None
) -> FloatArray:
    """Pearson's r of each edge, over the samples that both genes have."""
    r = np.empty(len(pairs.nats))
    x_units, y_units = _standardize(sources), _standardize(targets)
    x_present, y_present = ~np.isnan(sources), ~np.isnan(targets)
    has_gaps = not (x_present.all() and y_present.all())

    def fill(part: slice) -> None:
        i, j = pairs.source[part], pairs.target[part]
        x, y = x_units[i], y_units[j]
        if has_gaps:
            shared = x_present[i] & y_present[j]
            x, y = _unit_rows(x, shared), _unit_rows(y, shared)
        r[part] = np.vecdot(x, y)

    run_chunks(fill, chunk_slices(len(r), 30 * sources.shape[1]), n_jobs)
    return np.clip(r, -1, 1)


def _standardize(rows: FloatArray) -> FloatArray:
    low, high = np.nanmin(rows, axis=1, keepdims=True), np.nanmax(rows, axis=1, keepdims=True)
    rows = rows / np.maximum(high, -low)  # so that no square overflows
    present = ~np.isnan(rows)
    rows[~present] = 0
    return _unit_rows(rows, present)


def _unit_rows(rows: FloatArray, present: NDArray[np.bool_]) -> FloatArray:
    """Centre the values present and give each row a length of 1, or 0 if constant, in place."""
    rows -= np.mean(rows, axis=1, where=present, keepdims=True)
    rows *= present
    lengths = np.sqrt(np.vecdot(rows, rows))[:, None]
    rows /= np.where(lengths > 1e-14, lengths, np.inf)
    return rows
