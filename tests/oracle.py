"""Plain NumPy and SciPy statements of the divergences and the Kohonen rules."""

import numpy as np
from scipy.special import rel_entr


def shares(values):
    with np.errstate(invalid="ignore"):
        values = np.asarray(values, np.float64)
        return values / np.nansum(values, axis=-1, keepdims=True)


def pairwise(P, Q, metric="kl"):
    """Divergences over the time points that both rows have."""
    p, q = np.broadcast_arrays(np.asarray(P, float)[:, None], np.asarray(Q, float)[None])
    missing = np.isnan(p + q)
    p, q = shares(np.where(missing, 0, p)), shares(np.where(missing, 0, q))
    terms = {
        "kl": lambda: rel_entr(p, q),
        "symmetric_kl": lambda: rel_entr(p, q) + rel_entr(q, p),
        "js": lambda: (rel_entr(2 * p, p + q) + rel_entr(2 * q, p + q)) / 4,
    }
    shapeless = missing.any(axis=-1) & ((~missing).sum(axis=-1) < 2)
    return np.where(shapeless, np.nan, terms[metric]().sum(axis=-1))


def from_centers(X, centers):
    """KL divergence, but a centre is rescaled to the observed points by a million at most."""
    masses = ~np.isnan(X) @ centers.T
    return pairwise(X, centers) + np.log(1e-6 / masses.clip(1e-300, 1e-6))


def online_rule(X, centers, winner_rates, neighbor_rates):
    """The pseudocode of Kasturi, Acharya and Ramanathan (2003), on a chain."""
    centers = centers.copy()
    for gene, a1, a2 in zip(shares(X), winner_rates, neighbor_rates, strict=True):
        winner = pairwise([gene], centers)[0].argmin()
        seen = ~np.isnan(gene)
        for node, rate in (winner, a1), (winner - 1, a2), (winner + 1, a2):
            if 0 <= node < len(centers):
                center = centers[node]
                center[seen] += rate * (gene[seen] * center[seen].sum() - center[seen])
    return centers


def batch_epoch(X, centers, weights=None):
    """Move each centre to the weighted mean of its genes."""
    weights = np.ones(len(X)) if weights is None else weights
    labels = pairwise(X, centers).argmin(axis=1)
    return shares([weights[labels == k] @ shares(X)[labels == k] for k in range(len(centers))])
