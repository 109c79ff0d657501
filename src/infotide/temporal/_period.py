"""The period of a time course, from how its time points vary together across genes."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import helmert

from infotide.temporal._background import aperiodic_shapes, drifts
from infotide.temporal._course import Floats, observed_mean, thin_out
from infotide.temporal._cycle import (
    OVERWHELMING,
    Harmonics,
    best_cycle,
    covariance_of,
    strongest,
    toll,
)
from infotide.temporal._mixture import GeneMixture
from infotide.temporal._waveform import turns_twice, wave_evidence

MIN_CYCLES = 1.25

_MIN_TIMES = 8
_MIN_GENES = 20
_MOST_GENES = 30_000  # more add nothing beside the artefacts of the arrays
_MAX_TIMES = 100  # longer courses are averaged down to this many points
_MIN_STEPS_PER_CYCLE = 2.4
_MIN_EVIDENCE = 20.0
_ARTEFACTS = 1.5  # the dispersion from which the arrays are taken to have some
_SHORT_COURSE = 15  # times, under which skewed noise passes for a cycle more easily
_MIN_WAVE_EVIDENCE = 4.0
_SPIKE = 1.5  # in a gene's standard deviations
_N_GROUPS = 200
_N_RESAMPLES = 200
_WIDENING = 1.3  # for holding the background fixed; set so that simulations are covered


class Period(NamedTuple):
    """A period and its 95% interval, or None for both, with a sentence that says why."""

    value: float | None
    interval: tuple[float, float] | None
    note: str
    searched: bool = True


def find_period(logs: Floats, times: Floats, rng: np.random.Generator | None = None) -> Period:
    """Find the period that the genes of ``logs`` (genes x samples) share, if there is one.

    ``rng`` is for the interval alone, which is NaN without it.
    """
    logs = thin_out(logs, _MOST_GENES)
    n_times = len(np.unique(times[~np.isnan(logs).all(axis=0)] if len(logs) else times))
    if n_times < _MIN_TIMES or len(logs) < _MIN_GENES:
        return Period(None, None, _too_little(len(logs), n_times), searched=False)
    deviations = logs - observed_mean(logs, axis=1)
    # A whole array's shift is seldom the genes' doing, and it would hide a cycle in a few.
    # The median leaves flat genes flat, where the mean would give them all one false shape.
    shifts = pd.DataFrame(deviations).median().to_numpy()
    times, mean, profiles = _by_time(times, observed_mean(deviations, 0)[0], deviations - shifts)

    span = float(times[-1] - times[0])
    clock = (times - times[0]) / span
    counts = np.arange(0.8, (len(times) - 1) / _MIN_STEPS_PER_CYCLE + 0.1, 0.02)
    found = _from_covariance(profiles, clock, counts, rng) or _from_mean(mean, clock, counts)
    if not found:
        cause = "No cycle stands out from noise, drift and passing responses."
        return Period(None, None, f"{cause} Give the period if you know it.")
    n_cycles, error = map(float, found)
    period = span / n_cycles
    interval = max(period * (1 - error), 0), period * (1 + error)
    return Period(period, interval, f"The course spans {n_cycles:.1f} cycles.")


def _from_covariance(
    profiles: Floats, clock: Floats, counts: Floats, rng: np.random.Generator | None
) -> tuple[float, float] | None:
    """Return the number of cycles and its relative error, from genes of any phases."""
    background, contrasts = aperiodic_shapes(clock), helmert(len(clock)).T
    genes = GeneMixture(profiles @ contrasts, background, drifts(clock))
    # Fitted alone, the background soaks up most of a slow cycle, so each band gets its own search.
    bands = np.split(counts, np.searchsorted(counts, [2.6, 5]))
    harmonics = [Harmonics(clock, band) for band in bands if band.size]
    view, largest = _weightings(_tame_spikes(profiles) @ contrasts)
    cycle = best_cycle(view, background, harmonics, genes)
    if cycle.evidence < OVERWHELMING and cycle.dispersion > _ARTEFACTS:
        other = best_cycle(largest, background, harmonics, genes)
        cycle, view = max((cycle, view), (other, largest), key=lambda found: found[0].evidence)
    least = _MIN_EVIDENCE * max(_SHORT_COURSE / len(clock), 1)
    if cycle.evidence < least or not MIN_CYCLES <= cycle.n_cycles < counts[-1]:
        return None
    # A sharp waveform has overtones, and the background can hide more of a slow cycle than of them.
    bands = [counts[abs(counts * overtone / cycle.n_cycles - 1) < 0.04] for overtone in (2, 3)]
    if harmonics := [Harmonics(clock, band) for band in bands if band.max(initial=0) > MIN_CYCLES]:
        slower = best_cycle(view, np.hstack([background, cycle.pair]), harmonics, genes)
        # Few candidates need less evidence, and the overtone itself raises the misfit.
        if slower.evidence >= 0.75 * _MIN_EVIDENCE / slower.dispersion**0.25:
            cycle = slower

    near = Harmonics(clock, cycle.n_cycles + np.linspace(-0.3, 0.3, 121))
    filters = near.filters(cycle.whitener)
    n_cycles = float(near.counts[strongest(covariance_of(view), filters)])
    if rng is None:
        return n_cycles, np.nan
    resampled = near.counts[[strongest(c, filters) for c in _resampled_covariances(view, rng)]]
    reach = np.quantile(abs(resampled - n_cycles), 0.95) + np.diff(near.counts).max() / 2
    return n_cycles, reach / n_cycles * _WIDENING * np.sqrt(cycle.dispersion)


def _from_mean(mean: Floats, clock: Floats, counts: Floats) -> tuple[float, float] | None:
    """Return the same from the mean of all genes, for genes of one phase."""
    if not turns_twice(mean):
        return None
    evidence, near, posterior = wave_evidence(mean, clock, counts)
    n_cycles = float(near @ posterior)
    if evidence - toll(n_cycles) < _MIN_WAVE_EVIDENCE or not MIN_CYCLES <= n_cycles < counts[-1]:
        return None
    spread = np.sqrt((near - n_cycles) ** 2 @ posterior)
    return n_cycles, (2 * spread + near[1] - near[0]) / n_cycles


def _too_little(n_genes: int, n_times: int) -> str:
    if n_times < _MIN_TIMES:
        cause = f"The course is too short to find a period: {n_times} times, under {_MIN_TIMES}."
    else:
        cause = f"Too few genes vary to find a period: {n_genes}, under {_MIN_GENES}."
    return f"{cause} Give the period if you know it."


def _by_time(times: Floats, mean: Floats, deviations: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the distinct times, and the average at each of the ``mean`` and of each gene."""
    seen = ~np.isnan(deviations).all(axis=0)
    distinct, slot = np.unique(times[seen], return_inverse=True)
    slot = slot * _MAX_TIMES // max(len(distinct), _MAX_TIMES)
    means = pd.DataFrame(np.vstack([times, mean, deviations]).T[seen]).groupby(slot).mean()
    times, mean, genes = means[0].to_numpy(), means[1].to_numpy(), means.to_numpy().T[2:]
    # Gaps count as zero, so dividing restores the covariances between different times.
    return times, mean, np.nan_to_num(genes) / (~np.isnan(genes)).mean(axis=0)


