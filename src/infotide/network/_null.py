"""What mutual information looks like between unrelated genes.

Genes fall into a few strata by their ties, gaps and smoothness in time. Each pair of strata has its
own null, from real genes against surrogates. Statistics and p-values both stand on fixed ladders,
so that a p-value is a look-up, and a histogram of grades gives exact q-values for all pairs.
"""

import math

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.cluster.hierarchy import cut_tree, ward
from scipy.fft import dct, idct

from infotide._pairs import unclipped_statistics
from infotide._validation import FloatArray
from infotide.network._course import Series

# The p-value of each grade: 2% apart at first, and further as they matter less.
P_VALUES = np.exp(-np.sinh(np.linspace(0, np.arcsinh(700 / 6), 1600)) * 6)

# The estimate sees any shape, but is noisy. Its Gaussian bound sees only monotone dependence, but
# far more sharply. A pair is tested on both, and they share the significance level thus.
_SHARES = np.array([0.2, 0.8])

_N_LEVELS = 2048
_LEVELS_PER_UNIT = 48
_MAX_STRATA = 8
_FEWEST_DRAWS, _MOST_DRAWS = 2_000, 400_000
_TAIL_DRAWS = 50
_BLOCK_VALUES = 1_000_000


def stratify(values: FloatArray, course: list[Series]) -> NDArray[np.int32]:
    """Number the genes, in rows, so that those of one number have alike nulls."""
    n_blocks = min(math.ceil(values.size / _BLOCK_VALUES), len(values))
    traits = np.vstack([_traits(block, course) for block in np.array_split(values, n_blocks)])
    kinds, kind_of = np.unique(traits.round(), axis=0, return_inverse=True)
    if len(kinds) > _MAX_STRATA:
        kind_of = cut_tree(ward(kinds), _MAX_STRATA)[kind_of]
    return kind_of.ravel().astype(np.int32)


def simulate_null(
    sources: FloatArray,
    targets: FloatArray,
    source_strata: NDArray[np.int32],
    target_strata: NDArray[np.int32],
    course: list[Series],
    rng: np.random.Generator,
    n_jobs: int | None,
) -> NDArray[np.int16]:
    """Return grades by statistic, the source's stratum, the target's stratum and level."""
    n_samples = sources.shape[1]
    modes = [series.modes() for series in course]
    table = np.ones((2, source_strata.max() + 1, target_strata.max() + 1, _N_LEVELS))
    # Larger networks look further into the tail, and can afford to.
    budget = min(max(len(sources) * len(targets) / 4, 1e5), 4e8 / n_samples)
    side = math.isqrt(int(np.clip(budget / table[0, ..., 0].size, _FEWEST_DRAWS, _MOST_DRAWS)))

    def draw(values: FloatArray, in_stratum: NDArray[np.bool_], n_real: int) -> FloatArray:
        genes = rng.permutation(np.flatnonzero(in_stratum))
        drawn = values[np.resize(genes, side)]
        for fake in np.array_split(drawn[min(n_real, len(genes)) :], n_blocks):
            if len(fake):
                fake[:] = surrogates(fake, course, modes, rng)
        return drawn.T

    # Real sources, filled up with surrogates where there are too few, meet surrogate targets.
    n_blocks = math.ceil(side * n_samples / _BLOCK_VALUES)
    real = [draw(sources, source_strata == i, side) for i in range(table.shape[1])]
    for j in range(table.shape[2]):
        fakes = draw(targets, target_strata == j, 0)
        for i, genes in enumerate(real):
            nats = unclipped_statistics(genes, fakes, n_jobs)
            table[:, i, j] = [_upper_tail(draws[~np.isnan(draws)], n_samples) for draws in nats]
    table[0] = np.maximum(table[0], _rare_descents(n_samples))
    p_values = table / _SHARES[:, None, None, None]
    return np.searchsorted(-P_VALUES[1:], -p_values, side="right").astype(np.int16)


def grade_pairs(
    statistics: FloatArray,
    source_strata: NDArray[np.int32],
    target_strata: NDArray[np.int32],
    null: NDArray[np.int16],
    n_samples: int,
) -> NDArray[np.int16]:
    """Return each pair's place in `P_VALUES`, given its estimate and its bound."""
    places = _level_of(statistics, n_samples)
    places += source_strata[:, None] * np.int32(null[0, 0].size)
    places += target_strata * np.int32(_N_LEVELS)
    return np.maximum(null[0].take(places[0]), null[1].take(places[1]))


def surrogates(
    values: FloatArray, course: list[Series], modes: list[FloatArray], rng: np.random.Generator
) -> FloatArray:
    """Put each gene's values in a random order that keeps its gaps and its smoothness in time.

    The order is that of the gene's own course, with the sign of each mode drawn at random.
    """
    template = _smoothest_form(values, course) if course else rng.random(values.shape)
    for series, basis in zip(course, modes, strict=True):
        courses = _bridge_gaps(template[:, series.columns])
        # Across courses too, so that a curve that they share stays shared.
        weights = dct(courses @ basis, axis=1, norm="ortho")
        weights *= rng.choice([-1, 1], weights.shape)
        template[:, series.columns] = idct(weights, axis=1, norm="ortho") @ basis.T
    template[np.isnan(values)] = np.nan  # sorts last, as the gaps among the values do
    shuffled = np.empty_like(values)
    np.put_along_axis(shuffled, np.argsort(template), np.sort(values), axis=1)
    return shuffled


