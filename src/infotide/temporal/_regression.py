"""One small linear model fitted to every gene, with variances shared between genes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from infotide.temporal._course import Floats, observed_mean, varies

_N_LIFETIMES = 3
_CLEARLY_BETTER = 6.6  # chi-square on one degree of freedom, at 1%
_MIN_GENES = 20
_GENES_PER_BAND = 500
_MAX_BANDS = 20
_MAX_PRIOR_DOF = 200.0


class GeneFits(NamedTuple):
    """The response and the cycle of each gene. What could not be fitted is NaN."""

    p_values: Floats  # (2, n_genes): the response, then the cycle
    explained: Floats
    coefficients: Floats
    lifetime: Floats


def fit_genes(logs: Floats, times: Floats, cycle: Floats, repeats: bool) -> GeneFits:
    """Fit each gene with the lifetime that suits it, and test each term given the other.

    ``cycle`` has the harmonic's two columns, or none. ``repeats`` tells whether the course is long
    enough for it to come round again.
    """
    level, changes = observed_mean(logs, axis=1), varies(logs)
    deviations = (logs - level) * changes[:, None]
    elapsed, slot = np.unique(times - times.min(), return_inverse=True)
    lifetimes = np.geomspace(elapsed[1], max(elapsed[-1] / 2, elapsed[1]), _N_LIFETIMES)
    responses = np.exp(-elapsed / lifetimes[:, None])
    others = [cycle] if cycle.size else []
    fits = [_fit_terms(deviations, [response[slot, None], *others]) for response in responses]

    sums = np.array([np.vecdot(fit.residuals, fit.residuals) for fit in fits])
    best, genes = np.nan_to_num(sums, nan=np.inf).argmin(axis=0), np.arange(len(logs))
    explained = np.array([fit.explained.T for fit in fits])[best, genes].T
    coefficients = np.array([fit.coefficients for fit in fits])[best, genes]
    dof = np.array([fit.dof for fit in fits])[best, genes]
    variance, total_dof = _moderate_variances(sums[best, genes], dof * changes, level[:, 0])

    p_values = np.full((2, len(logs)), np.nan)
    ratios = explained[0] / variance
    residuals = np.choose(best[:, None], [fit.residuals for fit in fits])
    tested = dof * changes > 0
    scaled = residuals[tested] / np.sqrt(variance * total_dof)[tested, None]
    # Residuals keep only dof of a gene's dimensions, so a spike in them is smaller by that share.
    spikes = _spike_ratios(scaled, total_dof[tested] * len(times) / dof[tested], responses[0], slot)
    by_spikes = (len(spikes) - np.searchsorted(spikes, ratios)) / max(len(spikes), 1)
    by_noise = special.fdtrc(1, total_dof, ratios)
    p_values[0] = np.minimum(np.maximum(by_noise * _N_LIFETIMES, by_spikes), 1)
    if cycle.size:
        # A fast response can stand in for a cycle's first peak, so it must clearly fit better.
        fast = (sums[-1] - sums[best, genes]) / variance > _CLEARLY_BETTER
        cyclic = np.where(fast, explained[1], fits[-1].explained[1])
        if not repeats:
            # The terms then mimic each other, and each would hide the other. The better fit wins.
            alone = _fit_terms(deviations, [cycle]).explained[0]
            cyclic = np.where(explained[1] >= explained[0], alone, cyclic)
        p_values[1] = special.fdtrc(2, total_dof, cyclic / 2 / variance)
    return GeneFits(p_values, explained, coefficients, np.where(tested, lifetimes[best], np.nan))


def _spike_ratios(residuals: Floats, scale: Floats, response: Floats, slot: NDArray) -> Floats:
    """Return sorted F ratios of the fastest response, fitted to residuals from later starts.

    That response rests on few samples, so heavy-tailed noise meets it more often than F allows.
    """
    starts = np.unique(np.linspace(1, len(response) - 1, 8).astype(int))
    decoys = np.column_stack([np.roll(response, start)[slot] for start in starts])
    decoys -= decoys.mean(axis=0)
    decoys /= np.linalg.norm(decoys, axis=0)
    shares = (residuals @ decoys) ** 2
    return np.sort(scale[:, None] * shares / np.maximum(1 - shares, 1e-12), axis=None)


class _TermFit(NamedTuple):
    """Least-squares fits. A gene whose values cannot settle the model has dof 0, and NaN."""

    coefficients: Floats  # (n_genes, n_columns), without the level
    explained: Floats  # (n_terms, n_genes), each term's sum of squares given the others
    residuals: Floats  # (n_genes, n_samples), 0 at gaps
    dof: NDArray[np.intp]


def _fit_terms(values: Floats, terms: list[Floats]) -> _TermFit:
    """Fit a level and the ``terms`` (each samples x columns) to each row's observed values."""
    design = np.column_stack([*terms, np.ones(values.shape[1])])
    n_columns = design.shape[1]
    observed = ~np.isnan(values)
    filled = np.where(observed, values, 0)
    # Complete genes share the first Gram matrix; each gene with gaps has its own.
    gapped = ~observed.all(axis=1)
    masks = np.vstack([np.ones(len(design)), observed[gapped]])
    which = np.cumsum(gapped) * gapped
    grams = np.tensordot(masks, design[:, :, None] * design[:, None, :], 1)
    regular = np.linalg.eigvalsh(grams)[:, 0] > 1e-9
    grams[~regular] = np.eye(n_columns)
    inverses = np.linalg.inv(grams)

    dof = np.maximum(observed.sum(axis=1) - n_columns, 0) * regular[which]
    coefficients = np.vecdot(inverses[which], (filled @ design)[:, None])
    coefficients[dof == 0] = np.nan
    residuals = (filled - coefficients @ design.T) * observed
    explained, start = [], 0
    for term in terms:
        part = slice(start, start := start + term.shape[1])
        precision, b = np.linalg.inv(inverses[:, part, part])[which], coefficients[:, part]
        explained.append(np.einsum("gi,gij,gj->g", b, precision, b))
    return _TermFit(coefficients[:, :-1], np.array(explained), residuals, dof)


def _moderate_variances(
    residual: Floats, dof: NDArray[np.intp], level: Floats
) -> tuple[Floats, Floats]:
    """Return each gene's variance, shrunk towards genes of like level, and its degrees of freedom.

    The prior is a scaled inverse chi-square matched to the mean and spread of the log variances
    (Smyth 2004). Each band of level has its own, since low counts are noisier. No gene is taken to
    be quieter than the median of its band, or tiny wiggles would outrank real changes.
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
            variance[band] = np.maximum(shrunk, np.median(shrunk))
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