def _tame_spikes(profiles: Floats) -> Floats:
    """Pull in the extreme values of noisy genes, and leave the shapes of smooth ones alone."""
    deviations = profiles - profiles.mean(axis=1, keepdims=True)
    variance = deviations.var(axis=1, keepdims=True) + 1e-24
    roughness = np.diff(deviations).var(axis=1, keepdims=True) / 2 / variance  # 1 for noise
    limit = _SPIKE * np.sqrt(variance) / roughness.clip(1e-6, 1)
    return limit * np.tanh(deviations / limit)


def _weightings(profiles: Floats) -> tuple[Floats, Floats]:
    """Return the profiles with a bounded size, weighted alike and in favour of the largest.

    The first finds a faint cycle among noisy genes. The second finds a cycle in few genes when
    the arrays have artefacts, which fall on all genes. Size favours no period over another.
    """
    size = (profiles**2).mean(axis=1, keepdims=True)
    typical, large = np.quantile(size, [0.5, 0.9]) + 1e-12
    return profiles / np.sqrt(size + typical), profiles * size / (size + large) ** 1.5


def _resampled_covariances(profiles: Floats, rng: np.random.Generator) -> Floats:
    """Bootstrap over random groups of genes, which costs the same however many genes there are."""
    groups = np.array_split(rng.permutation(profiles), min(_N_GROUPS, len(profiles)))
    scatters = np.array([group.T @ group for group in groups]) / len(profiles)
    draws = rng.multinomial(len(groups), np.full(len(groups), 1 / len(groups)), _N_RESAMPLES)
    return covariance_of(profiles) + np.tensordot(draws - 1.0, scatters, 1)