def q_values(counts: NDArray[np.int64]) -> FloatArray:
    """Benjamini and Hochberg's q for each grade, given how many pairs have it."""
    ranks = np.cumsum(counts[::-1])[::-1]
    return np.minimum.accumulate(P_VALUES * max(ranks[0], 1) / np.maximum(ranks, 1))


def _level_of(nats: FloatArray, n_samples: int) -> NDArray[np.int32]:
    """Place unclipped information on a ladder. Near independence it is even in the correlation."""
    rung = np.multiply(nats, n_samples * _LEVELS_PER_UNIT**2, dtype=np.float32)
    rung += 0.5 * _LEVELS_PER_UNIT**2
    np.clip(rung, 0, (_N_LEVELS - 1) ** 2, out=rung)
    return np.sqrt(rung, out=rung).astype(np.int32)


def _level_floors(n_samples: int) -> FloatArray:
    """The least information on each level of the ladder."""
    return ((np.arange(_N_LEVELS) / _LEVELS_PER_UNIT) ** 2 - 0.5) / n_samples


def _rare_descents(n_samples: int) -> FloatArray:
    """The least share of the estimate's null at each level or above.

    A few unrelated pairs in 100,000 seem to vary enough for a deep descent, and then gather the
    noise of all its boxes. That is too rare for the draws to show, and far wider than the rest.
    The constants cover millions of draws at each of seven lengths from 18 to 1,000.
    """
    in_noise_units = _level_floors(n_samples) * math.sqrt(n_samples)
    return 5e-5 * np.exp(-np.maximum(in_noise_units - 3, 0) / 0.6)


def _upper_tail(nats: FloatArray, n_samples: int) -> FloatArray:
    """The share of the null at each level or above, with an exponential tail past the draws."""
    if len(nats) <= _TAIL_DRAWS:
        return np.ones(_N_LEVELS)
    at_least = np.cumsum(np.bincount(_level_of(nats, n_samples), minlength=_N_LEVELS)[::-1])[::-1]
    top = np.sort(nats)[-_TAIL_DRAWS - 1 :]
    # No tail falls faster than a likelihood ratio's, exp(-n nats).
    scale = max(np.mean(top[1:] - top[0]), 1 / n_samples)
    fitted = (_TAIL_DRAWS + 1) * np.exp(-np.maximum(_level_floors(n_samples) - top[0], 0) / scale)
    return np.maximum(at_least + (at_least > 0), fitted) / (len(nats) + 1)


def _traits(values: FloatArray, course: list[Series]) -> FloatArray:
    """Ties, gaps and smoothness, each on a scale where a step of one changes the null."""
    ordered = np.sort(values)
    n_present = np.count_nonzero(~np.isnan(values), axis=1)
    n_distinct = 1 + np.count_nonzero(ordered[:, 1:] > ordered[:, :-1], axis=1)
    median = np.take_along_axis(ordered, n_present[:, None] // 2, axis=1)
    n_varying = np.maximum(n_present - np.count_nonzero(values == median, axis=1), 1)
    smoothness = np.clip(_smoothness(_ranks(values), course), 0, 0.99) if course else 0 * n_present
    return np.column_stack([
        np.log2(n_present / n_varying),
        np.log2(n_present / n_distinct) / 3,
        np.log2(values.shape[1] / n_present) * 3,
        np.arctanh(smoothness) * 3,
    ])  # fmt: skip


def _bridge_gaps(courses: FloatArray) -> FloatArray:
    if not np.isnan(courses).any():
        return courses
    rows = pd.DataFrame(courses.reshape(-1, courses.shape[-1]).T)
    return rows.interpolate(limit_direction="both").fillna(0).to_numpy().T.reshape(courses.shape)


def _smoothest_form(values: FloatArray, course: list[Series]) -> FloatArray:
    """Each gene's values or their ranks, centred. The wrong scale makes a course look rough."""
    ranks = _ranks(values)
    scaled = values / np.nanmax(np.abs(values), axis=1, keepdims=True)
    scaled -= np.nanmean(scaled, axis=1, keepdims=True)
    use_ranks = _smoothness(ranks, course) > _smoothness(scaled, course)
    return np.where(use_ranks[:, None], ranks, scaled)


def _smoothness(centred: FloatArray, course: list[Series]) -> FloatArray:
    """The correlation of neighbouring samples, by von Neumann's ratio."""
    steps = np.hstack([np.diff(centred[:, s.columns]).reshape(len(centred), -1) for s in course])
    n_steps = np.maximum(np.count_nonzero(~np.isnan(steps), axis=1), 1)
    return 1 - np.nansum(steps**2, axis=1) / n_steps / (2 * np.nanmean(centred**2, axis=1))


def _ranks(values: FloatArray) -> FloatArray:
    ranks = pd.DataFrame(values.T).rank()
    return np.array((ranks - ranks.mean()).T)
