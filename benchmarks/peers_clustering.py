"""The clustering and divergence jobs beside their peers.

The peers use Euclidean distance, and get their input ready-made; our time includes validation.
"""

from functools import partial

import numpy as np

import infotide as it
from benchmarks.profiles import as_shares, planted_profiles
from benchmarks.timing import Race, scaled


def online(name, X, n_nodes, n_epochs, target=None):
    from flowsom.models import SOM

    shares, nodes = as_shares(X).astype(np.float64), np.arange(n_nodes, dtype=np.float64)
    chain = abs(nodes[:, None] - nodes)
    model = it.KLSOM(n_nodes, algorithm="online", max_iter=n_epochs, tol=0, random_state=0)

    def flowsom():
        # A radius of one moves the winner and its two neighbours, as the paper's rule does.
        SOM(shares, shares[:n_nodes].copy(), chain, (0.05, 0.01), (1.5, 0.5), n_nodes, n_epochs)

    return Race(
        name,
        f"online, {_size(X)}, {n_nodes} nodes, {n_epochs} epochs",
        partial(model.fit, X),
        {"flowsom": flowsom},
        target,
    )


def k_means_peers(X, n_nodes, n_epochs):
    import faiss
    from sklearn.cluster import KMeans

    roots = np.sqrt(as_shares(X))
    k_means = KMeans(n_nodes, init=roots[:n_nodes], max_iter=n_epochs, tol=0)
    settings = {"max_points_per_centroid": len(X), "min_points_per_centroid": 1}
    return {
        "scikit-learn": partial(k_means.fit, roots),
        "faiss": lambda: faiss.Kmeans(X.shape[1], n_nodes, niter=n_epochs, **settings).train(roots),
    }


def batch(name, X, n_nodes, n_epochs, target=None):
    model = it.KLSOM(n_nodes, max_iter=n_epochs, tol=0, random_state=0)
    return Race(
        name,
        f"batch, {_size(X)}, {n_nodes} nodes, {n_epochs} epochs",
        partial(model.fit, X),
        k_means_peers(X, n_nodes, n_epochs),
        target,
        multiply_adds=X.size * n_nodes * (n_epochs + 1),
        bytes_moved=X.nbytes * (n_epochs + 1),
    )


def pairwise_kl(name, P, Q, target=None):
    p, q = as_shares(P), as_shares(Q)

    def product():
        result = p @ -np.log(q).T
        result += (p * np.log(p)).sum(axis=1, keepdims=True)

    return Race(
        name,
        f"pairwise KL, {len(P):,} x {_size(Q)}",
        partial(it.pairwise_divergence, P, Q),
        {"NumPy": product, "bare NumPy product": lambda: p @ q.T},
        target,
        multiply_adds=P.size * len(Q),
        bytes_moved=len(P) * len(Q) * P.itemsize,
    )


def pairwise_js(name, P, Q, target=None):
    import simsimd

    p, q = as_shares(P[: len(P) // 5]), as_shares(Q)
    peer = partial(simsimd.cdist, p, q, "jensenshannon", threads=0, out_dtype=P.dtype.name)
    return Race(
        name,
        f"Jensen-Shannon, {len(P):,} x {_size(Q)}",
        partial(it.pairwise_divergence, P, Q, "js"),
        {"simsimd": scaled(peer, len(P) / len(p))},
        target,
        multiply_adds=8 * P.size * len(Q),  # seven multiplications for a log, one for its term
    )


def _size(X):
    return f"{X.shape[0]:,} x {X.shape[1]} {X.dtype}"


def _pair():
    return (planted_profiles(5000, 24, np.float32, seed=seed) for seed in (0, 1))


RACES = {
    "S1": lambda: online("S1", planted_profiles(6000, 18), 16, 100, target=3),
    "S2-online": lambda: online("S2", planted_profiles(60_000, 24), 64, 10, target=6),
    "S2-batch": lambda: batch("S2", planted_profiles(60_000, 24, np.float32), 64, 20, target=2.5),
    "S3": lambda: batch("S3", planted_profiles(1_000_000, 32, np.float32), 256, 10, target=2),
    "D1-kl": lambda: pairwise_kl("D1", *_pair(), target=1),
    "D1-js": lambda: pairwise_js("D1", *_pair(), target=2),
}
