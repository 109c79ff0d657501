"""The divergence functions."""

import numpy as np
from scipy.stats import entropy

from benchmarks.profiles import planted_profiles
from benchmarks.timing import forget_peak_memory
from infotide import kl_divergence, nearest_profiles, pairwise_divergence


class AllPairs:
    params = ([100, 5_000], ["float32", "float64"], ["kl", "symmetric_kl", "js"])
    param_names = ["rows", "dtype", "metric"]

    def setup(self, rows, dtype, metric):
        self.P, self.Q = (planted_profiles(rows, 24, dtype, seed=seed) for seed in (0, 1))
        forget_peak_memory()

    def time_pairwise_divergence(self, rows, dtype, metric):
        pairwise_divergence(self.P, self.Q, metric)

    def time_nearest_profiles(self, rows, dtype, metric):
        nearest_profiles(self.P, self.Q, 10, metric)

    def peakmem_pairwise_divergence(self, rows, dtype, metric):
        pairwise_divergence(self.P, self.Q, metric)

    def peakmem_nearest_profiles(self, rows, dtype, metric):
        nearest_profiles(self.P, self.Q, 10, metric)


class RowByRow:
    params = [1, 1_000_000]
    param_names = ["rows"]

    def setup(self, rows):
        self.P, self.Q = (planted_profiles(rows, 18, seed=seed) for seed in (0, 1))
        forget_peak_memory()

    def time_kl_divergence(self, rows):
        kl_divergence(self.P, self.Q)

    def peakmem_kl_divergence(self, rows):
        kl_divergence(self.P, self.Q)


def timeraw_import_and_first_call():
    return "import infotide; infotide.kl_divergence([1, 2], [2, 1])"


def track_largest_float32_error():
    P = planted_profiles(300, 24, np.float32)
    return abs(
        pairwise_divergence(P) - entropy(P[:, None].astype(float), P.astype(float), axis=-1)
    ).max()
