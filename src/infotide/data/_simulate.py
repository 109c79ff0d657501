"""A seeded time course with planted patterns."""

from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from infotide._validation import check_integer, check_option

_N_PHASES = 4


def simulate(
    n_genes: int = 2000,
    times: ArrayLike = tuple(range(0, 126, 7)),
    *,
    kind: Literal["ratios", "abundances", "counts"] = "ratios",
    period: float = 63.0,
    periodic: float = 0.25,
    descending: float = 0.15,
    damping: float = 0.0,
    noise: float = 0.15,
    n_replicates: int = 1,
    random_state: int | np.random.Generator | None = 0,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Simulate a time course of periodic, descending and stationary genes.

    Periodic genes peak near one of four phases. Descending genes start above or below their
    resting level and fade to it over the first part of the course.

    Parameters
    ----------
    n_genes : int
        Number of rows.
    times : array-like of shape (n_times,)
        Distinct sampling times, in any unit.
    kind : {"ratios", "abundances", "counts"}
        Ratios lie around 1. Abundances add a log-normal level to each gene. Counts add library
        sizes and Poisson sampling to those. All three are on the linear scale.
    period : float
        Length of the cycle, in the unit of `times`.
    periodic, descending : float
        Share of genes with each pattern. The rest are stationary.
    damping : float
        The cycle's amplitude is multiplied by ``exp(-damping)`` in each period.
    noise : float
        Standard deviation of each measurement's natural logarithm.
    n_replicates : int
        Samples at each time.
    random_state : int, Generator or None
        Seed.

    Returns
    -------
    table : DataFrame of shape (n_genes, n_times * n_replicates)
        Columns are named ``t7``, or ``t7_r1`` when there are replicates.
    truth : DataFrame of shape (n_genes, 4)
        ``pattern``; ``cluster``, the planted shape (0-3 periodic, 4-5 descending, -1 stationary);
        ``amplitude`` in natural-log units, negative for a response that starts low; and
        ``peak``, the time of a periodic gene's first peak.

    Raises
    ------
    ValueError
        If an argument is out of range.

    Examples
    --------
    >>> table, truth = simulate(100, kind="counts", n_replicates=2)
    >>> table.shape, int((truth["pattern"] == "periodic").sum())
    ((100, 36), 25)
    """
    times = np.asarray(times, dtype=float)
    check_option("kind", kind, ("ratios", "abundances", "counts"))
    check_integer("n_genes", n_genes, 1)
    check_integer("n_replicates", n_replicates, 1)
    if times.ndim != 1 or len(np.unique(times)) < max(times.size, 2):
        raise ValueError("times is no course. Give a list of two or more distinct numbers.")
    if min(periodic, descending) < 0 or periodic + descending > 1:
        raise ValueError("periodic and descending are shares. Give a sum from 0 to 1.")
    if not period > 0:
        raise ValueError(f"period is {period!r}. Give a positive number.")
    rng = np.random.default_rng(random_state)

    rank = rng.permutation(n_genes)
    cycles = rank < round(periodic * n_genes)
    fades = ~cycles & (rank < round((periodic + descending) * n_genes))
    starts_low = fades & (rank % 3 == 0)
    phase = rank % _N_PHASES
    peak = period * ((phase + rng.normal(0.5, 0.15, n_genes)) / _N_PHASES % 1)
    amplitude = np.select([cycles, starts_low, fades], [0.7, -1.4, 1.4], 0.0)
    amplitude *= rng.uniform(0.7, 1.3, n_genes)

    elapsed = np.repeat(times - times.min(), n_replicates)
    wave = np.cos(2 * np.pi * (elapsed - peak[:, None]) / period)
    wave *= np.exp(-damping * elapsed / period)
    decay = np.exp(-elapsed / (elapsed.max() * rng.uniform(0.1, 0.2, (n_genes, 1))))
    logs = amplitude[:, None] * np.where(cycles[:, None], wave, decay)
    logs += rng.normal(0, noise, logs.shape)
    if kind != "ratios":
        logs += rng.normal(np.log(300), 1.5, (n_genes, 1))
    values = np.exp(logs)
    if kind == "counts":
        values = rng.poisson(values * rng.lognormal(0, 0.25, elapsed.size))

    genes = pd.Index([f"gene{i + 1}" for i in range(n_genes)], name="gene")
    suffixes = [f"_r{r + 1}" for r in range(n_replicates)] if n_replicates > 1 else [""]
    columns = [f"t{time:g}{suffix}" for time in times for suffix in suffixes]
    truth = {
        "pattern": np.select([cycles, fades], ["periodic", "descending"], "stationary"),
        "cluster": np.select([cycles, fades], [phase, _N_PHASES + starts_low], -1),
        "amplitude": amplitude,
        "peak": np.where(cycles, peak + times.min(), np.nan),
    }
    return pd.DataFrame(values, genes, columns), pd.DataFrame(truth, genes)
