"""A cycle in the mean of all genes, as when the periodic ones share one phase.

The covariance between times then holds a single waveform, which a harmonic fits badly unless it is
a sine, or nothing at all once the mean is taken out. So the mean is judged as one series, by the
Bayes factor of a damped wave with overtones against a random walk. Either may lie on a decay.
"""

from itertools import product

import numpy as np
from scipy.linalg import helmert
from scipy.optimize import isotonic_regression
from scipy.special import logsumexp, softmax

from infotide.temporal._background import whitener_of
from infotide.temporal._course import Floats
from infotide.temporal._cycle import DAMPINGS, Harmonics, strongest

_LIFETIMES = np.array([0.05, 0.15, 0.5])  # of the decays, in courses
_OVERTONES = np.array([[1, 0, 0, 0, 0], [1, 0.5, 0.3, 0.2, 0.15]])  # a sine, and a sharper wave
_POWERS = np.geomspace(0.01, 1000, 11)  # of the signal, over that of the noise
_LEAST_LEFT = 0.03
_NEARBY = np.linspace(-0.4, 0.4, 41)  # in cycles


def turns_twice(series: Floats) -> bool:
    """Tell whether one rise and one fall, in either order, leave a fair share of the variance.

    A mean can be so precise that a wave beats a random walk just by tracing a single pulse.
    """
    left = min(
        sum(
            ((part - isotonic_regression(part, increasing=rises).x) ** 2).sum()
            for part, rises in [(series[:turn], first), (series[turn:], not first)]
        )
        for turn, first in product(range(1, len(series)), (True, False))
    )
    return left > _LEAST_LEFT * len(series) * series.var()


def wave_evidence(series: Floats, clock: Floats, counts: Floats) -> tuple[float, Floats, Floats]:
    """Return twice the log Bayes factor, the likeliest counts of cycles, and their posterior."""
    contrasts = helmert(len(clock))
    series = contrasts @ series
    series /= np.linalg.norm(series) + 1e-300
    decays = contrasts @ np.exp(-clock[:, None] / _LIFETIMES)
    # Near the strongest sinusoid, since any wave is also an overtone of a slower one.
    harmonics = Harmonics(clock, counts)
    filters = harmonics.filters(whitener_of(np.hstack([30 * decays, np.eye(len(series))])))
    near = harmonics.counts[strongest(1e6 * np.outer(series, series), filters)] + _NEARBY

    orders = np.arange(1, _OVERTONES.shape[1] + 1)
    rates = 2j * np.pi * near[:, None, None] * orders - DAMPINGS[:, None]
    waves = np.exp(rates[:, :, None] * clock[:, None])[:, :, None] * _OVERTONES[:, None]
    periodic = _log_densities(series, contrasts @ waves.view(float), decays)
    by_count = logsumexp(periodic, axis=(1, 2, 3), b=1 / periodic[0].size)
    with_cycle = logsumexp(by_count, b=(near[1] - near[0]) / np.ptp(counts))

    walk = contrasts @ np.tri(len(clock)) * np.sqrt(np.diff(clock, prepend=0))
    aperiodic = _log_densities(series, np.array([walk, 0 * walk]), decays)
    without = logsumexp(aperiodic, axis=1, b=1 / len(_POWERS)).max(initial=0)
    return 2 * (with_cycle - without), near, softmax(by_count)


def _log_densities(series: Floats, shapes: Floats, decays: Floats) -> Floats:
    """Return the log density of a unit ``series`` at each power, over its density under noise.

    The signal is a sum of the ``shapes`` (..., contrasts, n_shapes) and the ``decays``, with
    Gaussian amplitudes. Only the direction of the series counts, as in `GeneMixture`.
    """
    decays = np.broadcast_to(decays, (*shapes.shape[:-1], decays.shape[1]))
    loadings = np.concatenate([shapes, decays], axis=-1)
    strengths, axes = np.linalg.eigh(loadings.mT @ loadings)
    along = np.einsum("...i,...ij->...j", series @ loadings, axes)[..., None] ** 2
    variances = 1 + strengths[..., None] * _POWERS
    left = 1 - (along * _POWERS / variances).sum(axis=-2)
    return -(np.log(variances).sum(axis=-2) + len(series) * np.log(left)) / 2
