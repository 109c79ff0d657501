"""The period of a time course, from how its time points vary together across genes.

The background is any mixture of profiles that rise and fall at most once. That covers noise,
random walks, decays and pulses, and it cannot make two times alike while the times between them
differ. A cycle is the damped harmonic that explains most of what the background leaves.

Profiles and shapes are held as contrasts between times, which takes out each gene's level.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert
from scipy.special import expit

from infotide._validation import FloatArray
from infotide.temporal._course import Floats, observed_mean, varies
from infotide.temporal._mixture import gene_evidence

_MIN_TIMES = 8
_MIN_GENES = 20
_MAX_TIMES = 100  # longer courses are averaged down to this many points
MIN_CYCLES = 1.25
_MIN_CYCLES_IN_GENES = 1.6  # under this, one gene's pulse passes for a damped cycle
_MIN_STEPS_PER_CYCLE = 2.4
_MIN_EVIDENCE = 20.0
_OVERWHELMING = 200.0
_MIN_JOINT_EVIDENCE = 30.0  # of the covariance and of single genes together
_MOST_DISPERSION = 2.0  # past this, genes share shapes that the model lacks
_IN_STEP = 0.3  # the share of variance at which a shift of all genes may itself be the cycle
_DAMPINGS = np.array([0.0, 0.5, 1.0, 1.5, 2.25, 3.0])  # e-foldings over the whole course
_N_UPDATES = 40
_N_GROUPS = 200
_N_RESAMPLES = 200
_WIDENING = 1.3  # for holding the background fixed; set so that simulations are covered


class Period(NamedTuple):
    """A period and its 95% interval, or None for both, with a sentence that says why."""

    value: float | None
    interval: tuple[float, float] | None
    note: str
    searched: bool = True


class _Cycle(NamedTuple):
    n_cycles: float
    evidence: float
    shapes: Floats  # the harmonic, as two columns
    whitener: Floats  # of the background beside it
    dispersion: float  # the misfit, over what sampling genes would leave


def find_period(logs: Floats, times: Floats, rng: np.random.Generator | None = None) -> Period:
    """Find the period that the genes of ``logs`` (genes x samples) share, if there is one.

    ``rng`` is for the interval alone, which is left out without it.
    """
    logs = logs[varies(logs)]
    deviations = logs - observed_mean(logs, axis=1)
    # A whole array's shift is seldom the genes' doing, and it would hide a cycle in a few.
    shifts = observed_mean(deviations, axis=0)
    found = _search(*_profiles(deviations - shifts, times), rng)
    if found.searched and not found.value and np.var(shifts) > _IN_STEP * np.nanvar(deviations):
        # The shifts are a single series, so the evidence must be overwhelming.
        return _search(*_profiles(deviations, times), rng, least=_OVERWHELMING)
    return found


def _search(
    profiles: Floats, times: Floats, rng: np.random.Generator | None, least: float = -np.inf
) -> Period:
    n_genes, n_times = profiles.shape
    if n_times < _MIN_TIMES or n_genes < _MIN_GENES:
        return Period(None, None, _too_little(n_genes, n_times), searched=False)
    span = times[-1] - times[0]
    clock = (times - times[0]) / span
    background = _aperiodic_shapes(clock)
    counts = np.arange(0.8, (n_times - 1) / _MIN_STEPS_PER_CYCLE + 0.1, 0.02)
    view, other_view = _weightings(profiles @ helmert(n_times).T)
    cycle = _strongest(view, clock, background, counts)
    if cycle.evidence < _OVERWHELMING:  # past that, a second look changes nothing
        other = _strongest(other_view, clock, background, counts)
        if other.evidence > cycle.evidence:
            cycle, view = other, other_view
    if cycle.evidence < least or not _stands_out(cycle, view, background):
        cause = "No cycle stands out from noise, drift and passing responses."
        return Period(None, None, f"{cause} Give the period if you know it.")
    cycle = _fundamental(cycle, view, clock, background, counts[counts >= MIN_CYCLES])

    near = cycle.n_cycles + np.linspace(-0.3, 0.3, 121)
    filters = _filters(cycle.whitener, _harmonics(clock, near))

    def period_of(covariance: Floats) -> float:
        return float(span / near[_gains(covariance, filters).argmax() // len(_DAMPINGS)])

    period, interval = period_of(_covariance(view)), None
    if rng is not None:
        resampled = [period_of(covariance) for covariance in _resampled_covariances(view, rng)]
        step = period**2 / span * (near[1] - near[0])
        reach = np.quantile(abs(np.subtract(resampled, period)), 0.95) + step / 2
        reach = float(reach * _WIDENING * np.sqrt(cycle.dispersion))
        interval = max(period - reach, 0.0), period + reach
    return Period(period, interval, f"The course spans {span / period:.1f} cycles.")


def _too_little(n_genes: int, n_times: int) -> str:
    if n_times < _MIN_TIMES:
        cause = f"The course is too short to find a period: {n_times} times, under {_MIN_TIMES}."
    else:
        cause = f"Too few genes vary to find a period: {n_genes}, under {_MIN_GENES}."
    return f"{cause} Give the period if you know it."


def _profiles(deviations: Floats, times: Floats) -> tuple[Floats, Floats]:
    """Return each gene's mean at each distinct time, and those times."""
    distinct, slot = np.unique(times, return_inverse=True)
    if len(deviations) < _MIN_GENES:
        return np.empty((len(deviations), len(distinct))), distinct
    if len(distinct) > _MAX_TIMES:
        slot = slot * _MAX_TIMES // len(distinct)
    member = np.eye(slot.max() + 1)[slot]
    n_observed = ~np.isnan(deviations) @ member
    share = (n_observed > 0).mean(axis=0)
    seen = share > 0
    means = np.nan_to_num(deviations) @ member / np.maximum(n_observed, 1)
    # Gaps count as zero, so dividing restores the covariances between different times.
    return means[:, seen] / share[seen], (times @ member / member.sum(axis=0))[seen]


