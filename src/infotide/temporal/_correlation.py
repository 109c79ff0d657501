"""Pearson's correlation between samples, and how far single genes move it."""

import numpy as np

from infotide.temporal._course import Floats, map_genes, observed_mean, thin_out

_MOST_IN_BULK = 30_000


def correlation_and_influence(values: Floats, n_jobs: int | None) -> tuple[Floats, Floats]:
    """Return ``DataFrame.corr``, by matrix products, and each gene's influence on it.

    A gene's influence is the most that it moves a correlation of its extreme sample, when added to
    the bulk of genes. The bulk has its tails pulled in, or one huge outlier would hide all others.
    """
    # Scaled so that squares neither overflow nor vanish, and centred so that they do not cancel.
    peaks = np.fmax(np.fmax.reduce(values, axis=0), np.finfo(float).tiny)
    sample = thin_out(values, _MOST_IN_BULK) / peaks
    means = observed_mean(sample, axis=0)
    sample = np.nan_to_num(sample - means)
    bulk = np.clip(sample, *np.quantile(sample, [0.01, 0.99], axis=0))
    spreads = np.where(np.ptp(bulk, axis=0) > 0, bulk.std(axis=0), sample.std(axis=0)).clip(1e-12)
    center = bulk.mean(axis=0)
    bulk = (bulk - center) / spreads
    in_bulk = bulk.T @ bulk / len(bulk)

    def influence(block: Floats) -> Floats:
        y = (np.nan_to_num(block / peaks - means) - center) / (spreads * np.sqrt(len(values)))
        extreme = np.arange(len(y)), abs(y).argmax(axis=1)
        x, r = y[extreme][:, None], in_bulk[extreme[1]]
        change = abs((r + x * y) / np.sqrt((1 + x**2) * (1 + y**2)) - r)
        change[extreme] = 0
        return change.max(axis=1)

    sums = np.zeros((4, *in_bulk.shape))
    for part in map_genes(lambda block: _pair_sums(block / peaks - means), values, n_jobs):
        sums += part
    return _correlation(*sums), np.concatenate(list(map_genes(influence, values, n_jobs)))


def _pair_sums(block: Floats) -> Floats:
    """Return the sums of 1, x, x squared and xy over the complete rows of each pair of columns."""
    observed, filled = (~np.isnan(block)).astype(np.float64), np.nan_to_num(block)
    return np.array(
        [*(part.T @ observed for part in (observed, filled, filled**2)), filled.T @ filled]
    )


def _correlation(counts: Floats, sums: Floats, squares: Floats, products: Floats) -> Floats:
    spreads = counts * squares - sums**2
    spreads[spreads <= 1e-12 * sums**2] = np.nan  # constant over the pair's rows, but for rounding
    return np.clip((counts * products - sums * sums.T) / np.sqrt(spreads * spreads.T), -1, 1)
