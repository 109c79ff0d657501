"""TemporalMI and TemporalPatterns."""

import numpy as np

from benchmarks.courses import cycling_course, periodic_course
from benchmarks.time_structure import false_discovery_shares
from benchmarks.timing import forget_peak_memory
from infotide import TemporalMI, TemporalPatterns


class Fit:
    params = (
        [TemporalMI, TemporalPatterns],
        [(100, 8), (2_500, 18), (60_000, 36), (600_000, 18), (2_000, 200)],
        [0, 0.05],
    )
    param_names = ["estimator", "shape", "missing"]

    def setup(self, estimator, shape, missing):
        self.X, self.times = cycling_course(*shape)
        self.X[np.random.default_rng(0).random(shape) < missing] = np.nan
        forget_peak_memory()

    def time_fit(self, estimator, shape, missing):
        estimator().fit(self.X, times=self.times)

    def peakmem_fit(self, estimator, shape, missing):
        estimator().fit(self.X, times=self.times)


def track_periods_within_a_tenth():
    courses = map(periodic_course, range(40))
    ratios = [(TemporalMI().fit(X, times=t).period_ or 0) / period for X, t, period, _ in courses]
    return np.mean(abs(np.subtract(ratios, 1)) < 0.1)


def track_false_discovery_rate():
    return np.mean([false_discovery_shares("counts", 18, seed) for seed in range(10)])
