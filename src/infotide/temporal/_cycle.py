"""The damped harmonic that explains most of what the background leaves, and its evidence."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert

from infotide.temporal._background import deviance, fit_loadings, whitener_of
from infotide.temporal._course import Floats
from infotide.temporal._mixture import GeneMixture

OVERWHELMING = 200.0  # evidence past which a second look changes nothing

DAMPINGS = np.array([0.0, 0.5, 1.0, 1.5, 2.25, 3.0])  # e-foldings over the whole course
_MIN_CYCLES_IN_GENES = 1.45  # under this, one gene's pulse passes for a damped cycle


class Cycle(NamedTuple):
    """A harmonic that was fitted beside the background."""

    n_cycles: float
    evidence: float
    pair: Floats  # the harmonic as two columns, the stronger phase last
    whitener: Floats  # of the background beside it
    dispersion: float  # the misfit, over what sampling genes would leave


class Harmonics:
    """A cosine and a sine for each count of cycles and each damping, read against a background."""

    def __init__(self, clock: Floats, counts: Floats) -> None:
        waves = np.exp((2j * np.pi * counts[:, None] - DAMPINGS).reshape(-1, 1) * clock)
        contrasts = helmert(len(clock)).T
        self.cosines, self.sines = waves.real @ contrasts, waves.imag @ contrasts
        self.counts = np.repeat(counts, len(DAMPINGS))

    def filters(self, whitener: Floats) -> tuple[Floats, Floats]:
        """Return two filters that read each harmonic off a profile, orthonormal on background."""
        first, second = self.cosines @ whitener.T, self.sines @ whitener.T
        first /= np.linalg.norm(first, axis=1, keepdims=True) + 1e-12
        second -= first * np.vecdot(first, second)[:, None]
        second /= np.linalg.norm(second, axis=1, keepdims=True) + 1e-12
        return first @ whitener, second @ whitener

    def pair(self, which: int, covariance: Floats, whitener: Floats) -> Floats:
        """Return a harmonic at the two phases whose amplitudes are uncorrelated over genes."""
        harmonic = np.column_stack([self.cosines[which], self.sines[which]])
        basis = np.linalg.qr(whitener @ harmonic)[0]
        filters = basis.T @ whitener
        turn = np.linalg.eigh(filters @ covariance @ filters.T)[1]
        return np.linalg.solve(whitener, basis @ turn)


def strongest(covariance: Floats, filters: tuple[Floats, Floats]) -> int:
    """Return the harmonic that removes most deviance, by the eigenvalues of its 2 x 2 power."""
    u, v = filters
    filtered = u @ covariance
    uu, uv, vv = np.vecdot(filtered, u), np.vecdot(filtered, v), np.vecdot(v @ covariance, v)
    middle, radius = (uu + vv) / 2, np.hypot((uu - vv) / 2, uv)
    power = np.maximum([middle + radius, middle - radius], 1)
    return int((power - 1 - np.log(power)).sum(axis=0).argmax())


def covariance_of(profiles: Floats) -> Floats:
    """Return the covariance between times, with a ridge for courses that have no noise."""
    covariance = profiles.T @ profiles / len(profiles)
    return covariance + (1e-3 * covariance.diagonal().mean() + 1e-12) * np.eye(len(covariance))


def toll(n_cycles: float | Floats) -> Floats:
    """Return the evidence that a fast cycle owes: they are many, so chance finds better ones."""
    return 20 * np.log(np.maximum(n_cycles / 3, 1))


def best_cycle(
    profiles: Floats, background: Floats, bands: list[Harmonics], genes: GeneMixture
) -> Cycle:
    """Fit the best harmonic of each band, and return the one with most evidence.

    The evidence is that of the covariance between times and, short of overwhelming, that of single
    genes as well.
    """
    covariance = covariance_of(profiles)
    alone = whitener_of(fit_loadings(covariance, background))
    cycles = [_fit_cycle(profiles, covariance, background, alone, band) for band in bands]
    n_cycles, evidence, pairs, whiteners, dispersion = map(np.array, zip(*cycles, strict=True))
    evidence -= toll(n_cycles)
    if evidence.max() < OVERWHELMING:
        # Single genes share the arrays' artefacts, so they count for little beside a large misfit.
        by_genes = genes.evidence(alone, pairs, whiteners) / dispersion**2
        evidence += by_genes * (n_cycles >= _MIN_CYCLES_IN_GENES)
    return cycles[evidence.argmax()]._replace(evidence=evidence.max())


def _fit_cycle(
    profiles: Floats, covariance: Floats, background: Floats, alone: Floats, band: Harmonics
) -> Cycle:
    """Choose a harmonic and refit the background beside it, by turns."""
    whitener, best = alone, -1
    for _ in range(3):
        previous, best = best, strongest(covariance, band.filters(whitener))
        if best == previous:
            break
        pair = band.pair(best, covariance, whitener)
        loadings = fit_loadings(covariance, np.hstack([background, pair]))
        whitener = whitener_of(loadings[:, :-2])
    # Like an F ratio: the gain over the misfit left in each cell, whether that comes from
    # sampling genes or from artefacts of the arrays, which more genes would not shrink.
    joint = whitener_of(loadings)
    n = len(joint)
    misfit = ((joint @ covariance @ joint.T - np.eye(n)) ** 2).sum() / (n * (n - 3))
    sizes = ((profiles @ joint.T) ** 2).sum(axis=1)
    sampling = (sizes**2).mean() / (n * (n + 2) * len(profiles)) + 1e-12
    dispersion = max(misfit / sampling, 1)
    gain = deviance(covariance, alone) - deviance(covariance, joint)
    return Cycle(band.counts[best], gain / (dispersion * sampling), pair, whitener, dispersion)
