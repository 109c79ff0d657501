"""One small linear model fitted to every gene, with variances shared between genes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from infotide.temporal._course import Floats, observed_mean, varies

_BETTER, _CLEARLY_BETTER = 3.8, 6.6  # chi-square on one degree of freedom, at 5% and 1%
_DAMPING = 2.0  # e-foldings over the course
_N_DECOYS = 12
_QUIETEST = 0.6
_MIN_GENES = 20
_GENES_PER_BAND = 500
_MAX_BANDS = 20
_MAX_PRIOR_DOF = 200.0


class GeneFits(NamedTuple):
    """The response and the cycle of each gene. What could not be fitted is NaN."""

    p_values: Floats  # (2, n_genes): the response, then the cycle
    explained: Floats  # (n_terms, n_genes)
    coefficients: Floats  # (n_genes, n_columns): the response, any cosine and sine, the level
    response_time: Floats  # (n_genes,), when the response is at its height


class _Fit(NamedTuple):
    coefficients: Floats  # (n_genes, n_columns), the level last
    explained: Floats  # (n_genes, n_terms), each term's sum of squares given the others
    residual: Floats  # (n_genes,), a sum of squares
    dof: NDArray[np.intp]  # 0, and the rest NaN, where the values cannot settle the model


def fit_genes(logs: Floats, times: Floats, cycle: Floats, repeats: bool) -> GeneFits:
    """Fit each gene with the response that suits it, and test each term given the other.

    ``cycle`` has the harmonic's two columns, or none. ``repeats`` is false if the course is too
    short for the harmonic to come round again, so that a pulse would look just like it.
    """
    level, changes = observed_mean(logs, axis=1), varies(logs)
    observed = ~np.isnan(logs)
    values = np.where(observed & changes[:, None], logs - level, 0)
    elapsed = times - times.min()
    peaks, responses = _responses(elapsed, with_pulses=repeats)
    others = [cycle] if cycle.size else []
    fits = [_fit_terms(values, observed, [response[:, None], *others]) for response in responses]
    best = np.nan_to_num([fit.residual for fit in fits], nan=np.inf).argmin(axis=0)
    fit = _choose(fits, best)
    tested = changes & (fit.dof > 0)
    # The choice of response flatters the residual about as much as one more parameter would.
    free = np.maximum(fit.dof - 1, 1) * tested
    variance, dof = _moderate_variances(fit.residual, free, level[:, 0])

    fitted = fit.coefficients[:, :1] * responses[best] + fit.coefficients[:, -1:]
    residuals = (values - fitted - fit.coefficients[:, 1:-1] @ cycle.T) * observed
    # Residuals keep only some of a gene's dimensions, so a spike in them is smaller by that share.
    scale = dof[tested] * len(times) / fit.dof[tested]
    scaled = residuals[tested] / np.sqrt(variance * dof)[tested, None]
    decoys = np.sort(scale[:, None] * _decoy_ratios(scaled, responses[2], times), axis=None)

    p_values = np.full((2, len(logs)), np.nan)
    if cycle.size and repeats:
        # Cells fall out of step, and a cycle that dies away would pass for a response.
        envelope = np.exp(-_DAMPING * elapsed / elapsed.max())[:, None]
        damped = _fit_terms(
            values, observed, [responses[0, :, None], cycle * envelope / envelope.mean()]
        )
        dies = fit.residual - damped.residual > _BETTER * variance
        fit, best = _choose([fit, damped], dies.astype(np.intp)), np.where(dies, 0, best)
    if cycle.size:
        # A quick response can stand in for a cycle's first peak, so it must clearly fit better.
        quick = fits[0].residual - fit.residual > _CLEARLY_BETTER * variance
        cyclic = np.where(quick, fit.explained[:, 1], fits[0].explained[:, 1])
        if not repeats:
            # The terms then mimic each other, and each would hide the other. The better fit wins.
            alone = _fit_terms(values, observed, [cycle]).explained[:, 0]
            cyclic = np.where(fit.explained[:, 1] >= fit.explained[:, 0], alone, cyclic)
        p_values[1] = special.fdtrc(2, dof, cyclic / 2 / variance)
    ratios = fit.explained[:, 0] / variance
    # A gene that one sample explains as well is itself a spike, and counts among the decoys.
    spike = (values**2).max(axis=1) * len(times) / (len(times) - 1) >= 0.9 * fit.explained[:, 0]
    by_spikes = (len(decoys) - np.searchsorted(decoys, ratios) + spike) / max(len(decoys), 1)
    by_noise = special.fdtrc(1, dof, ratios)
    p_values[0] = np.minimum(np.maximum(by_noise, by_spikes) * len(responses), 1)
    response_time = np.where(tested, times.min() + peaks[best], np.nan)
    return GeneFits(p_values, fit.explained.T, fit.coefficients, response_time)


def _choose(fits: list[_Fit], which: NDArray[np.intp]) -> _Fit:
    genes = np.arange(len(which))
    return _Fit(*(np.array(field)[which, genes] for field in zip(*fits, strict=True)))


def _responses(elapsed: Floats, with_pulses: bool) -> tuple[Floats, Floats]:
    """Return when each response peaks, and its shape: three decays, slowest first, then pulses."""
    step, span = np.unique(elapsed)[[1, -1]]
    lifetimes = np.geomspace(max(span / 2, step), step, 3)
    peaks = np.geomspace(step, max(span / 3, step), 3 * with_pulses)
    phases = elapsed / peaks[:, None]
    shapes = np.vstack([np.exp(-elapsed / lifetimes[:, None]), (phases * np.exp(1 - phases)) ** 3])
    return np.append(np.zeros(3), peaks), shapes


def _decoy_ratios(residuals: Floats, response: Floats, times: Floats) -> Floats:
    """Return what shuffled copies of a quick response explain, over what is left of a sum of 1.

    Such a response rests on few samples, so heavy-tailed noise meets it more often than F allows.
    """
    order, rng = np.argsort(times, kind="stable"), np.random.default_rng(0)
    decoys = rng.permuted(np.tile(response[order] - response.mean(), (_N_DECOYS, 1)), axis=1)
    shares = (residuals[:, order] @ decoys.T) ** 2 / np.vecdot(decoys, decoys)
    return shares / np.maximum(1 - shares, 1e-12)


def _fit_terms(values: Floats, observed: NDArray[np.bool_], terms: list[Floats]) -> _Fit:
    """Fit a level and the ``terms`` (each samples x columns) to each row; gaps must hold 0."""
    design = np.column_stack([*terms, np.ones(values.shape[1])])
    n_columns = design.shape[1]
    # Complete genes share the first Gram matrix; each gene with gaps has its own.
    gapped = ~observed.all(axis=1)
    masks = np.vstack([np.ones(len(design)), observed[gapped]])
    which = np.cumsum(gapped) * gapped
    grams = np.tensordot(masks, design[:, :, None] * design[:, None, :], 1)
    regular = np.linalg.eigvalsh(grams)[:, 0] > 1e-9
    grams[~regular] = np.eye(n_columns)
    inverses = np.linalg.inv(grams)

    dof = (np.maximum(masks.sum(axis=1).astype(np.intp) - n_columns, 0) * regular)[which]
    moments = values @ design
    coefficients = np.einsum("gij,gj->gi", inverses[which], moments)
    coefficients[dof == 0] = np.nan
    residual = np.maximum(np.vecdot(values, values) - np.vecdot(coefficients, moments), 0)
    explained, start = [], 0
    for term in terms:
        part = slice(start, start := start + term.shape[1])
        precision, b = np.linalg.inv(inverses[:, part, part])[which], coefficients[:, part]
        explained.append(np.einsum("gi,gij,gj->g", b, precision, b))
    return _Fit(coefficients, np.column_stack(explained), residual, dof)


def _moderate_variances(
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
