"""Evidence for a cycle from single genes, where too few cycle to show in the covariance.

Each gene is drawn from one of many Gaussians and has a size of its own, so only its direction
counts: for q = x' inv(S) x in d dimensions, the log density is -(ln det S + d ln q) / 2.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.linalg import helmert, toeplitz

from infotide.temporal._course import Floats

_MOST_GENES = 3000  # with more, the covariance is the better witness
_SHAPE_POWER = 25.0  # the variance along a shape, over that of the noise
_CYCLE_POWERS = (3.0, 12.0, 50.0)
_N_UPDATES = 60


def gene_evidence(
    profiles: Floats, background: Floats, fitted: list[Floats], pair: Floats
) -> float:
    """Return twice the log likelihood gained by letting some genes follow the harmonic ``pair``.

    Without it a gene is noise, a drift, one of the ``background`` shapes over noise, or a
    background as ``fitted``, given by its whitener. ``pair`` has its stronger phase last.
    """
    profiles = profiles[profiles.any(axis=1)]
    profiles = profiles[:: -(-len(profiles) // _MOST_GENES)]
    noise = np.eye(profiles.shape[1])
    shares, plain = _directions(profiles, noise)
    along = (shares @ (background / np.linalg.norm(background, axis=0))) ** 2
    aperiodic = [plain + _boost(along, len(noise), _SHAPE_POWER, rank=1)]
    aperiodic += [_directions(profiles, w)[1] for w in (noise, *fitted, *_drifts(len(noise)))]
    without = _fit_mixture(np.hstack(aperiodic))

    cyclic = [without]
    for w in (noise, fitted[-1]):
        shares, plain = _directions(profiles, w)
        # The first column is for genes of one phase, and the second for genes of any.
        along = np.cumsum((shares @ np.linalg.qr(w @ pair[:, ::-1])[0]) ** 2, axis=1)
        cyclic += [plain + _boost(along, len(noise), p, np.array([1, 2])) for p in _CYCLE_POWERS]
    return 2 * float(np.sum(_fit_mixture(np.hstack(cyclic)) - without))


def _drifts(n_dimensions: int) -> Iterator[Floats]:
    """Yield the whiteners of autoregressions over noise. A memory of 1 is a random walk."""
    for memory, power in product((0.4, 0.7, 0.9, 1.0), (0.1, 1.0, 10.0)):
        steps = helmert(n_dimensions + 1) @ np.tril(toeplitz(memory ** np.arange(n_dimensions + 1)))
        yield np.linalg.inv(np.linalg.cholesky(power * steps @ steps.T + np.eye(n_dimensions)))


def _directions(profiles: Floats, whitener: Floats) -> tuple[Floats, Floats]:
    """Return each whitened profile at length one, and a column of their log densities."""
    whitened = profiles @ whitener.T
    lengths = np.linalg.norm(whitened, axis=1, keepdims=True)
    return whitened / lengths, np.log(whitener.diagonal()).sum() - len(whitener) * np.log(lengths)


def _boost(along: Floats, n_dimensions: int, power: float, rank: int | Floats) -> Floats:
    """Return the gain in log density from more variance in a subspace, given the share in it."""
    return -(rank * np.log1p(power) + n_dimensions * np.log1p(-along * power / (1 + power))) / 2


def _fit_mixture(log_densities: Floats) -> Floats:
    """Return a column of each gene's log density, under the best mixture of the columns (EM)."""
    top = log_densities.max(axis=1, keepdims=True)
    densities = np.exp(log_densities - top)
    weights = np.full(densities.shape[1], 1 / densities.shape[1])
    for _ in range(_N_UPDATES):
        weights *= (1 / (densities @ weights)) @ densities / len(densities)
    return top + np.log(densities @ weights)[:, None]
