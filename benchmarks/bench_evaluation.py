"""The choice of k, confidence, validity indices and enrichment."""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.choice_of_k import FIRST_SEED, error
from benchmarks.quality import planted
from benchmarks.rivals import METHODS
from benchmarks.timing import forget_peak_memory
from infotide import cluster


def calls(n_genes, n_times, n_sets):
    """Return each function, bound to a clustered table of this size."""
    rng = np.random.default_rng(0)
    shapes = rng.normal(0, 0.5, (12, n_times))[rng.integers(12, size=n_genes)]
    X, replicate = rng.lognormal(shapes, 0.3, (2, n_genes, n_times))
    som = cluster.KLSOM(16, random_state=0).fit(X)
    labels, centers = som.labels_, som.cluster_centers_
    ids = np.array([f"gene{i}" for i in range(n_genes)], object)
    sizes = rng.lognormal(4, 1, n_sets).astype(int)
    sets = {f"set{i}": rng.choice(ids, size).tolist() for i, size in enumerate(sizes)}
    arguments = {
        "scan_k": (X,),
        "assign_genes": (X, centers),
        "cluster_stability": (X, labels),
        "replicate_agreement": (X, replicate, centers),
        "merge_clusters": (X, labels, [[0, 1]]),
        "split_cluster": (X, labels, 0),
        "davies_bouldin": (X, labels),
        "silhouette": (X, labels),
        "topographic_error": (X, som),
        "pearson_linkage": (X[:5_000], 16),
        "compare_partitions": (labels, som.predict(replicate)),
        "enrichment": (pd.Series(labels, ids), sets),
    }
    return {name: partial(getattr(cluster, name), *given) for name, given in arguments.items()}


class Evaluation:
    params = (
        [name for name in cluster.__all__ if name.islower()],
        [(2_500, 18, 700), (60_000, 24, 3_000), (600_000, 24, 3_000)],
    )
    param_names = ["function", "genes, times, sets"]

    def setup(self, function, size):
        self.call = calls(*size)[function]
        forget_peak_memory()

    def time_call(self, function, size):
        self.call()

    def peakmem_call(self, function, size):
        self.call()


def track_suggestions_within_one():
    return np.mean([abs(error(FIRST_SEED + run)) <= 1 for run in range(20)])


def track_planted_clusters_recovered():
    return np.mean(planted()(METHODS["infotide"]))
