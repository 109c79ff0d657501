"""The clustering and divergence jobs beside their peers.

The peers use Euclidean distance, and get their input ready-made; our time includes validation.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

import infotide as it
from benchmarks.profiles import as_shares, planted_profiles
from benchmarks.timing import Race, scaled
from infotide import _kernels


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
        {"NumPy": product},
        target,
        multiply_adds=P.size * len(Q),
        bytes_moved=len(P) * len(Q) * P.itemsize,
    )


def pairwise_js(name, P, Q, target=None):
    import simsimd

    if _kernels.instruction_set == "avx2":  # its AVX-512 kernels go by these names
        for family in "skylake", "ice", "genoa", "sapphire", "turin":
            simsimd.disable_capability(family)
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


def default_fit(X, n_nodes):
    from sklearn.cluster import KMeans

    peer = partial(KMeans(n_nodes, n_init=10, random_state=0).fit, np.sqrt(as_shares(X)))
    ours = partial(it.KLSOM(n_nodes, random_state=0).fit, X)
    return Race("", f"default fit, {_size(X)}, {n_nodes} nodes", ours, {"KMeans(n_init=10)": peer})


def shaped(n_genes=60_000, n_times=24, n_nodes=32, dtype=np.float32, n_epochs=20, **options):
    race = batch("", planted_profiles(n_genes, n_times, dtype, **options), n_nodes, n_epochs)
    race.job += "".join(f", {share:.0%} {kind}" for kind, share in options.items())
    return race


def held_as(kind, convert, **options):
    """The batch job on a table in another layout, which scikit-learn gets too."""
    from sklearn.cluster import KMeans

    X = planted_profiles(60_000, 24, np.float32, **options)
    roots = np.sqrt(as_shares(X))
    peer = partial(KMeans(32, init=roots[:32], max_iter=20, tol=0).fit, convert(roots))
    ours = partial(it.KLSOM(32, max_iter=20, tol=0, random_state=0).fit, convert(X))
    return Race(
        "", f"batch, {_size(X)} as {kind}, 32 nodes, 20 epochs", ours, {"scikit-learn": peer}
    )


def method(name, n_genes, n_nodes):
    from sklearn.cluster import KMeans, MiniBatchKMeans

    X = planted_profiles(n_genes, 24, np.float32)
    roots = np.sqrt(as_shares(X))
    model = it.KLSOM(n_nodes, n_init=1, random_state=0).fit(X[:5000])
    peer = (MiniBatchKMeans if name == "partial_fit" else KMeans)(n_nodes, random_state=0)
    peer.fit(roots[:5000])
    return Race(
        "",
        f"{name}, {_size(X)}, {n_nodes} nodes",
        partial(getattr(model, name), X),
        {"scikit-learn": partial(getattr(peer, name), roots)},
    )


def nearest(n_rows, n_columns, k):
    import faiss
    from sklearn.neighbors import NearestNeighbors

    P, Q = (planted_profiles(n, 24, np.float32, seed=n) for n in (n_rows, n_columns))
    p, q = np.sqrt(as_shares(P)), np.sqrt(as_shares(Q))
    brute = NearestNeighbors(n_neighbors=k, algorithm="brute").fit(q)
    return Race(
        "",
        f"nearest {k}, {n_rows:,} x {_size(Q)}",
        partial(it.nearest_profiles, P, Q, k),
        {"faiss": partial(faiss.knn, p, q, k), "scikit-learn": partial(brute.kneighbors, p)},
        multiply_adds=P.size * len(Q),
    )


def row_by_row(n_rows, repeat=1):
    from scipy.stats import entropy

    P, Q = (planted_profiles(n_rows, 18, seed=seed).squeeze() for seed in (0, 1))
    return Race(
        "",
        f"kl_divergence, {n_rows:,} x 18 float64" + f", {repeat:,} calls" * (repeat > 1),
        lambda: [it.kl_divergence(P, Q) for _ in range(repeat)],
        {"SciPy": lambda: [entropy(P, Q, axis=-1) for _ in range(repeat)]},
    )


SWEEP = {
    **{f"times-{n}": partial(shaped, n_times=n) for n in (3, 7, 13, 79)},
    "times-500": partial(shaped, 10_000, 500),
    **{f"nodes-{n}": partial(shaped, n_nodes=n) for n in (2, 5, 100)},
    "nodes-4096": partial(shaped, n_nodes=4096, n_epochs=5),
    "genes-100": partial(shaped, 100, n_nodes=5, n_epochs=5),
    "genes-2000": partial(shaped, 2000),
    "genes-10M": partial(shaped, 10_000_000, 12, 16, n_epochs=5),
    "float64": partial(shaped, dtype=np.float64),
    "zeros": partial(shaped, zeros=0.5),
    "frame": partial(held_as, "a DataFrame", pd.DataFrame),
    "fortran": partial(held_as, "a Fortran array", np.asfortranarray),
    "sparse": partial(held_as, "CSR", sparse.csr_array, zeros=0.6),
    "default-100": lambda: default_fit(planted_profiles(100, 12), 5),
    "default-6000": lambda: default_fit(planted_profiles(6000, 18), 16),
    "default-60000": lambda: default_fit(planted_profiles(60_000, 24), 16),
    "online-3": lambda: online("", planted_profiles(20_000, 3), 100, 5),
    "online-500": lambda: online("", planted_profiles(5000, 500), 9, 5),
    "online-4096": lambda: online("", planted_profiles(10_000, 12), 4096, 1),
    **{
        f"{name}-{n_genes}": partial(method, name, n_genes, 32)
        for name in ("predict", "transform", "partial_fit")
        for n_genes in (1000, 500_000)
    },
    "nearest-1": partial(nearest, 200_000, 100, 1),
    "nearest-10": partial(nearest, 5000, 20_000, 10),
    "pairwise-64": lambda: pairwise_kl("", *(planted_profiles(n, 79) for n in (3000, 2000))),
    "pairwise-small": lambda: pairwise_kl("", *(planted_profiles(n, 18) for n in (300, 200))),
    "js-64": lambda: pairwise_js("", *(planted_profiles(n, 13) for n in (3000, 2000))),
    "rows-1": partial(row_by_row, 1, 1000),
    "rows-500000": partial(row_by_row, 500_000),
}
