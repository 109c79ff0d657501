"""Simulated time courses of many kinds, for judging the period finder."""

import numpy as np

WAVEFORMS = {
    "sine": np.cos,
    "peaked": lambda angle: 2 * np.exp(3 * (np.cos(angle) - 1)) - 0.5,
    "square": lambda angle: np.tanh(4 * np.cos(angle)),
    "sawtooth": lambda angle: angle / np.pi % 2 - 1,
}
APERIODIC_KINDS = ("noise", "walk", "decay", "autoregressive", "pulses")


def periodic_course(seed):
    """Return values, times, the period and the settings drawn, for a course with a cycle."""
    rng = np.random.default_rng([1, seed])
    n_genes, times = _design(rng)
    settings = {
        "cycles": rng.uniform(1.5, 4),
        "share": rng.choice([0.05, 0.1, 0.2, 0.5, 1.0]),
        "noise": rng.choice([0.1, 0.25, 0.5, 0.8]),
        "waveform": rng.choice(list(WAVEFORMS)),
        "phases": rng.choice(["uniform", "one", "opposite", "three"]),
        "damping": rng.choice([0, 0, 1, 2]),
        "beside": rng.choice(["noise", "decay", "decay", "walk"]),
    }
    period = times[-1] / settings["cycles"]
    groups = {"uniform": 1000, "one": 1, "opposite": 2, "three": 3}[settings["phases"]]
    phases = rng.random() + rng.integers(groups, size=(n_genes, 1)) / groups
    phases += rng.normal(0, 0.03, phases.shape)
    logs = WAVEFORMS[settings["waveform"]](2 * np.pi * (times / period - phases))
    logs *= rng.lognormal(0, 0.4, (n_genes, 1)) * np.exp(-settings["damping"] * times / times[-1])
    logs[int(settings["share"] * n_genes) :] = 0
    logs += _aperiodic(rng, settings["beside"], n_genes, times)
    return _measure(rng, logs, settings["noise"]), times, period, settings


def aperiodic_course(kind, seed):
    """Return values and times for a course with no cycle."""
    rng = np.random.default_rng([2, seed])
    n_genes, times = _design(rng)
    logs = _aperiodic(rng, kind, n_genes, times)
    return _measure(rng, logs, rng.choice([0.0 if kind == "walk" else 0.03, 0.1, 0.3, 0.6])), times


def cycling_course(n_genes, n_times):
    """Return abundances over two and a half cycles, a fifth of them periodic, and their times."""
    rng = np.random.default_rng(0)
    times = np.linspace(0, 60, n_times)
    logs = rng.normal(rng.normal(8, 2, (n_genes, 1)), 0.3, (n_genes, n_times))
    logs[::5] += np.cos(2 * np.pi * (times / 24 + rng.random((len(logs[::5]), 1))))
    return 2**logs, times


def _design(rng):
    times = np.arange(rng.integers(12, 51), dtype=float)
    if rng.random() < 0.25:
        times[1:] += rng.uniform(-0.4, 0.4, len(times) - 1)
    return rng.choice([300, 1000, 3000]), times * rng.choice([0.5, 7, 30])


def _aperiodic(rng, kind, n_genes, times):
    clock = times / times[-1]
    steps = rng.normal(size=(n_genes, len(times)))
    sizes = rng.normal(rng.choice([0, 1]), 1, (n_genes, 1))
    sizes *= rng.random((n_genes, 1)) < rng.choice([0.1, 0.3, 1])
    if kind == "walk":
        return sizes * steps.cumsum(axis=1) / np.sqrt(len(times))
    if kind == "decay":
        lifetimes = rng.uniform(0.05, 0.5) * rng.lognormal(0, rng.choice([0, 0.5]), sizes.shape)
        return 1.5 * sizes * np.exp(-clock / lifetimes)
    if kind == "autoregressive":
        memory = rng.uniform(0.3, 0.9)
        for step in range(1, len(times)):
            steps[:, step] += memory * steps[:, step - 1]
        return 0.3 * steps
    if kind == "pulses":
        peaks, widths = rng.uniform([0, 0.05], [1, 0.25], (rng.integers(1, 9), 2)).T[..., None]
        shapes = np.exp(-(((clock - peaks) / widths) ** 2) / 2)
        return 1.5 * sizes * shapes[rng.integers(len(shapes), size=n_genes)]
    return np.zeros_like(steps)


def _measure(rng, logs, noise):
    """Add noise, and give the log2 signal as ratios, intensities or counts, some with gaps."""
    tails = rng.standard_t(rng.choice([4, 100]), logs.shape)
    values = 2 ** (logs + noise * rng.lognormal(0, 0.3, (len(logs), 1)) * tails)
    scale = rng.choice(["ratios", "intensities", "counts"])
    if scale != "ratios":
        values *= rng.lognormal(4, 1.5, (len(logs), 1))
    if scale == "counts":
        values = rng.poisson(np.minimum(values, 1e12)).astype(float)
    values[rng.random(values.shape) < rng.choice([0, 0, 0.05])] = np.nan
    return values
