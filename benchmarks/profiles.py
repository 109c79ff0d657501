"""Seeded tables for timing the clustering and the divergences."""

import numpy as np


def planted_profiles(n_genes, n_times, dtype=np.float64, *, missing=0.0, zeros=0.0, seed=0):
    """Return genes that follow 40 smooth shapes, each with its own level, amplitude and noise."""
    rng = np.random.default_rng(seed)
    shapes = rng.standard_normal((40, n_times), np.float32).cumsum(axis=1) / np.float32(
        n_times**0.5
    )
    values = rng.standard_normal((n_genes, n_times), np.float32)
    for part in np.array_split(values, 1 + values.size // 2**22):  # in place, to spare memory
        part *= 0.3
        part += shapes[rng.integers(40, size=len(part))] * rng.gamma(4, 0.25, (len(part), 1))
        part += rng.normal(3, 1, (len(part), 1))
        np.exp(part, out=part)
        for share, value in (zeros, 0), (missing, np.nan):
            if share:
                part[rng.random(part.shape) < share] = value
    return values.astype(dtype, copy=False)


def as_shares(values):
    """Return rows divided by their sums, as the peers need them."""
    return values / values.sum(axis=1, keepdims=True)
