"""RNA-seq time courses with planted clusters, in widely varied designs."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class Course(NamedTuple):
    counts: pd.DataFrame
    truth: pd.Series  # the planted cluster, or -1 for a flat gene
    design: dict


def draw_design(rng):
    """Draw the settings of one experiment."""
    k = int(rng.integers(3, 31))
    return {
        "k": k,
        "n_times": int(rng.choice([6, 8, 10, 12, 16, 24][(k > 10) + (k > 20) :])),
        "n_replicates": int(rng.choice([1, 1, 2, 3, 3])),
        "shapes": str(rng.choice(list(SHAPES))),
        "most_alike": rng.uniform(0.6, 0.9),  # the highest correlation of two planted shapes
        "mean_size": int(np.exp(rng.uniform(np.log(50), np.log(300)))),
        "size_ratio": np.exp(rng.uniform(np.log(3), np.log(20))),
        "amplitude": rng.uniform(0.45, 1.1),  # standard deviation of a shape's logarithm
        "amplitude_spread": rng.choice([0, 0.15, 0.3]),  # between the genes of a cluster
        "shape_spread": rng.choice([0, 0, 0.1, 0.2]),
        "dispersion": np.exp(rng.uniform(np.log(0.005), np.log(0.1))),
        "level": np.exp(rng.uniform(np.log(60), np.log(600))),
        "level_spread": rng.uniform(0.7, 1.6),
        "flat_share": rng.uniform(0.1, 0.6),
    }


def planted_course(seed, **settings):
    """Return negative binomial counts from the design of ``seed``, with any settings replaced."""
    rng = np.random.default_rng(seed)
    design = draw_design(rng) | settings
    k, n_times, n_replicates = design["k"], design["n_times"], design["n_replicates"]
    times = np.linspace(0, 1, n_times)
    shapes = _distinct_shapes(rng, times, k, SHAPES[design["shapes"]], design["most_alike"])
    shapes *= design["amplitude"] * rng.uniform(0.75, 1.25, (k, 1))

    weights = design["size_ratio"] ** rng.permutation(np.linspace(0, 1, k))
    sizes = np.maximum(design["mean_size"] * weights / weights.mean(), 15).astype(int)
    n_flat = int(sizes.sum() * design["flat_share"] / (1 - design["flat_share"]))
    truth = rng.permutation(np.repeat(np.arange(-1, k), [n_flat, *sizes]))
    n_genes = len(truth)

    logs = shapes[truth] * rng.lognormal(0, design["amplitude_spread"], (n_genes, 1))
    logs += design["shape_spread"] * design["amplitude"] * _smooth(rng, times, n_genes)
    logs[truth < 0] = 0
    logs += rng.normal(np.log(design["level"]), design["level_spread"], (n_genes, 1))
    means = np.exp(np.repeat(logs, n_replicates, axis=1))
    means *= rng.lognormal(0, 0.2, means.shape[1])
    dispersion = design["dispersion"] * rng.lognormal(0, rng.choice([0, 0.5]), (n_genes, 1))
    counts = rng.poisson(rng.gamma(1 / dispersion, means * dispersion))

    genes = [f"gene{i}" for i in range(n_genes)]
    columns = [f"t{2 * t}_r{r + 1}" for t in range(n_times) for r in range(n_replicates)]
    return Course(pd.DataFrame(counts, genes, columns), pd.Series(truth, genes), design)


def _smooth(rng, times, n):
    """Gaussian process draws."""
    kernel = np.exp(-0.5 * ((times[:, None] - times) / rng.uniform(0.08, 0.2)) ** 2)
    root = np.linalg.cholesky(kernel + 1e-8 * np.eye(len(times)))
    return rng.standard_normal((n, len(times))) @ root.T


def _responses(rng, times, n):
    """Pulses, switches and waves, up or down."""
    at, width = rng.random((n, 1)), rng.uniform(0.05, 0.2, (n, 1))
    pulse = np.exp(-0.5 * ((times - at) / width) ** 2)
    switch = np.tanh((times - 0.1 - 0.8 * at) / width)
    wave = np.cos(2 * np.pi * (rng.uniform(1, 3, (n, 1)) * times + at))
    return np.choose(rng.integers(3, size=(n, 1)), [pulse, switch, wave]) * rng.choice(
        [-1, 1], (n, 1)
    )


def _walks(rng, times, n):
    return rng.standard_normal((n, len(times))).cumsum(axis=1)


def _jagged(rng, times, n):
    return rng.standard_normal((n, len(times)))


SHAPES = {"smooth": _smooth, "responses": _responses, "walks": _walks, "jagged": _jagged}


def _distinct_shapes(rng, times, k, draw, most_alike):
    """Pick standardised shapes, each unlike those before or else as unlike as can be found."""
    pool = draw(rng, times, 1000)
    pool -= pool.mean(axis=1, keepdims=True)
    pool /= pool.std(axis=1, keepdims=True)
    chosen = [0]
    while len(chosen) < k:
        likeness = (pool @ pool[chosen].T).max(axis=1) / len(times)
        chosen.append(np.maximum(likeness, most_alike).argmin())
    return pool[chosen]
