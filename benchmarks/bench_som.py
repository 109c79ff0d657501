"""KLSOM."""

import numpy as np

from benchmarks.clustering import neighbor_ratio
from benchmarks.profiles import planted_profiles
from benchmarks.timing import forget_peak_memory
from infotide import KLSOM

SHAPES = [(500, 12, 8), (60_000, 24, 64), (1_000_000, 32, 256)]  # genes, time points, nodes


class Fit:
    params = (SHAPES, ["float32", "float64", "missing"])
    param_names = ["shape", "values"]

    def setup(self, shape, values):
        dtype = np.float64 if values == "float64" else np.float32
        self.X = planted_profiles(*shape[:2], dtype, missing=0.05 * (values == "missing"))
        self.batch = KLSOM(shape[2], max_iter=10, tol=0, random_state=0)
        self.online = KLSOM(shape[2], algorithm="online", max_iter=1, random_state=0)
        forget_peak_memory()

    def time_ten_batch_epochs(self, shape, values):
        self.batch.fit(self.X)

    def time_online_epoch(self, shape, values):
        self.online.fit(self.X)

    def peakmem_ten_batch_epochs(self, shape, values):
        self.batch.fit(self.X)


class DefaultFit:
    params = (SHAPES[:2], ["chain", "ring", "grid"])
    param_names = ["shape", "topology"]

    def setup(self, shape, topology):
        self.X = planted_profiles(*shape[:2])
        self.model = KLSOM(shape[2], topology=topology, random_state=0)
        forget_peak_memory()

    def time_fit(self, shape, topology):
        self.model.fit(self.X)

    def peakmem_fit(self, shape, topology):
        self.model.fit(self.X)

    def track_mean_divergence(self, shape, topology):
        return self.model.fit(self.X).inertia_ / len(self.X)

    def track_neighbor_ratio(self, shape, topology):
        return neighbor_ratio(self.model.fit(self.X).cluster_centers_)


class Fitted:
    params = (SHAPES[:2], ["predict", "transform", "score", "membership", "partial_fit"])
    param_names = ["shape", "method"]

    def setup(self, shape, method):
        self.X = planted_profiles(*shape[:2], np.float32)
        self.call = getattr(KLSOM(shape[2], n_init=1, random_state=0).fit(self.X[:5000]), method)
        forget_peak_memory()

    def time_method(self, shape, method):
        self.call(self.X)

    def peakmem_method(self, shape, method):
        self.call(self.X)
