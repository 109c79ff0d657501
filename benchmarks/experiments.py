"""A second simulator of time courses, which shares no model with `courses`.

Each gene is of one kind. Waves and decays act on the linear scale as often as on the logs, genes
differ a little in period, times can be dropped or crowd at the start, and arrays differ in gain.
"""

import numpy as np
from scipy import signal

WAVES = {
    "sine": np.sin,
    "triangle": lambda angle: signal.sawtooth(angle, 0.5),
    "skewed": lambda angle: signal.sawtooth(angle, 0.2),
    "overtone": lambda angle: 0.8 * np.sin(angle) + 0.45 * np.sin(2 * angle + 1),
    "burst": lambda angle: 2 * np.maximum(np.sin(angle), 0) ** 2 - 1,
    "switch": signal.square,
}
APERIODIC_KINDS = ("noise", "walk", "decay", "shared walks")


def periodic_course(seed):
    """Return values, times, the period and the settings drawn, for a course with a cycle."""
    rng = np.random.default_rng([3, seed])
    n_genes, times = _design(rng)
    settings = {
        "cycles": rng.uniform(1.5, 4),
        "share": np.exp(rng.uniform(np.log(0.05), 0)),
        "noise": rng.uniform(0.1, 0.8),
        "waveform": rng.choice(list(WAVES)),
        "concentration": rng.choice([0, 0, 2, 1e6]),  # of the phases
        "half life": rng.choice([np.inf, np.inf, 2, 1]),  # in cycles
    }
    period = np.ptp(times) * (1 + 1 / len(times)) / settings["cycles"]
    turns = (times - times[0]) / period
    n_periodic = round(settings["share"] * n_genes)
    size = (n_periodic, 1)
    phases = rng.vonmises(rng.uniform(-np.pi, np.pi), settings["concentration"], size)
    paces = rng.normal(1, rng.choice([0, 0.03]), size)
    waves = WAVES[settings["waveform"]](2 * np.pi * paces * turns + phases)
    waves *= 0.5 ** (turns / settings["half life"])
    logs = np.zeros((n_genes, len(times)))
    if rng.random() < 0.5:
        logs[:n_periodic] = rng.gamma(4, 0.25, size) * waves
    else:
        logs[:n_periodic] = np.log2(1 + rng.uniform(0.3, 0.9, size) * waves / 1.25)
    n_decaying = round(rng.choice([0, 0.2, 0.5]) * (n_genes - n_periodic))
    logs[n_periodic : n_periodic + n_decaying] = _decays(rng, n_decaying, times)
    return _measure(rng, logs, settings["noise"]), times, period, settings


def aperiodic_course(kind, seed):
    """Return values and times for a course with no cycle."""
    rng = np.random.default_rng([4, seed])
    n_genes, times = _design(rng)
    logs = np.zeros((n_genes, len(times)))
    n = round(rng.choice([0.2, 0.5, 1]) * n_genes)
    steps = np.sqrt(np.diff(times, prepend=times[0]) / np.ptp(times))
    walks = (rng.uniform(0.5, 3) * steps * rng.normal(size=(n, len(times)))).cumsum(axis=1)
    if kind == "walk":
        logs[:n] = walks
    elif kind == "shared walks":
        logs[:n] = rng.normal(size=(n, 1)) * walks[rng.integers(rng.integers(3, 30), size=n)]
    elif kind == "decay":
        logs[:n] = _decays(rng, n, times)
    return _measure(rng, logs, rng.uniform(0.02, 0.6)), times


def _design(rng):
    n_times, spacing = rng.integers(12, 51), rng.choice(["even", "even", "dropped", "crowded"])
    times = np.arange(n_times, dtype=float)
    if spacing == "dropped":
        times = np.sort(rng.choice(round(1.3 * n_times), n_times, replace=False)).astype(float)
    elif spacing == "crowded":
        times **= 1.3
    return round(np.exp(rng.uniform(np.log(200), np.log(5000)))), 10 * times


def _decays(rng, n_genes, times):
    size = (n_genes, 1)
    rates = rng.uniform(2, 10) * rng.uniform(1, rng.choice([1, 3]), size)
    left = np.exp(-rates * (times - times[0]) / np.ptp(times))
    signs = np.where(rng.random(size) < rng.choice([0.5, 1]), 1, -1)
    if rng.random() < 0.5:
        return signs * rng.uniform(0.5, 3, size) * left
    return signs * np.log2(1 + rng.uniform(1, 10, size) * left)


def _measure(rng, logs, noise):
    n_genes, n_times = logs.shape
    gains = rng.normal(0, rng.choice([0, 0, 0.1]), n_times)
    values = 2 ** (logs + gains + rng.normal(0, noise, logs.shape))
    scale = rng.choice(["ratios", "to the first", "abundances", "counts"])
    if scale == "to the first":
        return values / values[:, :1]
    if scale != "ratios":
        values *= 2 ** rng.normal(7, 2, (n_genes, 1))
    return rng.poisson(values).astype(float) if scale == "counts" else values
