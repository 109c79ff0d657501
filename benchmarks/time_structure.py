"""Accuracy and speed of the period finder and the pattern calls, on simulated courses.

Run as ``python -m benchmarks.time_structure [periods] [fresh] [nulls] [fdr] [speed]``.
"""

import sys
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from benchmarks import courses, experiments
from benchmarks.timing import best_times
from infotide import TemporalMI, TemporalPatterns

SIMULATORS = {"courses": courses, "experiments": experiments}
NOISES = {
    "normal": lambda rng, mean: mean * 2 ** rng.normal(0, 0.3, mean.shape),
    "unequal": lambda rng, mean: mean * 2 ** rng.normal(0, _per_gene(rng, mean, -1.2), mean.shape),
    "heavy tails": lambda rng, mean: mean * 2 ** (0.25 * rng.standard_t(4, mean.shape)),
    "counts": lambda rng, mean: rng.poisson(rng.gamma(20, mean * _per_gene(rng, mean, 3, 2) / 20)),
    "dropouts": lambda rng, mean: rng.poisson(50 * mean) * (rng.random(mean.shape) > 0.1),
}


def _per_gene(rng, like, log_mean, log_spread=0.5):
    return rng.lognormal(log_mean, log_spread, (len(like), 1))


def false_discovery_shares(noise, n_times, seed):
    """Return the share of stationary genes among periodic calls and among descending calls."""
    rng = np.random.default_rng(seed)
    clock = np.arange(n_times) / n_times
    logs = np.zeros((2000, n_times))
    logs[:200] = np.cos(2 * np.pi * (2 * clock + rng.random((200, 1))))
    logs[200:400] = 2 * np.exp(-6 * clock)
    labels = TemporalPatterns(period=0.5).fit_predict(NOISES[noise](rng, 2**logs), times=clock)
    calls = labels[:, None] == ["periodic", "descending"]
    return calls[400:].sum(axis=0) / np.maximum(calls.sum(axis=0), 1)


def periods(seeds=range(5000, 5200)):
    runs = []
    for simulator, seed in product(SIMULATORS, seeds):
        X, times, period, settings = SIMULATORS[simulator].periodic_course(seed)
        model = TemporalMI().fit(X, times=times)
        ratio = (model.period_ or np.nan) / period
        low, high = model.period_interval_ or (np.nan, np.nan)
        runs.append(
            {
                "simulator": simulator,
                "faint": settings["share"] < 0.1 or settings["noise"] > 0.5,
                "runs": 1,
                "within 10%": abs(ratio - 1) < 0.1,
                "none": np.isnan(ratio),
                "half": abs(ratio - 0.5) < 0.1,
                "median error": abs(ratio - 1),
                "interval covers": float(low <= period <= high) if model.period_ else np.nan,
            }
        )
    table = pd.DataFrame(runs).set_index(["simulator", "faint"])
    how = dict.fromkeys(table, "mean") | {"runs": "sum", "median error": "median"}
    for groups in (["simulator", "faint"], "simulator"):
        print(table.groupby(groups).agg(how).round(3).to_string())


def fresh():
    """The same on seeds that had no part in setting the thresholds."""
    periods(range(30_000, 30_200))


def nulls(seeds=range(6000, 6060)):
    for name, simulator in SIMULATORS.items():
        for kind in simulator.APERIODIC_KINDS:
            drawn = (simulator.aperiodic_course(kind, seed) for seed in seeds)
            n_none = sum(TemporalPatterns().fit(X, times=t).period_ is None for X, t in drawn)
            print(f"{name}, {kind}: no period in {n_none} of {len(seeds)}")


def fdr(seeds=range(100, 120)):
    for noise in NOISES:
        for n_times in (12, 18, 40):
            shares = np.mean([false_discovery_shares(noise, n_times, seed) for seed in seeds], 0)
            print(f"{noise}, {n_times} times: periodic {shares[0]:.3f}, descending {shares[1]:.3f}")


def speed():
    for shape in [(2_500, 18), (60_000, 36), (600_000, 36)]:
        X, times = courses.cycling_course(*shape)
        fits = {
            E.__name__: partial(E().fit, X, times=times) for E in (TemporalMI, TemporalPatterns)
        }
        print(shape, {name: round(seconds, 2) for name, seconds in best_times(fits, 2).items()})


if __name__ == "__main__":
    parts = {"periods": periods, "fresh": fresh, "nulls": nulls, "fdr": fdr, "speed": speed}
    for name in sys.argv[1:] or parts:
        parts[name]()