def _weightings(profiles: Floats) -> tuple[Floats, Floats]:
    """Return the profiles with a bounded size, weighted alike and in favour of the largest.

    The first finds a faint cycle among noisy genes. The second finds a cycle in few genes when
    the arrays have artefacts, which fall on all genes. Size favours no period over another.
    """
    size = (profiles**2).mean(axis=1, keepdims=True)
    typical, large = np.quantile(size, [0.5, 0.9]) + 1e-12
    return profiles / np.sqrt(size + typical), profiles * size / (size + large) ** 1.5


def _covariance(profiles: Floats) -> Floats:
    covariance = profiles.T @ profiles / len(profiles)
    # The ridge keeps the fit regular when there is no noise.
    return covariance + (1e-3 * covariance.diagonal().mean() + 1e-12) * np.eye(len(covariance))


def _resampled_covariances(profiles: Floats, rng: np.random.Generator) -> Floats:
    """Bootstrap over random groups of genes, which costs the same however many genes there are."""
    groups = np.array_split(rng.permutation(profiles), min(_N_GROUPS, len(profiles)))
    scatters = np.array([group.T @ group for group in groups]) / len(profiles)
    draws = rng.multinomial(len(groups), np.full(len(groups), 1 / len(groups)), _N_RESAMPLES)
    return _covariance(profiles) + np.tensordot(draws - 1.0, scatters, 1)


def _strongest(profiles: Floats, clock: Floats, background: Floats, counts: Floats) -> _Cycle:
    """Return the best cycle, with no evidence if it is too slow or too fast to tell."""
    # Fitted alone, the background soaks up most of a slow cycle, so each band gets its own search.
    bands = [band for band in np.split(counts, np.searchsorted(counts, [2.6, 5])) if band.size]
    cycle = _best_cycle(profiles, clock, background, bands)
    return cycle if MIN_CYCLES <= cycle.n_cycles < counts[-1] else cycle._replace(evidence=-np.inf)


def _stands_out(cycle: _Cycle, profiles: Floats, background: Floats) -> bool:
    """Tell whether the covariance shows the cycle, alone or with the help of single genes."""
    if cycle.evidence >= _MIN_EVIDENCE:
        return True
    if cycle.n_cycles < _MIN_CYCLES_IN_GENES or cycle.dispersion > _MOST_DISPERSION:
        return False
    fitted = [_background_whitener(profiles, background), cycle.whitener]
    by_genes = gene_evidence(profiles, background, fitted, cycle.shapes) - _toll(cycle.n_cycles)
    return cycle.evidence + by_genes >= _MIN_JOINT_EVIDENCE


def _toll(n_cycles: float) -> float:
    """Return the evidence that a fast cycle owes: they are many, so chance finds better ones."""
    return 6 * np.log(max(n_cycles / 3, 1))


def _fundamental(
    cycle: _Cycle, profiles: Floats, clock: Floats, background: Floats, counts: Floats
) -> _Cycle:
    """Return the slower cycle of which this is an overtone, as a sharp waveform has, or itself."""
    for overtone in (3, 2):
        band = counts[abs(counts * overtone / cycle.n_cycles - 1) < 0.04]
        if band.size:
            slower = _best_cycle(profiles, clock, np.hstack([background, cycle.shapes]), [band])
            if slower.evidence >= _MIN_EVIDENCE / 2:  # few candidates, so less is needed
                return slower
    return cycle


def _best_cycle(profiles: Floats, clock: Floats, background: Floats, bands: list[Floats]) -> _Cycle:
    """Return the harmonic with the most evidence, from bands of cycle counts."""
    whitener = _background_whitener(profiles, background)
    cycles = [_fit_cycle(profiles, clock, background, whitener, band) for band in bands]
    return max(cycles, key=lambda cycle: cycle.evidence)


