"""One small linear model fitted to every gene, and the tests of its terms."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from infotide.temporal._course import Floats, map_genes, observed_mean, varies
from infotide.temporal._variances import moderate_variances

_BETTER, _CLEARLY_BETTER = 3.8, 6.6  # chi-square on one degree of freedom, at 5% and 1%
_DAMPING = 2.0  # e-foldings over the course
_N_DECOYS = 12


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


class _Genes(NamedTuple):
    """What each gene shows before variances are shared."""

    level: Floats
    changes: NDArray[np.bool_]
    response: NDArray[np.intp]  # the one that fits best
    best: _Fit
    slowest: _Fit  # with the slowest response
    rival: _Fit  # with a damped cycle or, if the cycle does not repeat, with it alone
    spike: Floats  # the sum of squares that one sample can explain
    decoys: Floats  # (n_genes, n_decoys), and that each decoy can, of the residuals


def fit_genes(
    logs: Floats, times: Floats, cycle: Floats, repeats: bool, n_jobs: int | None
) -> GeneFits:
    """Fit each gene with the response that suits it, and test each term given the other.

    ``cycle`` has the harmonic's two columns, or none. ``repeats`` is false if the course is too
    short for the harmonic to come round again, so that a pulse would look just like it.
    """
    elapsed = times - times.min()
    peaks, responses = _responses(elapsed, with_pulses=repeats)
    # Cells fall out of step, and a cycle that dies away would pass for a response.
    envelope = np.exp(-_DAMPING * elapsed / elapsed.max())[:, None]
    rival = [responses[0, :, None], cycle * envelope / envelope.mean()] if repeats else [cycle]
    decoys = _decoys(responses[2], times)
    blocks = map_genes(
        lambda block: _fit_block(block, responses, cycle, rival, decoys), logs, n_jobs
    )
    genes: _Genes = _concatenate(list(blocks))
    fit, response = genes.best, genes.response

    tested = genes.changes & (fit.dof > 0)
    # The choice of response flatters the residual about as much as one more parameter would.
    free = np.maximum(fit.dof - 1, 1) * tested
    variance, dof = moderate_variances(fit.residual, free, genes.level)
    shares = genes.decoys[tested] / (variance * dof)[tested, None]
    # Residuals keep only some of a gene's dimensions, so a spike in them is smaller by that share.
    scale = dof[tested] * len(times) / fit.dof[tested]
    by_chance = np.sort(scale[:, None] * shares / np.maximum(1 - shares, 1e-12), axis=None)

    p_values = np.full((2, len(logs)), np.nan)
    if cycle.size and repeats:
        dies = fit.residual - genes.rival.residual > _BETTER * variance
        fit = _choose([fit, genes.rival], dies.astype(np.intp))
        response = np.where(dies, 0, response)
    if cycle.size:
        # A quick response can stand in for a cycle's first peak, so it must clearly fit better.
        quick = genes.slowest.residual - fit.residual > _CLEARLY_BETTER * variance
        cyclic = np.where(quick, fit.explained[:, 1], genes.slowest.explained[:, 1])
        if not repeats:
            # The terms then mimic each other, and each would hide the other. The better fit wins.
            wins = fit.explained[:, 1] >= fit.explained[:, 0]
            cyclic = np.where(wins, genes.rival.explained[:, 0], cyclic)
        p_values[1] = special.fdtrc(2, dof, cyclic / 2 / variance)
    ratios = fit.explained[:, 0] / variance
    # A gene that one sample explains as well is itself a spike, and counts among the decoys.
    is_spike = genes.spike >= 0.9 * fit.explained[:, 0]
    n_as_good = len(by_chance) - np.searchsorted(by_chance, ratios) + is_spike
    by_spikes, by_noise = n_as_good / max(len(by_chance), 1), special.fdtrc(1, dof, ratios)
    p_values[0] = np.minimum(np.maximum(by_noise, by_spikes) * len(responses), 1)
    response_time = np.where(tested, times.min() + peaks[response], np.nan)
    return GeneFits(p_values, fit.explained.T, fit.coefficients, response_time)


def _fit_block(
    logs: Floats, responses: Floats, cycle: Floats, rival: list[Floats], decoys: Floats
) -> _Genes:
    level, changes, observed = observed_mean(logs, axis=1), varies(logs), ~np.isnan(logs)
    values = np.where(observed & changes[:, None], logs - level, 0)
    # Genes with the same gaps share a Gram matrix.
    packed = np.packbits(observed, axis=1)
    _, first, which = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], True, True)

    def fit(*terms: Floats) -> _Fit:
        return _fit_terms(values, observed[first], which, [term for term in terms if term.size])

    fits = [fit(response[:, None], cycle) for response in responses]
    response = np.nan_to_num([each.residual for each in fits], nan=np.inf).argmin(axis=0)
    best = _choose(fits, response)
    height, waves, offset = np.split(best.coefficients, [1, -1], axis=1)
    residuals = (values - height * responses[response] - waves @ cycle.T - offset) * observed
    spike = (values**2).max(axis=1) * len(cycle) / (len(cycle) - 1)
    other = fit(*rival) if cycle.size else best
    return _Genes(
        level[:, 0], changes, response, best, fits[0], other, spike, (residuals @ decoys) ** 2
    )


def _concatenate(blocks: Any) -> Any:
    """Join the blocks' arrays, within named tuples of any depth."""
    if isinstance(blocks[0], tuple):
        return type(blocks[0])(*map(_concatenate, zip(*blocks, strict=True)))
    return np.concatenate(blocks)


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


def _decoys(response: Floats, times: Floats) -> Floats:
    """Return shuffled copies of a quick response, as columns of length one.

    Such a response rests on few samples, so heavy-tailed noise meets it more often than F allows.
    """
    order, rng = np.argsort(times, kind="stable"), np.random.default_rng(0)
    decoys = rng.permuted(np.tile(response[order] - response.mean(), (_N_DECOYS, 1)), axis=1)
    return decoys.T[np.argsort(order)] / np.linalg.norm(decoys[0])


def _fit_terms(
    values: Floats, masks: NDArray[np.bool_], which: NDArray[np.intp], terms: list[Floats]
) -> _Fit:
    """Fit a level and the ``terms`` (each samples x columns) to each row.

    A row is observed where ``masks[which]`` is true, and holds 0 elsewhere.
    """
    design = np.column_stack([*terms, np.ones(values.shape[1])])
    n_columns = design.shape[1]
    grams = np.tensordot(masks, design[:, :, None] * design[:, None, :], 1)
    regular = np.linalg.eigvalsh(grams)[:, 0] > 1e-9
    grams[~regular] = np.eye(n_columns)
    inverses = np.linalg.inv(grams)

    dof = (np.maximum(masks.sum(axis=1) - n_columns, 0) * regular)[which]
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
