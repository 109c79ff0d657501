"""Variances that genes share with others of like level."""

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from infotide.temporal._course import Floats

_QUIETEST = 0.6
_MIN_GENES = 20
_GENES_PER_BAND = 500
_MAX_BANDS = 20
_MAX_PRIOR_DOF = 200.0


def moderate_variances(
    residual: Floats, dof: NDArray[np.intp], level: Floats
) -> tuple[Floats, Floats]:
    """Return each gene's variance, shrunk towards genes of like level, and its degrees of freedom.

    The prior is a scaled inverse chi-square matched to the mean and spread of the log variances
    (Smyth 2004). Each band of level has its own, since low counts are noisier. No gene is taken to
    be quieter than most of its band, or tiny wiggles would outrank real changes.
    """
    total_dof = np.maximum(dof, 1.0)
    variance = residual / total_dof
    usable = np.flatnonzero(dof)
    usable = usable[np.argsort(level[usable], kind="stable")]
    if len(usable) >= _MIN_GENES:
        n_bands = np.clip(len(usable) // _GENES_PER_BAND, 1, _MAX_BANDS)
        for band in np.array_split(usable, n_bands):
            prior_variance, prior_dof = _fit_prior(residual[band], dof[band])
            total_dof[band] += prior_dof
            shrunk = (residual[band] + prior_dof * prior_variance) / total_dof[band]
            variance[band] = np.maximum(shrunk, np.quantile(shrunk, _QUIETEST))
    return variance + 1e-24, total_dof


def _fit_prior(residual: Floats, dof: NDArray[np.intp]) -> tuple[float, float]:
    # Few counts can fit exactly, which would pass for a huge spread of variances.
    residual = np.maximum(residual, 1e-3 * np.median(residual) + 1e-24)
    logs = np.log(residual / 2) - special.digamma(dof / 2)
    distinct, counts = np.unique(dof, return_counts=True)
    spread = logs.var(ddof=1) - np.average(special.polygamma(1, distinct / 2), weights=counts)
    half = _MAX_PRIOR_DOF / 2
    if spread > special.polygamma(1, half):
        half = optimize.brentq(lambda x: special.polygamma(1, x) - spread, 1e-3, half)
    return np.exp(logs.mean() + special.digamma(half)) / half, 2 * half
