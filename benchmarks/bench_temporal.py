"""TemporalMI and TemporalPatterns."""

import numpy as np

from benchmarks.courses import periodic_course
from benchmarks.time_structure import false_discovery_shares
from infotide import TemporalMI, TemporalPatterns


def cycling_course(n_genes, n_times):
    """Return abundances over two and a half cycles, a fifth of them periodic, and their times."""
    rng = np.random.default_rng(0)
    times = np.linspace(0, 60, n_times)
    logs = rng.normal(rng.normal(8, 2, (n_genes, 1)), 0.3, (n_genes, n_times))
    logs[::5] += np.cos(2 * np.pi * (times / 24 + rng.random((len(logs[::5]), 1))))
    return 2**logs, times


class Fit:
    params = ([TemporalMI, TemporalPatterns], [(2_500, 18), (60_000, 36), (5_000, 200)])
    param_names = ["estimator", "shape"]

    def setup(self, estimator, shape):
        self.X, self.times = cycling_course(*shape)

    def time_fit(self, estimator, shape):
        estimator().fit(self.X, times=self.times)

    def peakmem_fit(self, estimator, shape):
        estimator().fit(self.X, times=self.times)


def track_periods_within_a_tenth():
    courses = map(periodic_course, range(40))
    ratios = [(TemporalMI().fit(X, times=t).period_ or 0) / period for X, t, period, _ in courses]
    return np.mean(abs(np.subtract(ratios, 1)) < 0.1)


def track_false_discovery_rate():
    return np.mean([false_discovery_shares("counts", 18, seed) for seed in range(10)])
