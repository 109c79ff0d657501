"""Evidence for a cycle from single genes, where too few cycle to show in the covariance.

Each gene is drawn from one of many Gaussians and has a size of its own, so only its direction
counts: for q = x' inv(S) x in d dimensions, the log density is -(ln det S + d ln q) / 2.
"""

import numpy as np

from infotide.temporal._course import Floats, thin_out

_MOST_GENES = 3000  # with more, the covariance is the better witness
_SHAPE_POWER = 25.0  # the variance along a shape, over that of the noise
_CYCLE_POWERS = (3.0, 12.0, 50.0)
_N_UPDATES = 60


class GeneMixture:
    """Genes as noise, one of the ``drifts`` (whiteners), or one of the ``shapes`` over noise."""

    def __init__(self, profiles: Floats, shapes: Floats, drifts: list[Floats]) -> None:
        self.profiles = thin_out(profiles, _MOST_GENES)
        self.shapes, self.drifts = shapes, drifts
        self.noise = np.eye(len(shapes))

    def evidence(self, alone: Floats, pairs: Floats, beside: Floats) -> Floats:
        """Return twice the log likelihood gained by letting some genes follow each harmonic pair.

        A gene may also follow the whole background, as fitted ``alone`` or ``beside`` a pair.
        """
        shares, plain = _directions(self.profiles, self.noise)
        along = (shares @ (self.shapes / np.linalg.norm(self.shapes, axis=0))) ** 2
        aperiodic = [plain, plain + _boost(along, len(self.noise), _SHAPE_POWER, rank=1)]
        aperiodic += [_directions(self.profiles, w)[1] for w in (alone, *beside, *self.drifts)]
        without = _fit_mixture(np.hstack(aperiodic))
        return np.array([self._gain(without, *cycle) for cycle in zip(pairs, beside, strict=True)])

    def _gain(self, without: Floats, pair: Floats, beside: Floats) -> float:
        cyclic = [without]
        for w in (self.noise, beside):
            shares, plain = _directions(self.profiles, w)
            # The first column is for genes of one phase, and the second for genes of any.
            along = np.cumsum((shares @ np.linalg.qr(w @ pair[:, ::-1])[0]) ** 2, axis=1)
            cyclic += [plain + _boost(along, len(w), p, np.array([1, 2])) for p in _CYCLE_POWERS]
        return 2 * np.sum(_fit_mixture(np.hstack(cyclic)) - without)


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
