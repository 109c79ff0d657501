"""What a course looks like with no cycle: profiles that rise and fall at most once.

Any mixture of them covers noise, random walks, decays and pulses, and it cannot make two times
alike while the times between them differ. Profiles and shapes are held as contrasts between times,
which takes out each gene's level. A covariance is held as its whitener, the inverse of its Cholesky
factor.
"""

import numpy as np
from scipy.linalg import helmert
from scipy.special import expit

from infotide._validation import FloatArray
from infotide.temporal._course import Floats

_N_UPDATES = 40


def aperiodic_shapes(clock: Floats) -> Floats:
    """Return spikes, steps, a ramp, pulses and decays as columns, for times from 0 to 1."""
    n_times = len(clock)
    even = np.linspace(0, 1, n_times)
    shapes: list[FloatArray] = [np.eye(n_times), np.tri(n_times), clock[:, None]]
    shapes.append((-1.0) ** np.arange(n_times)[:, None])  # arrays done in two alternating batches
    for axis in [even] if np.allclose(clock, even) else [even, clock]:
        for width in np.geomspace(0.7 / n_times, 0.3, 8):
            offsets = (axis[:, None] - np.linspace(0, 1, int(2 / width) + 1)) / width
            shapes += [np.exp(-(offsets**2) / 2), expit(2 * offsets)]
        shapes.append(np.exp(-axis[:, None] / np.geomspace(0.5 / n_times, 1, 10)))
    stacked = np.hstack(shapes)
    return helmert(n_times) @ stacked[:, np.ptp(stacked, axis=0) > 0.1]


def drifts(clock: Floats) -> list[Floats]:
    """Return the whiteners of drifts over noise, from a short memory to a random walk."""
    contrasts, steps = helmert(len(clock)), clock * (len(clock) - 1)
    elapsed, sizes = steps[:, None] - steps, np.sqrt(np.diff(steps, prepend=-1))
    return [
        whitener_of(contrasts @ np.hstack([np.tril(size * kept), np.eye(len(clock))]))
        for kept in (memory ** abs(elapsed) * sizes for memory in (0.4, 0.7, 0.9, 1.0))
        for size in (0.3, 1.0, 3.0, 15.0)
    ]


def fit_loadings(covariance: Floats, shapes: Floats) -> Floats:
    """Scale each shape by the spread of its amplitude over genes, by maximum likelihood."""
    variances = np.trace(covariance) / shapes.shape[1] / (shapes**2).sum(axis=0)
    for _ in range(_N_UPDATES):
        solved = np.linalg.inv((shapes * variances) @ shapes.T) @ shapes
        # The two halves of the likelihood's gradient, which are equal at the optimum.
        variances *= np.einsum("ij,ij->j", solved, covariance @ solved)
        variances /= np.einsum("ij,ij->j", solved, shapes)
    return shapes * np.sqrt(variances)


def whitener_of(loadings: Floats) -> Floats:
    """Return the whitener of a sum of the columns with independent, standard amplitudes."""
    return np.linalg.inv(np.linalg.cholesky(loadings @ loadings.T))


def deviance(covariance: Floats, whitener: Floats) -> float:
    """Return minus twice the mean Gaussian log likelihood of genes with this ``covariance``."""
    return np.trace(whitener @ covariance @ whitener.T) - 2 * np.log(whitener.diagonal()).sum()