def _fit_cycle(
    profiles: Floats, clock: Floats, background: Floats, whitener: Floats, counts: Floats
) -> _Cycle:
    """Choose a harmonic and refit the background beside it, by turns."""
    covariance, harmonics = _covariance(profiles), _harmonics(clock, counts)
    deviance_without, best = _deviance(covariance, whitener), -1
    for _ in range(3):
        previous, best = best, int(_gains(covariance, _filters(whitener, harmonics)).argmax())
        if best == previous:
            break
        pair = _principal_pair(covariance, whitener, harmonics[best])
        shapes = np.hstack([background, pair])
        variances = _fit_variances(covariance, shapes)
        whitener = _whitener(background, variances[:-2])
    # Like an F ratio: the gain over the misfit left in each cell, whether that comes from
    # sampling genes or from artefacts of the arrays, which more genes would not shrink.
    joint = _whitener(shapes, variances)
    n = len(joint)
    misfit = ((joint @ covariance @ joint.T - np.eye(n)) ** 2).sum() / (n * (n - 3))
    sizes = ((profiles @ joint.T) ** 2).sum(axis=1)
    sampling = (sizes**2).mean() / (n * (n + 2) * len(profiles)) + 1e-12
    dispersion = max(misfit / sampling, 1)
    evidence = (deviance_without - _deviance(covariance, joint)) / (dispersion * sampling)
    n_cycles = counts[best // len(_DAMPINGS)]
    return _Cycle(n_cycles, evidence - _toll(n_cycles), pair, whitener, dispersion)


def _background_whitener(profiles: Floats, background: Floats) -> Floats:
    return _whitener(background, _fit_variances(_covariance(profiles), background))


def _fit_variances(covariance: Floats, shapes: Floats) -> Floats:
    """Return the variance of each shape's amplitude over genes, by maximum likelihood."""
    variances = np.trace(covariance) / shapes.shape[1] / (shapes**2).sum(axis=0)
    for _ in range(_N_UPDATES):
        solved = np.linalg.inv((shapes * variances) @ shapes.T) @ shapes
        # The two halves of the likelihood's gradient, which are equal at the optimum.
        variances *= (solved * (covariance @ solved)).sum(axis=0) / (solved * shapes).sum(axis=0)
    return variances


def _whitener(shapes: Floats, variances: Floats) -> Floats:
    return np.linalg.inv(np.linalg.cholesky((shapes * variances) @ shapes.T))


def _deviance(covariance: Floats, whitener: Floats) -> float:
    return np.trace(whitener @ covariance @ whitener.T) - 2 * np.log(whitener.diagonal()).sum()


def _aperiodic_shapes(clock: Floats) -> Floats:
    """Return the background's shapes as columns: spikes, steps, a ramp, pulses and decays."""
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


def _harmonics(clock: Floats, counts: Floats) -> Floats:
    """Return a cosine and a sine for each count and damping: (candidates, 2, contrasts)."""
    waves = np.exp((2j * np.pi * counts[:, None] - _DAMPINGS).reshape(-1, 1) * clock)
    contrasts = helmert(len(clock)).T
    return np.stack([waves.real @ contrasts, waves.imag @ contrasts], axis=1)


def _filters(whitener: Floats, harmonics: Floats) -> tuple[Floats, Floats]:
    """Return the two filters that read each harmonic off a profile, orthonormal on background."""
    first, second = harmonics[:, 0] @ whitener.T, harmonics[:, 1] @ whitener.T
    first /= np.linalg.norm(first, axis=1, keepdims=True) + 1e-12
    second -= first * np.vecdot(first, second)[:, None]
    second /= np.linalg.norm(second, axis=1, keepdims=True) + 1e-12
    return first @ whitener, second @ whitener


def _gains(covariance: Floats, filters: tuple[Floats, Floats]) -> Floats:
    """Return the deviance that each harmonic removes, from the eigenvalues of its 2 x 2 power."""
    u, v = filters
    filtered = u @ covariance
    uu, uv, vv = np.vecdot(filtered, u), np.vecdot(filtered, v), np.vecdot(v @ covariance, v)
    middle, radius = (uu + vv) / 2, np.hypot((uu - vv) / 2, uv)
    power = np.maximum([middle + radius, middle - radius], 1)
    return (power - 1 - np.log(power)).sum(axis=0)


def _principal_pair(covariance: Floats, whitener: Floats, harmonic: Floats) -> Floats:
    """Turn a cosine and a sine to the two phases whose amplitudes are uncorrelated over genes."""
    basis = np.linalg.qr(whitener @ harmonic.T)[0]
    filters = basis.T @ whitener
    return np.linalg.solve(whitener, basis @ np.linalg.eigh(filters @ covariance @ filters.T)[1])
